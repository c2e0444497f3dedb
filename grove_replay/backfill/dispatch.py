"""Replays the families that need it, here or in workers, and sees their traces delivered."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

import msgspec

from grove_replay.backfill.job import Job, Window
from grove_replay.backfill.memo import Memo, Status
from grove_replay.backfill.repeats import Repeats
from grove_replay.backfill.replayer import Replayer, Shipment
from grove_replay.backfill.report import Report
from grove_replay.backfill.sharing import usable_cores
from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.delivery.courier import Courier
from grove_replay.delivery.destination import connect
from grove_replay.delivery.parcels import Receipt
from grove_replay.model import Trace
from grove_replay.settings import Settings
from grove_replay.transcripts.families import Family

# A worker costs about as much to start as this much costs to read.
BYTES_PER_WORKER = 3 * 2**20
# Opening a file costs about as much as reading this much of one.
BYTES_PER_FILE = 2**14


class Dispatch:
    def __init__(
        self, settings: Settings, job: Job, window: Window, checkpoints: Checkpoints, report: Report
    ) -> None:
        self._settings = settings
        self._job = job
        self._window = window
        self._checkpoints = checkpoints
        self._report = report
        self._courier: Courier | None = None
        # What became of the traces that were not exported after all, by trace and session.
        self._exceptions: dict[tuple[str, str], tuple[Status, str]] = {}

    def run(
        self,
        families: list[Family],
        on_trace: Callable[[Trace], None] | None,
        on_progress: Callable[[int], None],
    ) -> None:
        settings, job = self._settings, self._job
        # Built even if workers do the work: it checks the settings, and loads what they would each load.
        replayer = Replayer(settings, job, self._window, self._checkpoints, on_trace)
        count = min(job.jobs or _useful_jobs(families), len(families))
        if count < 2 or on_trace:
            self._deliver(replayer.replay(families), on_progress)
            return
        from grove_replay.backfill.workers import Workers

        self._checkpoints.store.close()
        with closing(Workers(settings, job, self._window, self._checkpoints.id, families, count)) as workers:
            # Connecting loads the HTTP stack, which workers would wait for with their first parcels.
            self._connect()
            self._deliver(workers, on_progress)

    def _connect(self) -> None:
        if not self._courier and not self._job.dry_run:
            self._courier = Courier(connect(self._settings), self._checkpoints)

    def _deliver(self, shipments: Iterable[Shipment], on_progress: Callable[[int], None]) -> None:
        repeats = Repeats(self._settings.target)
        on_progress(0)
        try:
            for shipment in shipments:
                on_progress(shipment.bytes_read)
                for entry in repeats.take_from(shipment.parcel):
                    self._exceptions[entry.trace_id, entry.session] = ("inherited", "")
                if shipment.parcel.entries:
                    self._connect()
                if self._courier:
                    self._courier.send(shipment.parcel, partial(self._account, shipment))
                else:
                    self._account(shipment, {})
            if self._courier:
                self._courier.finish()
        except BaseException:
            if self._courier:
                self._courier.abort()
            raise

    def _account(self, shipment: Shipment, receipts: dict[str, Receipt]) -> None:
        report = self._report
        report.masked += shipment.masked
        for entry in shipment.parcel.entries:
            receipt = receipts.get(entry.trace_id)
            if not receipt or receipt.status == "exported":
                report.spans += entry.span_count
                continue
            self._exceptions[entry.trace_id, entry.session] = (receipt.status, receipt.reason)
            if receipt.status in ("failed", "refused"):
                report.add_error(receipt.reason)
        stored = []
        for family, memo in shipment.memos:
            for finding in memo.findings if self._exceptions else ():
                if finding.status == "exported":
                    key = (finding.trace_id, finding.session)
                    finding.status, finding.reason = self._exceptions.pop(key, ("exported", ""))
            report.count(memo, self._window)
            if not self._job.dry_run and (encoded := _for_next_run(memo)):
                stored.append((family, encoded))
        self._checkpoints.save_memos(stored)


def _for_next_run(memo: Memo) -> bytes | None:
    for finding in memo.findings:
        if finding.status == "exported":
            finding.status = "unchanged"
    try:
        return msgspec.msgpack.encode(memo)
    except UnicodeEncodeError:  # a problem in a file whose path is not valid Unicode
        return None


def _useful_jobs(families: list[Family]) -> int:
    work = sum(file.size + BYTES_PER_FILE for family in families for file in family.files())
    return min(usable_cores(), work // BYTES_PER_WORKER)
