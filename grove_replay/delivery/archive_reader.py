"""Reads an archive's lines back into traces."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from grove_replay.model import Problem, Shared, Span, SpanEvent, Trace, Value
from grove_replay.traces import vocabulary as v
from grove_replay.transcripts.jsonl import Format, Records

_CLIENT, _ERROR = 3, 2
_NOTHING = Shared({})

# OTLP/JSON writes a 64-bit integer as a string, and a reader must take a number too.
_Time = Annotated[str, Meta(pattern=r"^[0-8]?\d{1,18}\Z")] | Annotated[int, Meta(ge=0)]


class _Value(Struct, gc=False, rename="camel"):
    string_value: str | None = None
    int_value: Annotated[str, Meta(pattern=r"^-?\d{1,19}\Z")] | int | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None


class _Array(Struct, gc=False):
    values: list[_Value] = []


class _Attribute(Struct, gc=False):
    key: str
    value: _Value | None = None


class _Event(Struct, gc=False, rename="camel"):
    time_unix_nano: _Time = 0
    name: str = ""
    attributes: list[_Attribute] = []


class _Status(Struct, gc=False):
    code: int = 0
    message: str = ""


class _Span(Struct, gc=False, rename="camel"):
    trace_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
    span_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
    name: str = ""
    kind: int = 0
    start_time_unix_nano: _Time = 0
    end_time_unix_nano: _Time = 0
    parent_span_id: Annotated[str, Meta(pattern=r"^([0-9a-f]{16})?\Z")] = ""
    status: _Status | None = None
    events: list[_Event] = []
    attributes: list[_Attribute] = []


class _ScopeSpans(Struct, gc=False):
    spans: list[_Span] = []


class _ResourceSpans(Struct, gc=False, rename="camel"):
    scope_spans: list[_ScopeSpans] = []


class _Request(Struct, gc=False, rename="camel"):
    resource_spans: list[_ResourceSpans] = []


_FORMAT = Format(_Request, set(), is_record=lambda value: "resourceSpans" in value)


def read_archive(path: str, harness: str, session: str, problems: list[Problem]) -> Iterator[Trace]:
    """A trace for each line. All but a turn's are `partial`, with more of the trace on other lines."""
    for request in Records(path, _FORMAT, problems):
        traces: dict[str, Trace] = {}
        for span in (
            span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans
        ):
            if span.trace_id not in traces:
                traces[span.trace_id] = Trace(span.trace_id, harness, session, [])
            traces[span.trace_id].spans.append(_span(span))
        for trace in traces.values():
            first = trace.spans[0]
            trace.partial = bool(first.parent_id) or first.own.get(v.SOURCE) != v.FROM_TRANSCRIPT
            trace.session = str(first.own.get(v.CONVERSATION_ID, session))
            yield trace


def _span(span: _Span) -> Span:
    status = span.status
    return Span(
        *(
            span.name,
            span.span_id,
            span.parent_span_id,
            int(span.start_time_unix_nano),
            int(span.end_time_unix_nano),
        ),
        *(_attributes(span.attributes), _NOTHING, _NOTHING, _NOTHING),
        client=span.kind == _CLIENT,
        error=status.message if status and status.code == _ERROR else None,
        events=[
            SpanEvent(event.name, int(event.time_unix_nano), _attributes(event.attributes))
            for event in span.events
        ],
    )


def _attributes(attributes: list[_Attribute]) -> dict[str, Value]:
    found = {}
    for attribute in attributes:
        if (value := attribute.value) and (plain := value.string_value or _python(value)) is not None:
            found[attribute.key] = plain
    return found


def _python(value: _Value) -> Any:
    if value.int_value is not None:
        return int(value.int_value)
    if value.array_value:
        return [item for item in map(_python, value.array_value.values) if item is not None]
    return next(
        (it for it in (value.string_value, value.bool_value, value.double_value) if it is not None), None
    )
