"""Spreads families over worker processes, which stream their shipments back."""

import multiprocessing
import os
import pickle
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.queues import SimpleQueue
from typing import Any, NamedTuple, cast

from grove_replay.backfill.job import Job, Window
from grove_replay.backfill.replayer import Replayer, Shipment
from grove_replay.backfill.sharing import START_METHOD, largest_first, leave_signals_to_the_parent
from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.delivery.store import Store
from grove_replay.errors import GroveError
from grove_replay.settings import Settings
from grove_replay.transcripts.families import Family

# All tickets are queued before any is taken, so they must fit the smallest pipe that a platform has.
MAX_TICKETS = 200


class _Brief(NamedTuple):
    settings: Settings
    job: Job
    window: Window
    destination: int
    batches: list[list[Family]]


class Workers:
    """Start them before any thread, and with no database open."""

    def __init__(
        self,
        settings: Settings,
        job: Job,
        window: Window,
        destination: int,
        families: list[Family],
        count: int,
    ) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        share = sum(family.size() for family in families) / MAX_TICKETS + 1
        brief = _Brief(settings, job, window, destination, largest_first(families, share))
        self._tickets = context.SimpleQueue()
        for ticket in (*range(len(brief.batches)), *[None] * count):
            self._tickets.put(ticket)
        self._processes: dict[Connection, multiprocessing.Process] = {}
        for _ in range(count):
            ours, theirs = context.Pipe()
            inherited = [ours, *self._processes] if START_METHOD == "fork" else []
            process = context.Process(
                target=_work, args=(brief, self._tickets, theirs, inherited), daemon=True
            )
            process.start()
            theirs.close()
            self._processes[ours] = process

    def __iter__(self) -> Iterator[Shipment]:
        active = list(self._processes)
        while active:
            for pipe in cast(list[Connection], wait(active)):
                try:
                    message = pipe.recv()
                    if isinstance(message, Shipment):
                        message.parcel.body = pipe.recv_bytes()
                except (EOFError, OSError) as error:
                    raise GroveError(
                        "A worker process died, perhaps for lack of memory. The next run goes on from here."
                    ) from error
                if isinstance(message, GroveError):
                    raise message
                if message is None:
                    active.remove(pipe)
                else:
                    yield message

    def close(self) -> None:
        for pipe, process in self._processes.items():
            process.kill()  # they only read, so there is nothing for them to tidy up
            pipe.close()
        for process in self._processes.values():
            process.join()


def _work(
    brief: _Brief, tickets: "SimpleQueue[int | None]", pipe: Connection, inherited: list[Connection]
) -> None:
    leave_signals_to_the_parent()
    for parents_end in inherited:  # held here, they would hide the parent's death
        parents_end.close()
    families = (
        family for ticket in iter(tickets.get, None) if ticket is not None for family in brief.batches[ticket]
    )
    outbox = _Outbox(pipe)
    with Store(brief.settings.state_dir, writable=False) as store:
        try:
            checkpoints = Checkpoints(store, brief.destination, brief.settings.content.digest())
            for shipment in Replayer(brief.settings, brief.job, brief.window, checkpoints).replay(families):
                body, shipment.parcel.body = shipment.parcel.body, b""
                outbox.post(shipment, body)
            outbox.post(None)
        except GroveError as error:
            outbox.post(error)
    outbox.wait()


class _Outbox:
    """Writes one message in the background, so that a worker reads on while the parent waits for a disk."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._writer: threading.Thread | None = None

    def post(self, message: object, *body: bytes) -> None:
        self.wait()
        self._writer = threading.Thread(target=self._write, args=(pickle.dumps(message), *body))
        self._writer.start()

    def wait(self) -> None:
        if self._writer:
            self._writer.join()

    def _write(self, *parts: bytes) -> None:
        try:
            for part in parts:
                self._pipe.send_bytes(part)
        except (OSError, MemoryError):  # the parent is gone, or must learn that this message is
            os._exit(1)
