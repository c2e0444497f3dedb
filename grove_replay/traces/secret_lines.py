"""The lines of a text as its author saw them, however often it was escaped as JSON."""

import re
from collections.abc import Iterator
from functools import cache

_REAL_LINE = rb"[^\r\n]*+(?:\r?\n|\r|\Z)"
_ESCAPE = rb"(?<!\\)(\\++)[nrt]"
_MAX_ESCAPES = 8
# What a file read, grep or a diff puts before a line
_PREFIX = (
    rb"""(?:\xef\xbb\xbf)?(?:[\\"]*+(?:(?:[\w./-]*+:)?\d++:|[\w./-]{1,200}\.[a-z]++-\d++-|\d++-(?=\W)"""
    rb"""| *+\d++(?:\xe2\x86\x92|(?=\t|\\++t))))?[-+>]?"""
)
_IS_JSON = rb"""(?<=")|(?=(?:[ \t{\[]|\\++t)*+\\*+"\w++\\*+":)"""
# In JSON, the first and the last line of a string also end at its quotes.
_TEXT = rb"""[^\r\n\\"]++|\\++(?![rn"])|\\*+"(?!: ?\\*+"|, ?\\*+"\w++\\*+":|[}\]])"""
_END = rb"""(?:\r|\\++r)?(?:\n|\\++n)|\r|\\++r|\\*+"(?:: ?\\*+")?|\Z"""


def lines_of(data: bytes) -> Iterator[re.Match[bytes]]:
    """A match for each line, whose one group is its text."""
    for real in re.finditer(_REAL_LINE, data):
        escapes = min(max(map(len, re.findall(_ESCAPE, real[0])), default=0), _MAX_ESCAPES)
        yield from (line for line in _line(escapes).finditer(data, *real.span()) if line[0])


@cache
def _line(escapes: int) -> re.Pattern[bytes]:
    """A quote that is escaped as often as the line breaks closes no string: a cell can hold JSON."""
    own_quote = rb'\\{%d,}+"' % escapes
    return re.compile(
        rb"%b((?:%b)(?:%b)*+|(?:%b|%b)*+)(?:%b)" % (_PREFIX, _IS_JSON, _TEXT, own_quote, _TEXT, _END)
    )
