"""Runs a function over families, in worker processes once there is enough to read."""

import os
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from grove_replay.backfill.sharing import (
    START_METHOD,
    largest_first,
    leave_signals_to_the_parent,
    usable_cores,
)
from grove_replay.errors import GroveError
from grove_replay.transcripts.families import Family

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

# Less than this is read in about the time that workers take to start.
SPREAD_ABOVE = 16 * 2**20
# The more there are, the less time one worker spends on the last while the others have none.
_BATCHES_PER_WORKER = 12
_LARGEST_SHARE = 64 * 2**20


def spread(
    work: Callable[[list[Family]], T],
    families: list[Family],
    meanwhile: Callable[[], object] = lambda: None,
    *,
    above: int = SPREAD_ABOVE,
) -> Iterator[tuple[int, T]]:
    """Each batch's size in bytes, and its result. This process runs `meanwhile` while the workers read.

    There are workers only for more bytes than `above`. Call it with no thread running and no database open.
    """
    size = sum(family.size() for family in families)
    count = min(usable_cores(), len(families))
    batches = largest_first(families, min(size / max(count, 1) / _BATCHES_PER_WORKER, _LARGEST_SHARE))
    sizes = [sum(family.size() for family in batch) for batch in batches]
    if size <= above or count < 2:
        yield from zip(sizes, map(work, batches), strict=True)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(count, get_context(START_METHOD), _follow_the_parent)
    try:
        results = pool.map(work, batches)
        meanwhile()
        yield from zip(sizes, results, strict=True)
    except BrokenProcessPool as error:
        raise GroveError("A worker process died, perhaps for lack of memory.") from error
    finally:
        _shut_down(pool)


def _shut_down(pool: "Executor") -> None:
    """A second Ctrl-C breaks off the pool's own ending, and the exit would then wait for ever for it."""
    from multiprocessing import active_children

    try:
        pool.shutdown(cancel_futures=True)
    except KeyboardInterrupt:
        for worker in active_children():
            worker.kill()
            worker.join()
        raise


def _follow_the_parent() -> None:
    """If it is killed, the pool's workers would otherwise wait for ever."""
    from multiprocessing import parent_process

    def leave_with_it() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    leave_signals_to_the_parent()
    threading.Thread(target=leave_with_it, daemon=True).start()
