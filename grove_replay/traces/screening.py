"""Applies the content settings to another program's spans.

Any attribute of a stranger's can hold a prompt or a result. So under a policy that withholds either, a
string stays only if its key is known to name something.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

from grove_replay.traces import vocabulary as v
from grove_replay.traces.restating import CONTENT_KEYS, restated, restated_error
from grove_replay.traces.text import WITHHELD, Shaper
from grove_replay.transcripts.content import parsed

_NAMING_KEYS = re.compile(
    r"""
    (service|telemetry|os|host|deployment|cloud|k8s|anthropic|rpc|process\.runtime)\.[\w.]+
    | code\.(file\.path|filepath|function|function\.name|module\.name|namespace)
    | (otel\.scope|thread|event|agent|openinference\.project)\.name | openinference\.span\.kind
    | (terminal|exception|error|span|gen_ai\.tool|gen_ai\.output)\.type | http\.(request\.)?method
    | gen_ai\.system | langfuse\.(release|environment|observation\.level) | grove\.native\.model
    | tool_name | subagent_type | error_class | decision | source | speed | effort | level | env
    | stop_reason | cache_outcome | cache_ttl | query_source_safe
    | (.*[._])?(id|uuid|version|model|model_name|provider) | .*[a-z]Id
    """,
    re.VERBOSE,
)
_NAME = re.compile(r"\S{0,128}")
# A few words name an operation. More are a message, which some libraries put where the name goes.
_TITLE = re.compile(r"\S{0,128}( \S{1,128}){0,2}")
_FREE_TEXTS = (v.INPUT_VALUE, v.OUTPUT_VALUE)
_SPEAKERS = (v.INVOKE_AGENT, v.CHAT, v.EMBEDDINGS)


class _Screenable(Protocol):
    """A span of the model's, or one that the gateway has received."""

    name: str
    error: str | None

    @property
    def events(self) -> Sequence[Any]: ...


class Screen:
    """Screening what has been screened changes nothing."""

    def __init__(self, shaper: Shaper) -> None:
        self.shaper = shaper

    def span(self, span: _Screenable, attributes: dict[str, Any]) -> dict[str, Any]:
        """Screen a span's name, status and events in place, and return its attributes."""
        attributes, span.name = self.attributes(attributes), self.title(span.name)
        if span.error is not None:
            span.error = self._error(span.error, attributes)
        for event in span.events:
            event.name, event.attributes = self.title(event.name), self.attributes(event.attributes)
        return attributes

    def _error(self, message: str, attributes: dict[str, Any]) -> str:
        may_quote_a_tool = attributes.get(v.OPERATION) not in (*_SPEAKERS, v.EXECUTE_TOOL)
        if attributes.get(v.TIMING_ONLY) or (may_quote_a_tool and not self.shaper.shows_tools):
            return "Failed"
        return restated_error(message, attributes, self.shaper)

    def attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if not self.shaper.shows_tools:
            attributes = {key: self._shown(key, value, attributes) for key, value in attributes.items()}
        result: dict[str, Any] = restated(attributes, self.shaper)
        if attributes.get(v.TIMING_ONLY):  # these are the gateway's own words
            result |= {
                key: self.shaper.labelled(key, text)
                for key in _FREE_TEXTS
                if isinstance(text := attributes.get(key), str)
            }
        return result

    def _shown(self, key: str, value: Any, span: dict[str, Any]) -> Any:
        if key in _FREE_TEXTS:
            # JSON here is a whole conversation, tool results included.
            is_prose = isinstance(value, str) and not isinstance(parsed(value), dict | list)
            is_message = is_prose and span.get(v.OPERATION) in _SPEAKERS
            return value if is_message or span.get(v.TIMING_ONLY) else WITHHELD
        if key == v.TRACE_NAME and isinstance(value, str):
            return self.title(value)
        # Of our own keys, `restated` knows which hold text.
        if isinstance(value, int | float) or key in CONTENT_KEYS or v.is_reserved(key):
            return value
        is_name = isinstance(value, str) and _is_naming(key) and _NAME.fullmatch(value)
        return value if is_name else WITHHELD

    def title(self, text: str) -> str:
        if self.shaper.shows_tools or _TITLE.fullmatch(text):
            return self.shaper.name(text)
        return WITHHELD


@lru_cache(maxsize=4096)
def _is_naming(key: str) -> bool:
    return bool(_NAMING_KEYS.fullmatch(key))
