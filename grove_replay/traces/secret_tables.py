"""Values that a table names: by the cell before them in their row, or by the heading of their column."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from grove_replay.traces.secret_lines import lines_of
from grove_replay.traces.secret_names import Suspicion, is_secret, suspicion_of
from grove_replay.traces.secret_prose import is_chosen, is_shown_password
from grove_replay.traces.secret_search import LOOKAHEAD, NEWLINE, NEXT_LINE, Span, compiled

_TELLING = (
    r"(?:(?i:pass(?:word\w*|wd|phrase)|secret|token|(?:api|access|secret)[_ -]?key)"
    "|_KEY|_PASS|SSHPASS|DBPASS|_PWD|_AUTH)"
)
_MARKUP = r"""(?:\*\*|\\*["`])*"""
_BAR = r"(?:\||│|┃|║)"
_TAB = r"(?:\t|\\+t)"
_UNPADDED = rf"""(?:\\*")?(?:[,|]|{_TAB})(?:\\*")?"""
_REST = r"(?:[^\r\n\\]|\\+[^rn\\])*"
_ABOVE_A_RULE = rf" *(?:(?:{_BAR}|  ){_REST})?{NEXT_LINE}[ |:+]*(?:--[- :|+]|-[ :]*[|+]|├|┡|╞|╠|─)"
TABLE_HINT = (
    rf"""{_TELLING}{_MARKUP}(?: *{_BAR}|{_TAB}|,(?:\\*")?[^\s\\"]| *{NEWLINE})"""
    rf"|(?i:password)(?:  |(?::| \(\w+\))[* ]*{_BAR})"
)
_IN_CELL = r"""(?:[^\s|"\\]|\\+\|)*"""
_NO_WORD = (
    rf"{_IN_CELL}(?:[A-Za-z]{_IN_CELL}[\d!@#$%]|\d{_IN_CELL}[A-Za-z]|[a-z][A-Z][A-Z]|\d{{6}}){_IN_CELL}"
)
_CELL_END = rf"""(?: *(?:{_BAR}|{NEWLINE}|$)| \(|"(?:, ?\\*"|[}}\]]))"""
_NEXT_CELL = rf"(?: \(\w+\)\**)?(?::?\** *{_BAR} *|{_TAB}|  +){_MARKUP}{_NO_WORD}{_MARKUP}{_CELL_END}"
_MORE_HEADINGS = rf"(?:{_UNPADDED}\w[\w ./()-]*)+{_MARKUP}{NEWLINE}"
_NAMED_ROW_BELOW = (
    rf"(?:{_REST}{NEWLINE}+{_REST}(?:{_BAR}|─|\w  ))*{_REST}{NEWLINE}+{_REST}"
    rf"(?:(?i:pass\w*|pwd){_MARKUP}(?: *{_BAR}|  )|{_TELLING}{_REST}[A-Za-z]\d)"
)
# Reading rows is slow, so it waits for a likely value after a name, or for a heading that matters.
_LIKELY_TABLE = (
    rf"{_TELLING}{_MARKUP}(?:{_NEXT_CELL}|{_ABOVE_A_RULE}|{_MORE_HEADINGS})"
    rf"|(?i:value){_MARKUP}(?:{_ABOVE_A_RULE}{_NAMED_ROW_BELOW}|{_MORE_HEADINGS})"
    rf"|PASSWORD  +[A-Z]|  PASSWORD *{NEWLINE}"
    rf"""|(?:[,|]|[^\\]\w{_TAB})(?:\\*")?(?:\w+[ -]?)?(?:{_TELLING}|(?i:value)){_MARKUP}{NEWLINE}"""
)

# Few runs meet such a table, so `re` compiles the rest on first use.
_RULE = rb"""(?:[+|:\s"]|\\++t?)*+(?:[-=]|\xe2[\x94\x95].)(?:[-=+|: \\"]|\xe2[\x94\x95].)++"""
_PADDING = rb" \||\xe2[\x94\x95]|, |\w  "
# The group is the separator. Any other match is passed over: an escaped bar, indentation, a quoted cell.
_COMMAS = rb"""(?<![^,])(?:\\*+"[^"]*+")++(?![^,])|(,)"""
_BARS = rb"\\\||(\||\xe2\x94[\x82\x83]|\xe2\x95\x91)"
_SEPARATORS = (
    _BARS,
    rb"(\t|(?<!\\)\\++t)",
    rb"\A(?:\s|\\++t)++|(  ++)(?!\Z)",
    _COMMAS,
)
# What a cell holds, without its markup or a remark in brackets.
_CONTENT = rb"""(?:\s|\\++t)*+(?:\*\*|\\*+["'`])*+(.*?)(?:\*\*|\\*+["'`]){0,3}(?: \([^()]*+\))?"""
_MAX_CELL = 512
# Enough to see that a quote closes a JSON string.
_AFTER_STRING = 8
_NAME = rb"[A-Za-z_][\w./-]*+(?: [\w/-]++){0,3}:?"
_VARIABLE = rb"[A-Z][A-Z\d]*+(?:_[A-Z\d]++)++"


class _Cell(NamedTuple):
    text: bytes
    span: Span


def tabled_values(data: bytes) -> Iterator[Span]:
    is_likely = compiled(_LIKELY_TABLE).search
    if not is_likely(data):
        return
    short_lines = (line for line in lines_of(data) if len(line[1]) < LOOKAHEAD)
    for has_text, paragraph in groupby(short_lines, lambda line: bool(line[1].strip())):
        lines = list(paragraph)
        if has_text and is_likely(data[lines[0].start() : lines[-1].end() + _AFTER_STRING]):
            for separator in _SEPARATORS:
                yield from _in_rows(lines, re.compile(separator))


def _in_rows(lines: list[re.Match[bytes]], separator: re.Pattern[bytes]) -> Iterator[Span]:
    is_rule = re.compile(_RULE).fullmatch
    headings: list[bytes] = []
    # The headings that a rule on the next line would put in force. A second rule starts a new table.
    above: list[bytes] = []
    for line in lines:
        if is_rule(line[1]):
            headings, above = above, []
            continue
        cells = _cells(line, separator)
        # A table of one column starts only with a rule, and ends where prose does.
        filled = [cell.text for cell in cells if cell.text]
        if sum(map(bool, headings)) == len(filled) == 1 and b" " in filled[0]:
            headings = []
        if len(cells) == 1 != len(headings):
            headings, above = [], [cells[0].text] if separator.pattern == _BARS else []
            continue
        # Code has commas between all kinds of names.
        named = [] if separator.pattern == _COMMAS else list(_after_names(cells))
        yield from named
        if len(cells) == len(headings):
            yield from _under_headings(cells, headings)
            above = headings
        elif not (named and len(filled) == 2):
            above = [cell.text for cell in cells]
            # Headings need no rule if they are in capitals, or have no padding as in output for programs.
            if _are_names(above) and (b"".join(above).isupper() or not re.search(_PADDING, line[1])):
                headings = above
        if line[0].endswith(b'"'):
            headings = above = []


def _cells(line: re.Match[bytes], separator: re.Pattern[bytes]) -> list[_Cell]:
    row, offset = line[1], line.start(1)
    gaps = [gap.span() for gap in separator.finditer(row) if gap[1]]
    edges = pairwise([(0, 0), *gaps, (len(row), 0)])
    return [_cell(row[start:end].rstrip(), offset + start) for (_, start), (end, _) in edges]


def _cell(text: bytes, offset: int) -> _Cell:
    content = re.fullmatch(_CONTENT, text) if len(text) < _MAX_CELL else None
    start, end = content.span(1) if content else (len(text) - len(text.lstrip()), len(text))
    return _Cell(text[start:end], (offset + start, offset + end))


def _are_names(texts: list[bytes]) -> bool:
    return sum(bool(re.fullmatch(_NAME, text)) for text in texts) >= max(2, len(texts) // 2)


def _suspicion(name: bytes) -> Suspicion:
    # `PASS` is a test's verdict.
    return suspicion_of(name) if 4 < len(name) < 80 and re.fullmatch(_NAME, name) else Suspicion.NONE


def _after_names(cells: list[_Cell]) -> Iterator[Span]:
    filled = [cell.text for cell in cells if cell.text]
    # Without a frame, anything longer is more likely a pipeline, a union of types or a list of headings.
    if not cells[-1].text or (len(filled) == 2 and b" " not in filled[0]):
        for name, value in pairwise(cells):
            if _is_credential(value.text, _suspicion(name.text), is_data=False):
                yield value.span


def _under_headings(cells: list[_Cell], headings: list[bytes]) -> Iterator[Span]:
    row_suspicion = Suspicion.NONE
    for cell, heading in zip(cells, headings, strict=True):
        suspicion = row_suspicion if heading.lower() == b"value" else _suspicion(heading)
        if _is_credential(cell.text, suspicion, is_data=True):
            yield cell.span
        row_suspicion = max(row_suspicion, _suspicion(cell.text))


def _is_credential(value: bytes, suspicion: Suspicion, *, is_data: bool) -> bool:
    if not suspicion or b" " in value or re.fullmatch(_VARIABLE, value):
        return False
    if suspicion is Suspicion.PASSWORD and is_data:
        is_sign_or_count = value.lower() == value.upper() and not (value.isdigit() and len(value) > 3)
        is_remark = value.isalpha() and value.istitle()
        return not is_sign_or_count and not is_remark and is_shown_password(value)
    # A bare `Token` is as often a colour of a design system, or a piece of syntax.
    if suspicion <= Suspicion.TOKEN:
        return is_secret(value, min(suspicion, Suspicion.HINTED))
    return is_chosen(value) and (suspicion is Suspicion.PASSWORD or not value.isdigit())
