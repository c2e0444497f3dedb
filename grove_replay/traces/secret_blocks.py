"""Private key blocks, whole or cut.

A block is followed from one run of base64 to the next, not line by line, so it does not matter what stands
between them: line numbers, file names, diff markers, string quotes or escaped newlines.
"""

import re
from collections.abc import Iterator

from grove_replay.traces.secret_search import LOOKAHEAD, NEXT_LINE, Span, compiled

# Room for a line prefix with a long path, and before the body for headers such as `DEK-Info`.
_MAX_GAP = 200
_MAX_HEADERS = 600

_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{3,5}"
# An escape is consumed whole, so that the `n` of `\n` does not open a run.
_RUN = re.compile(rb"((?:[A-Za-z0-9+/=]|\\++/){16,}+)|\\++[nrt]?")
_SHORT_LINE = NEXT_LINE + r"""([A-Za-z0-9+/=]+)(?:[\r\n"']|\\+[rn"]|$)"""
_LINE_END = re.compile(rb"(?:\s|\\++[nr])++\Z")
_STOP = re.compile(rb"(--- ?END )|--- ?BEGIN |\[REDACTED:private-key\]")


def after_begin_line(data: bytes) -> Iterator[Span]:
    position = 0
    for begin in compiled(rf"BEGIN {_LABEL}|Private-Lines: \d+").finditer(data):
        if begin.end() > position and (body := _body_from(data, begin.end())):
            position = body[1]
            yield body


def before_end_line(data: bytes) -> Iterator[Span]:
    """Find the rest of a block whose start was cut off, as by `tail`."""
    floor = 0
    for end_line in compiled(rf"-{{3,5}} ?END {_LABEL}").finditer(data):
        end = start = end_line.start()
        floor = max(floor, end - LOOKAHEAD + _MAX_GAP)
        floor = max(
            floor, data.rfind(b"BEGIN ", floor, end), data.rfind(b"[REDACTED:private-key]", floor, end)
        )
        for run in reversed(list(_RUN.finditer(data, floor, end))):
            if start - run.end() > _MAX_GAP:
                break
            if _is_key_material(run[1]):
                start = run.start()
        if start < end:
            yield start, _before_line_end(data, start, end)
        floor = end_line.end()


def _body_from(data: bytes, position: int) -> Span | None:
    run = _next_run(data, position, _MAX_HEADERS)
    if run is None:
        return _short_line(data, position)
    start, end = run
    while run := _next_run(data, end, _MAX_GAP):
        end = run[1]
    stop = _STOP.search(data, end, end + _MAX_GAP)
    if stop and stop[1]:
        return start, _before_line_end(data, end, len(data[end : stop.start()].rstrip(b"-")) + end)
    last_line = _short_line(data, end)
    return start, last_line[1] if last_line else end


def _short_line(data: bytes, position: int) -> Span | None:
    """Match the next line if it is all base64: the end of a body, or a line cut short."""
    line = compiled(_SHORT_LINE).match(data[position : position + _MAX_GAP])
    return (position + line.start(1), position + line.end(1)) if line else None


def _next_run(data: bytes, position: int, gap: int) -> Span | None:
    stop = _STOP.search(data, position, position + gap)
    for run in _RUN.finditer(data, position, stop.start() if stop else position + gap):
        if _is_key_material(run[1]):
            whole = _RUN.match(data, run.start())
            return (whole or run).span()
    return None


def _is_key_material(run: bytes | None) -> bool:
    if run is None:
        return False
    capitals = len(run) - len(run.translate(None, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    return len(run) >= 60 or capitals * 4 >= len(run)


def _before_line_end(data: bytes, start: int, end: int) -> int:
    line_end = _LINE_END.search(data, max(start, end - 16), end)
    return line_end.start() if line_end else end
