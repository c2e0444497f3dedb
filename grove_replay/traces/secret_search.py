"""What the masker and the shapes share: a shape's interface, and RE2 over bytes."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

Span = tuple[int, int]

# A DFA that outgrows its memory falls back to a far slower NFA. This is a ceiling, not an allocation.
MAX_DFA_MEMORY = 64 << 20

# Whether a secret starts at some place must be decided within this many characters of it, so that the
# start of a long text can be masked without reading the rest.
LOOKAHEAD = 4096

# Pattern parts that hold however often the text was escaped as JSON.
QUOTE = r"""\\*["'`]"""
BLANK = r"(?:[ \t]|\\+t)"
NEWLINE = r"(?:[\r\n]|\\+[rn])"
# A line break, then whatever a file read, grep or a diff puts before the next line, then its indentation.
NEXT_LINE = rf"{NEWLINE}+(?:(?:[\w./-]*[:-])?\d+[:-]| *\d+(?:→|\t|\\+t|\|))?[-+>]?{BLANK}*"

# The next bracket or bar that is neither escaped nor in a class.
_SYNTAX = re.compile(r"(?:[^\\\[()|]++|\\.|\[(?:\\.|[^\]\\])++\])*+([()|]|\Z)")
_BARE_FLAGS = re.compile(r"\(\?[a-zA-Z-]+\)")


class Shape(NamedTuple):
    """One way in which a secret is written."""

    kind: str
    # All hints share one automaton that reads every text, so a hint is short and seldom matches. It has to
    # match wherever `find` yields, in the text and in its JSON encoding, which rules out `^` and `\b`.
    # One that opens with a class of common characters slows every state of the automaton.
    hint: str
    find: Callable[[bytes], Iterator[Span]]


def engine_options(*, unicode: bool = False) -> Any:
    options = re2.Options()
    options.max_mem = MAX_DFA_MEMORY
    options.log_errors = False
    if not unicode:
        options.encoding = re2.Options.Encoding.LATIN1
    return options


@cache
def compiled(pattern: str) -> Any:
    """Compile on first use: most runs never see most shapes."""
    return re2.compile(pattern.encode(), engine_options())


@cache
def alternatives(pattern: str) -> tuple[str, ...]:
    """Patterns that together match what this one does, none of which opens with a choice."""
    # A flag outside a group reaches across the choices after it.
    if "|" not in pattern or _BARE_FLAGS.search(pattern):
        return (pattern,)
    depth = first_group_end = 0
    for part in _SYNTAX.finditer(pattern):
        depth += (part[1] == "(") - (part[1] == ")")
        if part[1] == "|" and not depth:
            return (*alternatives(pattern[: part.start(1)]), *alternatives(pattern[part.end() :]))
        if part[1] == ")" and not depth:
            first_group_end = first_group_end or part.end()
    flags, _, choices = pattern[: first_group_end - 1].partition(":")
    rest = pattern[first_group_end:]
    if flags not in ("(?", "(?i") or rest.startswith(("?", "*", "+", "{")):
        return (pattern,)
    return tuple((f"(?i:{choice})" if flags == "(?i" else choice) + rest for choice in alternatives(choices))


def secret_spans(regex: Any, data: bytes) -> Iterator[Span]:
    """Yield the first group of each match, or the whole match if no group took part."""
    groups = range(1, regex.groups + 1)
    for match in regex.finditer(data):
        yield next((span for span in map(match.span, groups) if span[0] >= 0), match.span())
