"""Says where a turn's time went, on the spans that carry nothing else."""

from statistics import median_low

from grove_replay.gateway import claude
from grove_replay.gateway.arrivals import Arrival, Note, count_at
from grove_replay.traces import vocabulary as v
from grove_replay.views.words import counted, duration

TRACE_NAME = "claude timing"

_MILLISECOND = 1_000_000


def describe(span: Arrival) -> None:
    first_token = count_at(span.attributes, "ttft_ms")
    more = "" if first_token is None else f", first token after {duration(first_token * _MILLISECOND)}"
    span.attributes[v.OUTPUT_VALUE] = duration(span.end - span.start) + more


def summarise(turn: Arrival, notes: list[Note]) -> None:
    """Of the work that had ended with the turn: a background agent's spans can come much later."""
    sequence = count_at(turn.attributes, "interaction.sequence")
    ended = {note.facts.get("span_id"): note for note in notes if note.end <= turn.end + _MILLISECOND}
    requests, tools, waits = (
        [note for note in ended.values() if note.kind == kind]
        for kind in (claude.REQUEST, claude.TOOL, claude.PERMISSION)
    )
    lines = [f"{duration(turn.end - turn.start)} in all"]
    lines.append(
        f"{counted(len(requests), 'model request')}: {_covered(requests)}" if requests else "No model request"
    )
    if firsts := [wait * _MILLISECOND for note in requests if (wait := count_at(note.facts, "ttft_ms"))]:
        spread = f" (median), {duration(max(firsts))} (longest)" if len(firsts) > 1 else ""
        lines.append(f"first token after {duration(median_low(firsts))}{spread}")
    if tools:
        lines.append(f"{counted(len(tools), 'tool call')}: {_covered(tools)}")
    if waits:
        lines.append(f"waiting for permission: {_covered(waits)}")
    turn.name = TRACE_NAME
    turn.attributes[v.INPUT_VALUE] = f"Timing of turn {sequence}" if sequence else "Timing of a turn"
    turn.attributes[v.OUTPUT_VALUE] = "; ".join(lines)


def _covered(notes: list[Note]) -> str:
    """The time in which any of them was under way, since they can overlap and nest."""
    total = reached = 0
    for note in sorted(notes, key=lambda note: note.start):
        total += max(note.end - max(note.start, reached), 0)
        reached = max(reached, note.end)
    return duration(total)
