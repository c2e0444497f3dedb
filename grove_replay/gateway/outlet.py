"""Sends instalments through the same destinations as replay."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.delivery.destination import Destination, connect
from grove_replay.delivery.parcels import Entry, Receipt
from grove_replay.delivery.store import Store
from grove_replay.errors import BackendError
from grove_replay.gateway.arrivals import Instalment
from grove_replay.gateway.packing import pack
from grove_replay.settings import Settings

_CONNECTIONS_KEPT = 32


class Outlet:
    """`replayed` are replay's checkpoints. The gateway's own, in `store`, last only while in doubt."""

    def __init__(self, settings: Settings, replayed: Checkpoints, store: Store) -> None:
        self._settings = settings
        self._replayed = replayed
        self._checkpoints = Checkpoints.of(store, "gateway", remote=False, settings="")
        self._destinations: dict[str, Destination] = {}
        connect(settings)  # so that a wrong certificate file stops the start

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Yields whether it may send now. Only one process at a time appends to an archive."""
        folder, replayed = self._settings.target.folder, self._replayed
        if not folder:
            yield True
            return
        with replayed.store.turn(replayed.id, wait=False) as taken:
            # Replay knows that an archive was deleted only by its missing folder, which is about to be back.
            if taken and not folder.exists():
                Checkpoints(replayed.store, replayed.id, replayed.settings).afresh()
                self._destinations.clear()
            yield taken

    def send(self, instalments: Sequence[Instalment]) -> list[tuple[Receipt, Instalment | None]]:
        """They share a resource and differ in key. With each receipt comes what is left to send, if any."""
        target = self._settings.target
        target = replace(target, resource=instalments[0].resource | target.resource)
        name = repr(target.resource) if target.url else ""
        if name not in self._destinations:
            if len(self._destinations) > _CONNECTIONS_KEPT:
                self._destinations.clear()
            self._destinations[name] = connect(replace(self._settings, target=target))
        destination, parcel = self._destinations[name], pack(instalments, target)
        unsettled = {checkpoint.trace_id: checkpoint for checkpoint in self._checkpoints.where("1")}
        for entry in parcel.entries:
            if earlier := unsettled.get(entry.trace_id):
                entry.accepted, entry.doubted_at = earlier.accepted, earlier.requested_at
        receipts = destination.deliver(parcel, self._checkpoints)
        if any(receipt.status == "failed" for receipt in receipts.values()):
            del self._destinations[name]  # one that has given up stays so
        results = []
        for entry, instalment in zip(parcel.entries, instalments, strict=True):
            receipt = receipts[entry.trace_id]
            is_known = target.folder and receipt.status == "unchanged"
            results.append((receipt, self._remainder(destination, entry, instalment) if is_known else None))
        return results

    def forget_settled(self) -> None:
        """Once they have left the queue, so that a crash in between still finds them."""
        self._checkpoints.store.write(("DELETE FROM traces WHERE state IN ('sent', 'refused')", [()]))

    def is_up(self) -> bool:
        try:
            connect(replace(self._settings, patience=min(self._settings.patience, 2))).check()
        except BackendError:
            return False
        return True

    def stop(self) -> None:
        for destination in list(self._destinations.values()):
            destination.stop()

    def _remainder(self, archive: Destination, entry: Entry, instalment: Instalment) -> Instalment | None:
        """The archive knows a line by its first span, and a sender can repeat that one among new ones."""
        held = archive.held(self._checkpoints.where("trace_id = ?", entry.trace_id)) or {}
        present = held.get(entry.trace_id, set())
        missing = [span for span in instalment.spans[1:] if span.span_id not in present]
        return replace(instalment, spans=missing) if missing else None
