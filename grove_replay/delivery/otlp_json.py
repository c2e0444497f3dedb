"""OTLP's JSON encoding of traces: a whole request on one line."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from orjson import Fragment, dumps
from xxhash import xxh3_128

from grove_replay.delivery.parcels import MAX_REQUEST_BYTES, SCOPE, Encoded
from grove_replay.model import Provenance, Shared, Trace, Value
from grove_replay.transcripts import archived


def _any_value(value: Value) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"arrayValue": {"values": [_any_value(item) for item in value]}}


def _attributes(attributes: Mapping[str, Value]) -> list[Any]:
    return [
        {"key": key, "value": {"stringValue": value} if type(value) is str else _any_value(value)}
        for key, value in attributes.items()
    ]


@lru_cache(maxsize=1024)
def _shared(shared: Shared) -> bytes:
    """The elements of an attribute list, without its brackets."""
    return dumps(_attributes(shared.attributes))[1:-1]


def _scope(provenance: Provenance) -> bytes:
    facts: dict[str, Value] = {
        archived.OPENING: provenance.opening,
        archived.COPIED_FROM: provenance.copied_from,
        archived.DIRECTORIES: provenance.directories,
        archived.MEMBERS: dumps(provenance.members).decode() if provenance.members else "",
    }
    attributes = _attributes({key: value for key, value in facts.items() if value})
    return dumps({"name": SCOPE, "attributes": attributes} if attributes else {"name": SCOPE})


class JsonEncoding:
    """A trace is one chunk, and a chunk is one line."""

    room = MAX_REQUEST_BYTES

    def __init__(self, resource: Mapping[str, Value]) -> None:
        self._opening = b'{"resourceSpans":[{"resource":%b,"scopeSpans":[{"scope":' % dumps(
            {"attributes": _attributes(resource)}
        )

    def encode(self, trace: Trace) -> Encoded:
        fingerprint = xxh3_128()
        parts: list[bytes | memoryview] = [self._opening, _scope(trace.provenance), b',"spans":[']
        for span in trace.spans:
            fields: dict[str, Any] = {
                "traceId": trace.trace_id,
                "spanId": span.span_id,
                "name": span.name,
                "kind": 3 if span.client else 1,
                "startTimeUnixNano": str(span.start),
                "endTimeUnixNano": str(span.end),
            }
            if span.parent_id:
                fields["parentSpanId"] = span.parent_id
            if span.error is not None:
                fields["status"] = {"code": 2, "message": span.error}
            if span.events:
                fields["events"] = [
                    {
                        "timeUnixNano": str(event.time),
                        "name": event.name,
                        "attributes": _attributes(event.attributes),
                    }
                    for event in span.events
                ]
            shared = [Fragment(text) for text in (_shared(span.traits), _shared(span.identity)) if text]
            fields["attributes"] = _attributes(span.unshared) + shared
            # The list of attributes is last, so the labels can follow what the fingerprint covers.
            body = memoryview(dumps(fields))[: -len(b"]}")]
            fingerprint.update(body)
            labels = _shared(span.labels)
            parts += (body, b"," if labels and fields["attributes"] else b"", labels, b"]},")
        parts[-1] = b"]}]}]}]}\n"
        return Encoded([b"".join(parts)], fingerprint.hexdigest())

    def pack(self, chunks: Sequence[bytes]) -> bytes:
        return b"".join(chunks)

    def unpack(self, body: bytes) -> bytes:
        return body
