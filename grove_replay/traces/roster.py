"""A session's sub-agent runs while they wait to be placed, indexed by all that can name them."""

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

from msgspec import Struct

from grove_replay.model import SILENCE, Run


class Waiting(Struct, gc=False, eq=False):
    run: Run
    shelved_at: int = -1
    claimed: bool = False
    placed: bool = False
    next: "Waiting | None" = None  # the following run of the same thread


class Roster:
    """With `shelve`, the runs' text waits in an anonymous temporary file, which bounds memory."""

    def __init__(self, shelve: bool) -> None:
        self._shelf: IO[bytes] | None = None
        self._shelve = shelve
        self._count = 0
        self._queue: list[tuple[int, str, int, Waiting]] = []
        self._named: defaultdict[str, list[Waiting]] = defaultdict(list)
        self._prompted: list[tuple[int, int, str, Waiting]] = []
        self._indexed: set[tuple[str, str]] = set()
        self._inputs: defaultdict[str, list[tuple[int, int, Waiting | None]]] = defaultdict(list)
        self._latest: dict[str, Waiting] = {}

    def __bool__(self) -> bool:
        return bool(self._count)

    def add(self, run: Run) -> None:
        entry, thread = Waiting(run), run.thread
        self._count += 1
        heapq.heappush(self._queue, (run.start, thread.id, self._count, entry))
        # A run from a second copy of its file is only queued, and turns out to be a repeat when it is taken.
        if (thread.id, run.id) not in self._indexed:
            self._index(entry)
        if self._shelve:
            self._put_away(entry)

    def _index(self, entry: Waiting) -> None:
        run, thread = entry.run, entry.run.thread
        self._indexed.add((thread.id, run.id))
        if previous := self._latest.get(thread.id):
            previous.next = entry
        else:
            self._named[f"agent:{thread.id}"].append(entry)
        self._latest[thread.id] = entry
        names = {"call": run.call_id, "group": thread.group, "parent": run.parent_run}
        for kind, name in names.items():
            if name:
                self._named[f"{kind}:{name}"].append(entry)
        if run.trigger == "agent":
            if not run.call_id and run.prompts:
                insort(self._prompted, (run.start, self._count, run.prompts[0].strip(), entry))
                self._named[f"run:{run.id}"].append(entry)
            for name in {thread.id, thread.alias} - {""}:
                insort(self._inputs[name], (run.start, -self._count, entry))
        for name in {thread.id, thread.alias} - {""} if run.joined_at else ():
            for time in set(run.joined_at):
                insort(self._inputs[name], (time, self._count, None))

    def named(self, kind: str, name: str) -> list[Waiting]:
        return self._named.get(f"{kind}:{name}", []) if name else []

    def next_input(self, target: str, since: int) -> tuple[bool, Waiting | None]:
        """Whether an agent got any input within a day of a call to it, and the run that this opened."""
        inputs = self._inputs.get(target, [])
        index = bisect_left(inputs, (since,))
        if index == len(inputs) or inputs[index][0] > since + SILENCE:
            return False, None
        return True, inputs[index][2]

    def knows(self, target: str) -> bool:
        return target in self._inputs

    def prompted(self, earliest: int, latest: int) -> list[tuple[str, Waiting]]:
        """The unplaced runs that start in this time and name no call, with their prompts, earliest first."""
        first, last = (bisect_left(self._prompted, (time,)) for time in (earliest, latest + 1))
        return [(prompt, entry) for _, _, prompt, entry in self._prompted[first:last] if not entry.placed]

    def starting_by(self, time: int) -> Iterator[Waiting]:
        """Take the unplaced runs that start at or before `time` out of the queue, earliest first."""
        while self._queue and self._queue[0][0] <= time:
            entry = heapq.heappop(self._queue)[3]
            if not entry.placed:
                yield entry

    def fetch(self, entry: Waiting) -> Run:
        """The whole run."""
        run = entry.run
        if self._shelf and entry.shelved_at >= 0:
            import pickle

            self._shelf.seek(entry.shelved_at)
            run.prompts, run.replies, run.events = pickle.load(self._shelf)
            entry.shelved_at = -1
        return run

    def release(self, entry: Waiting) -> None:
        """The run is in a tree now, and the indexes must not keep its text alive."""
        run = entry.run
        entry.placed = True
        entry.run = Run(run.id, run.thread, run.trigger, run.start, run.end)

    def close(self) -> None:
        if self._shelf:
            self._shelf.close()

    def _put_away(self, entry: Waiting) -> None:
        import pickle
        import tempfile

        run = entry.run
        shelf = self._shelf = self._shelf or tempfile.TemporaryFile()  # noqa: SIM115
        entry.shelved_at = shelf.seek(0, 2)
        pickle.dump((run.prompts, run.replies, run.events), shelf, pickle.HIGHEST_PROTOCOL)
        run.prompts, run.replies, run.events = [], [], []
