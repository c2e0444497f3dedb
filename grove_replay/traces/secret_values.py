"""Tell a secret from the placeholders, words and code that stand where one could."""

import re

# Only the start of a value is judged, which keeps the work per candidate constant.
JUDGED_BYTES = 256

_PIECE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNPRONOUNCEABLE = re.compile(rb"[b-df-hj-np-tv-xz]{7}|[B-DF-HJ-NP-TV-XZ]{8}|[0-9]{16}")
_REFERENCE = re.compile(
    rb"""
      \\*\$(?: \{[{A-Za-z_\#!].* | \(.* | \d | (?:env:)?[A-Z_][A-Z0-9_]*(?:[-/:.$\\].*)? | [a-z_]+(?:[A-Z][a-z]+)*(?:[.\[-].*)? )
    | \{\{.* | \#?\{[\w.\[\]'"() !:]*\} | <[\w\ .:/|'-]+>\S{0,3} | <[A-Za-z_-]+ | <%.* | %\w+% | %(?:\(\w+\))?[-+\#.\d]*[a-z]
    | \[(?i:redacted|masked|hidden|filtered).*
    """,
    re.VERBOSE | re.DOTALL,
)
_ELIDED = re.compile(
    rb"[\w.-]{0,16}?(?:\.\.\.|\xe2\x80[\xa6\xa2]|\*\*\*|(?i:xxxx)).{0,40}|[xX]+|[-*_.?#=|/ ]*"
)
_STAND_IN_WORDS = frozenset(
    b"your here example placeholder redacted dummy fake mock sample replace insert todo".split()
)


def words(name: bytes) -> list[bytes]:
    """Split snake, kebab and camel case into lower-case words and numbers."""
    return [piece.lower() for piece in _PIECE.findall(name)]


def looks_random(value: bytes) -> bool:
    """Generated text changes between capitals, small letters and digits more often than names do."""
    value = value[:JUDGED_BYTES]
    pieces = _PIECE.findall(value)
    length = sum(map(len, pieces))
    if length < 12:
        return False
    if len(pieces) == 1:
        return length >= 20 or bool(_UNPRONOUNCEABLE.search(value))
    in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    return in_words < 0.7 * length or length < 3 * len(pieces)


def _is_word(piece: bytes) -> bool:
    if not 2 <= len(piece) <= 16 or piece.isdigit() or _UNPRONOUNCEABLE.search(piece):
        return False
    return len(piece.translate(None, b"aeiouyAEIOUY")) < len(piece)


def is_placeholder(value: bytes) -> bool:
    """Recognise `$VAR`, `<token>`, `{{ secret }}`, `sk-...`, `your-key-here` and their like."""
    value = value[:JUDGED_BYTES]
    if _REFERENCE.fullmatch(value):
        return True
    if _ELIDED.fullmatch(value) or not _STAND_IN_WORDS.isdisjoint(words(value)):
        return not looks_random(value.replace(b"xx", b"").replace(b"XX", b""))
    return False


def is_literal(value: bytes) -> bool:
    return not is_placeholder(value)
