"""Sessions and turns as `show` lists them, in words and as JSON."""

from itertools import count
from typing import Any

from msgspec import Struct

from grove_replay.traces.text import Shaper
from grove_replay.views import figures
from grove_replay.views.figures import Figures
from grove_replay.views.ledger import opener
from grove_replay.views.rows import Row
from grove_replay.views.tables import aligned, clipped, fitted, width_of
from grove_replay.views.turns import Turn
from grove_replay.views.words import (
    compact,
    counted,
    dollars,
    iso_time,
    local_time,
    one_line,
    short_id,
    without_editor_context,
)

Numbered = tuple[int | None, Turn]  # a second record of a turn has no number

_MAX_PROJECT = 20
_MIN_PROMPT = 16
_SPARE = ("Turns", "Cost", "Last active", "Project")


class Summary(Struct, gc=False):
    id: str
    harness: str
    project: str
    start: int
    end: int
    prompt: str
    total: Figures


def summary_of(turns: list[Turn], shaper: Shaper) -> Summary:
    """Of one session's turns, oldest first."""
    counting = [turn for turn in turns if turn.counts] or turns
    prompt = opener(turns).prompt
    return Summary(
        id=turns[0].session,
        harness=shaper.name(counting[0].harness),
        project=shaper.name(counting[0].project),
        start=turns[0].start,
        end=max(turn.end for turn in turns),
        prompt=prompt and one_line(without_editor_context(shaper.message(prompt)).strip()),
        total=figures.total(turns, shaper.name),
    )


def numbered(turns: list[Turn]) -> list[Numbered]:
    numbers = count(1)
    return [(next(numbers) if turn.counts else None, turn) for turn in turns]


def listing(summaries: list[Summary], width: int) -> list[str]:
    """The heading, and a line for each session."""
    rows = [["Session", "Last active", "Project", "Turns", "Cost"]]
    rows += [
        [
            one_line(short_id(session.id)),
            local_time(session.end),
            clipped(session.project, _MAX_PROJECT),
            f"{session.total.turns:,}",
            dollars(session.total.cost, bool(session.total.unpriced_tokens)),
        ]
        for session in summaries
    ]
    rows = fitted(rows, width - _MIN_PROMPT - 2, _SPARE)
    room = max(width - width_of(rows) - 2, _MIN_PROMPT)
    prompts = [f"(open) {each.prompt}" if each.total.open_turns else each.prompt for each in summaries]
    rows = [[*row, clipped(text, room)] for row, text in zip(rows, ["First prompt", *prompts], strict=True)]
    return aligned(rows, left={at for at, name in enumerate(rows[0]) if name not in ("Turns", "Cost")})


def in_a_line(total: Figures) -> str:
    tokens = total.tokens
    failed = f" ({total.tool_failures:,} failed)" if total.tool_failures else ""
    return " · ".join(
        (
            counted(total.turns, "turn"),
            counted(total.tool_calls, "tool call") + failed,
            f"{compact(tokens.all() - tokens.output)} tokens in, {compact(tokens.output)} out",
            dollars(total.cost, bool(total.unpriced_tokens)),
        )
    )


def session_json(session: Summary) -> dict[str, Any]:
    return {
        "id": session.id,
        "harness": session.harness,
        "project": session.project,
        "start": iso_time(session.start),
        "end": iso_time(session.end),
        "first_prompt": session.prompt,
        "total": session.total,
    }


def turn_json(number: int | None, turn: Turn, rows: list[Row]) -> dict[str, Any]:
    return {
        "number": number,
        "trace_id": turn.trace_id,
        "open": turn.is_open,
        "spans": list(map(_span_json, rows)),
    }


def _span_json(row: Row) -> dict[str, Any]:
    span = row.node.span
    return {
        "span_id": span.span_id,
        "parent_id": span.parent_id or None,
        "name": span.name,
        "depth": row.node.depth,
        "start": span.start,
        "end": span.end,
        "error": span.error,
        "cost": round(row.spent.cost, 9) if row.charge and not row.spent.unpriced else None,
        "attributes": row.facts,
        "events": span.events,
    }
