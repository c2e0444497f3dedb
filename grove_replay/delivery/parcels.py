"""Encoded traces on their way from a worker to a destination."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Literal, Protocol

from msgspec import Struct

from grove_replay.model import Trace, Value
from grove_replay.settings import Target
from grove_replay.traces.vocabulary import SERVICE_NAME

SCOPE = "grove-replay"
RESOURCE = {SERVICE_NAME: "grove-replay"}
SPAN_ID_LENGTH = 16
TRACE_ID_LENGTH = 32
# Before compression. Langfuse Cloud takes 5 MB.
MAX_REQUEST_BYTES = 4_000_000


class Encoded(Struct, gc=False):
    chunks: list[bytes]
    fingerprint: str


class Encoding(Protocol):
    room: int  # for chunks, in one body

    def encode(self, trace: Trace) -> Encoded: ...

    def pack(self, chunks: Sequence[bytes]) -> bytes:
        """The body that carries these chunks."""

    def unpack(self, body: bytes) -> bytes:
        """Bytes that end with the body's chunks, end to end."""


class Entry(Struct, gc=False, eq=False):
    """One trace in a parcel, with all that its checkpoint will say."""

    trace_id: str  # `Trace.key`, which for an instalment is more than the id
    harness: str
    session: str
    fingerprint: str
    start: int
    end: int
    span_ids: str  # end to end, in the order of the chunks
    sizes: list[int]  # of the chunks
    members: Sequence[tuple[str, list[str]]]  # as in `Provenance`
    accepted: str = ""  # the ids of spans that the destination has already
    doubted_at: int = 0  # when a request was last made whose fate is unknown

    @property
    def span_count(self) -> int:
        return len(self.span_ids) // SPAN_ID_LENGTH


class Parcel(Struct, gc=False):
    entries: list[Entry]
    body: bytes

    def chunks(self, encoding: Encoding) -> dict[Entry, list[bytes]]:
        """The body taken apart again."""
        request = encoding.unpack(self.body)
        chunks, offset = {}, len(request) - sum(sum(entry.sizes) for entry in self.entries)
        for entry in self.entries:
            bounds = list(accumulate(entry.sizes, initial=offset))
            chunks[entry], offset = [request[start:end] for start, end in pairwise(bounds)], bounds[-1]
        return chunks


class Receipt(Struct, gc=False):
    """How a trace's delivery ended. `unchanged` means that the destination turned out to have it."""

    status: Literal["exported", "unchanged", "pending", "failed", "refused"]
    reason: str = ""


def split_ids(ids: str) -> list[str]:
    return [ids[index : index + SPAN_ID_LENGTH] for index in range(0, len(ids), SPAN_ID_LENGTH)]


def resource_of(target: Target) -> Mapping[str, Value]:
    return RESOURCE | target.resource


def encoding_for(target: Target) -> Encoding:
    if target.url:
        from grove_replay.delivery.protobuf import ProtobufEncoding

        return ProtobufEncoding(resource_of(target))
    from grove_replay.delivery.otlp_json import JsonEncoding

    return JsonEncoding(resource_of(target))
