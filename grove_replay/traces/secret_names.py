"""Values that are secret because of their name: `DB_PASSWORD=…`, `"api_key": "…"`, `--token …`."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from grove_replay.traces.secret_search import BLANK, QUOTE, Span, compiled
from grove_replay.traces.secret_values import JUDGED_BYTES, is_placeholder, looks_random, words


class Suspicion(IntEnum):
    """How little it takes for a value under some name to be masked."""

    NONE = 0
    KEY = 1  # `key`: random values, except hashes and UUIDs
    HINTED = 2  # `STRIPE_KEY`, `secret_prod`: random values
    TOKEN = 3  # `token`: values that are not plain words
    CREDENTIAL = 4  # `api_key`, `client_secret`: any literal that is not very short
    PASSWORD = 5  # people choose these, so even a short word


_PASSWORD = r"pass(?:word|wd|phrase|code)|[_.-]pass|pwd|[_.-]pw"
_CREDENTIAL = (
    r"secret|token|credentials?|(?:api|access|secret|private|account|master|signing|encryption)[_-]?key"
)
_ASSIGNS = rf"(?:{QUOTE}\]?|\*\*)?{BLANK}*(?:[:=]|\?=)"
_CLEAR_NAME = rf"(?i:{_PASSWORD}|{_CREDENTIAL}|passwords|[\"' ]pass)"
_VAGUE_NAME = r"(?i:(?:passw|secret|token|key|cred)[\w-]*|auth|_pat|salt|[?&]sig|signature)"
_LONG_VALUE = r"[\w+/.~-]{12}"

# Each matches from inside a name up to its separator or a little beyond.
CLEAR_NAME_HINT = rf"{_CLEAR_NAME}{_ASSIGNS}"
VAGUE_NAME_HINT = rf"{_VAGUE_NAME}{_ASSIGNS}[=>]?{BLANK}*\[?(?:{QUOTE})?{_LONG_VALUE}"

_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_MAX_NAME = 80
_PASSWORD_ENDINGS = (b"password", b"passwords", b"passwd", b"passphrase", b"passcode")
_CREDENTIAL_ENDING = re.compile(
    rb"(?:secret|(?:api|access|secret|private|account|master|signing|encryption)key"
    rb"|(?:access|refresh|auth|api|bearer|bot|session|private|security)token)\Z"
)
_HINTING_WORD = re.compile(rb"passw|secret|token|key|cred|(?:auth|pat|salt)\Z")
# A name with one of these is about a secret, or about another sense of "key" or "token".
_ABOUT_A_SECRET = frozenset(
    b"id ids file path dir name names url uri arn type hash digest sha count fingerprint ref env var header "
    b"field prefix length size usage label endpoint version at".split()
)
_OTHER_SENSE = frozenset(
    b"public pub pubkey publishable cache foreign sort partition idempotency page pagination continuation "
    b"cursor keyword keywords tokenizer keyboard dedupe dedup".split()
)
_SECRET_WORDS = frozenset(
    b"password passwd pass pwd pw passphrase secret token key apikey credentials".split()
)
_KEYWORDS = frozenset(
    b"true false null nil none undefined yes no on off str string bytes int bool boolean number any unknown "
    b"object text optional required secretstr varchar await new include omit inherit empty unset write read "
    b"same-origin".split()
)

_SEPARATOR = re.compile(
    rb"""(?P<name>[\w.-]*+)(?:\\*+["'`]\]?|\*\*)?
    (?P<separator>(?:[ \t]|\\++t)*+(?::[ ]?&?[A-Za-z][\w.\[\]|' ]{1,30}[ ]=(?=[ ])|:-|:?=>?=?=?|\?=|:(?!:))
    (?:\*\*[ ])?(?:[ \t]|\\++t)*+)
    (?P<block>[|>][-+]?(?:\r?\n|\\++n)(?:[ ]*\d+(?:\t|\xe2\x86\x92))?[ ]++)?(?:\[[ ]?(?=\\*["']))?""",
    re.VERBOSE,
)
_QUOTED = re.compile(
    rb"""[bru@]?(\\*+(?:\"\"\"|'''|["'`]))(.*?)(?:(?<!\\)\1|(?P<unclosed>\r?$))""", re.MULTILINE
)
_BARE = re.compile(rb"""(?:[^\s"'`\\\x1b]|\\++(?![nrt"'\s]|u001b)|["'`](?=\w))++""")
_FIELD = re.compile(rb"""[^\s"'`\\&;<>]++""")
_AFTER_STRING = re.compile(rb"[\s]|[),;+.\]}]+(?:\s|\Z|\\n)|[+.,][$\w.()]+(?:[+.,)]|\Z)|\\+n|[,:]\Z")
_EXPRESSION = re.compile(
    rb"[-!&*@(\[\]{:]*+([A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+)([(\[<{]|[!?]?(?:[,;)\]}]|\Z))"
)
_ENDS_LINE = re.compile(rb"[ \t]*+(?:[\r\n#]|\\+[rn]|\\*[\"']|\Z)")
_PATH = re.compile(rb"(?:~|\.\.?)?/[a-z.][\w.-]*(?:/[\w.@-]*)+|\./[\w.-]+|https?://.*")
_HASH_OR_UUID = re.compile(rb"(?:\w{1,12}[-_:])?[0-9a-fA-F-]+")
_OPAQUE = re.compile(rb"[\w+/=.~%:-]{16,}")
_VARIABLE_NAME = re.compile(rb"[A-Z]+(?:_[A-Z]+)+")


@lru_cache(maxsize=4096)
def suspicion_of(name: bytes) -> Suspicion:
    parts = [word for word in words(name) if not word.isdigit()]
    if not parts or parts[-1] in _ABOUT_A_SECRET or name in (b"PWD", b"OLDPWD", b"PASS"):
        return Suspicion.HINTED if name == b"PASS" or parts[-2:] == [b"secret", b"id"] else Suspicion.NONE
    joined, last = b"".join(parts), parts[-1]
    if joined.endswith(_PASSWORD_ENDINGS) or last == b"pwd":
        return Suspicion.PASSWORD
    if last in (b"pass", b"pw"):
        return Suspicion.PASSWORD if name.isupper() or parts[0] in (b"db", b"smtp") else Suspicion.TOKEN
    if _CREDENTIAL_ENDING.search(joined):
        return Suspicion.CREDENTIAL
    if not _OTHER_SENSE.isdisjoint(parts):
        return Suspicion.NONE
    if joined.endswith((b"token", b"credential", b"credentials")):
        return Suspicion.CREDENTIAL if name.isupper() else Suspicion.TOKEN
    if joined in (b"key", b"keys", b"sig", b"signature"):
        return Suspicion.KEY
    return Suspicion.HINTED if _HINTING_WORD.search(joined) or last == b"signature" else Suspicion.NONE


def is_secret(value: bytes, suspicion: Suspicion) -> bool:
    """Judge a value that is known to be data, not code."""
    value = value[:JUDGED_BYTES]
    if suspicion <= Suspicion.HINTED:
        if not suspicion or not _OPAQUE.fullmatch(value):
            return False
        if suspicion is Suspicion.KEY and _HASH_OR_UUID.fullmatch(value):
            return False
        return looks_random(value) and not _PATH.fullmatch(value) and not is_placeholder(value)
    shortest = 3 if suspicion is Suspicion.PASSWORD else 6
    if len(value) < shortest or value.lower() in _KEYWORDS or is_placeholder(value):
        return False
    if _PATH.fullmatch(value) and not looks_random(value):
        return False
    names_a_secret = not _SECRET_WORDS.isdisjoint(words(value))
    if names_a_secret and _VARIABLE_NAME.fullmatch(value):
        return False
    if b" " in value:
        is_phrase = suspicion >= Suspicion.CREDENTIAL and not names_a_secret
        return is_phrase or looks_random(max(value.split(), key=len))
    if suspicion is Suspicion.TOKEN:
        return looks_random(value) or (len(value) >= 8 and _mixes_letters_and_digits(value))
    return True


def after_clear_name(data: bytes) -> Iterator[Span]:
    return _assigned_values(data, CLEAR_NAME_HINT)


def after_vague_name(data: bytes) -> Iterator[Span]:
    return _assigned_values(data, VAGUE_NAME_HINT)


def _assigned_values(data: bytes, hint: str) -> Iterator[Span]:
    position = 0
    while hit := compiled(hint).search(data, position):
        # Some hints open with the character before the name.
        inside_name = hit.start() + 1
        assignment = _SEPARATOR.match(data, inside_name, hit.end() + JUDGED_BYTES)
        if assignment is None:
            position = hit.end()
            continue
        position = assignment.end()
        name, before = _name_ending_at(data, assignment.end("name"))
        if span := _value(data, position, name, before, assignment["separator"], bool(assignment["block"])):
            position = span[1]
            yield span


def _name_ending_at(data: bytes, end: int) -> tuple[bytes, bytes]:
    """Return the name and the character before it."""
    window = data[max(0, end - _MAX_NAME) : end]
    before = window.rstrip(_NAME_BYTES)
    name = window[len(before) :]
    if before.endswith(b"\\") and name[:1] in b"nrt":
        return name[1:], b"\n"
    return name, before[-1:]


def _value(
    data: bytes, start: int, name: bytes, before: bytes, separator: bytes, in_block: bool
) -> Span | None:
    suspicion = suspicion_of(name)
    if not suspicion:
        return None
    horizon = start + JUDGED_BYTES
    if quoted := _QUOTED.match(data, start, horizon):
        if _AFTER_STRING.match(quoted[2]) or not is_secret(quoted[2], suspicion):
            return None
        return (_QUOTED.match(data, start) or quoted).span(2)

    in_field_list = before in (b"?", b"&", b";") and separator == b"="
    reader = _FIELD if in_field_list else _BARE
    bare = reader.match(data, start, horizon)
    if bare is None:
        return None
    value = bare[0].rstrip(b",;")
    is_setting = name.lstrip(b"-").isupper() and separator in (b"=", b": ", b":-")
    is_data = in_field_list or in_block or is_setting or name.startswith(b"--")
    if _is_code(data, bare, suspicion, is_data):
        return None
    if before in (b"(", b"{", b"[") or suspicion <= Suspicion.HINTED:
        value = value.rstrip(b")}].")
    if not is_secret(value, suspicion):
        return None
    return start, start + len(value) if bare.end() < horizon else (reader.match(data, start) or bare).end()


def _is_code(data: bytes, bare: re.Match[bytes], suspicion: Suspicion, is_data: bool) -> bool:
    """Tell `password = hashed` and `token: Token` from `password: hunter2`."""
    value = bare[0]
    expression = _EXPRESSION.match(value)
    if expression is None:
        if value.rstrip(b",;)}").isdigit():
            return suspicion is not Suspicion.PASSWORD and not looks_random(value)
        return not any(map(bytes.isalnum, words(value))) or (not is_data and not _could_be_chosen(value))
    path, follower = expression.groups()
    if looks_random(max(path.split(b"."), key=len)):
        return follower == b"(" and path.isalpha()
    parts = words(path)
    if follower in (b"(", b"[", b"<", b"{"):
        rest = value[expression.end() :]
        return not (_mixes_letters_and_digits(value) and (is_data or looks_random(rest)) and b'"' not in rest)
    if is_data:
        return b"." in path and parts[0] in (b"process", b"os", b"env", b"self", b"settings", b"config")
    if _mixes_letters_and_digits(path) and b"." not in path:
        return bool(follower) and not _SECRET_WORDS.isdisjoint(parts)
    if follower or b"." in path or not _SECRET_WORDS.isdisjoint(parts):
        return True
    return suspicion < Suspicion.CREDENTIAL or not _ENDS_LINE.match(data, bare.end())


def _could_be_chosen(value: bytes) -> bool:
    return _mixes_letters_and_digits(value) or value[:1].isalnum() or looks_random(value)


def _mixes_letters_and_digits(value: bytes) -> bool:
    without_digits = value.translate(None, b"0123456789")
    return len(without_digits) < len(value) and without_digits.lower() != without_digits.upper()
