"""The durable queue of one destination. All that is in it has been masked."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from grove_replay.errors import StoreError
from grove_replay.gateway.arrivals import Instalment, Intake, Note
from grove_replay.gateway.claude import ends_turn
from grove_replay.model import SECOND, SILENCE

_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 8000000;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    CREATE TABLE IF NOT EXISTS instalments (
        id INTEGER PRIMARY KEY,
        held INTEGER NOT NULL,  -- it waits for notes. Once it does not, it never changes
        due REAL NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0,
        spans INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS instalments_due ON instalments (held, due);
    CREATE TABLE IF NOT EXISTS notes (trace_id TEXT NOT NULL, expires REAL NOT NULL, body BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS notes_trace ON notes (trace_id);
    CREATE INDEX IF NOT EXISTS notes_expiry ON notes (expires);
    CREATE TABLE IF NOT EXISTS requests (digest BLOB PRIMARY KEY, expires REAL NOT NULL) WITHOUT ROWID;
"""
_INSERT = "INSERT INTO instalments (held, due, spans, body) VALUES (?, ?, ?, ?)"
# Exporters stop repeating a request within about a minute.
_REPEAT_SECONDS = 120
# A turn's notes outlive it by this, for a background agent's spans that are already waiting.
_AFTER_TURN_SECONDS = 20
_LONGEST_PAUSE = 3600
_ROUND_BYTES = 2_000_000

_decode = msgpack.Decoder(Instalment).decode
_decode_note = msgpack.Decoder(Note).decode


class Row(NamedTuple):
    id: int
    instalment: Instalment


class Spool:
    """Safe to share between threads. A change is on the disk when its method returns."""

    def __init__(self, path: Path, capacity: int) -> None:
        self.path = path
        self._capacity = capacity
        self._lock = threading.Lock()
        with self._explaining():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._database = sqlite3.connect(path, check_same_thread=False)
            self._database.executescript(_SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def is_full(self) -> bool:
        with self._transaction() as database:
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return bool(database.execute(sql).fetchone()[0] >= self._capacity)

    def span_count(self) -> int:
        with self._transaction() as database:
            return int(database.execute("SELECT total(spans) FROM instalments").fetchone()[0])

    def put(self, intake: Intake, digest: bytes) -> None:
        """Does nothing for a request that a sender repeats because it missed the answer."""
        now = time.time()
        rows = [_row(instalment) for instalment in intake.ready]
        rows += [_row(instalment, now + wait) for instalment, wait in intake.held]
        notes = [(trace_id, now + SILENCE / SECOND, msgpack.encode(note)) for trace_id, note in intake.notes]
        with self._transaction() as database:
            if database.execute(
                "INSERT OR IGNORE INTO requests VALUES (?, ?)", (digest, now + _REPEAT_SECONDS)
            ).rowcount:
                database.executemany(_INSERT, rows)
                database.executemany("INSERT INTO notes VALUES (?, ?, ?)", notes)

    def release(self, complete: Callable[[list[Instalment], list[Note]], Instalment], *, early: bool) -> bool:
        """Completes some of the instalments that have waited. Returns whether there were any."""
        now = time.time()
        rows = self._due(held=True, by=float("inf") if early else now)
        traces: dict[str, list[Instalment]] = {}
        for _, instalment in rows:
            traces.setdefault(instalment.trace_id, []).append(instalment)
        completed = [complete(held, self._notes(trace_id)) for trace_id, held in traces.items()]
        ended = [whole.trace_id for whole in completed if any(map(ends_turn, whole.spans))]
        with self._transaction() as database:
            database.executemany("DELETE FROM instalments WHERE id = ?", [(row.id,) for row in rows])
            database.executemany(_INSERT, map(_row, completed))
            database.executemany(
                "UPDATE notes SET expires = ? WHERE trace_id = ?",
                [(now + _AFTER_TURN_SECONDS, trace_id) for trace_id in ended],
            )
            if not rows:  # so no span that is overdue loses its notes
                database.execute("DELETE FROM notes WHERE expires < ?", (now,))
            database.execute("DELETE FROM requests WHERE expires < ?", (now,))
        return bool(rows)

    def due(self) -> list[Row]:
        """The next instalments to send, the oldest first."""
        return self._due(held=False, by=time.time())

    def settle(self, done: Iterable[int], remainders: Iterable[Instalment] = ()) -> None:
        with self._transaction() as database:
            database.executemany("DELETE FROM instalments WHERE id = ?", [(id,) for id in done])
            database.executemany(_INSERT, map(_row, remainders))

    def postpone(self, ids: Iterable[int]) -> None:
        """Each time for twice as long, so that what a backend will not take holds up nothing else."""
        sql = """UPDATE instalments SET due = ? + min(1 << min(attempts, 20), ?), attempts = attempts + 1
                 WHERE id = ?"""
        with self._transaction() as database:
            database.executemany(sql, [(time.time(), _LONGEST_PAUSE, id) for id in ids])

    def hasten(self) -> None:
        """Makes all that was postponed due now."""
        with self._transaction() as database:
            database.execute("UPDATE instalments SET due = 0, attempts = 0 WHERE attempts")

    def _due(self, *, held: bool, by: float) -> list[Row]:
        sql = "SELECT id, body FROM instalments WHERE held = ? AND due <= ? ORDER BY due, id"
        bodies, size = [], 0
        with self._transaction() as database:
            cursor = database.execute(sql, (held, by))
            while size < _ROUND_BYTES and (row := cursor.fetchone()):
                bodies.append(row)
                size += len(row[1])
            cursor.close()
        return [Row(id, _decode(body)) for id, body in bodies]

    def _notes(self, trace_id: str) -> list[Note]:
        with self._transaction() as database:
            rows = database.execute(
                "SELECT body FROM notes WHERE trace_id = ? ORDER BY rowid", (trace_id,)
            ).fetchall()
        return [_decode_note(body) for (body,) in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explaining(), self._database:
            yield self._database

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"The gateway's queue {self.path} cannot be used ({error}). Check the disk's free space "
                "and the folder's permissions."
            ) from error


def _row(instalment: Instalment, held_until: float = 0) -> tuple[bool, float, int, bytes]:
    # The first span names the instalment, and viewers expect parents first.
    instalment.spans.sort(key=lambda span: (bool(span.parent_id), span.start, -span.end, span.span_id))
    return bool(held_until), held_until, len(instalment.spans), msgpack.encode(instalment)
