"""Cuts text and JSON to a number of characters. What is cut says so, and JSON stays valid."""

from collections.abc import Iterator
from typing import Any

import orjson

CUT = "…[cut]"

# Strings this short are ids, names and types, which mean nothing in part.
_NEVER_CUT = 64
_MAX_DEPTH = 200
_OPTIONS = orjson.OPT_SORT_KEYS


def encode(value: Any) -> bytes:
    """JSON that does not depend on how the transcript ordered its keys."""
    try:
        return orjson.dumps(value, option=_OPTIONS)
    except orjson.JSONEncodeError:  # an integer past 64 bits, or absurd nesting
        return orjson.dumps(tamed(value), option=_OPTIONS)


def tamed(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        return CUT
    if isinstance(value, dict):
        return {key: tamed(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [tamed(item, depth + 1) for item in value]
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def fit_text(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - len(CUT)] + CUT


def fit_field(key: str, text: str, limit: int) -> tuple[bytes, bool]:
    """`{key: text}` with the longest prefix of the text that fits, and whether that is less than all."""
    encoded = orjson.dumps({key: text[:limit]})
    if len(encoded) <= limit or len(whole := encoded.decode()) <= limit:
        return encoded, False
    opening = f'{{"{key}":'
    literal = _fit_literal(whole[len(opening) : -1], limit - len(opening) - 1)
    return f"{opening}{literal}}}".encode(), True


def fit_json(value: Any, limit: int) -> str | None:
    """Shorten the longest strings, all to one length, until the value fits. None if that is not enough."""
    encoded = encode(value)
    if len(encoded) <= limit or len(text := encoded.decode()) <= limit:
        return encoded.decode()
    holder = [orjson.loads(encoded)]
    slots = [(owner, key, orjson.dumps(owner[key]).decode()) for owner, key in _long_strings(holder)]
    slots.sort(key=lambda slot: len(slot[2]))
    room = limit - len(text) + sum(len(literal) for _, _, literal in slots)
    if not slots or room < len(slots) * _NEVER_CUT // 2:
        return None
    kept = []
    for index, (_, _, literal) in enumerate(slots):
        kept.append(_fit_literal(literal, room // (len(slots) - index)))
        room -= len(kept[-1])
    for (owner, key, literal), shortened in zip(slots, kept, strict=True):
        # An escape that did not fit in the last string leaves room that another may be able to use.
        longest = _fit_literal(literal, len(shortened) + room) if room else shortened
        room -= len(longest) - len(shortened)
        owner[key] = orjson.Fragment(longest)
    return encode(holder[0]).decode()


def _long_strings(holder: list[Any]) -> Iterator[tuple[Any, Any]]:
    stack: list[Any] = [holder]
    while stack:
        owner = stack.pop()
        for key, item in owner.items() if isinstance(owner, dict) else enumerate(owner):
            if isinstance(item, str):
                if len(item) > _NEVER_CUT:
                    yield owner, key
            elif isinstance(item, dict | list):
                stack.append(item)


def _fit_literal(literal: str, room: int) -> str:
    """A JSON string literal of at most `room` characters, never cut inside an escape."""
    if len(literal) <= room:
        return literal
    kept = literal[: room - len(CUT) - 1]
    last = kept.rfind("\\", -6)
    if last >= 0:
        head = kept[: last + 1]
        opens_escape = (len(head) - len(head.rstrip("\\"))) % 2
        if opens_escape and len(kept) - last < (6 if literal[last + 1] == "u" else 2):
            kept = kept[:last]
    return f'{kept}{CUT}"'
