"""What one destination has been sent.

The intent is stored before a request and the outcome after it, so a checkpoint never names a span
that the destination has not accepted, and a crash leaves its traces marked as in doubt.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from grove_replay.delivery.parcels import Entry
from grove_replay.delivery.store import Store
from grove_replay.traces.vocabulary import SPAN_FORMAT

State = Literal["sending", "sent", "failed", "refused"]

_COLUMNS = (
    "trace_id, state, fingerprint, settings, span_format, harness, session, start, end, "
    "span_ids, accepted, requested_at, reason"
)
# Whatever befalls a repair, the trace that it mends stays sent, and its last request is not forgotten.
_SAVE = f"""
    INSERT INTO traces (destination, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (destination, trace_id) DO UPDATE SET
        state = iif(state = 'sent', state, excluded.state), fingerprint = excluded.fingerprint,
        settings = excluded.settings, span_format = excluded.span_format, start = excluded.start,
        end = excluded.end, span_ids = excluded.span_ids, accepted = excluded.accepted,
        requested_at = max(excluded.requested_at, iif(state = 'sent', requested_at, 0)),
        reason = excluded.reason
"""


class Checkpoint(Struct, gc=False):
    trace_id: str
    state: State
    fingerprint: str
    settings: str
    span_format: int
    harness: str
    session: str
    start: int
    end: int
    span_ids: str
    accepted: str
    requested_at: int
    reason: str
    seen_complete: bool


class Checkpoints:
    def __init__(self, store: Store, destination: int, settings: str) -> None:
        self.store = store
        self.id = destination
        self.settings = settings
        # Before a first backfill, no look-up could find anything.
        self._blank = not store.query("SELECT 1 FROM traces WHERE destination = ? LIMIT 1", destination)

    @classmethod
    def of(cls, store: Store, identity: str, *, remote: bool, settings: str) -> "Checkpoints":
        find = "SELECT id FROM destinations WHERE identity = ?"
        if not (rows := store.query(find, identity)):
            store.write(
                ("INSERT OR IGNORE INTO destinations (identity, remote) VALUES (?, ?)", [(identity, remote)])
            )
            rows = store.query(find, identity)
        return cls(store, rows[0][0] if rows else 0, settings)

    def get(self, trace_id: str) -> Checkpoint | None:
        found = [] if self._blank else self.where("trace_id = ?", trace_id)
        return found[0] if found else None

    def where(self, condition: str, *parameters: object) -> list[Checkpoint]:
        sql = f"SELECT {_COLUMNS}, seen_complete FROM traces WHERE destination = ? AND {condition}"
        return [Checkpoint(*row) for row in self.store.query(sql, self.id, *parameters)]

    def count_sent(self) -> int:
        sql = "SELECT count(*) FROM traces WHERE destination = ? AND state = 'sent'"
        return int(self.store.query(sql, self.id)[0][0])

    def went_without(self, trace_id: str, span_id: str) -> bool:
        sql = """SELECT 1 FROM traces WHERE destination = ? AND trace_id = ?
                 AND state IN ('sent', 'refused') AND NOT instr(span_ids, ?)"""
        return not self._blank and bool(self.store.query(sql, self.id, trace_id, span_id))

    def trace_with(self, key: str) -> str | None:
        rows = (
            []
            if self._blank
            else self.store.query("SELECT trace_id FROM members WHERE key = ?", self._hash(key))
        )
        return bytes(rows[0][0]).hex() if rows else None

    def came_from_another(self, key: str, thread: str) -> bool:
        sql = "SELECT 1 FROM members WHERE key = ? AND thread != ?"
        return not self._blank and bool(self.store.query(sql, self._hash(key), self._hash(thread)))

    def _hash(self, text: str) -> int:
        """Rows land all over this table, and the smaller they are the fewer pages each commit writes."""
        return xxh3_64_intdigest(text.encode(), seed=self.id) >> 1

    def intend(self, entries: Sequence[Entry]) -> None:
        self.record(entries, "sending", requested_at=time.time_ns())

    def record(self, entries: Sequence[Entry], state: State, reason: str = "", requested_at: int = 0) -> None:
        arrived = state in ("sent", "refused")
        rows = [
            (
                self.id,
                entry.trace_id,
                state,
                entry.fingerprint,
                self.settings,
                SPAN_FORMAT,
                entry.harness,
                entry.session,
                entry.start,
                entry.end,
                entry.span_ids,
                "" if state == "sent" else entry.accepted,
                requested_at or entry.doubted_at,
                reason,
            )
            for entry in entries
        ]
        members = []
        for entry in entries if arrived else ():
            for thread, keys in entry.members:
                rest = (self.id, self._hash(thread), bytes.fromhex(entry.trace_id))
                members += [(self._hash(key), *rest) for key in keys]
        self.store.write((_SAVE, rows), ("INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?)", members))

    def mark_complete(self, trace_ids: Iterable[str]) -> None:
        sql = "UPDATE traces SET seen_complete = 1 WHERE destination = ? AND trace_id = ?"
        self.store.write((sql, [(self.id, trace_id) for trace_id in trace_ids]))

    def afresh(self) -> "Checkpoints":
        """The checkpoints of a destination that is known to be empty now, as a deleted archive is."""
        if not self._blank:
            tables = ("traces", "members", "memos")
            self.store.write(
                *((f"DELETE FROM {table} WHERE destination = ?", [(self.id,)]) for table in tables)
            )
        return Checkpoints(self.store, self.id if self.store.writable else 0, self.settings)

    def memos(self) -> dict[str, bytes]:
        return dict(self.store.query("SELECT family, memo FROM memos WHERE destination = ?", self.id))

    def save_memos(self, memos: Sequence[tuple[str, bytes]], gone: Sequence[str] = ()) -> None:
        if memos or gone:
            self.store.write(
                ("INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", [(self.id, *memo) for memo in memos]),
                ("DELETE FROM memos WHERE destination = ? AND family = ?", [(self.id, key) for key in gone]),
            )

    def floor(self) -> int | None:
        """The earliest start of any unrestricted backfill."""
        return self._fact("floor")

    def lower_floor(self, since: int) -> int:
        floor = self.floor()
        if floor is not None and floor <= since:
            return floor
        self.store.write(
            (
                "UPDATE destinations SET floor = ?1 WHERE id = ?2 AND coalesce(floor > ?1, 1)",
                [(since, self.id)],
            )
        )
        return since

    def last_good_run(self) -> int | None:
        return self._fact("last_good_run")

    def note_good_run(self, now: int) -> None:
        self.store.write(("UPDATE destinations SET last_good_run = ? WHERE id = ?", [(now, self.id)]))

    def _fact(self, column: str) -> int | None:
        rows = self.store.query(f"SELECT {column} FROM destinations WHERE id = ?", self.id)
        return rows[0][0] if rows else None
