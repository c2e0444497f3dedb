"""A session's sub-agent runs while they wait to be placed, indexed by all that can name them."""

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

from msgspec import Struct

from grove_replay.model import SECOND, SILENCE, Run, ToolCall

# A call's line can be stamped a moment after the agent that it started.
_CLOCK_SLACK = 2 * SECOND
# Matching prompts by substring is quadratic, so it stops at this many pairs in one run.
_MAX_PAIRS = 1_000_000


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
        self._by_prompt: defaultdict[str, list[Waiting]] = defaultdict(list)
        self._inputs: defaultdict[str, list[tuple[int, int, Waiting | None]]] = defaultdict(list)
        self._latest: dict[str, Waiting] = {}

    def __bool__(self) -> bool:
        return bool(self._count)

    def add(self, run: Run) -> None:
        entry, thread = Waiting(run), run.thread
        self._count += 1
        heapq.heappush(self._queue, (run.start, thread.id, self._count, entry))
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
                self._by_prompt[run.prompts[0].strip()].append(entry)
                self._named[f"run:{run.id}"].append(entry)
            for name in {thread.id, thread.alias} - {""}:
                insort(self._inputs[name], (run.start, -self._count, entry))
        for name in {thread.id, thread.alias} - {""} if run.joined_at else ():
            for time in set(run.joined_at):
                insort(self._inputs[name], (time, self._count, None))
        if self._shelve:
            self._put_away(entry)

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

    def match_prompts(self, calls: list[ToolCall], caller: Run) -> dict[str, Waiting]:
        """For each call that only its prompt can identify, the one run that fits it and no other call."""
        fits: dict[str, list[Waiting]] = {}
        askers: defaultdict[str, list[ToolCall]] = defaultdict(list)
        for call in calls:
            if call.launch and (prompt := call.launch.prompt.strip()):
                askers[prompt].append(call)
        loosely = len(askers) * len(self._by_prompt) <= _MAX_PAIRS
        for prompt, same in askers.items():
            if prompt in self._by_prompt or not loosely:
                candidates = self._by_prompt.get(prompt, [])
            else:
                candidates = [
                    entry for text, found in self._by_prompt.items() if prompt in text for entry in found
                ]
            candidates = [entry for entry in candidates if not entry.placed]
            if len(same) * len(candidates) <= _MAX_PAIRS:
                for call in same:
                    fits[call.id] = _during(call, caller, candidates)
        suitors: defaultdict[str, int] = defaultdict(int)
        for found in fits.values():
            for entry in found:
                suitors[entry.run.id] += 1
        return {
            id: found[0] for id, found in fits.items() if len(found) == 1 and suitors[found[0].run.id] == 1
        }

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


def _during(call: ToolCall, caller: Run, candidates: list[Waiting]) -> list[Waiting]:
    """The candidates that began while the call was out. Copies of one run count once."""
    done = call.launch and call.launch.finished and call.end
    latest = call.end if done else caller.closed_at
    during = [entry for entry in candidates if call.start - _CLOCK_SLACK <= entry.run.start <= latest]
    distinct = list({entry.run.id: entry for entry in reversed(during)}.values())
    return distinct if len(distinct) < 2 else [entry for entry in distinct if entry.run.start >= call.start]
