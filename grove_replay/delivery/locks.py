"""A lock between processes that works on every platform and dies with its holder."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_POLL_SECONDS = 0.05


@contextmanager
def exclusive(path: Path, *, wait: bool) -> Iterator[bool]:
    """Yields whether the lock was taken. It is a transaction on an empty database."""
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        # SQLite's own waiting would be deaf to Ctrl-C.
        while not (taken := _try(connection)) and wait:
            time.sleep(_POLL_SECONDS)
        yield taken


def _try(connection: sqlite3.Connection) -> bool:
    try:
        connection.execute("PRAGMA journal_mode = MEMORY")
        # IMMEDIATE has exactly one winner; two racing for EXCLUSIVE can both lose.
        connection.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
