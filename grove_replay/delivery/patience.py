"""When to try again, and when a run gives up. All of a run's requests share one."""

import logging
import random
import threading
import time

from grove_replay.errors import BackendError

LOG = logging.getLogger(__name__)

MAX_RETRY_AFTER = 120.0
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8.0


class Patience:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._deadline: float | None = None
        self._progressed = float("-inf")
        self._excused_until = 0.0
        self._over = threading.Event()
        self._reason = ""

    def progress(self) -> None:
        with self._lock:
            self._deadline, self._excused_until, self._progressed = None, 0.0, time.monotonic()

    def give_up(self, reason: str) -> BackendError:
        """Stop all requests, those that are waiting too. The first reason stands."""
        with self._lock:
            self._reason = self._reason or reason
        self._over.set()
        return BackendError(self._reason)

    def check(self) -> None:
        if self._over.is_set():
            raise BackendError(self._reason)

    def setback(self, reason: str, began: float) -> float:
        """A request that began at `began` got nowhere. Returns the time that is left."""
        with self._lock:
            if self._deadline is None:
                self._deadline = max(began, self._progressed) + self._seconds
                LOG.info("%s Trying again for up to %.0f s.", reason, self._seconds)
            left = self._deadline - time.monotonic()
        if left <= 0:
            raise self.give_up(reason)
        return left

    def pause(self, attempt: int, reason: str, began: float, retry_after: float = 0.0) -> None:
        """Wait before trying again, or raise BackendError if the run has waited enough."""
        left = self.setback(reason, began)
        backoff = min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE) * random.uniform(0.7, 1.0)
        if retry_after > left and not self._excuse(retry_after):
            raise self.give_up(f"{reason} It asks to wait {retry_after:.0f} s.")
        self._over.wait(max(retry_after, min(backoff, left)))
        self.check()

    def _excuse(self, wait: float) -> bool:
        """One long wait is sat out between two successes. Requests in flight all get the same."""
        now = time.monotonic()
        with self._lock:
            if wait > MAX_RETRY_AFTER or 0 < self._excused_until <= now:
                return False
            self._excused_until = self._excused_until or now + wait
            self._deadline = max(self._deadline or 0.0, now + wait + _LONGEST_PAUSE)
            return True
