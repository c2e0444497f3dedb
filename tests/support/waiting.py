"""Waiting for what a background process does."""

import os
import time
from contextlib import suppress
from pathlib import Path

_GIVE_UP_SECONDS = 300


def eventually(condition):
    deadline = time.monotonic() + _GIVE_UP_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def background_processes(home):
    """The ids of the processes, however detached, that were started in this home."""
    found = []
    for id in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if Path(f"/proc/{id}/cwd").resolve() == home.path and int(id) != os.getpid():
                found.append(int(id))
    return found
