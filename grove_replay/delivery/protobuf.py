"""OTLP's protobuf encoding of traces.

Spans are written straight to the wire format, so that attributes which many spans share are encoded
once and then only copied. A test holds the bytes to what the SDK's encoder makes of the same spans.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from struct import Struct

from isal import isal_zlib

from grove_replay.delivery.parcels import SCOPE, Encoded
from grove_replay.model import Shared, SpanEvent, Trace, Value

_GZIP = 31
_INTERNAL, _CLIENT = 1, 3
# Span.kind, then .start_time_unix_nano and .end_time_unix_nano, each after its tag.
_pack_kind_and_times = Struct("<BBBQBQ").pack
_pack_tagged_time = Struct("<BQ").pack
_pack_double = Struct("<Bd").pack
# Span.flags, as the SDK sets them: it is known that the parent is not remote.
_FLAGS = b"\x85\x01\x00\x01\x00\x00"


class _Varints(dict[int, bytes]):
    def __missing__(self, number: int) -> bytes:
        if number < 0x80:
            encoded = bytes((number,))
        elif number < 0x4000:
            encoded = bytes((number & 0x7F | 0x80, number >> 7))
        else:
            return bytes((number & 0x7F | 0x80,)) + self[number >> 7]
        self[number] = encoded
        return encoded


_varint = _Varints()


def _field(tag: int, payload: bytes) -> bytes:
    return b"%c%b%b" % (tag, _varint[len(payload)], payload)


def _any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return _field(0x0A, value.encode(errors="replace"))
    if isinstance(value, bool):
        return b"\x10%c" % value
    if isinstance(value, int):
        return b"\x18" + _varint[value & 0xFFFF_FFFF_FFFF_FFFF]
    if isinstance(value, float):
        return _pack_double(0x21, value)
    return _field(0x2A, b"".join([_field(0x0A, _any_value(item)) for item in value]))


@lru_cache(maxsize=8192, typed=True)
def _attribute(tag: int, key: str, value: str | int | float) -> bytes:
    return _field(tag, _key(key) + _field(0x12, _any_value(value)))


@lru_cache(maxsize=1024)
def _key(key: str) -> bytes:
    return _field(0x0A, key.encode(errors="replace"))


def _attributes(tag: int, attributes: Mapping[str, Value]) -> bytes:
    return b"".join(
        [
            _attribute(tag, key, value)
            if isinstance(value, str | int | float)
            else _field(tag, _key(key) + _field(0x12, _any_value(value)))
            for key, value in attributes.items()
        ]
    )


@lru_cache(maxsize=1024)
def _shared(shared: Shared) -> bytes:
    return _attributes(0x4A, shared.attributes)


def _event(event: SpanEvent) -> bytes:
    name = _field(0x12, event.name.encode())
    return _field(0x5A, _pack_tagged_time(0x09, event.time) + name + _attributes(0x1A, event.attributes))


class ProtobufEncoding:
    """Each chunk is one `ScopeSpans.spans` field, so any choice of chunks makes a request."""

    def __init__(self, resource: Mapping[str, Value]) -> None:
        self._resource = _field(0x0A, _attributes(0x0A, resource))
        self._scope = _field(0x0A, _field(0x0A, SCOPE.encode()))

    def encode(self, trace: Trace) -> Encoded:
        varint, unhex, keys = _varint, bytes.fromhex, _key
        opening = b"\x0a\x10" + unhex(trace.trace_id) + b"\x12\x08"
        fingerprint = sha256()
        chunks = []
        for span in trace.spans:
            name = span.name.encode()
            parts = [
                opening,
                unhex(f"{span.span_id}2208{span.parent_id}" if span.parent_id else span.span_id),
                b"\x2a%b%b" % (varint[len(name)], name),
                _pack_kind_and_times(
                    0x30, _CLIENT if span.client else _INTERNAL, 0x39, span.start, 0x41, span.end
                ),
            ]
            for key, value in span.own.items():
                if isinstance(value, str):
                    # The hot path: `_attribute` for a string, less three copies of the text.
                    text = value.encode()
                    size = len(text)
                    inner = varint[size]
                    size += len(inner) + 1
                    outer, label = varint[size], keys(key)
                    size += len(outer) + 1 + len(label)
                    parts += (b"\x4a", varint[size], label, b"\x12", outer, b"\x0a", inner, text)
                elif isinstance(value, int):
                    parts.append(_attribute(0x4A, key, value))
                else:
                    parts.append(_attributes(0x4A, {key: value}))
            parts += (_shared(span.traits), _shared(span.identity), _FLAGS)
            if span.events:
                parts += map(_event, span.events)
            failure = b"" if span.error is None else _field(0x12, span.error.encode()) + b"\x18\x02"
            parts.append(_field(0x7A, failure) if failure else b"\x7a\x00")
            body, labels = b"".join(parts), _shared(span.labels)
            fingerprint.update(body)
            chunks.append(b"".join((b"\x12", varint[len(body) + len(labels)], body, labels)))
        return Encoded(chunks, fingerprint.hexdigest()[:32])

    def request(self, chunks: Sequence[bytes]) -> bytes:
        """An `ExportTraceServiceRequest`, which ends with the chunks."""
        size = len(self._scope) + sum(map(len, chunks))
        opening = b"%b\x12%b" % (self._resource, _varint[size])
        return b"".join((b"\x0a", _varint[len(opening) + size], opening, self._scope, *chunks))

    def pack(self, chunks: Sequence[bytes]) -> bytes:
        return isal_zlib.compress(self.request(chunks), 1, _GZIP)

    def unpack(self, body: bytes) -> bytes:
        return isal_zlib.decompress(body, _GZIP)
