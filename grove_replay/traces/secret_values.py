"""Tell a secret from the placeholders, words and code that stand where one could."""

import re

# Only the start of a value is judged, which keeps the work per candidate constant.
JUDGED_BYTES = 256
NEVER_IN_CODE = re.compile(rb"[#@^~]|\w[!$?]\w|[A-Za-z]\d[A-Za-z]\w?\d|[a-z]\d[A-Z][A-Z]|\W\d[A-Za-z]{2}")

_PIECE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
# Of a word's length, with a vowel, and without a long run of consonants.
_WORD = re.compile(rb"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{6})(?![^aeiouy]{5})[a-z]{2,17}")
# Digits at three places in one word, or capitals in a bunch at two.
_SCRAMBLED = re.compile(rb"\d(?:[A-Za-z]++\d++){2}[A-Za-z]|[a-z](?:[A-Z]{2}[A-Za-z\d]*?[a-z]){2}")
_REFERENCE = re.compile(
    rb"""
      \\*\$(?: \{[{\w].* | \([\w/-]+(?:[\s)].*)? | \d | (?:env:)?[A-Za-z_]\w*(?:[-/:.$\[\\].*)? )  # shell
    | \{\{.* | \#?\{[\w.\[\]'"() !:]*\} | \{[\w.]+[(\[]? | <%.*  # templates
    | %\w+% | %(?:\(\w+\))?[-+\#.\d]*[a-z](?:[,:)].*)?  # format strings
    | <[\w\ .:/|'-]+>\S{0,3} | <[A-Za-z_-]+ | \[(?i:redacted|masked|hidden|filtered).*  # documentation
    """,
    re.VERBOSE | re.DOTALL,
)
# What passes for a shell variable but reads like a password: `$ecr3t`.
_NOT_A_VARIABLE = re.compile(rb"\$(?=\w*[a-z])\w*\d[A-Za-z]|\$\w*[a-z][A-Z]{2}[a-z]|\$[A-Za-z]+\d{2}")
_ELIDED = re.compile(
    rb"[\w.-]{0,16}?(?:\.\.\.|\xe2\x80\xa6|\*\*\*|xxxx|XXXX|[-_]xxx)[\w.*-]{0,80}"
    rb"|[xX]+|(?:[-*_.?#=|/ ]|\xe2\x80\xa2)*"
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
        return not _WORD.fullmatch(pieces[0])
    if length < 3 * len(pieces) or _SCRAMBLED.search(value):
        return True
    rare_letters = len(value) - len(value.translate(None, b"jqxzJQXZ"))
    if rare_letters >= max(3, length // 10):
        return True
    in_words = sum(len(piece) for piece in pieces if _WORD.fullmatch(piece))
    return in_words < 0.75 * length


def is_placeholder(value: bytes) -> bool:
    """Recognise `$VAR`, `<token>`, `{{ secret }}`, `sk-...`, `your-key-here` and their like."""
    value = value[:JUDGED_BYTES]
    if _REFERENCE.fullmatch(value):
        return not _NOT_A_VARIABLE.match(value) and not (value[:1] != b"[" and _is_noise(value))
    if _ELIDED.fullmatch(value):
        return not looks_random(value.replace(b"xx", b"").replace(b"XX", b""))
    parts = words(value)
    if _STAND_IN_WORDS.isdisjoint(parts) or any(map(bytes.isdigit, parts[-1:])):
        return False
    return not looks_random(value)


def _is_noise(value: bytes) -> bool:
    """A generated password can happen to open like a reference."""
    return value[1:2] not in b"{(" and value.upper() != value != value.lower() and looks_random(value)


def mixes_letters_and_digits(value: bytes) -> bool:
    without_digits = value.translate(None, b"0123456789")
    return len(without_digits) < len(value) and without_digits.lower() != without_digits.upper()


def is_literal(value: bytes) -> bool:
    return not is_placeholder(value)
