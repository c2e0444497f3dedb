"""Finds the sub-agent run of a call that only its prompt identifies."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from itertools import accumulate

from grove_replay.model import SECOND, Run, ToolCall
from grove_replay.traces.roster import Roster, Waiting

# A call's line can be stamped a moment after the agent that it started.
_CLOCK_SLACK = 2 * SECOND
# Looking for each prompt inside each run's is quadratic, so past this many pairs only equal prompts match.
MAX_PAIRS = 1_000_000


def match_prompts(calls: list[ToolCall], caller: Run, roster: Roster) -> dict[str, Waiting]:
    """For each call, the one run that fits it and no other call.

    Only runs that began while the calls were out play a part, so later turns cannot change the answer.
    """
    askers: defaultdict[str, list[ToolCall]] = defaultdict(list)
    for call in calls:
        if call.launch and (prompt := call.launch.prompt.strip()):
            askers[prompt].append(call)
    earliest = min(call.start for call in calls) - _CLOCK_SLACK
    prompted = roster.prompted(earliest, max(_deadline(call, caller) for call in calls))
    equal: defaultdict[str, list[Waiting]] = defaultdict(list)
    for text, entry in prompted:
        equal[text].append(entry)
    loosely = len(askers.keys() - equal.keys()) * len(prompted) <= MAX_PAIRS
    suitors: Counter[Waiting] = Counter()
    only: dict[str, Waiting] = {}
    for prompt, same in askers.items():
        candidates = equal.get(prompt, [])
        if not candidates and loosely:
            candidates = [entry for text, entry in prompted if prompt in text]
        starts = [entry.run.start for entry in candidates]
        # Each call fits a stretch of the candidates. These are the steps in the count of calls that fit.
        steps = [0] * (len(candidates) + 1)
        for call in same:
            fitting = _during(call, caller, starts)
            if fitting:
                steps[fitting.start] += 1
                steps[fitting.stop] -= 1
            if len(fitting) == 1:
                only[call.id] = candidates[fitting.start]
        suitors.update(dict(zip(candidates, accumulate(steps), strict=False)))
    return {id: entry for id, entry in only.items() if suitors[entry] == 1}


def _deadline(call: ToolCall, caller: Run) -> int:
    return call.end if call.launch and call.launch.finished and call.end else caller.closed_at


def _during(call: ToolCall, caller: Run, starts: list[int]) -> range:
    """The places of the starts that fall while the call was out."""
    stop = bisect_right(starts, _deadline(call, caller))
    roughly = range(bisect_left(starts, call.start - _CLOCK_SLACK), stop)
    return roughly if len(roughly) < 2 else range(bisect_left(starts, call.start), stop)
