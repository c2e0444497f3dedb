"""Reads an archive's lines back into traces."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, json
from msgspec.structs import replace

from grove_replay.model import FOREVER, Problem, Provenance, Shared, Span, SpanEvent, Trace, Value
from grove_replay.traces import vocabulary as v
from grove_replay.traces.whereabouts import named_in
from grove_replay.transcripts import archived
from grove_replay.transcripts.jsonl import Format, Records

_CLIENT, _ERROR = 3, 2
_NOTHING = Shared({})

# OTLP/JSON writes a 64-bit integer as a string, and a reader must take a number too.
_Time = Annotated[str, Meta(pattern=r"^[0-8]?\d{1,18}\Z")] | Annotated[int, Meta(ge=0, le=FOREVER)]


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
    start_time_unix_nano: _Time
    end_time_unix_nano: _Time
    name: str = ""
    kind: int = 0
    parent_span_id: Annotated[str, Meta(pattern=r"^([0-9a-f]{16})?\Z")] = ""
    status: _Status | None = None
    events: list[_Event] = []
    attributes: list[_Attribute] = []


class _Described(Struct, gc=False):
    attributes: list[_Attribute] = []


class _ScopeSpans(Struct, gc=False):
    scope: _Described | None = None
    spans: list[_Span] = []


class _ResourceSpans(Struct, gc=False, rename="camel"):
    resource: _Described | None = None
    scope_spans: list[_ScopeSpans] = []


class _Request(Struct, gc=False, rename="camel"):
    resource_spans: list[_ResourceSpans] = []


_decode_members = json.Decoder(list[tuple[str, list[str]]]).decode
_FORMAT = Format(_Request, set(), is_record=lambda value: "resourceSpans" in value)


def read_archive(path: str, harness: str, session: str, problems: list[Problem]) -> Iterator[Trace]:
    """A trace for each line. All but a turn's are `partial`, with more of the trace on other lines."""
    for request in Records(path, _FORMAT, problems):
        traces: dict[str, Trace] = {}
        scopes = ((group.resource, it) for group in request.resource_spans for it in group.scope_spans)
        for resource, scope in scopes:
            provenance = _provenance(resource, scope.scope)
            for span in scope.spans:
                if span.trace_id not in traces:
                    traces[span.trace_id] = Trace(span.trace_id, harness, session, [], provenance=provenance)
                trace = traces[span.trace_id]
                trace.spans.append(_span(span))
                if trace.provenance is not provenance:  # another program can put several senders on a line
                    directories = dict.fromkeys([*trace.provenance.directories, *provenance.directories])
                    trace.provenance = replace(trace.provenance, directories=list(directories))
        for trace in traces.values():
            first = trace.spans[0]
            trace.partial = bool(first.parent_id) or first.own.get(v.SOURCE) != v.FROM_TRANSCRIPT
            trace.session = str(first.own.get(v.CONVERSATION_ID, session))
            yield trace


def _provenance(resource: _Described | None, scope: _Described | None) -> Provenance:
    sender, facts = (_attributes(it.attributes) if it else {} for it in (resource, scope))
    listed = facts.get(archived.DIRECTORIES)
    try:
        members = _decode_members(str(facts.get(archived.MEMBERS, "[]")))
    except DecodeError:
        members = []
    return Provenance(
        list(dict.fromkeys([*(map(str, listed) if isinstance(listed, list) else ()), *named_in(sender)])),
        members,
        str(facts.get(archived.OPENING, "")),
        str(facts.get(archived.COPIED_FROM, "")),
    )


def _span(span: _Span) -> Span:
    status = span.status
    return Span(
        span.name,
        span.span_id,
        span.parent_span_id,
        int(span.start_time_unix_nano),
        int(span.end_time_unix_nano),
        _attributes(span.attributes),
        _NOTHING,
        _NOTHING,
        _NOTHING,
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
        number = int(value.int_value)
        return number if -FOREVER - 1 <= number <= FOREVER else str(number)
    if value.array_value:
        return [item for item in map(_python, value.array_value.values) if item is not None]
    return next(
        (it for it in (value.string_value, value.bool_value, value.double_value) if it is not None), None
    )
