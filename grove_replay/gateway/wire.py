"""Reads OTLP requests, in either encoding."""

import json
import math
from base64 import b64encode
from collections.abc import Iterable
from typing import Any, TypeVar

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from grove_replay.gateway.arrivals import Arrival, Attributes, Event, Instalment, Link, LogEvent

M = TypeVar("M", bound=Message)

_LAST_TIME = 9 * 10**18  # the year 2255, where SQLite's integers and the archive's end
_ID_FIELDS = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")


class Malformed(Exception):
    """The body is not OTLP. The message quotes none of it, since it is not yet masked."""


def read_traces(body: bytes, is_json: bool) -> tuple[list[Instalment], int]:
    """The spans by sender and trace, and how many more had no valid ids or times."""
    found: list[Instalment] = []
    invalid = 0
    for group in _parse(ExportTraceServiceRequest(), body, is_json).resource_spans:
        traces: dict[bytes, dict[bytes, Arrival]] = {}
        for scope in group.scope_spans:
            for span in scope.spans:
                if _is_valid(span):
                    traces.setdefault(span.trace_id, {})[span.span_id] = _arrival(span, scope.scope.name)
                else:
                    invalid += 1
        resource = _attributes(group.resource.attributes)
        found += [Instalment(id.hex(), resource, list(spans.values())) for id, spans in traces.items()]
    return found, invalid


def read_logs(body: bytes, is_json: bool) -> list[LogEvent]:
    """The records that belong to a trace."""
    found = []
    for group in _parse(ExportLogsServiceRequest(), body, is_json).resource_logs:
        resource = _attributes(group.resource.attributes)
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            if len(record.trace_id) == 16:
                time = min(record.time_unix_nano, _LAST_TIME)
                event = Event(record.body.string_value, time, _attributes(record.attributes))
                found.append(LogEvent(record.trace_id.hex(), record.span_id.hex(), resource, event))
    return found


def _parse(request: M, body: bytes, is_json: bool) -> M:
    try:
        if not is_json:
            request.ParseFromString(body)
        elif isinstance(value := _loads(body), dict):
            _respell_ids(value)
            json_format.ParseDict(value, request, ignore_unknown_fields=True)
        else:
            raise Malformed("The body is JSON, but not an object.")
    except json.JSONDecodeError as error:
        raise Malformed(f"The body is not JSON: {error.msg}, on line {error.lineno}.") from error
    except (DecodeError, json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        raise Malformed(f"The body is not OTLP in {'JSON' if is_json else 'protobuf'}.") from error
    return request


def _loads(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        # JavaScript cuts strings inside surrogate pairs, which only this slower reader takes.
        lenient = json.loads(body.decode("utf-8-sig", "replace"))
        return json.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def _respell_ids(node: dict[str, Any]) -> None:
    """OTLP/JSON has ids in hex, where protobuf's own JSON has base64."""
    for key, value in node.items():
        if key in _ID_FIELDS and isinstance(value, str):
            try:
                node[key] = b64encode(bytes.fromhex(value)).decode()
            except ValueError:
                node[key] = "AQ=="  # no id has one byte, so this costs only its own span
        elif isinstance(value, list) and key != "attributes":
            for item in value:
                if isinstance(item, dict):
                    _respell_ids(item)


def _is_valid(span: Span) -> bool:
    sizes = len(span.trace_id), len(span.span_id), len(span.parent_span_id) or 8
    latest = max(span.start_time_unix_nano, span.end_time_unix_nano)
    return sizes == (16, 8, 8) and any(span.trace_id) and any(span.span_id) and latest < _LAST_TIME


def _arrival(span: Span, scope: str) -> Arrival:
    start, status = span.start_time_unix_nano, span.status
    return Arrival(
        span.name,
        span.span_id.hex(),
        span.parent_span_id.hex() if any(span.parent_span_id) else "",
        start,
        max(span.end_time_unix_nano, start),
        _attributes(span.attributes),
        scope,
        span.kind,
        status.message if status.code == Status.STATUS_CODE_ERROR else None,
        status.code == Status.STATUS_CODE_OK,
        [
            Event(event.name, min(event.time_unix_nano, _LAST_TIME - 1), _attributes(event.attributes))
            for event in span.events
        ],
        [
            Link(link.trace_id.hex(), link.span_id.hex(), _attributes(link.attributes))
            for link in span.links
            if (len(link.trace_id), len(link.span_id)) == (16, 8)
        ],
    )


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    """Nested values become JSON text, which is all that backends and the masker take."""
    found = {}
    for pair in pairs:
        value = pair.value.string_value or _python(pair.value)
        if type(value) is dict or (type(value) is list and not _is_flat(value)):
            value = orjson.dumps(value).decode()
        if value is not None:
            found[pair.key] = value
    return found


def _is_flat(values: list[Any]) -> bool:
    kinds = set(map(type, values))
    return len(kinds) < 2 and kinds <= {str, int, float, bool}


def _python(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_python(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: _python(pair.value) for pair in value.kvlist_value.values}
    if kind == "bytes_value":
        return "[binary data]"
    if kind == "double_value" and not math.isfinite(value.double_value):
        return str(value.double_value)
    return getattr(value, kind) if kind else None
