"""A directory's identity and its history: title, tickets, phase.

The history only grows, so the facts that were in force at a past moment never change.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from grove_replay.errors import StoreError


class Facts(Struct, frozen=True, omit_defaults=True):
    title: str = ""
    description: str = ""
    tickets: tuple[str, ...] = ()
    phase: str = ""
    status: str = ""
    todos: tuple[int, int] | None = None  # done, and in all


class Revision(Struct, frozen=True):
    """A workspace's facts from `time` on."""

    directory: str
    time: int
    facts: Facts

    @property
    def workspace_id(self) -> str:
        return xxh3_64_hexdigest(self.directory.encode())


class Workspaces:
    """Every workspace's history, from a file with a revision on each line."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._histories: dict[str, list[Revision]] = {}
        for revision in _read(path) if path else ():
            self._histories.setdefault(_plain(revision.directory), []).append(revision)

    def __bool__(self) -> bool:
        return bool(self._histories)

    def latest(self, directory: str) -> Revision | None:
        """The facts of the workspace that is exactly this directory."""
        history = self._histories.get(_plain(directory))
        return history[-1] if history else None

    def around(self, here: Path) -> str:
        """The workspace that a command given here is about: the nearest in this repository, else here."""
        for directory in (here, *here.parents):
            if self.latest(str(directory)):
                return str(directory)
            if (directory / ".git").exists():
                break
        return str(here)

    def in_force(self, cwd: str, time: int) -> Revision | None:
        """The facts at a moment, of the innermost workspace that held this directory then."""
        for history in self._enclosing(cwd):
            if count := bisect_right(history, time, key=lambda revision: revision.time):
                return history[count - 1]
        return None

    def changes(self, cwd: str) -> list[Revision]:
        """Each revision that has been in force in this directory, oldest first."""
        revisions = [revision for history in self._enclosing(cwd) for revision in history]
        current = [revision for revision in revisions if self.in_force(cwd, revision.time) is revision]
        return sorted(current, key=lambda revision: revision.time)

    def record(self, directory: str, facts: Facts, now: int) -> None:
        """Stating the same facts again is no change. The caller keeps other writers out."""
        assert self._path
        latest = self.latest(directory)
        revision = Revision(directory, max(now, latest.time + 1000) if latest else now, facts)
        if facts == (latest.facts if latest else Facts()):
            return
        # The line break comes first, so a line that a crash cut short costs only itself.
        line = b"\n" + msgspec.json.encode(revision)
        with open(self._path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(line if file.tell() else line[1:])
            file.flush()
            os.fsync(file.fileno())
        self._histories.setdefault(_plain(directory), []).append(revision)

    def _enclosing(self, cwd: str) -> Iterator[list[Revision]]:
        directory = _plain(cwd) if self._histories else ""
        while directory:
            if history := self._histories.get(directory):
                yield history
            directory = directory.rpartition("/")[0]


def _plain(directory: str) -> str:
    path = directory.replace("\\", "/").rstrip("/")
    return path.lower() if path[1:2] == ":" else path


def _read(path: Path) -> Iterator[Revision]:
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise StoreError(f"{path} cannot be read: {error.strerror}") from error
    decode = msgspec.json.Decoder(Revision).decode
    for number, line in enumerate(lines, 1):
        try:
            yield decode(line)
        except msgspec.ValidationError as error:
            # Going on without it would stamp turns with the wrong facts, for good.
            raise StoreError(
                f"{path}:{number}: not a workspace's facts ({error}). Mend or remove the line."
            ) from error
        except msgspec.DecodeError:  # blank, or cut short and so never in force
            continue
