"""Lists transcript files, and reads the heads of those that are new or changed."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping

from grove_replay.model import Problem
from grove_replay.transcripts.harness import PEEK_BUFFER, Head, Transcript
from grove_replay.transcripts.registry import HARNESSES

SUFFIXES = (".jsonl", ".jsonl.zst")
SIDECAR = ".meta.json"
NOT_TRANSCRIPTS = {"journal.jsonl", "history.jsonl", "session_index.jsonl", "workspaces.jsonl"}


class Scan:
    """The transcripts under some paths. `known` holds those of an earlier scan, whose heads are reused."""

    def __init__(self, known: Mapping[str, Transcript]) -> None:
        self.found: dict[str, Transcript] = {}
        self.changed: list[Transcript] = []
        self.problems: list[Problem] = []
        self.closed: list[Problem] = []  # those about what could not be opened, which may pass
        self._known = known
        self._entered: set[str] = set()

    def add(self, path: str, *, recursive: bool = True) -> None:
        """Take in a folder, or a file whatever its name. One that does not exist holds nothing."""
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            self._unreadable(path, error)
            return
        if not stat.S_ISDIR(status.st_mode):
            self._add_file(path, status, "")
            return
        folders = [path]
        while folders:
            folder = folders.pop()
            if folder not in self._entered:
                inner = self._add_folder(folder)
                if recursive:
                    self._entered.add(folder)
                    folders += inner

    def _add_folder(self, folder: str) -> list[str]:
        """Returns the folders inside."""
        inner, files, sidecars = [], [], {}
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    name = entry.name
                    if name.endswith(SUFFIXES):
                        if name not in NOT_TRANSCRIPTS:
                            files.append(entry)
                    elif name.endswith(SIDECAR):
                        sidecars[f"{name.removesuffix(SIDECAR)}.jsonl"] = entry
                    elif os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # a link can loop
                        inner.append(os.path.realpath(entry.path) if entry.is_symlink() else entry.path)
        except FileNotFoundError:
            return []
        except OSError as error:
            self._unreadable(folder, error)
        for entry in files:
            try:
                sidecar = sidecars.get(entry.name)
                self._add_file(entry.path, entry.stat(), _sidecar_stamp(sidecar) if sidecar else "")
            except FileNotFoundError:  # cleaned away just now
                continue
            except OSError as error:
                self._unreadable(entry.path, error)
        return inner

    def _add_file(self, path: str, status: os.stat_result, sidecar: str) -> None:
        if path in self.found or not stat.S_ISREG(status.st_mode):
            return
        stamp = f"{status.st_size}.{status.st_mtime_ns}.{status.st_ctime_ns}{sidecar}"
        transcript = self._known.get(path)
        if not transcript or transcript.stamp != stamp:
            transcript = Transcript(path, status.st_size, status.st_mtime_ns, stamp)
            if not self._peek(transcript):
                return
            self.changed.append(transcript)
        self.found[path] = transcript

    def _peek(self, transcript: Transcript) -> bool:
        from grove_replay.transcripts.jsonl import read_errors

        try:
            transcript.head = _head_of(transcript.path)
        except FileNotFoundError:
            return False
        except read_errors() as error:
            self._unreadable(transcript.path, error)
            return False
        return True

    def _unreadable(self, path: str, error: Exception) -> None:
        self.problems.append(unreadable(path, error))
        if isinstance(error, OSError):
            self.closed.append(self.problems[-1])


def unreadable(path: str, error: Exception) -> Problem:
    return Problem(path, None, f"cannot be read: {getattr(error, 'strerror', None) or error}", fatal=True)


def _sidecar_stamp(entry: os.DirEntry[str]) -> str:
    try:
        status = entry.stat()
    except OSError:
        return ""
    return f"+{status.st_size}.{status.st_mtime_ns}"


def _head_of(path: str) -> Head | None:
    from grove_replay.transcripts import archived
    from grove_replay.transcripts.jsonl import open_transcript

    # The content decides; the name only says whom to ask first.
    peekers = [harness.peek for harness in HARNESSES.values()]
    name = os.path.basename(path)
    if name.startswith("rollout-"):
        peekers.reverse()
    peekers.insert(0 if name.partition("-")[0] in HARNESSES else len(peekers), archived.peek)
    for peek in peekers:
        if head := peek(path):
            return head
    with open_transcript(path) as file:
        lines = file.read(16 * PEEK_BUFFER).removeprefix(b"\xef\xbb\xbf").lstrip(b" \t\r\n\0")
    # Without one whole line, a file is not foreign but just begun.
    return None if b"\n" in lines or lines[:1] not in b"{" else Head()


def mentioned(path: str, texts: Collection[str]) -> set[str]:
    """Those of the texts that are anywhere in a transcript, from one pass over it."""
    import re2

    from grove_replay.transcripts.jsonl import read_errors

    needles = {text.encode(): text for text in texts}
    pattern = re2.compile(b"|".join(map(re2.escape, sorted(needles, key=len, reverse=True))))
    found: set[str] = set()
    try:
        for chunk in _overlapping_chunks(path, max(map(len, needles))):
            found.update(needles[needle] for needle in pattern.findall(chunk))
            if len(found) == len(needles):
                break
    except read_errors():
        pass  # whoever reads the file for its turns reports it
    return found


def _overlapping_chunks(path: str, overlap: int) -> Iterator[bytes]:
    from grove_replay.transcripts.jsonl import STREAM_BUFFER, open_transcript

    tail = b""
    with open_transcript(path) as file:
        while chunk := file.read(STREAM_BUFFER):
            yield tail + chunk
            tail = chunk[-overlap:]
