"""What a harness's reader provides, and what it is given."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from grove_replay.model import Problem, Report, Run

# A file is not this harness's if so many records at its start say nothing familiar.
PEEK_RECORDS = 200
PEEK_BUFFER = 2**16


class Head(Struct, array_like=True, gc=False):
    """What the start of a transcript says about it: enough to find its relatives without reading it."""

    harness: str = ""  # empty if the file holds no conversation, so far
    session: str = ""
    thread: str = ""
    is_agent: bool = False
    parent: str = ""  # the thread that started this agent, where only that is known of its session
    started: int = 0
    cwd: str = ""
    opening: str = ""  # the id of its first record, which a copy shares
    copied_from: str = ""
    clue: str = ""  # text that is also in the transcript it was copied from, or in its unnamed parent's
    repo: str = ""
    archived: bool = False  # it is no transcript, but the session's traces in grove-replay's archive


class Transcript(Struct, array_like=True, gc=False):
    """A file. `stamp` changes whenever it or its sidecar does, and `head` is None if it is foreign."""

    path: str
    size: int
    modified: int
    stamp: str
    head: Head | None = None


class Reading(Struct):
    """What the readers of one session's files share."""

    now: int
    session: str
    agents_on_disk: set[str]
    problems: list[Problem]
    reports: dict[str, Report] = {}


class Harness(Protocol):
    NAME: str

    def folders(self, env: Mapping[str, str], home: Path) -> list[Path]:
        """Where this CLI keeps its transcripts."""

    def surroundings(self, path: Path) -> list[Path]:
        """The folders that can hold relatives of a path inside this CLI's layout."""

    def peek(self, path: str) -> Head | None:
        """The file's head, or None if it is not this CLI's."""

    def read(self, path: str, head: Head, reading: Reading) -> Iterator[Run]:
        """The file's runs, with each sub-agent run ahead of the main run that it belongs to."""
