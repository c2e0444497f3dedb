"""Reads all the files of one session."""

import os
from collections.abc import Iterator

from grove_replay.model import Run
from grove_replay.transcripts.families import Session, head_of
from grove_replay.transcripts.harness import Reading, Transcript
from grove_replay.transcripts.jsonl import read_errors
from grove_replay.transcripts.registry import HARNESSES
from grove_replay.transcripts.scan import unreadable


class Unreadable(Exception):
    """A file failed while it was being read. The problem has been recorded."""


def read_session(session: Session, reading: Reading) -> Iterator[Run]:
    """The sub-agents' runs, then the main thread's.

    A failure ends the whole session, since a trace that was sent without one of its files stays that way.
    """
    harness = HARNESSES[session.harness]
    for file in sorted(session.files, key=_reading_order):
        try:
            yield from harness.read(file.path, head_of(file), reading)
        except read_errors() as error:
            if not isinstance(error, FileNotFoundError):  # moved or cleaned away since it was listed
                reading.problems.append(unreadable(file.path, error))
            raise Unreadable from error


def _reading_order(file: Transcript) -> tuple[object, ...]:
    """Of two copies of a file the fuller comes first, which makes the other's runs repeats."""
    head = head_of(file)
    compressed = file.path.endswith(".zst")
    return not head.is_agent, head.started, head.thread, compressed, -file.size, os.path.basename(file.path)
