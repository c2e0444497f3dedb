"""How work is shared among processes, whether it is sent or only counted."""

import os
import signal
import sys

from grove_replay.transcripts.families import Family

# Forking spares each worker its imports. Elsewhere it is missing, or unsafe with the system's libraries.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# Past this many, the one process that collects cannot keep up.
MAX_DEFAULT_WORKERS = 8


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_DEFAULT_WORKERS)


def largest_first(families: list[Family], share: float) -> list[list[Family]]:
    """Batches of at least `share` bytes, in an order that has the workers finish together."""
    batches: list[list[Family]] = []
    room = 0.0
    for family in sorted(families, key=Family.size, reverse=True):
        if room <= 0:
            batches.append([])
            room = share
        batches[-1].append(family)
        room -= family.size()
    return batches


def leave_signals_to_the_parent() -> None:
    """It decides what Ctrl-C means."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
