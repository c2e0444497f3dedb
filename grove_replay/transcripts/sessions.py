"""Reads all the files of one session."""

import os
from collections.abc import Iterator

from grove_replay.model import SECOND, Run
from grove_replay.transcripts.families import Session, head_of
from grove_replay.transcripts.harness import Reading, Transcript
from grove_replay.transcripts.jsonl import read_errors
from grove_replay.transcripts.registry import HARNESSES
from grove_replay.transcripts.scan import unreadable

# A file's time comes from a coarser clock than its records' do.
_CLOCK_GRAIN = SECOND // 10


class Unreadable(Exception):
    """A file failed while it was being read. The problem has been recorded."""


class Listing:
    """A session's files as they were when they were listed, which can be long before they are read."""

    def __init__(self, session: Session) -> None:
        self._time = max(file.modified for file in session.files) + _CLOCK_GRAIN
        self._files: dict[str, list[Transcript]] = {}
        for file in session.files:
            self._files.setdefault(head_of(file).thread, []).append(file)

    def predates(self, run: Run) -> bool:
        """Whether the run went on afterwards, so that its sub-agents may be unlisted, or read too soon."""
        return run.end > self._time and any(map(_has_changed, self._files.get(run.thread.id, ())))


def _has_changed(file: Transcript) -> bool:
    try:
        status = os.stat(file.path)
    except OSError:
        return True
    return (status.st_size, status.st_mtime_ns) != (file.size, file.modified)


def read_session(session: Session, reading: Reading) -> Iterator[Run]:
    """The sub-agents' runs, then the main thread's.

    A failure ends the whole session, since a trace that was sent without one of its files stays that way.
    """
    harness = HARNESSES[session.harness]
    starts: dict[str, set[int]] = {}
    for head in map(head_of, session.files):
        starts.setdefault(head.thread, set()).add(head.started)
    for file in sorted(session.files, key=_reading_order):
        head = head_of(file)
        sequel = min((start for start in starts[head.thread] if start > head.started), default=0)
        try:
            runs = harness.read(file.path, head, reading)
            yield from _cut_off(runs, head.thread, sequel) if sequel else runs
        except read_errors() as error:
            if not isinstance(error, FileNotFoundError):  # moved or cleaned away since it was listed
                reading.problems.append(unreadable(file.path, error))
            raise Unreadable from error


def _cut_off(runs: Iterator[Run], thread: str, sequel: int) -> Iterator[Run]:
    """A thread that has gone on in another file, as after a rollback, leaves no run open in this one."""
    for run in runs:
        if not run.ended and run.thread.id == thread and run.end <= sequel:
            if run.tentative:
                continue
            run.closed_at = sequel
        yield run


def _reading_order(file: Transcript) -> tuple[object, ...]:
    """Of two copies of a file the fuller comes first, which makes the other's runs repeats."""
    head = head_of(file)
    compressed = file.path.endswith(".zst")
    return not head.is_agent, head.started, head.thread, compressed, -file.size, os.path.basename(file.path)
