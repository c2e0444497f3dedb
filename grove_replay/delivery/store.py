"""Opens the SQLite store, and keeps what is common to all destinations."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from grove_replay.delivery import locks, schema
from grove_replay.errors import StoreError
from grove_replay.transcripts.harness import Transcript

FILE_NAME = "checkpoints.sqlite3"
_BUSY_SECONDS = 60


class Store:
    """Safe to share between threads. Without `writable`, nothing is created and no write has any effect."""

    def __init__(self, folder: Path, *, writable: bool) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self.writable = writable
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The next use opens it again. A connection must not be open across a fork."""
        with self._lock:
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock:
            try:
                return (self._connection or self._open()).execute(sql, parameters).fetchall()
            except (sqlite3.Error, OSError) as error:
                raise self._explained(error) from error

    def write(self, *statements: tuple[str, Iterable[Sequence[object]]]) -> None:
        """Run each statement over its rows, all in one transaction."""
        if not self.writable:
            return
        with self._lock:
            try:
                with self._connection or self._open() as connection:
                    connection.execute("BEGIN IMMEDIATE")
                    for sql, rows in statements:
                        connection.executemany(sql, rows)
            except (sqlite3.Error, OSError) as error:
                raise self._explained(error) from error

    @contextmanager
    def turn(self, destination: int, *, wait: bool) -> Iterator[bool]:
        """Yields whether this process is now the one at work on a destination."""
        if not self.writable:
            yield True
            return
        lock = locks.exclusive(self.folder / f"destination-{destination}.lock", wait=wait)
        with ExitStack() as stack:
            try:
                taken = stack.enter_context(lock)
            except (sqlite3.Error, OSError) as error:
                raise self._explained(error) from error
            yield taken

    def transcripts(self) -> dict[str, Transcript]:
        decode = msgspec.msgpack.Decoder(Transcript).decode
        try:
            return {(file := decode(row[0])).path: file for row in self.query("SELECT transcript FROM files")}
        except msgspec.DecodeError:  # written by another release
            return {}

    def remember_transcripts(self, changed: Sequence[Transcript], gone: Sequence[str]) -> None:
        if changed or gone:
            # A path that is not valid Unicode cannot be encoded, and is looked at afresh each time.
            rows = [
                (os.fsencode(file.path), msgspec.msgpack.encode(file))
                for file in changed
                if file.path.isprintable()
            ]
            self.write(
                ("INSERT OR REPLACE INTO files VALUES (?, ?)", rows),
                ("DELETE FROM files WHERE path = ?", [(os.fsencode(path),) for path in gone]),
            )

    def remote_destinations(self) -> list[str]:
        """Those that have ever worked."""
        sql = """SELECT identity FROM destinations WHERE remote AND (last_good_run OR EXISTS
                 (SELECT 1 FROM traces WHERE destination = id AND state = 'sent')) ORDER BY id"""
        return [row[0] for row in self.query(sql)]

    def _open(self) -> sqlite3.Connection:
        if self.writable and not self.path.exists():
            self._create()
        exists = self.path.exists()
        connection = _connect(self.path if exists else ":memory:")
        try:
            version = schema.version_of(connection)
            if exists and not version:
                raise sqlite3.DatabaseError("it has no tables")
            if version > len(schema.MIGRATIONS):
                raise StoreError(
                    f"{self.path} is from a newer release of grove-replay. Upgrade grove-replay."
                )
            if version < len(schema.MIGRATIONS):
                connection = self._upgraded(connection)
            # A power cut can then undo the last commits, which leaves traces in doubt but none lost.
            connection.execute("PRAGMA synchronous = NORMAL")
            # The log is synced while workers are busy, and leaves little to wait for at the end.
            connection.execute("PRAGMA wal_autocheckpoint = 200")
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _upgraded(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        if self.writable:
            with locks.exclusive(self.folder / "schema.lock", wait=True):
                schema.migrate(connection)
            return connection
        copy = _connect(":memory:")
        with closing(connection):
            connection.backup(copy)
        schema.migrate(copy)
        return copy

    def _create(self) -> None:
        """The store appears whole or not at all, so an empty file is always damage."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locks.exclusive(self.folder / "schema.lock", wait=True):
            if self.path.exists():
                return
            draft = self.path.with_suffix(".new")
            for leftover in (
                draft,
                *(Path(f"{base}-{end}") for base in (draft, self.path) for end in ("wal", "shm")),
            ):
                leftover.unlink(missing_ok=True)
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                with closing(_connect(draft)) as connection:
                    connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
                    schema.migrate(connection)
                os.fsync(file.fileno())
            draft.replace(self.path)

    def _explained(self, error: Exception) -> StoreError:
        if type(error) is sqlite3.DatabaseError:
            return StoreError(
                f"The checkpoint store {self.path} is damaged ({error}). Restore it from a backup, or "
                "move it away to start afresh; a backend that keeps duplicates may then get traces twice."
            )
        cause = getattr(error, "strerror", None) or error
        return StoreError(
            f"The checkpoint store {self.path} cannot be used ({cause}). Check the disk's free space and "
            "the folder's permissions, or set GROVE_REPLAY_STATE_DIR."
        )


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
