"""Replace secrets in text with `[REDACTED:<kind>]`.

Each text is read once, by an automaton made of every shape's short hint. Only the shapes whose hint was
seen then look at it closely.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any
from urllib.parse import quote

import orjson
import re2

from grove_replay.errors import UsageError
from grove_replay.traces.secret_colours import COLOUR_HINT, seen_through_colours, without_colours
from grove_replay.traces.secret_names import Suspicion, is_secret, suspicion_of
from grove_replay.traces.secret_records import HEADER_ENDINGS, LABEL_KEYS, most_telling
from grove_replay.traces.secret_search import (
    LOOKAHEAD,
    Shape,
    Span,
    alternatives,
    engine_options,
    secret_spans,
)
from grove_replay.traces.secret_shapes import NAMED_VALUE, SHAPES

_CUSTOM = "custom"
_OWN_CREDENTIAL = "credential"
_KINDS = frozenset(kind.encode() for kind in (_CUSTOM, _OWN_CREDENTIAL, *(shape.kind for shape in SHAPES)))
_MASK = re.compile(rb"\[REDACTED:([a-z0-9-]{1,30})\]")
_VALUE_KEYS = frozenset(("value", "Value", "ParameterValue", "defaultValue", "currentValue", "default"))

# Anything shorter would mask ordinary words.
_SHORTEST_LITERAL = 8
# `pwd=abc`. Most JSON keys are shorter.
_SHORTEST_SHAPE = 7
# A mask can uncover a secret that was glued to the one it replaces, so masked text is read again. Two
# passes settle real text; the cap keeps the time linear on any other.
_MAX_PASSES = 6
# How much masks may shorten the start of a long text before more of it has to be read.
_SLACK = 256


class PatternError(UsageError):
    """A pattern from the user does not compile."""


class Masker:
    """Masks the built-in shapes, extra `patterns` and exact `literals`, and counts the masks in `count`.

    A secret that fully matches a pattern in `allow` stays, unless it is one of the literals.
    `sieve` finds nothing in text or JSON that has no secret and matches none of `other_hints`, so that one
    pass serves the caller's searches too. With `patterns` there is none.
    """

    def __init__(
        self,
        *,
        patterns: Sequence[str] = (),
        allow: Sequence[str] = (),
        literals: Sequence[str] = (),
        other_hints: Sequence[str] = (),
    ) -> None:
        self.count = 0
        self._patterns = [_compile_user_pattern(pattern, "redact_patterns") for pattern in patterns]
        self._allowed = [_compile_user_pattern(pattern, "redact_allow") for pattern in allow]
        spellings = sorted(
            {
                form
                for literal in literals
                if len(literal) >= _SHORTEST_LITERAL
                for form in _spellings(literal)
            }
        )
        shapes = (*map(_literal_shape, spellings), *SHAPES)
        # RE2 merges the common starts of separate patterns only, and then warms up faster.
        hints = [(hint, shape) for shape in shapes for hint in alternatives(shape.hint)]
        self._shapes = [shape for _, shape in hints]
        self._hinted_shapes = _hint_scanner((*(hint for hint, _ in hints), COLOUR_HINT, *other_hints)).Match
        self.sieve: Callable[[bytes], list[int] | None] | None = None if patterns else self._hinted_shapes
        self._colour_hint = len(hints)
        self._lookahead = max([LOOKAHEAD, *map(len, spellings)])

    def mask(self, text: str, limit: int | None = None, hinted: list[int] | None = None) -> str:
        """Return `text` with its secrets masked, or `text` itself if it has none.

        With `limit`, the result is good for its first `limit` characters and for whether there are more.
        The caller must cut it there. `hinted` is what the sieve found in this text, if it was asked.
        """
        if limit is not None and len(text) > limit + self._lookahead + _SLACK:
            return self._mask_start(text, limit)
        data = text.encode()
        if len(data) < _SHORTEST_SHAPE and not self._patterns:
            return text
        hinted = hinted or self._hinted_shapes(data)
        if not hinted and not self._patterns:
            return text
        masked = self._mask_until_settled(data, hinted)
        return text if masked is data else masked.decode(errors="replace")

    def mask_json(self, value: Any, encoded: bytes, limit: int | None = None) -> Any:
        """Return a masked copy of decoded JSON, or `value` itself if it has no secret.

        `encoded` is `orjson.dumps(value)`. `limit` holds for each string, as in `mask`.
        """
        # A user's pattern is written for plain text and may not match its JSON encoding.
        if not self._patterns and not self._hinted_shapes(encoded):
            return value
        count = self.count
        masked = self._mask_node(value, b"", limit)
        return value if self.count == count else masked

    def _mask_start(self, text: str, limit: int) -> str:
        # Nothing bounds how far a user's pattern has to read before it matches.
        if self._patterns:
            readings = {text.encode(), without_colours(text.encode())}
            if any(pattern.search(data) for pattern in self._patterns for data in readings):
                return self.mask(text)
        count = self.count
        window = limit + self._lookahead + _SLACK
        while True:
            masked = self.mask(text[:window])
            if window >= len(text) or len(masked) > limit + self._lookahead:
                return text if self.count == count else masked
            # Masks made the text shorter, so the cut now falls too near to what has not been read.
            self.count = count
            window *= 2

    def _mask_until_settled(self, data: bytes, hinted: list[int] | None) -> bytes:
        for _ in range(_MAX_PASSES):
            secrets = self._find_secrets(data, hinted)
            if not secrets:
                break
            self.count += len(secrets)
            data = _replace(data, secrets)
            hinted = self._hinted_shapes(data)
        return data

    def _find_secrets(self, data: bytes, hinted: list[int] | None) -> list[tuple[Span, str]]:
        found = self._matches(data, hinted)
        if hinted and self._colour_hint in hinted:
            # A colour code can also be all that parts a token from the word before it.
            found = [
                ((start, end), kind)
                for (start, end), kind in found
                if kind == _CUSTOM or without_colours(data[start:end]) == data[start:end]
            ]
            found += seen_through_colours(
                data, lambda shown: self._matches(shown, self._hinted_shapes(shown))
            )
        return list(_outside_masks(data, _merged(found))) if found else found

    def _matches(self, data: bytes, hinted: list[int] | None) -> list[tuple[Span, str]]:
        shapes = [self._shapes[index] for index in sorted(hinted or ()) if index < len(self._shapes)]
        found = [(span, shape.kind) for shape in dict.fromkeys(shapes) for span in shape.find(data)]
        found += [(span, _CUSTOM) for pattern in self._patterns for span in secret_spans(pattern, data)]
        if self._allowed:
            found = [
                ((start, end), kind)
                for (start, end), kind in found
                if kind == _OWN_CREDENTIAL or not self._is_allowed(data[start:end])
            ]
        return found

    def _is_allowed(self, secret: bytes) -> bool:
        return any(pattern.fullmatch(secret) for pattern in self._allowed)

    def _mask_node(self, node: Any, name: bytes, limit: int | None) -> Any:
        # Plain loops, as a comprehension would take a second stack frame for each level.
        if isinstance(node, dict):
            members: dict[str, Any] = {}
            for key, member in node.items():
                member_name = _name_of_member(node, key, name)
                members[_unused_key(self.mask(key), members)] = self._mask_node(member, member_name, limit)
            return members
        if isinstance(node, list):
            items = []
            item_name = name
            for item in node:
                items.append(self._mask_node(item, item_name, limit))
                item_name = item.encode() if isinstance(item, str) and _is_flag(item) else name
            return items
        if isinstance(node, str):
            return self._mask_string(node, name, limit)
        if type(node) is int and suspicion_of(name) is Suspicion.PASSWORD:
            masked = self._mask_string(str(node), name, limit)
            return node if masked == str(node) else masked
        return node

    def _mask_header_value(self, text: str, name: bytes) -> str:
        # As a header line, the value meets the shapes that know its syntax.
        header = name + b": "
        line = header + text.encode()
        found = self._find_secrets(line, self._hinted_shapes(line))
        secrets = [(span, kind) for span, kind in found if span[0] >= len(header)]
        self.count += len(secrets)
        return _replace(line, secrets)[len(header) :].decode(errors="replace")

    def _mask_string(self, text: str, name: bytes, limit: int | None) -> str:
        count = self.count
        masked = self.mask(text, limit)
        if name.lower().endswith(HEADER_ENDINGS):
            masked = self._mask_header_value(masked, name)
        if not (suspicion := suspicion_of(name)):
            return masked
        data = without_colours(text.encode())
        if not is_secret(data, suspicion) or self._is_allowed(data) or _is_mask(masked):
            return masked
        self.count = count + 1
        return f"[REDACTED:{NAMED_VALUE}]"


@cache
def _hint_scanner(hints: tuple[str, ...]) -> Any:
    scanner = re2.Set.SearchSet(engine_options())
    for hint in hints:
        scanner.Add(hint.encode())
    scanner.Compile()
    return scanner


def _compile_user_pattern(pattern: str, setting: str) -> Any:
    try:
        return re2.compile(pattern.encode(), engine_options(unicode=True))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise PatternError(f"'{pattern}' in `{setting}` is not a valid RE2 expression: {cause}") from error


def _spellings(literal: str) -> set[bytes]:
    # The environment can hand over bytes that are not UTF-8.
    text = literal.encode(errors="replace").decode()
    return {text.encode(), _json_escaped(text.encode()), quote(text, safe="").encode()}


def _json_escaped(data: bytes) -> bytes:
    return orjson.dumps(data.decode())[1:-1]


def _literal_shape(literal: bytes) -> Shape:
    starts = sorted({literal[:_SHORTEST_LITERAL], _json_escaped(literal)[:_SHORTEST_LITERAL]})
    hint = "|".join("".join(f"\\x{byte:02x}" for byte in start) for start in starts)
    return Shape(_OWN_CREDENTIAL, hint, partial(_occurrences, literal))


def _occurrences(literal: bytes, data: bytes) -> Iterator[Span]:
    end = 0
    while (start := data.find(literal, end)) >= 0:
        end = start + len(literal)
        yield start, end


def _merged(found: list[tuple[Span, str]]) -> list[tuple[Span, str]]:
    """Join overlapping secrets under the kind of the one that starts first."""
    merged: list[tuple[Span, str]] = []
    for (start, end), kind in sorted(found, key=lambda secret: secret[0][0]):
        if merged and start < merged[-1][0][1]:
            (start, earlier_end), kind = merged.pop()
            end = max(end, earlier_end)
        merged.append(((start, end), kind))
    return merged


def _outside_masks(data: bytes, secrets: list[tuple[Span, str]]) -> Iterator[tuple[Span, str]]:
    """Cut the masks already in the text out of each secret, which makes masking idempotent."""
    masks = [mask.span() for mask in _MASK.finditer(data) if mask[1] in _KINDS]
    for (start, end), kind in secrets:
        index = bisect_right(masks, start, key=lambda mask: mask[1])
        while index < len(masks) and masks[index][0] < end:
            if start < masks[index][0]:
                yield (start, masks[index][0]), kind
            start = masks[index][1]
            index += 1
        if start < end:
            yield (start, end), kind


def _replace(data: bytes, secrets: list[tuple[Span, str]]) -> bytes:
    pieces = []
    position = 0
    for (start, end), kind in secrets:
        pieces += [data[position:start], f"[REDACTED:{kind}]".encode()]
        position = end
    return b"".join([*pieces, data[position:]])


def _is_mask(text: str) -> bool:
    return _MASK.fullmatch(without_colours(text.encode())) is not None


def _is_flag(argument: str) -> bool:
    return argument.startswith("--") and "=" not in argument and " " not in argument


def _name_of_member(members: dict[str, Any], key: str, outer_name: bytes) -> bytes:
    """The name that says whether a member is secret is not always its key."""
    if key in _VALUE_KEYS:
        labels = {
            label_key.lower(): without_colours(label.encode())
            for label_key, label in members.items()
            if isinstance(label, str) and label_key.lower().endswith(LABEL_KEYS)
        }
        # A record that names itself is not named by the collection around it.
        is_named = "name" in labels or "key" in labels
        return most_telling([*labels.values(), b"" if is_named else outer_name])
    # Playwright's tools describe the field that they type into.
    if key == "text" and isinstance(field := members.get("element"), str) and "password" in field.lower():
        return b"password"
    name = without_colours(key.encode())
    is_collected = outer_name.lower().endswith((b"secrets", b"credentials", b"passwords", b"keys"))
    return b"secrets" if is_collected and not suspicion_of(name) else name


def _unused_key(key: str, members: dict[str, Any]) -> str:
    """Two keys can mask alike, and neither value may be lost."""
    while key in members:
        key = f"{key}#{len(members)}"
    return key
