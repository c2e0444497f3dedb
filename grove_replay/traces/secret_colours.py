"""Read text as a terminal shows it, since colour codes can stand anywhere in a name or a secret."""

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from grove_replay.traces.secret_search import Span

# `grep --color` also erases the line, and `tput sgr0` also resets the character set.
_CODE = r"(?:\[[0-9;:]*[mK]|\(B)"
COLOUR_HINT = rf"(?:\x1b|\\u001[bB]){_CODE}"
# A pattern that opens with a set of bytes is the fastest for `re` to search for.
_COLOURS = re.compile(rf"([\x1b\\](?:(?<=\x1b)|(?<!\\\\)\\*+u001[bB]){_CODE})".encode())


def without_colours(data: bytes) -> bytes:
    return _COLOURS.sub(b"", data)


def seen_through_colours(
    data: bytes, find: Callable[[bytes], list[tuple[Span, str]]]
) -> list[tuple[Span, str]]:
    """Run `find` on the text without its colours, and return the places in the coloured text."""
    pieces = _COLOURS.split(data)
    found = find(b"".join(pieces[::2])) if len(pieces) > 1 else []
    if not found:
        return found
    code_places = list(accumulate(map(len, pieces[:-1:2])))
    shifts = [0, *accumulate(map(len, pieces[1::2]))]

    def coloured(position: int) -> int:
        return position + shifts[bisect_right(code_places, position)]

    return [((coloured(start), coloured(end - 1) + 1), kind) for (start, end), kind in found if start < end]
