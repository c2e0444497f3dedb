"""Figures as a table for the terminal, and as CSV."""

import csv
import io
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import asdict
from rich.cells import cell_len, set_cell_size

from grove_replay.model import SECOND
from grove_replay.views.figures import Figures
from grove_replay.views.words import compact, counted, dollars, duration, harmless, one_line, short_id

_MAX_KEY = 40
# A spreadsheet runs a cell that starts with one of these, in their full-width forms too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def _percent(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.0%}"


def _seconds(seconds: float | None) -> str:
    return "-" if seconds is None else duration(round(seconds * SECOND))


_CELLS: dict[str, Callable[[Figures], str]] = {
    "Turns": lambda row: f"{row.turns:,}",
    "Input": lambda row: compact(row.tokens.input),
    "Output": lambda row: compact(row.tokens.output),
    "Cache read": lambda row: compact(row.tokens.cache_read),
    "Written": lambda row: compact(row.tokens.cache_creation),
    "Hit": lambda row: _percent(row.cache_hit_rate),
    "Cost": lambda row: dollars(row.cost, bool(row.unpriced_tokens)),
    "Sub-agents": lambda row: _percent(row.sub_agent_token_share),
    "Calls": lambda row: f"{row.tool_calls:,}",
    "Failed": lambda row: f"{row.tool_failures:,}",
    "Rate": lambda row: _percent(row.tool_failures / row.tool_calls if row.tool_calls else None),
    "Median": lambda row: _seconds(row.tool_seconds_median),
    "p95": lambda row: _seconds(row.tool_seconds_p95),
    "Tool time": lambda row: _seconds(row.tool_seconds if row.tool_calls else None),
}
_FOR_TOOLS = ("Turns", "Calls", "Failed", "Rate", "Median", "p95", "Tool time")
_FOR_OTHERS = tuple(name for name in _CELLS if name not in ("Rate", "Median", "p95"))
# The order in which columns give way on a narrow screen.
_SPARE_FOR_TOOLS = ("Rate", "Turns", "p95", "Median", "Tool time", "Failed")
_SPARE_FOR_OTHERS = (
    "Tool time",
    "Sub-agents",
    "Hit",
    "Failed",
    "Calls",
    "Written",
    "Cache read",
    "Input",
    "Output",
)


def aligned(rows: Sequence[Sequence[str]], left: Collection[int]) -> list[str]:
    """Lines in which the columns in `left` are flush left, and the others flush right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gaps[at] if at in left else gaps[at] + cell for at, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return lines


def width_of(rows: Sequence[Sequence[str]]) -> int:
    return sum(max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)) - 2


def fitted(rows: list[list[str]], width: int, spare: Sequence[str]) -> list[list[str]]:
    """Less as many of the `spare` columns as it takes. The first row names the columns."""
    for name in spare:
        if width_of(rows) > width:
            at = rows[0].index(name)
            rows = [row[:at] + row[at + 1 :] for row in rows]
    return rows


def clipped(text: str, width: int) -> str:
    line = one_line(text)
    return line if cell_len(line) <= width else set_cell_size(line, width - 1) + "…"


def table(rows: list[Figures], total: Figures, by: str, width: int | None) -> tuple[list[str], list[str]]:
    """The heading, the rows and the total, and then the names of the columns that had no room."""
    names, spare = (_FOR_TOOLS, _SPARE_FOR_TOOLS) if by == "tool" else (_FOR_OTHERS, _SPARE_FOR_OTHERS)
    keys = [*(clipped(row.key, _MAX_KEY) for row in rows), "Total"]
    cells = [[by.capitalize(), *names]]
    cells += [
        [key, *(_CELLS[name](row) for name in names)] for key, row in zip(keys, [*rows, total], strict=True)
    ]
    if width and width_of(cells) > width:
        for row in cells[1:]:
            row[0] = clipped(short_id(row[0]), width * 3 // 8 + 2)
        cells = fitted(cells, width, spare)
    return aligned(cells, left={0}), [name for name in names if name not in cells[0]]


def footnotes(total: Figures, hidden: list[str]) -> list[str]:
    notes = []
    if total.unpriced_models:
        models = one_line(", ".join(total.unpriced_models))
        notes.append(f"No price is known for {models}: {compact(total.unpriced_tokens)} tokens are unpriced.")
    if total.open_turns:
        notes.append(f"Includes {counted(total.open_turns, 'open turn')}.")
    if hidden:
        notes.append(f"No room for {', '.join(hidden)}: widen the window, or use --csv.")
    return notes


def as_csv(rows: list[Figures], total: Figures, by: str) -> str:
    """The total is no row, so that a column can be summed."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([by, *list(_flat(total))[1:]])
    writer.writerows(_flat(row).values() for row in rows)
    return text.getvalue()


def _flat(row: Figures) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, value in asdict(row).items():
        if name == "tokens":
            cells |= {f"{kind}_tokens": count for kind, count in asdict(value).items()}
        else:
            value = " ".join(value) if isinstance(value, list) else value
            cells[name] = _inert(value) if isinstance(value, str) else value
    return cells


def _inert(text: str) -> str:
    """Where the list separator is a semicolon, a spreadsheet starts a cell after each of those too."""
    parts = harmless(" ".join(text.split())).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts)
