"""Empties the queue into the destination, for as long as the gateway runs."""

import threading
import time
from collections.abc import Callable

from grove_replay.errors import GroveError
from grove_replay.gateway.outlet import Outlet
from grove_replay.gateway.spool import Row, Spool
from grove_replay.gateway.stamping import Stamper
from grove_replay.settings import Settings

_IDLE_SECONDS = 0.2
_OUTAGE_SECONDS = 2.0
# Langfuse is asked before every send, and its smallest plan allows 30 questions a minute.
_LANGFUSE_SECONDS = 5.0
# At shutdown, a destination that takes nothing for this long is left for the next start.
_DRAIN_SECONDS = 8.0


class Forwarder(threading.Thread):
    def __init__(
        self, settings: Settings, stamper: Stamper, spool: Spool, outlet: Outlet, warn: Callable[[str], None]
    ) -> None:
        super().__init__(daemon=True)  # a socket that hangs must not keep the process alive
        self.sent = 0
        self.refused = 0
        self._spool = spool
        self._outlet = outlet
        self._warn = warn
        self._stamper = stamper
        self._pace = _LANGFUSE_SECONDS if settings.target.langfuse_base else 0.0
        self._patience = min(settings.patience, _DRAIN_SECONDS)
        self._draining = threading.Event()
        self._progressed_at = 0.0
        self._given_up = False
        spool.hasten()

    def drain(self, is_cut_short: Callable[[], bool]) -> None:
        """Send all that can be sent, and end."""
        self._progressed_at = time.monotonic()
        self._spool.hasten()
        self._draining.set()
        while (
            self.is_alive() and time.monotonic() < self._progressed_at + self._patience and not is_cut_short()
        ):
            self.join(0.05)
        self._given_up = True
        self._outlet.stop()
        self.join(1)

    def run(self) -> None:
        while not self._given_up:
            draining = self._draining.is_set()
            try:
                pause = self._round(draining)
            except GroveError as error:
                self._warn(str(error))
                pause = _OUTAGE_SECONDS
            if pause is None and draining:
                return
            if draining:
                time.sleep(min(pause or 0, _IDLE_SECONDS))
            else:
                self._draining.wait(_IDLE_SECONDS if pause is None else pause)

    def _round(self, draining: bool) -> float | None:
        """Returns how long to pause, or None if there was nothing to do."""
        if released := self._spool.release(self._stamper.complete, early=draining):
            self._progressed_at = time.monotonic()
        if not (rows := self._spool.due()):
            return 0 if released else None
        # They were queued by an earlier start, before their project was excluded.
        if barred := [row for row in rows if not self._stamper.may_still_leave(row.instalment)]:
            self._spool.settle(row.id for row in barred)
            self._warn("Queued spans were dropped: `include` or `exclude` now keeps them home.")
            self._progressed_at = time.monotonic()
            return 0
        with self._outlet.turn() as taken:
            if not taken:
                return _IDLE_SECONDS
            for batch in self._batches(rows):
                if self._given_up or not self._send(batch):
                    return _OUTAGE_SECONDS
        return 0 if draining else self._pace

    def _batches(self, rows: list[Row]) -> list[list[Row]]:
        """By resource. A repeat of an instalment's first span waits for the next round."""
        batches: dict[str, list[Row]] = {}
        keys = set()
        for row in rows:
            instalment = row.instalment
            if (key := (instalment.trace_id, instalment.spans[0].span_id)) not in keys:
                keys.add(key)
                # It was queued by an earlier start, whose settings may have let more out.
                if instalment.policy != self._stamper.screen.policy:
                    self._stamper.rescreen(instalment)
                batches.setdefault(repr(instalment.resource), []).append(row)
        return [sorted(batch, key=lambda row: row.instalment.session) for batch in batches.values()]

    def _send(self, rows: list[Row]) -> bool:
        """Returns whether the destination works."""
        done, remainders, unsent = [], [], []
        for row, (receipt, remainder) in zip(
            rows, self._outlet.send([row.instalment for row in rows]), strict=True
        ):
            count = len(row.instalment.spans)
            if receipt.status in ("failed", "pending"):
                unsent.append(row.id)
                if not self._given_up:
                    self._warn(f"Spans stay in the queue: {receipt.reason}")
                continue
            done.append(row.id)
            if receipt.status == "refused":  # OTLP forbids sending it again
                self.refused += count
                self._warn(receipt.reason)
            else:
                self.sent += count - (len(remainder.spans) if remainder else 0)
            remainders += [remainder] if remainder else []
        if done:
            self._spool.settle(done, remainders)
            self._outlet.forget_settled()
            self._progressed_at = time.monotonic()
        if unsent and not self._given_up:
            if not self._outlet.is_up():
                return False
            self._spool.postpone(unsent)
        return True
