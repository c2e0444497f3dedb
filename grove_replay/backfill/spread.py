"""Runs a read-only function over families, in worker processes once there is enough to read."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from grove_replay.errors import GroveError
from grove_replay.transcripts.families import Family

T = TypeVar("T")

# Less than this is read in about the time that workers take to start.
SPREAD_ABOVE = 16 * 2**20
MAX_WORKERS = 8
_BATCHES_PER_WORKER = 6
_LARGEST_SHARE = 64 * 2**20


def spread(
    work: Callable[[list[Family]], T], families: list[Family], meanwhile: Callable[[], object]
) -> Iterator[tuple[int, T]]:
    """Each batch's size in bytes, and its result. This process runs `meanwhile` while the workers read.

    Call it with no thread running and no database open.
    """
    size = sum(family.size() for family in families)
    count = min(os.cpu_count() or 1, MAX_WORKERS, len(families))
    batches = _batches(families, min(size / max(count, 1) / _BATCHES_PER_WORKER, _LARGEST_SHARE))
    sizes = [sum(family.size() for family in batch) for batch in batches]
    if size <= SPREAD_ABOVE or count < 2:
        yield from zip(sizes, map(work, batches), strict=True)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    from grove_replay.backfill.workers import START_METHOD

    pool = ProcessPoolExecutor(count, get_context(START_METHOD), _follow_the_parent)
    try:
        results = pool.map(work, batches)
        meanwhile()
        yield from zip(sizes, results, strict=True)
    except BrokenProcessPool as error:
        raise GroveError("A worker process died, perhaps for lack of memory.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(families: list[Family], share: float) -> list[list[Family]]:
    """Largest first, so that the workers finish together."""
    batches: list[list[Family]] = []
    room = 0.0
    for family in sorted(families, key=Family.size, reverse=True):
        if room <= 0:
            batches.append([])
            room = share
        batches[-1].append(family)
        room -= family.size()
    return batches


def _follow_the_parent() -> None:
    """It decides what Ctrl-C means. If it is killed, the pool's workers would otherwise wait for ever."""
    from multiprocessing import parent_process

    def leave_with_it() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=leave_with_it, daemon=True).start()
