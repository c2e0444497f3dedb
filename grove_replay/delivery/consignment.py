"""A parcel while it is being sent: which spans have yet to go, in which requests, and what became of them."""

import time
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.delivery.parcels import Entry, Parcel, Receipt, split_ids
from grove_replay.delivery.protobuf import ProtobufEncoding
from grove_replay.delivery.readback import Held


class Part(Struct, gc=False):
    """Some of one trace's spans, by their positions."""

    entry: Entry
    positions: Sequence[int]
    size: int

    @property
    def span_ids(self) -> list[str]:
        ids = split_ids(self.entry.span_ids)
        return [ids[position] for position in self.positions]


def _part(entry: Entry, positions: Sequence[int]) -> Part:
    return Part(entry, positions, sum(entry.sizes[position] for position in positions))


def _missing(entry: Entry) -> Part:
    if not entry.accepted:
        return Part(entry, range(len(entry.sizes)), sum(entry.sizes))
    accepted = set(split_ids(entry.accepted))
    return _part(
        entry, [position for position, id in enumerate(split_ids(entry.span_ids)) if id not in accepted]
    )


class Consignment:
    def __init__(self, parcel: Parcel, encoding: ProtobufEncoding, checkpoints: Checkpoints) -> None:
        self.parcel = parcel
        self.receipts: dict[str, Receipt] = {}
        self._encoding = encoding
        self._checkpoints = checkpoints
        self._size = sum(sum(entry.sizes) for entry in parcel.entries)

    def parts(self) -> list[Part]:
        parts = self.unsettled([_missing(entry) for entry in self.parcel.entries])
        if complete := [part.entry for part in parts if not part.positions]:
            self._checkpoints.record(complete, "sent")
            self._settle(complete, Receipt("unchanged"))
        return [part for part in parts if part.positions]

    def unsettled(self, parts: list[Part]) -> list[Part]:
        return [part for part in parts if part.entry.trace_id not in self.receipts]

    def requests(self, parts: list[Part], limit: int) -> list[list[Part]]:
        """Group parts into requests of at most `limit` bytes. Only a trace that exceeds it is divided."""
        requests: list[list[Part]] = []
        room = 0
        for part in parts:
            for piece in _divided(part, limit) if part.size > limit else (part,):
                if piece.size > room or piece is not part:
                    requests.append([])
                    room = limit
                requests[-1].append(piece)
                room -= piece.size
        return requests

    def body(self, parts: list[Part]) -> bytes:
        if sum(part.size for part in parts) == self._size:
            return self.parcel.body
        return self._encoding.pack(
            [self._chunks[part.entry][position] for part in parts for position in part.positions]
        )

    def found(self, held: Held) -> None:
        """The backend says that it has these spans."""
        complete = []
        for entry in self.parcel.entries:
            if spans := held[entry.trace_id]:
                entry.accepted = "".join(
                    sorted(spans.union(split_ids(entry.accepted)) & set(split_ids(entry.span_ids)))
                )
                if spans.issuperset(split_ids(entry.span_ids)):
                    complete.append(entry)
        if complete:
            self._checkpoints.record(complete, "sent")
            self._checkpoints.mark_complete(entry.trace_id for entry in complete)
            self._settle(complete, Receipt("unchanged"))

    def intend(self, parts: list[Part]) -> None:
        self._checkpoints.intend([part.entry for part in parts])

    def arrived(self, parts: list[Part], refusal: str = "") -> None:
        now = time.time_ns()
        if refusal:
            entries = [part.entry for part in parts]
            self._checkpoints.record(entries, "refused", refusal, now)
            self._settle(entries, Receipt("refused", refusal))
            return
        whole: list[Entry] = []
        partial: list[Entry] = []
        for part in parts:
            entry = part.entry
            if len(part.positions) < len(entry.sizes):
                entry.accepted += "".join(part.span_ids)
            is_whole = len(part.positions) == len(entry.sizes) or not _missing(entry).positions
            (whole if is_whole else partial).append(entry)
        self._checkpoints.record(whole, "sent", requested_at=now)
        if partial:
            self._checkpoints.record(partial, "failed", "only a part of it was sent")
        self._settle(whole, Receipt("exported"))

    def not_confirmed(self, parts: list[Part], reason: str, *, in_doubt: bool) -> None:
        for part in parts if in_doubt else ():
            part.entry.doubted_at = time.time_ns()
        self._checkpoints.record([part.entry for part in parts], "failed", reason)

    def fail(self, parts: list[Part], reason: str) -> None:
        self._settle([part.entry for part in parts], Receipt("failed", reason))

    def abandon(self, reason: str) -> None:
        """All that has not arrived has failed."""
        entries = [entry for entry in self.parcel.entries if entry.trace_id not in self.receipts]
        self._checkpoints.record(entries, "failed", reason)
        self._settle(entries, Receipt("failed", reason))

    def _settle(self, entries: list[Entry], receipt: Receipt) -> None:
        self.receipts.update(dict.fromkeys([entry.trace_id for entry in entries], receipt))

    @cached_property
    def _chunks(self) -> dict[Entry, list[bytes]]:
        return self.parcel.chunks(self._encoding)


def _divided(part: Part, limit: int) -> list[Part]:
    pieces: list[list[int]] = []
    room = 0
    for position in part.positions:
        size = part.entry.sizes[position]
        if size > room:
            pieces.append([])
            room = limit
        pieces[-1].append(position)
        room -= size
    return [_part(part.entry, positions) for positions in pieces]
