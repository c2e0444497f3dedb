"""Values that another member of their record names: `{"name": "DB_PASSWORD", "value": "…"}`.

A record is an object in braces, an XML tag, an item of a YAML list or a Terraform variable.
"""

import re
from collections.abc import Iterator

from grove_replay.traces.secret_names import (
    COLLECTION,
    YAML_PROPERTIES,
    Suspicion,
    collected_suspicion,
    is_secret,
    suspicion_of,
    value_at,
)
from grove_replay.traces.secret_search import NEWLINE, NEXT_LINE, QUOTE, Span, compiled

LABEL_KEYS = ("name", "key", "label", "type")
HEADER_ENDINGS = (b"authorization", b"cookie")

_TELLING_WORD = "(?i:pass|pw|secret|token|key|cred|auth|cookie|_pat|salt)"
_LABEL_KEY = f"(?i:{'|'.join(LABEL_KEYS)})"
_LABEL = (
    rf"(?:{_LABEL_KEY}(?:(?:{QUOTE})? *(?::|=>?) *{QUOTE}(?:[\w./-]+ ){{0,4}}|: )|variable {QUOTE})"
    rf"[\w./-]*{_TELLING_WORD}[\w./-]*"
)
# The label would be rarer, but its name can be anything, which multiplies the states of the automaton.
VALUE_HINT = rf"""(?:[Vv]alue|default)(?:{QUOTE} ?[:=]|: | *[:=] ?\\*["'])"""
MAPPING_HINT = rf"{COLLECTION}:{NEWLINE}"

# How far a value may stand from its name.
_REACH = 1500
_MAX_LINE = 1024
# A plain string is passed over whole, as a bracket in it closes nothing.
_PLAIN_STRING = r"""(?P<quote>\\*+["'])(?P<string>[^"'\\\n]*+)(?P=quote)"""
# Slow to compile and seldom needed, so `re` compiles it on first use.
_PART = rf"""(?x)
    (?=[vVdDnNkKlLtT:={{}}<>\n\\])(?:
      (?P<key>(?i:value|default)|(?P<label>{_LABEL_KEY}))(?:\\*+["'])?[ ]*+(?::|=>?)[ ]*+
        (?:\[(?=\\*+["']))?{YAML_PROPERTIES}(?=(?P<word>[\w./-]{{0,80}}))
    | variable[ ]\\*+"(?P<variable>[\w-]++)\\*+"[ ]*+\{{
    | [:=][ ]?(?=\\*+["'])
    | (?P<open>\{{|<(?=[A-Za-z]))
    | (?P<close>\}}|(?<=["'/])>)
    | (?P<item>(?:\n|\\n)(?:[\w./:-]{{0,80}}\d[:-]|[ ]*+\d++(?:→|\t|\\++t))?[-+]?[ ]*+-(?:[ ](?=[\w"'\\])|--))
    )""".encode()
_STRING = re.compile(_PLAIN_STRING.encode())
_ENTRY = (
    rf"""({NEXT_LINE})(?:#[^\r\n\\]*|(?:- |([\w.-]+): *)(?:{QUOTE})?([^\s"'\\]*)"""
    r"""(?:[^\r\n\\]|\\+["'])*)"""
)


class _Record:
    def __init__(self, variable: bytes | None = None) -> None:
        self.labels = {b"variable": variable} if variable else {}
        self.value_starts: list[int] = []

    def secrets(self, data: bytes) -> Iterator[Span]:
        name = most_telling(list(self.labels.values()))
        if name.lower().endswith(HEADER_ENDINGS):
            name = b"token"
        return filter(None, (value_at(data, start, name, b" ", b": ") for start in self.value_starts))


def most_telling(labels: list[bytes]) -> bytes:
    return max(
        labels, key=lambda label: (label.lower().endswith(HEADER_ENDINGS), suspicion_of(label)), default=b""
    )


def labelled_values(data: bytes) -> Iterator[Span]:
    start = end = 0
    for label in compiled(_LABEL).finditer(data):
        name = re.split(rb"""["'`:]""", label[0])[-1]
        if not suspicion_of(name) and not name.lower().endswith(HEADER_ENDINGS):
            continue
        if label.start() - _REACH > end:
            yield from _in_records(data, start, end)
            start = label.start() - _REACH
        end = label.end() + _REACH
    yield from _in_records(data, start, end)


def _in_records(data: bytes, position: int, end: int) -> Iterator[Span]:
    if position == end or not compiled(VALUE_HINT).search(data, position, end):
        return
    parts = re.compile(_PART)
    records = [_Record()]
    while part := parts.search(data, position, end):
        position = part.end()
        string = _STRING.match(data, position, position + _MAX_LINE)
        if part["open"] or part["variable"]:
            records.append(_Record(part["variable"]))
        elif part["close"] or part["item"]:
            yield from records.pop().secrets(data)
            if part["item"] or not records:
                records.append(_Record())
        else:
            if part["label"]:
                key = _whole_key(data, part.end("key"))
                if key in records[-1].labels:
                    yield from records[-1].secrets(data)
                    records[-1] = _Record()
                records[-1].labels[key] = string["string"] if string else part["word"]
            elif part["key"]:
                records[-1].value_starts.append(position)
            position = string.end() if string else position
    for record in records:
        yield from record.secrets(data)


def _whole_key(data: bytes, end: int) -> bytes:
    """Tell `name` from `displayName`."""
    return re.split(rb"\\[nt]|\W", data[max(0, end - 30) : end])[-1]


def mapped_values(data: bytes) -> Iterator[Span]:
    """Find the secrets in the indented lines below YAML's `secrets:`."""
    position = 0
    for heading in compiled(rf"( *)[\w-]*{COLLECTION}:").finditer(data):
        if heading.end() < position:
            continue
        position = heading.end()
        while entry := compiled(_ENTRY).match(data, position, position + _MAX_LINE):
            if len(entry[1]) - len(entry[1].rstrip(b" ")) <= len(heading[1]):
                break
            position = entry.end()
            # An item of a list is more often the name of a secret.
            suspicion = collected_suspicion(entry[2]) if entry[2] else Suspicion.HINTED
            if entry[3] and is_secret(entry[3], suspicion):
                yield entry.span(3)
