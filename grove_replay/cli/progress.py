"""A progress bar that appears only once the work has proved long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_DELAY_SECONDS = 0.7


@contextmanager
def progress_bar(label: str, *, enabled: bool) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes the bytes just read and the total."""
    began, done = time.monotonic(), 0
    bar: Any = None

    def advance(read: int, total: int) -> None:
        nonlocal bar, done
        done += read
        if enabled and not bar and time.monotonic() - began > _DELAY_SECONDS:
            from rich.console import Console
            from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn

            columns = (label, BarColumn(), DownloadColumn(), TimeElapsedColumn())
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            bar.add_task("", total=total)
        if bar:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance
