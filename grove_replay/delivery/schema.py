"""The checkpoint store's tables. A released step never changes: a new one is added below it."""

import sqlite3

MIGRATIONS = [
    """
    CREATE TABLE destinations (
        id INTEGER PRIMARY KEY,
        identity TEXT NOT NULL UNIQUE,  -- a folder, or a URL and its project
        remote INTEGER NOT NULL,
        floor INTEGER,                  -- the earliest start of any unrestricted backfill
        last_good_run INTEGER
    );
    CREATE TABLE traces (
        destination INTEGER NOT NULL,
        trace_id TEXT NOT NULL,
        state TEXT NOT NULL,            -- sending, sent, failed or refused
        fingerprint TEXT NOT NULL,
        settings TEXT NOT NULL,
        span_format INTEGER NOT NULL,
        harness TEXT NOT NULL,
        session TEXT NOT NULL,
        start INTEGER NOT NULL,
        end INTEGER NOT NULL,
        span_ids TEXT NOT NULL,
        accepted TEXT NOT NULL,         -- of a trace that has arrived only in part
        requested_at INTEGER NOT NULL,  -- the last request that may have reached the destination
        reason TEXT NOT NULL,
        seen_complete INTEGER NOT NULL DEFAULT 0,
        UNIQUE (destination, trace_id)
    );
    CREATE TABLE members (              -- each run and reply that was sent
        key INTEGER PRIMARY KEY,        -- a hash of the destination and of the run's or reply's key
        destination INTEGER NOT NULL,
        thread INTEGER NOT NULL,        -- a hash of the thread's id
        trace_id BLOB NOT NULL
    );
    CREATE TABLE projects (credential_hash TEXT PRIMARY KEY, project TEXT NOT NULL);

    -- Caches. Losing a row costs only time.
    CREATE TABLE files (path BLOB PRIMARY KEY, transcript BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE memos (
        destination INTEGER NOT NULL,
        family TEXT NOT NULL,
        memo BLOB NOT NULL,
        PRIMARY KEY (destination, family)
    ) WITHOUT ROWID
    """,
]


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Each step commits with its version, so an interrupted upgrade goes on where it stopped."""
    for version in range(version_of(connection), len(MIGRATIONS)):
        connection.executescript(
            f"BEGIN IMMEDIATE; {MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT"
        )
