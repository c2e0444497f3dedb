"""The local archive: OTLP/JSON, a line for each trace and a file for each session."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_128_hexdigest

from grove_replay.delivery.checkpoints import Checkpoint, Checkpoints
from grove_replay.delivery.parcels import SPAN_ID_LENGTH, TRACE_ID_LENGTH, Entry, Parcel, Receipt
from grove_replay.errors import BackendError

# Quotes inside a string are escaped, so these match only real fields.
_TRACE_ID = re.compile(rb'"traceId":"([0-9a-f]{32})"')
_SPAN_ID = re.compile(rb'"spanId":"([0-9a-f]{16})"')
_BUFFER = 2**18
_FILES_REMEMBERED = 1000


class Archive:
    concurrency = 1
    lag = 0

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._contents: dict[Path, tuple[int, set[str]]] = {}  # each file's size and lines, as last seen

    def stop(self) -> None:
        """A write is never long enough to be worth breaking off."""

    def check(self) -> None:
        nearest = next(folder for folder in (self._folder, *self._folder.parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise BackendError(f"{nearest} is not a folder that can be written to.")

    def held(self, checkpoints: Sequence[Checkpoint]) -> dict[str, set[str]]:
        keys = [checkpoint.trace_id for checkpoint in checkpoints]
        held: dict[str, set[str]] = {key[:TRACE_ID_LENGTH]: set() for key in keys}
        for path in {self._path(checkpoint.harness, checkpoint.session) for checkpoint in checkpoints}:
            try:
                with open(path, "rb", _BUFFER) as file:
                    for trace_id, line in _lines(file):
                        held.get(trace_id, set()).update(id.decode() for id in _SPAN_ID.findall(line))
            except FileNotFoundError:
                continue
            except OSError as error:
                raise BackendError(f"{path} cannot be read: {error.strerror}.") from error
        return {key: held[key[:TRACE_ID_LENGTH]] for key in keys}

    def deliver(self, parcel: Parcel, checkpoints: Checkpoints) -> dict[str, Receipt]:
        """A file is its own record of what it holds, so no intent is stored and nothing is ever in doubt."""
        receipts: dict[str, Receipt] = {}
        body, offset = memoryview(parcel.body), 0
        written: list[Entry] = []
        for path, group in groupby(parcel.entries, lambda entry: self._path(entry.harness, entry.session)):
            lines = {}
            for entry in group:
                lines[entry] = body[offset : offset + entry.sizes[0]]
                offset += entry.sizes[0]
            try:
                receipts |= self._append(path, lines)
                written += lines
            except OSError as error:
                self._contents.pop(path, None)
                cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
                reason = f"The archive in {self._folder} cannot be written: {cause}."
                checkpoints.record(list(lines), "failed", reason)
                receipts |= {entry.trace_id: Receipt("failed", reason) for entry in lines}
        self._sync_folder()
        checkpoints.record(written, "sent", requested_at=time.time_ns())
        return receipts

    def _path(self, harness: str, session: str) -> Path:
        # An id comes from a transcript, and must not choose where a file is written.
        safe = (
            session
            if re.fullmatch(r"[\w-]{1,100}", session, re.ASCII)
            else xxh3_128_hexdigest(session.encode())
        )
        return self._folder / f"{harness}-{safe}.jsonl"

    def _append(self, path: Path, lines: dict[Entry, memoryview]) -> dict[str, Receipt]:
        if not self._contents:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            last_size, present = self._contents.get(path, (0, set()))
            if file.tell() != last_size:  # another process has written to it
                present = _mend(path)
            fresh = {entry: line for entry, line in lines.items() if _opening(entry) not in present}
            size = file.seek(0, os.SEEK_END)
            try:
                for line in fresh.values():
                    while line:
                        line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:  # a full disk must leave no half line
                file.truncate(size)
                raise
            if len(self._contents) > _FILES_REMEMBERED:
                self._contents.clear()
            present.update(map(_opening, fresh))
            self._contents[path] = (file.tell(), present)
        return {entry.trace_id: Receipt("exported" if entry in fresh else "unchanged") for entry in lines}

    def _sync_folder(self) -> None:
        """Makes new files' names durable, where the platform lets a folder be opened."""
        with suppress(OSError):
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _opening(entry: Entry) -> str:
    """A line is known by its trace and first span, since a growing trace has several lines."""
    return entry.trace_id[:TRACE_ID_LENGTH] + entry.span_ids[:SPAN_ID_LENGTH]


def _lines(file: BinaryIO) -> Iterator[tuple[str, bytes]]:
    for line in file:
        if line.endswith(b"\n"):
            match = _TRACE_ID.search(line)
            yield (match[1].decode() if match else ""), line


def _mend(path: Path) -> set[str]:
    """Cut off a line that a crash left half written, and return the openings of those that remain."""
    present, size = set(), 0
    with open(path, "r+b", _BUFFER) as file:
        for trace_id, line in _lines(file):
            first_span = _SPAN_ID.search(line)
            present.add(trace_id + (first_span[1].decode() if first_span else ""))
            size += len(line)
        if size < file.tell():
            file.truncate(size)
    return present
