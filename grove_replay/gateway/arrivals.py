"""What the gateway receives and stores, and the keys that it alone writes."""

from typing import Any

from msgspec import Struct

Attributes = dict[str, Any]

SCOPE_NAME = "otel.scope.name"
SPAN_KIND = "openinference.span.kind"
FIRST_CHUNK_SECONDS = "gen_ai.response.time_to_first_chunk"
# Backends price any span that names a model under a key that they know.
TIMED_MODEL = "grove.native.model"

INTERNAL, CLIENT = 1, 3


class Event(Struct, gc=False, array_like=True):
    name: str
    time: int
    attributes: Attributes


class Link(Struct, gc=False, array_like=True):
    trace_id: str
    span_id: str
    attributes: Attributes


class Arrival(Struct, gc=False, array_like=True):
    """Another program's span. It has all that OTLP allows, which is more than replay ever writes."""

    name: str
    span_id: str
    parent_id: str
    start: int
    end: int
    attributes: Attributes
    scope: str = ""
    kind: int = INTERNAL
    error: str | None = None
    marked_ok: bool = False
    events: list[Event] = []
    links: list[Link] = []


class Instalment(Struct, gc=False):
    """Spans of one trace from one sender, which travel together."""

    trace_id: str
    resource: Attributes
    spans: list[Arrival]
    harness: str = ""
    session: str = ""
    policy: str = ""  # the digest of the content settings that it has been through
    directories: list[str] = []  # masked
    lists: int = 0  # the digest of the `include` and `exclude` that let it in


class LogEvent(Struct, gc=False):
    trace_id: str
    span_id: str
    resource: Attributes
    event: Event


class Note(Struct, gc=False, array_like=True):
    """What one span or log event knows that other spans of its trace will need."""

    kind: str
    id: str
    under: str  # the span that it happened in
    start: int
    end: int
    facts: Attributes


class Intake(Struct):
    """All that one request leaves to be stored."""

    ready: list[Instalment] = []
    held: list[tuple[Instalment, float]] = []  # each with the seconds that it waits for notes
    notes: list[tuple[str, Note]] = []  # each with its trace's id
    rejected: int = 0
    reason: str = ""


def text_at(attributes: Attributes, *keys: str) -> str:
    return next((value for key in keys if (value := attributes.get(key)) and isinstance(value, str)), "")


def count_at(attributes: Attributes, *keys: str) -> int | None:
    """Senders write counts as integers, doubles and strings."""
    for value in map(attributes.get, keys):
        if isinstance(value, str) and value.isdecimal() and len(value) < 16:
            return int(value)
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**15:
            return int(value)
    return None
