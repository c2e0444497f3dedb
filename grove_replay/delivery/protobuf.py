"""OTLP's protobuf encoding of traces.

Spans are written straight to the wire format, so that attributes which many spans share are encoded
once and then only copied. A test holds the bytes to what the SDK's encoder makes of the same spans.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from struct import Struct

from isal import isal_zlib
from xxhash import xxh3_128

from grove_replay.delivery.parcels import MAX_REQUEST_BYTES, SCOPE, Encoded
from grove_replay.model import Shared, Span, SpanEvent, Trace, Value

_UINT64 = 2**64 - 1
_GZIP = 31
# The tags and lengths around a request's resource and spans.
_FRAMING = 12
# So many spans at a time stay in the processor's cache between being joined and being compressed.
_CHUNKS_IN_CACHE = 32
_INTERNAL, _CLIENT = 1, 3
# Span.kind, then .start_time_unix_nano and .end_time_unix_nano, each after its tag.
_pack_kind_and_times = Struct("<BBBQBQ").pack
_pack_tagged_time = Struct("<BQ").pack
_pack_two, _pack_three = Struct("<H").pack, Struct("<HB").pack
_pack_double = Struct("<Bd").pack
# Span.flags, as the SDK sets them: it is known that the parent is not remote.
_FLAGS = b"\x85\x01\x00\x01\x00\x00"
_SUCCEEDED = b"\x7a\x00" + _FLAGS


def _varint(number: int) -> bytes:
    if number < 0x80:
        return number.to_bytes()
    if number < 0x4000:
        # The sum moves the upper seven bits to the second byte, and marks the first as continued.
        return _pack_two(number + (number & 0x3F80) + 0x80)
    return b"%c%b" % (number & 0x7F | 0x80, _varint(number >> 7))


def _field(tag: int, payload: bytes) -> bytes:
    return b"%c%b%b" % (tag, _varint(len(payload)), payload)


def _any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return _field(0x0A, value.encode(errors="replace"))
    if isinstance(value, bool):
        return b"\x10%c" % value
    if isinstance(value, int):
        return b"\x18" + _varint(value & _UINT64)
    if isinstance(value, float):
        return _pack_double(0x21, value)
    return _field(0x2A, b"".join([_field(0x0A, _any_value(item)) for item in value]))


@lru_cache(maxsize=1024, typed=True)
def _attribute(tag: int, key: str, value: str | int) -> bytes:
    """Not for floats, since the cache would take -0.0 for 0.0."""
    return _field(tag, _key(key) + _field(0x12, _any_value(value)))


@lru_cache(maxsize=1024)
def _key(key: str) -> bytes:
    return _field(0x0A, key.encode(errors="replace"))


def _attributes(tag: int, attributes: Mapping[str, Value]) -> bytes:
    return b"".join(
        [
            _attribute(tag, key, value)
            if isinstance(value, str | int)
            else _field(tag, _key(key) + _field(0x12, _any_value(value)))
            for key, value in attributes.items()
        ]
    )


@lru_cache(maxsize=4096)
def _opening(name: str, size: int) -> bytes:
    """All of a span's string attribute but its text, which is then copied only once."""
    key, inner = _key(name), _varint(size)
    size += len(inner) + 1
    outer = _varint(size)
    return b"\x4a%b%b\x12%b\x0a%b" % (_varint(size + len(outer) + 1 + len(key)), key, outer, inner)


@lru_cache(maxsize=1024)
def _opener(name: str) -> Callable[[int], bytes]:
    """`_opening` for one key. Lengths of two bytes are too many to cache, and are packed in one step."""
    key = _key(name)
    pack, extra = Struct(f"<BH{len(key)}sBHBH").pack, len(key) + 6

    def opening(size: int) -> bytes:
        whole, outer = size + extra, size + 3
        if size < 0x80 or whole >= 0x4000:
            return _opening(name, size)
        # The sums are those of `_varint`.
        whole += (whole & 0x3F80) + 0x80
        outer += (outer & 0x3F80) + 0x80
        size += (size & 0x3F80) + 0x80
        return pack(0x4A, whole, key, 0x12, outer, 0x0A, size)

    return opening


@lru_cache(maxsize=1024)
def _integer_writer(key: str) -> Callable[[int], bytes]:
    """The same for a whole attribute that is a count of two or three bytes."""
    before_two, before_three = _attribute(0x4A, key, 0x80)[:-2], _attribute(0x4A, key, 0x4000)[:-3]

    def attribute(number: int) -> bytes:
        if 0x80 <= number < 0x4000:
            return before_two + _pack_two(number + (number & 0x3F80) + 0x80)
        if 0x4000 <= number < 0x20_0000:
            return before_three + _pack_three((number & 0x3FFF) + (number & 0x3F80) + 0x8080, number >> 14)
        return _attribute(0x4A, key, number)

    return attribute


@lru_cache(maxsize=1024)
def _shared(shared: Shared) -> bytes:
    return _attributes(0x4A, shared.attributes)


def _event(event: SpanEvent) -> bytes:
    name = _field(0x12, event.name.encode())
    return _field(0x5A, _pack_tagged_time(0x09, event.time) + name + _attributes(0x1A, event.attributes))


def _events_and_status(span: Span) -> bytes:
    status = b"" if span.error is None else _field(0x12, span.error.encode()) + b"\x18\x02"
    return b"".join([*map(_event, span.events), _field(0x7A, status), _FLAGS])


@lru_cache(maxsize=1024)
def _name(name: str) -> bytes:
    return _field(0x2A, name.encode())


class ProtobufEncoding:
    """Each chunk is one `ScopeSpans.spans` field, so any choice of chunks makes a request."""

    def __init__(self, resource: Mapping[str, Value]) -> None:
        self._resource = _field(0x0A, _attributes(0x0A, resource))
        self._scope = _field(0x0A, _field(0x0A, SCOPE.encode()))
        self.room = MAX_REQUEST_BYTES - len(self._resource) - len(self._scope) - _FRAMING

    def encode(self, trace: Trace) -> Encoded:
        unhex, join = bytes.fromhex, b"".join
        opening = b"\x0a\x10" + unhex(trace.trace_id) + b"\x12\x08"
        fingerprint = xxh3_128()
        chunks = []
        identity, labels, identity_bytes, label_bytes = None, None, b"", b""
        for span in trace.spans:
            if span.identity is not identity or span.labels is not labels:
                identity, labels = span.identity, span.labels
                identity_bytes, label_bytes = _shared(identity), _shared(labels)
            kind = _CLIENT if span.client else _INTERNAL
            parts = [
                opening,
                # 22 08 is the tag and length of `parent_span_id`.
                unhex(f"{span.span_id}2208{span.parent_id}" if span.parent_id else span.span_id),
                _name(span.name),
                _pack_kind_and_times(0x30, kind, 0x39, span.start, 0x41, span.end),
                _SUCCEEDED if span.error is None and not span.events else _events_and_status(span),
            ]
            for key, value in span.own.items():
                if type(value) is str:
                    text = value.encode()
                    size = len(text)
                    parts.append(_opening(key, size) if size < 0x80 else _opener(key)(size))
                    parts.append(text)
                elif type(value) is int:
                    parts.append(_integer_writer(key)(value))
                else:
                    parts.append(_attributes(0x4A, {key: value}))
            for key, text in span.payloads:
                parts.append(_opener(key)(len(text)))
                parts.append(text)
            parts += (_shared(span.traits), identity_bytes)
            body = join(parts)
            fingerprint.update(body)
            chunks.append(join((b"\x12", _varint(len(body) + len(label_bytes)), body, label_bytes)))
        return Encoded(chunks, fingerprint.hexdigest())

    def pack(self, chunks: Sequence[bytes]) -> bytes:
        """An `ExportTraceServiceRequest` that ends with the chunks, gzipped."""
        size = len(self._scope) + sum(map(len, chunks))
        opening = b"%b\x12%b" % (self._resource, _varint(size))
        gzip = isal_zlib.compressobj(1, wbits=_GZIP)
        body = [gzip.compress(b"\x0a%b%b%b" % (_varint(len(opening) + size), opening, self._scope))]
        for start in range(0, len(chunks), _CHUNKS_IN_CACHE):
            body.append(gzip.compress(b"".join(chunks[start : start + _CHUNKS_IN_CACHE])))
        return b"".join([*body, gzip.flush()])

    def unpack(self, body: bytes) -> bytes:
        return isal_zlib.decompress(body, _GZIP)
