"""Codex. The readers load on first use, which a run with nothing new never reaches."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from grove_replay.model import Run
from grove_replay.transcripts.harness import Head, Reading

NAME = "codex"
_FOLDERS = ("sessions", "archived_sessions")


def folders(env: Mapping[str, str], home: Path) -> list[Path]:
    named = [Path(part.strip()).expanduser() for part in env.get("CODEX_HOME", "").split(",") if part.strip()]
    return [root / folder for root in named or [home / ".codex"] for folder in _FOLDERS]


def surroundings(path: Path) -> list[Path]:
    folder = path.parent if path.is_file() else path
    dated = folder.name.isdigit()
    while folder.name.isdigit():
        folder = folder.parent
    if folder.name == "archived_sessions" or (folder.name == "sessions" and (dated or folder == path)):
        return [folder.with_name(name) for name in _FOLDERS]
    return []


def peek(path: str) -> Head | None:
    from grove_replay.transcripts.codex import files

    return files.peek(path)


def read(path: str, head: Head, reading: Reading) -> Iterator[Run]:
    from grove_replay.transcripts.codex import files

    return files.read(path, head, reading)
