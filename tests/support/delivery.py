"""What the tests of delivery share: turns to send, and what a faultless run makes of them."""

import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing

import pytest

from support import claude
from support.backend import Backend
from support.home import PROGRAM, Home, finish


def turns(home, count=1, seed=0, **options):
    """A session of whole turns, with the prompts "turn SEED.0" and so on."""
    session = claude.session(home.claude, seed, **options)
    for number in range(count):
        session.turn(f"turn {seed}.{number}")
    return session


def large_turn(session, calls=300):
    """About 18 kB for each call."""
    session.user("Read all the logs.")
    for number in range(calls):
        session.result(session.use("Read", file_path=f"/logs/{number}"), f"loaf {number} rose. " * 1000)
    session.say("Done.")


def rewrite(session, old, new):
    session.path.write_bytes(session.path.read_bytes().replace(old.encode(), new.encode()))


def prompts(backend):
    return sorted(root["input.value"] for root in backend.roots())


def ids(spans):
    """With any repeats."""
    return sorted((span.trace, span.id) for span in spans)


def faultless(home, *args, now=None):
    """The spans of one backfill of a home's transcripts, from another machine to another backend."""
    with tempfile.TemporaryDirectory() as folder, Backend() as backend:
        result = Home(folder).backfill(backend, home.claude, *args, now=now)
        assert result.code == 0, result.err
        return backend.spans()


def archived(folder):
    """The ids in an archive, whose every line must be whole."""
    found = []
    for path in folder.glob("*.jsonl"):
        for line in path.read_bytes().splitlines(keepends=True):
            assert line.endswith(b"\n")
            (resource,) = json.loads(line)["resourceSpans"]
            found += [(span["traceId"], span["spanId"]) for span in resource["scopeSpans"][0]["spans"]]
    return sorted(found)


def store_of(home):
    return home.state / "checkpoints.sqlite3"


def sql(home, statement):
    with closing(sqlite3.connect(store_of(home), isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_on_small_disk(home, room, *args):
    """No file can grow past `room` bytes."""
    resource = pytest.importorskip("resource")
    return finish(
        subprocess.Popen(
            [PROGRAM, *args],
            env=home.environment(PYTHONDONTWRITEBYTECODE=1),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
    )
