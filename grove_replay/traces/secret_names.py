"""Values that are secret because of their name: `DB_PASSWORD=…`, `"api_key": "…"`, `--token …`."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from grove_replay.traces.secret_search import BLANK, NEXT_LINE, QUOTE, Span, compiled
from grove_replay.traces.secret_values import (
    JUDGED_BYTES,
    NEVER_IN_CODE,
    is_placeholder,
    looks_random,
    mixes_letters_and_digits,
    words,
)


class Suspicion(IntEnum):
    """How little it takes for a value under some name to be masked."""

    NONE = 0
    KEY = 1  # `key`: random values, except hashes and UUIDs
    HINTED = 2  # `STRIPE_KEY`, `secret_prod`: random values
    TOKEN = 3  # `token`: values that are not plain words
    CREDENTIAL = 4  # `api_key`, `client_secret`: any literal that is not very short
    PASSWORD = 5  # people choose these, so even a short word


# Names, for the hint. `suspicion_of` has the last word on them.
_WHICH_PASSWORD = "prod(?:uction)?|staging|dev|confirm(?:ation)?"
_PASSWORD = rf"(?:(?i:pass(?:word(?:s|_?(?:{_WHICH_PASSWORD}))?|wd|phrase|code)|pwd?|psk)|pass|Pass)"
_SETTING = r"(?:SECRET|TOKEN|KEY|CREDENTIALS?|_AUTH|[A-Z_.-]PASS)"
_CREDENTIAL = (
    r"(?i:secret|token|credentials?|(?:api|access|secret|private|account|master|signing|encryption)[_ -]?key)"
)
_VAGUE_NAME = r"(?i:(?:passw|secret|token|key|cred)[\w-]*|auth|pass|_pat|salt|sig(?:nature)?|comb-team)"
_NUMBER = r"(?:_?\d+)?"
_ASSIGNS = rf"(?:(?:{QUOTE}\]?|\*\*)?{BLANK}*\??[:=]|\] =>)"
_GAP = rf"[=>]?(?:\*\*)?{BLANK}*"
# Code assigns to these names all the time, so the hint passes over `token = self.token` and `token: %v`.
_NOT_AN_EXPRESSION = (
    rf"(?:[bru]?{QUOTE}[^\s,)]|[A-Za-z_]*[^A-Za-z_.,;:=()\[{{}} %]|[A-Za-z_]+(?:%| [=|#]|$)"
    r"""|%[a-z]?(?:[^a-z\s,"\\]|,\w)|%[a-z][a-z])"""
)
# Asking for a length would say it better, but counting multiplies the states of the automaton.
_SCRAMBLED_VALUE = rf"\[?(?:{QUOTE})?[\w+/.:%~-]*(?:[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][A-Z])"

# Matches from inside a name up to its separator or a little beyond.
ASSIGNMENT_HINT = "|".join(
    (
        rf"(?:{_PASSWORD}|{_SETTING}){_NUMBER}{_ASSIGNS}|PASS=",
        rf"{_CREDENTIAL}{_NUMBER}{_ASSIGNS}{_GAP}{_NOT_AN_EXPRESSION}",
        rf"{_VAGUE_NAME}{_ASSIGNS}{_GAP}{_SCRAMBLED_VALUE}",
    )
)
COLLECTION = "(?i:secrets|credentials|passwords|api[_-]?keys)"
COLLECTION_HINT = rf"{COLLECTION}{_ASSIGNS} *[\[{{]"
# A tag or an anchor before a value. Rust's `&mut` is neither.
YAML_PROPERTIES = r"(?:(?<=[ ])(?:!![a-z]++|&(?!mut[ ])[\w-]++)[ ]++(?![#=])){0,2}"

_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_MAX_NAME = 80
_PASSWORD_ENDING = re.compile(rf"pass(?:word(?:s|{_WHICH_PASSWORD})?|wd|phrase|code)\Z".encode())
# `SSHPASS` and `DBPASS`, but not `BYPASS` or `GIT_ASKPASS`.
_GLUED_PASSWORD = re.compile(rb"(?<!BY|UR|OM)(?<!ASK|LOW|DER|VER|LTI|IGH|AND)PASS\Z|REDIS\w*_AUTH\Z")
_CREDENTIAL_ENDING = re.compile(
    rb"(?:secret|(?:api|access|secret|private|account|master|signing|encryption)key"
    rb"|(?:access|refresh|auth|api|bearer|bot|session|private|security)token)\Z"
)
_HINTING_WORD = re.compile(rb"passw|secret|token|key|cred|(?:auth|pat|salt|signature|honeycombteam)\Z")
# A name with one of these is about a secret, or about another sense of "key" or "token".
_ABOUT_A_SECRET = frozenset(
    b"id ids file path dir name names url uri arn type hash digest sha count fingerprint ref env var header "
    b"field prefix length size usage label endpoint version at".split()
)
_OTHER_SENSE = frozenset(
    b"public pub pubkey publishable cache foreign sort partition idempotency page pagination continuation "
    b"cursor keyword keywords tokenizer keyboard dedupe dedup".split()
)
_BESIDE_A_SECRET = frozenset(
    b"user username login email host region source target environment key provider driver".split()
)
_SECRET_WORDS = frozenset(
    b"password passwd pass pwd pw passphrase secret token key apikey credentials".split()
)
_KEYWORDS = frozenset(
    b"true false null nil none undefined yes no on off str string bytes int bool boolean number any unknown "
    b"object text optional required secretstr varchar await new include omit inherit empty unset write read "
    b"same-origin".split()
)

# The rest of a name, then `=`, `:`, `=>`, `:=`, `==`, `:-` or a type annotation and its `=`.
_SEPARATOR = re.compile(
    rb"""(?P<name>[\w.-]*+(?:[ ](?i:key))?)(?:\\*+["'`]\]?|\*\*|\](?=[ ]=>))?
    (?P<separator>(?:[ \t]|\\++t)*+(?::[ ]?&?[A-Za-z][\w.\[\]|' ]{1,30}[ ]=(?=[ ])|:-|:?=>?=?=?|\?=|:(?!:))
    (?:\*\*[ ])?(?:[ \t]|\\++t)*+)
    (?:\[[ ]?(?=\\*["']))?"""
    + YAML_PROPERTIES.encode(),
    re.VERBOSE,
)
_BLOCK_SCALAR = rf"[|>][-+]?{NEXT_LINE}"
_QUOTED = re.compile(rb"""[bru@]?((\\*+["'`])(?:\2\2)?)(?P<value>.*?)(?:(?<!\\)\1|\r?$)""", re.MULTILINE)
_LISTED = re.compile(rb"""["']([\w+/=.~-]{16,})\\*["'](?! ?:)""")
_PHRASE = re.compile(rb"""[^\s"'`\\]++(?: [^\s"'`\\#]++)*+""")
_BARE = re.compile(rb"""(?:[^\s"'`\\\x1b]|\\++(?![nrt"'\s]|u001b)|["'`](?=\w))++""")
_QUERY_FIELD = re.compile(rb"""[^\s"'`\\&<>]++""")
_CONNECTION_FIELD = re.compile(rb"""[^\s"'`\\;]++""")
# In `input("Password: ") or "x"` the quote after the name closes a string, and code follows it.
_AFTER_STRING = re.compile(rb"\s|[),;:+.\]}]+(?:\s|\Z|\\n)|[+.,][$A-Za-z_.()]{1,30}(?:[+.,]\Z|\)|\Z)|\\+n")
# A dotted name, and what follows it if code could go on that way.
_EXPRESSION = re.compile(
    rb"[-!&*@(\[\]{:]*+([A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+)([(\[<{]|[!?]?(?:[,;)\]}]|\Z))"
)
_ENDS_LINE = re.compile(rb"[ \t]*+(?:[\r\n#]|\\+[rn]|\\*[\"']|\Z)")
_HOLDERS_OF_SETTINGS = (b"process", b"os", b"env", b"self", b"this", b"settings", b"config", b"var")
_PATH = re.compile(rb"(?:~|\.\.?)?/(?:Users|[a-z._-]+)(?:/[\w.@-]*)+|\./[\w.-]+|https?://.*")
_HASH_OR_UUID = re.compile(rb"(?:\w{1,12}[-_:])?[0-9a-fA-F-]+")
_OPAQUE = re.compile(rb"[\w+/=.~%:-]{16,}")
_SIZED_TYPE = re.compile(rb"(?i)(?:u?int|float|[iuf])(?:8|16|32|64|128)(?:array)?|(?:base|sha|utf)\d+")
_QUALIFIER = re.compile(rb"(?i)(?:api|access|secret|private|auth|license) \Z")
_GREP_CONTEXT = re.compile(rb".*[a-z]-\d+-(?=[A-Z][A-Z\d_]*\Z)")
_VARIABLE_NAME = re.compile(rb"[A-Z]+(?:_[A-Z]+)+")


@lru_cache(maxsize=4096)
def suspicion_of(name: bytes) -> Suspicion:
    parts = [word for word in words(name) if not word.isdigit()]
    if parts[-2:] == [b"secret", b"id"]:  # Vault's name for the secret itself
        return Suspicion.HINTED
    if not parts or parts[-1] in _ABOUT_A_SECRET or name in (b"PWD", b"OLDPWD"):
        return Suspicion.NONE
    joined, last = b"".join(parts), parts[-1]
    if _PASSWORD_ENDING.search(joined) or last in (b"pwd", b"psk"):
        return Suspicion.PASSWORD
    if last in (b"pass", b"pw"):
        return Suspicion.PASSWORD if name.isupper() or parts[0] in (b"db", b"smtp") else Suspicion.TOKEN
    if _GLUED_PASSWORD.search(name):
        return Suspicion.PASSWORD
    if name.endswith(b"_AUTH"):
        return Suspicion.TOKEN
    if _CREDENTIAL_ENDING.search(joined):
        return Suspicion.CREDENTIAL
    if not _OTHER_SENSE.isdisjoint(parts):
        return Suspicion.NONE
    if joined.endswith((b"token", b"credential", b"credentials")):
        return Suspicion.CREDENTIAL if name.isupper() else Suspicion.TOKEN
    if joined in (b"key", b"keys", b"sig", b"signature"):
        return Suspicion.KEY
    return Suspicion.HINTED if _HINTING_WORD.search(joined) else Suspicion.NONE


def collected_suspicion(name: bytes) -> Suspicion:
    """Judge a name that stands under `secrets`, `passwords` or their like."""
    last_word = words(name)[-1:]
    if not (_ABOUT_A_SECRET.isdisjoint(last_word) and _BESIDE_A_SECRET.isdisjoint(last_word)):
        return Suspicion.NONE
    return Suspicion.TOKEN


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
        # `"password": "Password is required"` is a label or a message.
        is_phrase = suspicion >= Suspicion.CREDENTIAL and not (names_a_secret and value[:1].isupper())
        return is_phrase or looks_random(max(value.split(), key=len))
    if suspicion is Suspicion.TOKEN:
        return looks_random(value) or (len(value) >= 8 and mixes_letters_and_digits(value))
    return True


def assigned_values(data: bytes) -> Iterator[Span]:
    hint = compiled(ASSIGNMENT_HINT)
    position = 0
    while hit := hint.search(data, position):
        # One hint opens with the character before the name.
        position = hit.start() + 1
        assignment = _SEPARATOR.match(data, position, hit.end() + JUDGED_BYTES)
        if assignment is None:
            position = hit.end()
            continue
        position = assignment.end()
        name, before = _name_ending_at(data, assignment.end("name"))
        if span := value_at(data, position, name, before, assignment["separator"]):
            position = span[1]
            yield span


def collected_values(data: bytes) -> Iterator[Span]:
    """Find the random strings in `secrets = {…}` and `api_keys: […]`."""
    for collection in compiled(rf"{COLLECTION_HINT}[^\]}}]*").finditer(data):
        for item in _LISTED.finditer(data, *collection.span()):
            if is_secret(item[1], Suspicion.HINTED):
                yield item.span(1)


def _name_ending_at(data: bytes, end: int) -> tuple[bytes, bytes]:
    """Return the name and the character before it."""
    window = data[max(0, end - _MAX_NAME) : end]
    before = window.rstrip(_NAME_BYTES)
    name = window[len(before) :]
    if before.endswith(b"\\") and name[:1] in b"nrt":
        name, before = name[1:], b"\n"
    if b"-" in name and (context := _GREP_CONTEXT.match(name)):
        return name[context.end() :], b"\n"
    if qualifier := _QUALIFIER.search(before[-8:]):
        return qualifier[0] + name, b" "
    return name, before[-1:]


def value_at(data: bytes, start: int, name: bytes, before: bytes, separator: bytes) -> Span | None:
    """Read the value at `start` in the syntax that its surroundings suggest, if it is a secret."""
    suspicion = suspicion_of(name)
    is_file_in_grep_output = before == b"/" and separator == b":"
    is_test_verdict = name == b"PASS" and separator.startswith(b":")
    if not suspicion or is_file_in_grep_output or is_test_verdict:
        return None
    horizon = start + JUDGED_BYTES
    if quoted := _QUOTED.match(data, start, horizon):
        if _AFTER_STRING.match(quoted["value"]) or not is_secret(quoted["value"], suspicion):
            return None
        return (_QUOTED.match(data, start) or quoted).span("value")
    if data[start : start + 1] in b"|>" and (block := compiled(_BLOCK_SCALAR).match(data, start, horizon)):
        return _bare_value(data, block.end(), _PHRASE, suspicion, is_data=True)
    if before in (b"?", b"&") and separator == b"=":
        return _bare_value(data, start, _QUERY_FIELD, max(suspicion, Suspicion.HINTED), is_data=True)
    if before == b";" and separator == b"=":
        return _bare_value(data, start, _CONNECTION_FIELD, suspicion, is_data=True)
    is_setting = name.isupper() and separator in (b"=", b": ", b":-")
    reader = _PHRASE if is_setting and name.endswith(b"PASSPHRASE") else _BARE
    span = _bare_value(data, start, reader, suspicion, is_data=is_setting or name.startswith(b"--"))
    if span and before in (b"(", b"{", b"["):
        return start, start + len(data[start : span[1]].rstrip(b")}]"))
    return span


def _bare_value(
    data: bytes, start: int, reader: re.Pattern[bytes], suspicion: Suspicion, *, is_data: bool
) -> Span | None:
    bare = reader.match(data, start, start + JUDGED_BYTES)
    if bare is None or _is_code(data, bare, suspicion, is_data):
        return None
    value = bare[0].rstrip(b",;)}]." if suspicion <= Suspicion.HINTED else b",;")
    if not is_secret(value, suspicion):
        return None
    whole = reader.match(data, start) or bare
    return start, whole.end() if whole.end() > bare.end() else start + len(value)


def _is_code(data: bytes, bare: re.Match[bytes], suspicion: Suspicion, is_data: bool) -> bool:
    """Tell `password = hashed` and `token: Token` from `password: hunter2`."""
    value = bare[0]
    expression = _EXPRESSION.match(value)
    if expression is None:
        if value.rstrip(b",;)}").isdigit():
            return suspicion is not Suspicion.PASSWORD and not looks_random(value)
        return not words(value) or (not is_data and not _could_be_chosen(value))
    path, follower = expression.groups()
    rest = value[expression.end() :]
    if looks_random(max(path.split(b"."), key=len)):
        return follower == b"(" and path.isalpha() and not looks_random(rest)
    if rest.strip(b",;)]}") and NEVER_IN_CODE.search(rest):
        return False
    if follower in (b"(", b"[", b"<", b"{"):
        is_unfinished = bool(rest) and not rest.endswith(
            (b")", b"]", b">", b"}", b",", b";", b"(", b"[", b"{")
        )
        stands_alone = is_data or data[bare.end() : bare.end() + 1] in b"\r\n"
        return not (is_unfinished and stands_alone and mixes_letters_and_digits(value) and b"." not in value)
    parts = words(path)
    if is_data:
        return b"." in path and any(part in _HOLDERS_OF_SETTINGS for part in parts[:1])
    if _SIZED_TYPE.fullmatch(path):
        return True
    if mixes_letters_and_digits(path) and b"." not in path:
        return bool(follower) and not _SECRET_WORDS.isdisjoint(parts)
    if follower or b"." in path or not _SECRET_WORDS.isdisjoint(parts):
        return True
    return suspicion < Suspicion.CREDENTIAL or not _ENDS_LINE.match(data, bare.end())


def _could_be_chosen(value: bytes) -> bool:
    return mixes_letters_and_digits(value) or value[:1].isalnum() or looks_random(value)
