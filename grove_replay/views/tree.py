"""Draws traces as a tree in the terminal, one line for each span."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import orjson
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from grove_replay.model import Span, Trace, Value
from grove_replay.traces import vocabulary as v
from grove_replay.views.words import compact, duration, local_time, one_line

Piece = tuple[str, Style | None]

DIM, BOLD, FAILED, NOTE = (
    Style(dim=True),
    Style(bold=True),
    Style(color="red", bold=True),
    Style(color="yellow"),
)
AGENT, MODEL, TOOL = Style(color="magenta", bold=True), Style(color="cyan"), Style(color="green")

MAX_WIDTH = 120
# Deeper levels are not indented further, or no room would be left for their text.
MAX_GUIDES = 12
_FIGURES = "{:>7}{:>7}{:>7}"
# The argument that says most about a call, by preference.
_TELLING = (
    "command",
    "description",
    "file_path",
    "path",
    "pattern",
    "query",
    "url",
    "skill",
    "task_name",
    "message",
)
_ATTACHMENTS = {"turn_window": "by turn window", "none": "outside any turn"}
_EVENTS = {v.COMPACTION_EVENT: "compacted", v.SKILL_EVENT: "skill", v.LATE_RESULT_EVENT: "late result"}


class TreePrinter:
    """Transcript text is only ever a segment's text, so neither markup nor escapes in it have any effect."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._width = max(min(console.width, MAX_WIDTH), 40)
        self._session = ""

    def print(self, trace: Trace) -> None:
        if trace.partial:
            return
        lines = [] if trace.session == self._session else [self._heading(trace.spans[0].attributes)]
        self._session = trace.session
        lines += [*self._lines(trace), []]
        segments = [Segment(*piece) for line in lines for piece in (*line, ("\n", None))]
        self._console.print(Segments(segments), end="", crop=False)

    def _heading(self, facts: Mapping[str, Value]) -> list[Piece]:
        place = " ".join(str(facts[key]) for key in (v.PROJECT, v.BRANCH) if key in facts)
        about = f"  {facts[v.AGENT_KIND]} {facts.get(v.AGENT_VERSION, '')}".rstrip() + (
            f" · {place}" if place else ""
        )
        pieces = [(f"Session {str(facts[v.SESSION_ID])[:13]}", BOLD), (about, DIM)]
        return self._line(
            [(one_line(text) if style is BOLD else f"  {one_line(text)}", style) for text, style in pieces],
            [],
            ("time", "in", "out"),
        )

    def _lines(self, trace: Trace) -> Iterator[list[Piece]]:
        children: defaultdict[str, list[Span]] = defaultdict(list)
        for span in trace.spans:
            children[span.parent_id].append(span)
        tokens = _token_totals(trace)
        stack = [(trace.spans[0], "", "")]
        while stack:
            span, guide, indent = stack.pop()
            facts = span.attributes
            label, marks = _describe(span, facts)
            if not span.parent_id and not trace.ready:
                marks = [(" open", NOTE)]
            took = duration(span.end - span.start) if span.end > span.start else ""
            read, written = tokens[span.span_id]
            counts = (compact(read), compact(written)) if read or written else ("", "")
            yield self._line([(guide, DIM), *label], marks, (took, *counts))
            below = sorted(children[span.span_id], key=lambda child: child.start)
            for event in span.events:
                note = f"{_EVENTS.get(event.name, event.name)} {' '.join(_event_facts(event.attributes))}"
                yield self._line(
                    [(f"{indent}{'│' if below else ' '} ", DIM), (f"· {one_line(note)}", NOTE)], [], None
                )
            for position, child in enumerate(reversed(below)):
                deeper = indent + ("│ " if position else "  ") if len(indent) < 2 * MAX_GUIDES else indent
                stack.append((child, indent + ("├ " if position else "└ "), deeper))

    def _line(
        self, label: list[Piece], marks: list[Piece], figures: tuple[str, str, str] | None
    ) -> list[Piece]:
        """The label gives way, so that marks and figures always show."""
        columns = _FIGURES.format(*figures or ("", "", ""))
        room = self._width - len(columns) - sum(cell_len(text) for text, _ in marks)
        line: list[Piece] = []
        for text, style in label:
            size = cell_len(text)
            if size > room:
                text, size = (set_cell_size(text, room - 1) + "…", room) if room > 0 else ("", 0)
            line.append((text, style))
            room -= size
        return [*line, *marks, ((" " * room + columns).rstrip(), DIM)]


def _token_totals(trace: Trace) -> dict[str, tuple[int, int]]:
    """A reply's own input and output tokens, and for an agent those of everything under it."""
    below: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])
    shown = {}
    for span in reversed(trace.spans):
        facts = span.attributes
        own = [
            count if isinstance(count := facts.get(key), int) else 0
            for key in (v.INPUT_TOKENS, v.OUTPUT_TOKENS)
        ]
        total = below[span.span_id]
        for index in (0, 1):
            below[span.parent_id][index] += total[index] + own[index]
        read, written = total if facts.get(v.OPERATION) == v.INVOKE_AGENT else own
        shown[span.span_id] = (read, written)
    return shown


def _describe(span: Span, facts: Mapping[str, Value]) -> tuple[list[Piece], list[Piece]]:
    operation = facts.get(v.OPERATION)
    marks: list[Piece] = []
    if operation == v.CHAT:
        title, style, text = str(facts.get(v.REQUEST_MODEL, "reply")), MODEL, _said(facts)
    elif operation == v.EXECUTE_TOOL:
        title, style, text = str(facts[v.TOOL_NAME]), TOOL, _gist(facts)
        if facts.get(v.SHELL_OUTCOME) == "pending":
            marks.append((" in background" if facts.get(v.SHELL_BACKGROUND) else " no result", NOTE))
    elif facts.get(v.AGENT_DEPTH):
        title, style, text = f"agent {facts[v.AGENT_NAME]}", AGENT, str(facts[v.INPUT_VALUE])
        if how := _ATTACHMENTS.get(str(facts.get(v.AGENT_ATTACHMENT))):
            marks.append((f" {how}", NOTE))
    else:
        title, style, text = local_time(span.start), BOLD, str(facts[v.INPUT_VALUE])
        if facts[v.TURN_TRIGGER] != "human":
            marks.append((f" {facts[v.TURN_TRIGGER]}", NOTE))
    if span.error is not None:
        code = facts.get(v.SHELL_EXIT_CODE)
        marks.append((f" ✗ exit {code}" if code else " ✗ failed", FAILED))
    elif (outcome := facts.get(v.TURN_OUTCOME)) in ("interrupted", "unfinished"):
        marks.append((f" {outcome}", NOTE))
    text = one_line(text)
    return [(one_line(title), style), (text and f" {text}", BOLD if style is BOLD else None)], marks


def _said(facts: Mapping[str, Value]) -> str:
    parts = _json(facts, v.OUTPUT_MESSAGES)[0]["parts"]
    return " ".join(part["content"] for part in parts if part["type"] == "text")


def _gist(facts: Mapping[str, Value]) -> str:
    arguments = _json(facts, v.TOOL_ARGUMENTS)
    if not isinstance(arguments, dict):
        return ""
    values = (*map(arguments.get, _TELLING), *arguments.values())
    return next((value for value in values if value and isinstance(value, str)), "")


def _event_facts(facts: Mapping[str, Value]) -> Iterator[str]:
    yield from (str(facts[key]) for key in (v.SKILL_NAME, v.COMPACTION_TRIGGER) if key in facts)
    if isinstance(tokens := facts.get(v.COMPACTION_TOKENS_BEFORE), int):
        yield f"at {compact(tokens)} tokens"
    if v.SHELL_EXIT_CODE in facts:
        yield f"exit {facts[v.SHELL_EXIT_CODE]}"


def _json(facts: Mapping[str, Value], key: str) -> Any:
    return orjson.loads(str(facts[key]))
