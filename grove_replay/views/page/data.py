"""What the page shows, as the JSON that its scripts read. Times are in milliseconds."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from isal import igzip
from msgspec import Struct

from grove_replay.model import Value
from grove_replay.traces import vocabulary as v
from grove_replay.traces.builder import Builder
from grove_replay.traces.text import Shaper
from grove_replay.views import figures, prices
from grove_replay.views.labels import event_label
from grove_replay.views.passages import TEXT_KEYS, passages_of
from grove_replay.views.rows import Row, rows_of
from grove_replay.views.sessions import Numbered, summary_of
from grove_replay.views.turns import Turn
from grove_replay.views.words import harmless, short_id

# Texts are most of a page. They are packed, for so many spans at a time, and unpacked when wanted.
PACK_SIZE = 250
_LABEL_LENGTH = 160
_MILLISECOND = 1_000_000
# These only repeat other attributes, for one backend.
_PROJECTIONS = "langfuse."


class _Line(Struct, omit_defaults=True, gc=False):
    """A row of the waterfall. Its times count from the start of its turn."""

    id: str
    parent: int
    kind: str
    title: str
    start: float
    end: float
    text: str = ""
    notes: list[str] = []
    failure: str = ""
    read: int = 0
    written: int = 0
    cost: float = 0.0
    unpriced: bool = False
    events: list[tuple[float, str]] = []


def overview(sessions: list[list[Turn]], shaper: Shaper) -> dict[str, Any]:
    everything = [turn for turns in sessions for turn in turns]
    summaries = [summary_of(turns, shaper) for turns in sessions]
    return {
        "packSize": PACK_SIZE,
        "total": figures.total(everything, shaper.name),
        "days": figures.grouped(everything, "day", shaper.name),
        "projects": figures.grouped(everything, "project", shaper.name),
        "models": figures.grouped(everything, "model", shaper.name),
        "sessions": [
            {
                "id": harmless(summary.id),
                "shortId": harmless(short_id(summary.id)),
                "harness": summary.harness,
                "project": summary.project,
                "prompt": summary.prompt[:_LABEL_LENGTH],
                "start": summary.start // _MILLISECOND,
                "end": summary.end // _MILLISECOND,
                "total": summary.total,
            }
            for summary in summaries
        ],
    }


def session_blocks(index: int, turns: list[Numbered], builder: Builder) -> Iterator[tuple[str, object]]:
    """The name and the data of each of a session's blocks: its packs of texts, then its turns."""
    listed, details, packs = [], list[dict[str, Any]](), 0
    for number, turn in turns:
        rows = rows_of(turn.trace(builder), prices.cost)
        start = min(row.node.span.start for row in rows)
        listed.append(
            {
                "id": turn.trace_id,
                "number": number,
                "start": start // _MILLISECOND,
                "spans": [_line(row, start) for row in rows],
            }
        )
        for row in rows:
            details.append(_details(row))
            if len(details) == PACK_SIZE:
                yield f"texts-{index}-{packs}", _packed(details)
                details, packs = [], packs + 1
    if details:
        yield f"texts-{index}-{packs}", _packed(details)
    yield f"session-{index}", listed


def _line(row: Row, origin: int) -> _Line:
    span, label, spent = row.node.span, row.label, row.spent

    def offset(time: int) -> float:
        return round((time - origin) / _MILLISECOND, 1)

    return _Line(
        id=span.span_id,
        parent=row.node.parent,
        kind=label.kind,
        title=label.title,
        start=offset(span.start),
        end=offset(span.end),
        text=label.text[:_LABEL_LENGTH],
        notes=label.notes,
        failure=label.failure,
        read=spent.read,
        written=spent.written,
        cost=round(spent.cost, 6),
        unpriced=spent.unpriced,
        events=[(offset(event.time), event_label(event)) for event in span.events],
    )


def _details(row: Row) -> dict[str, Any]:
    facts = row.facts
    passages = [
        (harmless(heading), harmless(text.replace("\r\n", "\n") if "\r" in text else text), form, repeats)
        for heading, text, form, repeats in passages_of(row.node.span, facts)
    ]
    attributes = {key: facts[key] for key in _listed(tuple(facts))}
    return {"passages": passages, "facts": _facts(row), "attributes": attributes}


@lru_cache(maxsize=1024)
def _listed(keys: tuple[str, ...]) -> list[str]:
    """The attributes that nothing else in the details stands for. Most spans have the keys of another."""
    return [key for key in keys if key not in TEXT_KEYS and not key.startswith(_PROJECTIONS)]


def _facts(row: Row) -> dict[str, Value]:
    facts, found = row.facts, dict[str, Value]()
    if attachment := facts.get(v.AGENT_ATTACHMENT):
        found["Attached"] = _ATTACHED.get(str(attachment), attachment)
    found |= {name: facts[key] for name, key in _NAMED.items() if key in facts}
    if row.label.kind == "turn":
        found |= {name: facts[key] for name, key in _NAMED_ON_A_TURN.items() if key in facts}
    if charge := row.charge:
        counts = {
            "Uncached input": charge.input,
            "Cache read": charge.cache_read,
            "Cache write": charge.cache_write,
            "… kept for 1 hour": charge.cache_write_1h,
            "Output": charge.output,
            "… for reasoning": charge.reasoning,
        }
        found |= {name: f"{count:,}" for name, count in counts.items() if count}
    return found


_ATTACHED = {
    "spawn_tool": "by call: the call above it started this agent",
    "turn_window": "by clock: no call names this agent, and it ran during the turn",
    "none": "to nothing: no call names this agent, and it ran outside any turn",
}
_NAMED = {"Outcome": v.TURN_OUTCOME, "Shell outcome": v.SHELL_OUTCOME, "Exit code": v.SHELL_EXIT_CODE}
_NAMED_ON_A_TURN = {"Trigger": v.TURN_TRIGGER, "Title": v.TITLE, "Branch": v.BRANCH, "Directory": v.WORKTREE}


def _packed(details: list[dict[str, Any]]) -> bytes:
    """JSON has bytes in base64."""
    return igzip.compress(msgspec.json.encode(details), compresslevel=2, mtime=0)
