"""Encodes instalments for a destination, with replay's encoders."""

from collections.abc import Sequence
from typing import Any

import orjson
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans, Status

from grove_replay.delivery.parcels import Entry, Parcel, encoding_for
from grove_replay.gateway.arrivals import CLIENT, INTERNAL, Arrival, Instalment
from grove_replay.model import Provenance, Shared, Span, SpanEvent, Trace
from grove_replay.settings import Target

_NOTHING = Shared({})


def pack(instalments: Sequence[Instalment], target: Target) -> Parcel:
    """An entry for each instalment. All go under the target's resource."""
    encoding = encoding_for(target)
    entries, chunks = [], []
    for instalment in instalments:
        spans = instalment.spans
        trace = Trace(
            instalment.trace_id, instalment.harness, instalment.session, list(map(_span, spans)), partial=True
        )
        trace.provenance = Provenance(instalment.directories)
        own = encoding.encode(trace).chunks
        if any(map(_says_more, spans)):
            own = list(map(_amend_protobuf, own, spans)) if target.url else [_amend_line(own[0], spans)]
        start, end = min(span.start for span in spans), max(span.end for span in spans)
        span_ids, sizes = "".join(span.span_id for span in spans), list(map(len, own))
        entries.append(Entry(trace.key, trace.harness, trace.session, "", start, end, span_ids, sizes, []))
        chunks += own
    return Parcel(entries, encoding.pack(chunks))


def _span(span: Arrival) -> Span:
    """A link stands in as a last event, so that the encoder does the work for its attributes."""
    events = [SpanEvent(event.name, event.time, event.attributes) for event in span.events]
    events += [SpanEvent("", 0, link.attributes) for link in span.links]
    return Span(
        span.name,
        span.span_id,
        span.parent_id,
        span.start,
        span.end,
        span.attributes,
        _NOTHING,
        _NOTHING,
        _NOTHING,
        client=span.kind == CLIENT,
        error=span.error,
        events=events,
    )


def _says_more(span: Arrival) -> bool:
    """Than replay's own spans can."""
    return span.kind not in (INTERNAL, CLIENT) or span.marked_ok or bool(span.links)


def _amend_protobuf(chunk: bytes, span: Arrival) -> bytes:
    if not _says_more(span):
        return chunk
    holder = ScopeSpans.FromString(chunk)
    encoded: Any = holder.spans[0]
    encoded.kind = span.kind
    if span.marked_ok:
        encoded.status.code = Status.STATUS_CODE_OK
    for link, event in zip(span.links, encoded.events[len(span.events) :], strict=True):
        encoded.links.add(
            trace_id=bytes.fromhex(link.trace_id),
            span_id=bytes.fromhex(link.span_id),
            attributes=event.attributes,
        )
    del encoded.events[len(span.events) :]
    return holder.SerializeToString()


def _amend_line(line: bytes, spans: Sequence[Arrival]) -> bytes:
    request = orjson.loads(line)
    for encoded, span in zip(request["resourceSpans"][0]["scopeSpans"][0]["spans"], spans, strict=True):
        encoded["kind"] = span.kind
        if span.marked_ok:
            encoded["status"] = {"code": Status.STATUS_CODE_OK}
        if span.links:
            events = encoded["events"]
            encoded["links"] = [
                {"traceId": link.trace_id, "spanId": link.span_id, "attributes": event["attributes"]}
                for link, event in zip(span.links, events[len(span.events) :], strict=True)
            ]
            del events[len(span.events) :]
    return orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE)
