"""The last guard against sending a trace twice in one run.

Copies are normally found within a family. One whose start gives no hint of its original is in a family
of its own, perhaps in another worker, and only the process that sends sees both.
"""

from grove_replay.delivery.parcels import Entry, Parcel, encoding_for
from grove_replay.settings import Target


class Repeats:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._seen: set[int] = set()

    def take_from(self, parcel: Parcel) -> list[Entry]:
        """Remove the traces that an earlier parcel had, or an earlier entry, and return them."""
        kept: list[Entry] = []
        repeats: list[Entry] = []
        for entry in parcel.entries:
            mark = hash(entry.trace_id)
            (repeats if mark in self._seen else kept).append(entry)
            self._seen.add(mark)
        if repeats and parcel.body:
            encoding = encoding_for(self._target)
            chunks = parcel.chunks(encoding)
            parcel.body = encoding.pack([chunk for entry in kept for chunk in chunks[entry]])
        parcel.entries = kept
        return repeats
