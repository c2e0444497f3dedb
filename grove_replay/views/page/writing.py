"""Chooses the sessions whose spans go in a page, and writes it."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from grove_replay.backfill.spread import spread
from grove_replay.errors import GroveError
from grove_replay.settings import Settings
from grove_replay.traces.builder import Builder
from grove_replay.transcripts.families import Family
from grove_replay.views.ledger import Ledger, by_session
from grove_replay.views.library import builder_for
from grove_replay.views.page import data
from grove_replay.views.page.document import Block, document
from grove_replay.views.sessions import numbered
from grove_replay.views.turns import Turn


class _Order(NamedTuple):
    """What is wanted of one session."""

    position: int  # in the overview
    session: str
    numbers: dict[str, int | None]  # of the wanted turns, by trace id


class Page:
    """Every session is in the overview. The latest have their spans too: `max_spans`, or one session's.

    The turns come without their text, so that a history of any size fits in memory. Those that get spans
    are read again.
    """

    def __init__(
        self,
        chosen: list[Turn],
        seen: list[Turn],
        families: list[Family],
        settings: Settings,
        now: int,
        max_spans: int,
    ) -> None:
        self.sessions = by_session(chosen)
        self.with_spans = _count_that_fits(self.sessions, max_spans)
        self._seen = {turns[0].session: turns for turns in by_session(seen)}
        self._families = families
        self._settings = settings
        self._now = now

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

    def _blocks(self) -> Iterator[Block]:
        builder = builder_for(self._settings)
        yield "totals", msgspec.json.encode(data.overview(self.sessions, builder.shaper))
        # A worker reads a family at a time. What the gateway has filed under several is put together here.
        orders: defaultdict[str, list[_Order]] = defaultdict(list)
        scattered, their_keys = list[_Order](), set[str]()
        for position, turns in enumerate(self.sessions[: self.with_spans]):
            keys = {key for turn in turns for key in turn.families}
            if len(keys) == 1:
                orders[keys.pop()].append(self._order(position, turns))
            else:
                scattered.append(self._order(position, turns))
                their_keys |= keys
        work = partial(_blocks_by_family, self._settings, self._now, orders)
        for _, blocks in spread(work, [family for family in self._families if family.key in orders]):
            yield from blocks
        their_families = [family for family in self._families if family.key in their_keys]
        yield from _blocks_of(scattered, their_families, builder, self._now)

    def _order(self, position: int, turns: list[Turn]) -> _Order:
        """Turns are numbered in the whole session, as `show` does, whatever part of it is wanted."""
        numbers = {turn.trace_id: number for number, turn in numbered(self._seen[turns[0].session])}
        return _Order(position, turns[0].session, {turn.trace_id: numbers[turn.trace_id] for turn in turns})


def _count_that_fits(sessions: list[list[Turn]], max_spans: int) -> int:
    for count, turns in enumerate(sessions):
        max_spans -= sum(1 + len(work.charges) + len(work.calls) for turn in turns for work in turn.works)
        if max_spans < 0:
            return max(count, 1)
    return len(sessions)


def _blocks_by_family(
    settings: Settings, now: int, orders: dict[str, list[_Order]], families: list[Family]
) -> list[Block]:
    builder = builder_for(settings)
    return [block for family in families for block in _blocks_of(orders[family.key], [family], builder, now)]


def _blocks_of(orders: list[_Order], families: list[Family], builder: Builder, now: int) -> Iterator[Block]:
    ledger = Ledger(now, [])  # the first reading has reported the problems
    ledger.read(families)
    sessions = {turns[0].session: turns for turns in by_session(ledger.turns())}
    for position, session, numbers in orders:
        turns = [turn for turn in sessions.get(session, []) if turn.trace_id in numbers]
        if turns:  # its files can be cleaned away at any moment
            yield from data.session_blocks(
                position, [(numbers[turn.trace_id], turn) for turn in turns], builder
            )
