"""Chooses the sessions whose spans go in a page, and writes it."""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import IO, NamedTuple

from grove_replay.backfill.sharing import START_METHOD
from grove_replay.backfill.spread import SPREAD_ABOVE, spread
from grove_replay.errors import GroveError
from grove_replay.settings import Settings
from grove_replay.traces.builder import Builder
from grove_replay.transcripts.families import Family
from grove_replay.views.ledger import Ledger, by_session, sessions_of
from grove_replay.views.library import builder_for
from grove_replay.views.page import data
from grove_replay.views.page.document import element, frame
from grove_replay.views.sessions import numbered
from grove_replay.views.turns import Turn

# A worker that is not forked has the prices to load, and so takes three times as long to start.
_SPREAD_ABOVE = SPREAD_ABOVE if START_METHOD == "fork" else 3 * SPREAD_ABOVE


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
        self._seen = sessions_of(seen)
        self._families = families
        self._settings = settings
        self._now = now

    def write(self, path: Path) -> None:
        """A new file takes the old one's place, so it is private whatever that one's mode was."""
        try:
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".grove-replay-") as folder:
                with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                    before, after = frame()
                    draft.write(before)
                    self._write_blocks(draft, folder)
                    draft.write(after)
                os.replace(draft.name, path)
        except OSError as error:
            raise GroveError(f"{path} cannot be written: {error.strerror}.") from error

    def _write_blocks(self, draft: IO[bytes], folder: str) -> None:
        builder = builder_for(self._settings)
        draft.write(element("totals", data.overview(self.sessions, builder.shaper)))
        # A worker reads a family at a time. What the gateway has filed under several is put together here.
        orders: defaultdict[str, list[_Order]] = defaultdict(list)
        scattered, their_keys = list[_Order](), set[str]()
        for position, turns in enumerate(self.sessions[: self.with_spans]):
            order, keys = self._order(position, turns), {key for turn in turns for key in turn.families}
            if len(keys) == 1:
                orders[keys.pop()].append(order)
            else:
                scattered.append(order)
                their_keys |= keys
        work = partial(_write_part, folder, self._settings, self._now, orders)
        for _, name in spread(work, self._families_among(orders), above=_SPREAD_ABOVE):
            with open(name, "rb") as part:
                shutil.copyfileobj(part, draft)
            os.remove(name)
        draft.writelines(_elements(scattered, self._families_among(their_keys), builder, self._now))

    def _families_among(self, keys: Container[str]) -> list[Family]:
        return [family for family in self._families if family.key in keys]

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


def _write_part(
    folder: str, settings: Settings, now: int, orders: dict[str, list[_Order]], families: list[Family]
) -> str:
    """Returns the name of a file, so that no process has to hold a long session's part of the page."""
    builder = builder_for(settings)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as part:
        for family in families:
            part.writelines(_elements(orders[family.key], [family], builder, now))
    return part.name


def _elements(orders: list[_Order], families: list[Family], builder: Builder, now: int) -> Iterator[bytes]:
    ledger = Ledger(now, [])  # the first reading has reported the problems
    ledger.read(families)
    sessions = sessions_of(ledger.turns())
    for position, session, numbers in orders:
        turns = [
            (numbers[turn.trace_id], turn) for turn in sessions.get(session, []) if turn.trace_id in numbers
        ]
        if turns:  # its files can be cleaned away at any moment
            yield from starmap(element, data.session_blocks(position, turns, builder))
