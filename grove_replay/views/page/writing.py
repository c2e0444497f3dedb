"""Chooses the sessions whose spans go in a page, and writes it."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from grove_replay.errors import GroveError
from grove_replay.traces.builder import Builder
from grove_replay.transcripts.families import Family
from grove_replay.views.ledger import Ledger, by_session
from grove_replay.views.page import data
from grove_replay.views.page.document import document
from grove_replay.views.sessions import numbered
from grove_replay.views.turns import Turn


class Page:
    """Every session is in the overview. The latest have their spans too: `max_spans`, or one session's."""

    def __init__(
        self, turns: list[Turn], families: list[Family], builder: Builder, now: int, max_spans: int
    ) -> None:
        self.sessions = by_session(turns)
        self.with_spans = 0
        self._families = families
        self._builder = builder
        self._now = now
        for session in self.sessions:
            max_spans -= sum(
                1 + len(work.charges) + len(work.calls) for turn in session for work in turn.works
            )
            if max_spans < 0 and self.with_spans:
                break
            self.with_spans += 1

    def write(self, path: Path) -> None:
        """A new file takes the old one's place, so it is private whatever that one's mode was."""
        try:
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".grove-replay-") as folder:
                draft = Path(folder, "page")
                with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.writelines(document(self._blocks()))
                draft.replace(path)
        except OSError as error:
            raise GroveError(f"{path} cannot be written: {error.strerror}.") from error

    def _blocks(self) -> Iterator[tuple[str, bytes]]:
        yield "totals", msgspec.json.encode(data.overview(self.sessions, self._builder, self._now))
        chosen = self.sessions[: self.with_spans]
        whole = {turns[0].session: turns for turns in by_session(self._read_again(chosen))}
        for index, turns in enumerate(chosen):
            wanted = {turn.trace_id for turn in turns}
            # Turns are numbered in the whole session, as `show` does, whatever part of it is wanted.
            pairs = [pair for pair in numbered(whole.get(turns[0].session, [])) if pair[1].trace_id in wanted]
            if pairs:  # its files can be cleaned away at any moment
                yield from data.session_blocks(index, pairs, self._builder)

    def _read_again(self, sessions: list[list[Turn]]) -> list[Turn]:
        keys = {key for turns in sessions for turn in turns for key in turn.families}
        ledger = Ledger(self._now, [])  # the first reading has reported the problems
        ledger.read([family for family in self._families if family.key in keys])
        return ledger.turns()
