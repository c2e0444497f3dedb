"""Traces as the OpenTelemetry SDK's own span objects, for any `SpanExporter`."""

from collections.abc import Iterable, Mapping

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from grove_replay.delivery.parcels import RESOURCE, SCOPE
from grove_replay.errors import ExportError
from grove_replay.model import Span, Trace, Value

_SCOPE = InstrumentationScope(SCOPE)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
# In characters, which keeps a request under about 4 MB in any script.
_BATCH_SIZE = 1_000_000
_SHARED_SIZE = 2000


def export(traces: Iterable[Trace], exporter: SpanExporter, resource: Mapping[str, Value]) -> int:
    origin = Resource({**RESOURCE, **resource})
    batch: list[ReadableSpan] = []
    size = count = 0

    def flush() -> None:
        if batch and exporter.export(batch) is not SpanExportResult.SUCCESS:
            raise ExportError(f"{type(exporter).__name__} failed after {count} spans.")

    for trace in traces:
        for span in trace.spans:
            size += _SHARED_SIZE + sum(len(value) for value in span.own.values() if isinstance(value, str))
            size += sum(len(payload) for _, payload in span.payloads)
            if size > _BATCH_SIZE:
                flush()
                count += len(batch)
                batch, size = [], 0
            batch.append(readable_span(trace, span, origin))
    flush()
    exporter.force_flush()
    return count + len(batch)


def readable_span(trace: Trace, span: Span, resource: Resource) -> ReadableSpan:
    """Built by hand, since a tracer would choose its own ids and keep only 128 attributes."""

    def context(span_id: str) -> SpanContext:
        return SpanContext(int(trace.trace_id, 16), int(span_id, 16), is_remote=False, trace_flags=_SAMPLED)

    return ReadableSpan(
        name=span.name,
        context=context(span.span_id),
        parent=context(span.parent_id) if span.parent_id else None,
        resource=resource,
        attributes=span.attributes,
        events=[Event(event.name, event.attributes, event.time) for event in span.events],
        kind=SpanKind.CLIENT if span.client else SpanKind.INTERNAL,
        status=Status() if span.error is None else Status(StatusCode.ERROR, span.error),
        start_time=span.start,
        end_time=span.end,
        instrumentation_scope=_SCOPE,
    )
