"""Draws traces as a tree in the terminal, one line for each span."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from grove_replay.model import Trace
from grove_replay.traces import vocabulary as v
from grove_replay.views.labels import event_label
from grove_replay.views.passages import passages_of
from grove_replay.views.rows import Row, rows_of
from grove_replay.views.words import compact, dollars, duration, harmless, one_line, short_id

Piece = tuple[str, Style | None]

DIM, BOLD, FAILED, NOTE = (
    Style(dim=True),
    Style(bold=True),
    Style(color="red", bold=True),
    Style(color="yellow"),
)
_TITLES = {
    "turn": BOLD,
    "agent": Style(color="magenta", bold=True),
    "reply": Style(color="cyan"),
    "tool": Style(color="green"),
    "other": Style(color="blue"),
}

MIN_WIDTH, MAX_WIDTH = 30, 120
_ROOM_FOR_TOKENS = 60
# Deeper levels are not indented further, or no room would be left for their text.
MAX_GUIDES = 12
_COLUMNS = {"time": 7, "in": 7, "out": 7, "cost": 9}


class TreePrinter:
    """Transcript text is only ever a segment's text, so neither markup nor escapes in it have any effect."""

    def __init__(self, console: Console, *, costs: bool = False, full: bool = False) -> None:
        self._console = console
        self._width = max(min(console.width, MAX_WIDTH), MIN_WIDTH)
        is_wide = self._width >= _ROOM_FOR_TOKENS
        shown = {"time": True, "in": is_wide, "out": is_wide, "cost": costs}
        self._columns = {name: width for name, width in _COLUMNS.items() if shown[name]}
        self._full = full
        self._session = ""

    def print(self, trace: Trace) -> None:
        if not trace.partial:
            self.print_rows(trace, rows_of(trace))

    def print_rows(self, trace: Trace, rows: list[Row], number: int | None = None) -> None:
        lines = [] if trace.session == self._session else [self._heading(trace, rows[0])]
        self._session = trace.session
        lines += [*self._lines(rows, number), []]
        segments = [Segment(*piece) for line in lines for piece in (*line, ("\n", None))]
        self._console.print(Segments(segments), end="", crop=False)

    def _heading(self, trace: Trace, top: Row) -> list[Piece]:
        def said(*keys: str) -> str:
            return " ".join(str(top.facts[key]) for key in keys if key in top.facts)

        about = filter(None, (said(v.AGENT_KIND, v.AGENT_VERSION), said(v.PROJECT, v.BRANCH), said(v.TITLE)))
        name = one_line(f"Session {short_id(trace.session)}")
        return self._line([(name, BOLD), (f"  {one_line(' · '.join(about))}", DIM)], [], list(_COLUMNS))

    def _lines(self, rows: list[Row], number: int | None) -> Iterator[list[Piece]]:
        last_children = {row.node.parent: row for row in rows}
        indents = {0: ""}  # of what stands under the latest row of each depth
        for row, following in zip(rows, [*rows[1:], None], strict=True):
            depth, guide = row.node.depth, ""
            if depth:
                outer, is_last = indents[depth - 1], last_children[row.node.parent] is row
                guide = outer + ("└ " if is_last else "├ ")
                indents[depth] = outer + ("  " if is_last else "│ ") if depth <= MAX_GUIDES else outer
            yield self._span_line(row, f"#{number} " if number and row is rows[0] else guide)
            margin = indents[depth] + ("│ " if following and following.node.depth > depth else "  ")
            for event in row.node.span.events:
                yield self._line([(margin, DIM), (f"· {event_label(event)}", NOTE)], [], [])
            if self._full:
                yield from _texts(row, margin)

    def _span_line(self, row: Row, guide: str) -> list[Piece]:
        label, span, spent = row.label, row.node.span, row.spent
        style = _TITLES[label.kind]
        pieces = [
            (guide, DIM),
            (label.title, style),
            (label.text and f" {label.text}", BOLD if style is BOLD else None),
        ]
        marks: list[Piece] = [(f" {note}", NOTE) for note in label.notes]
        if label.failure:
            marks.append((f" ✗ {label.failure}", FAILED))
        figures = [duration(span.end - span.start) if span.end > span.start else ""]
        if spent.read or spent.written:
            figures += [compact(spent.read), compact(spent.written), dollars(spent.cost, spent.unpriced)]
        return self._line(pieces, marks, figures)

    def _line(self, label: list[Piece], marks: list[Piece], figures: list[str]) -> list[Piece]:
        """The label gives way, so that marks and figures always show."""
        widths, named = self._columns, zip(_COLUMNS, figures, strict=False)
        columns = "".join(f" {text}".rjust(widths[name]) for name, text in named if name in widths)
        room = self._width - sum(widths.values()) - sum(cell_len(text) for text, _ in marks)
        line: list[Piece] = []
        for text, style in label:
            size = cell_len(text)
            if size > room:
                text, size = (set_cell_size(text, room - 1) + "…", room) if room > 0 else ("", 0)
            line.append((text, style))
            room -= size
        return [*line, *marks, ((" " * room + columns).rstrip(), DIM)]


def _texts(row: Row, margin: str) -> Iterator[list[Piece]]:
    """Long lines are left for the terminal to wrap, so that a pager or grep gets them whole."""
    for passage in passages_of(row.node.span, row.facts):
        if passage.text.strip() and not passage.repeats:
            yield [(f"{margin}{one_line(passage.heading)}:", DIM)]
            for line in passage.text.strip("\r\n").splitlines():
                yield [(f"{margin}  ", DIM), (harmless(line), None)]
