"""Delivers parcels in the background, so that sending overlaps with reading and with other sending."""

import threading
import time
from collections import deque
from collections.abc import Callable

from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.delivery.destination import Destination
from grove_replay.delivery.parcels import Parcel, Receipt

# After an interrupt, requests that are already out get this long to be confirmed.
_GRACE_SECONDS = 2.0

OnDone = Callable[[dict[str, Receipt]], None]


class _Errand(threading.Thread):
    def __init__(self, deliver: Callable[[], dict[str, Receipt]], on_done: OnDone) -> None:
        super().__init__(daemon=True)  # a socket that hangs must not keep the process alive
        self.on_done = on_done
        self.outcome: dict[str, Receipt] | Exception = {}
        self.over = threading.Event()
        self._deliver = deliver

    def run(self) -> None:
        try:
            self.outcome = self._deliver()
        except Exception as error:
            self.outcome = error
        self.over.set()


class Courier:
    """Calls each parcel's `on_done` on the caller's thread, in the order in which the parcels were given."""

    def __init__(self, destination: Destination, checkpoints: Checkpoints) -> None:
        self._destination = destination
        self._checkpoints = checkpoints
        self._errands: deque[_Errand] = deque()

    def send(self, parcel: Parcel, on_done: OnDone) -> None:
        """Blocks while too many parcels are on their way, which holds the workers back and bounds memory."""
        errands = self._errands
        while errands and (errands[0].over.is_set() or len(errands) >= self._destination.concurrency):
            self._collect()
        errand = _Errand(
            lambda: self._destination.deliver(parcel, self._checkpoints) if parcel.entries else {}, on_done
        )
        errands.append(errand)
        errand.start()

    def finish(self) -> None:
        while self._errands:
            self._collect()

    def abort(self) -> None:
        self._destination.stop()
        deadline = time.monotonic() + _GRACE_SECONDS
        for errand in self._errands:
            errand.over.wait(max(deadline - time.monotonic(), 0))

    def _collect(self) -> None:
        self._errands[0].over.wait()
        errand = self._errands.popleft()
        if isinstance(errand.outcome, Exception):
            raise errand.outcome
        errand.on_done(errand.outcome)
