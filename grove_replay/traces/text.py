"""The one place where transcript text is withheld, masked and fitted, in that order."""

import re
from codecs import readbuffer_encode
from functools import lru_cache
from typing import Any

from grove_replay.settings import ContentSettings
from grove_replay.traces import fitting
from grove_replay.traces import vocabulary as v
from grove_replay.traces.masking import Masker

WITHHELD = "[withheld]"
# A message repeats this much of a tool's arguments or result, which are whole on the tool's own span.
PREVIEW = 1000
MAX_NAME = 256
MAX_STATUS = 300

# A number above this, under a name such as `token`, is no count.
_LARGEST_COUNT = 10**9
_CUT = fitting.CUT.encode()
_NAMES_KEPT = 10_000
# Claude Code's notices of background work quote the command, and a monitor's output.
_QUOTED_BY_A_NOTICE = r"(?s)<(summary(?=>(?:Background|Monitor) )|event)>.*?(?=</\1>|\Z)"
# What `_without_binary` changes, in text or in JSON, and the mark of a value that is too deep.
_BINARY_HINTS = (r"\x00", r"\\u0000", ";base64,", re.escape(fitting.CUT))
_DATA_URL = r"(data:[\w.+/-]{1,60};base64,)[A-Za-z0-9+/=]{200,}"


class Shaper:
    def __init__(self, settings: ContentSettings) -> None:
        self.limit = settings.max_text
        self.shows_messages = settings.content != "none"
        self.shows_tools = settings.content == "all"
        self._masker = None
        if settings.redact:
            self._masker = Masker(
                patterns=settings.patterns,
                allow=settings.allow,
                literals=settings.own_secrets,
                other_hints=_BINARY_HINTS,
            )
        self._sieve = self._masker.sieve if self._masker else None
        # The name of a tool, a model, an agent or a place, which every content policy shows.
        self.name = lru_cache(_NAMES_KEPT)(lambda text: fitting.fit_text(self._clean(text), MAX_NAME))

    def take_mask_count(self) -> int:
        if not self._masker:
            return 0
        count, self._masker.count = self._masker.count, 0
        return count

    def message(self, text: str) -> str:
        """A prompt or a reply, masked. It can still be too long: the caller fits it into its attribute."""
        if self.shows_tools:
            return self._clean(text)
        return self._clean(_without_tool_text(text)) if self.shows_messages else WITHHELD

    def tool_text(self, text: str) -> str:
        """The same for a command or a result."""
        return self._clean(text) if self.shows_tools else WITHHELD

    def stated(self, text: str) -> str:
        """What the user told grove-replay, which is no transcript text."""
        return self._clean(text)

    def fact(self, text: str) -> str:
        """The same, fitted into an attribute."""
        return fitting.fit_text(self.stated(text), self.limit)

    def labelled(self, key: str, value: Any) -> Any:
        """An attribute that grove-replay did not shape. Its key, or a flag in its list, can name a secret."""
        if v.is_reserved(key):
            if isinstance(value, list | tuple):
                return [self.labelled(key, item) for item in value]
            if not isinstance(value, str):
                return value
            if len(value) <= MAX_NAME:
                return self.name(value)
        if type(value) is int and abs(value) > _LARGEST_COUNT:
            masked = self.labelled(key, str(value))
            return value if masked == str(value) else masked
        (masked,) = self.value({key: list(value) if isinstance(value, tuple) else value}).values()
        if not isinstance(masked, list):
            return fitting.fit_text(masked, self.limit) if isinstance(masked, str) else masked
        # A list's items are of one type, so one masked number makes text of them all.
        if any(isinstance(item, str) for item in masked):
            return [fitting.fit_text(str(item), self.limit) for item in masked]
        return masked

    def value(self, value: Any) -> Any:
        """Any JSON value, masked."""
        return self._masked(value)[0]

    def arguments(self, value: Any) -> str:
        """A call's arguments as JSON that fits an attribute."""
        if not self.shows_tools:
            return f'{{"arguments":"{WITHHELD}"}}'
        masked, encoded = self._masked({} if value is None else value, self.limit)
        if len(encoded) <= self.limit:
            return encoded.decode()
        return (
            fitting.fit_json(masked, self.limit)
            or fitting.fit_field("arguments", encoded.decode(), self.limit)[0].decode()
        )

    def _masked(self, value: Any, limit: int | None = None) -> tuple[Any, bytes]:
        encoded = fitting.encode(value)
        if (sieve := self._sieve) and not sieve(encoded):
            return value, encoded
        # The mark of a cut here means that the value is too deep to walk as it is.
        if b"\\u0000" in encoded or b";base64," in encoded or _CUT in encoded:
            value = _without_binary(fitting.tamed(value))
            encoded = fitting.encode(value)
        masked = self._masker.mask_json(value, encoded, limit) if self._masker else value
        return masked, encoded if masked is value else fitting.encode(masked)

    def _clean(self, text: str) -> str:
        sieve, hinted = self._sieve, None
        # Unlike `str.encode`, this leaves the UTF-8 with the string, so an encoder need not make it again.
        if sieve and len(text) <= self.limit and not (hinted := sieve(readbuffer_encode(text)[0])):
            return text
        if "\0" in text or ";base64," in text:
            text, hinted = _without_binary(text), None
        return self._masker.mask(text, self.limit, hinted) if self._masker else text[: self.limit + 1]


def identifier(text: str) -> str:
    """An id from a transcript, which is neither prose nor secret."""
    return text if len(text) <= MAX_NAME and "\0" not in text else _without_binary(text[:MAX_NAME])


def _without_tool_text(text: str) -> str:
    return re.sub(_QUOTED_BY_A_NOTICE, rf"<\1>{WITHHELD}", text) if "<task-notification>" in text else text


def _without_binary(value: Any) -> Any:
    if isinstance(value, str):
        # PostgreSQL, behind Phoenix and Langfuse, refuses NUL.
        value = value.replace("\0", "\ufffd")
        return re.sub(_DATA_URL, r"\1[binary data]", value) if ";base64," in value else value
    if isinstance(value, dict):
        return {_without_binary(key): _without_binary(item) for key, item in value.items()}
    return [_without_binary(item) for item in value] if isinstance(value, list) else value
