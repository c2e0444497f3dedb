"""Claude Code. The readers load on first use, which a run with nothing new never reaches."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from grove_replay.model import Run
from grove_replay.transcripts.harness import Head, Reading

NAME = "claude"


def folders(env: Mapping[str, str], home: Path) -> list[Path]:
    named = [
        Path(part.strip()).expanduser()
        for part in env.get("CLAUDE_CONFIG_DIR", "").split(",")
        if part.strip()
    ]
    config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    return [folder / "projects" for folder in named or (home / ".claude", config / "claude")]


def surroundings(path: Path) -> list[Path]:
    lineage = (path, *path.parents)
    for folder in lineage[:6]:
        # A project's folder is its directory with dashes for separators; a worktree's agents are in another.
        if folder.parent.name == "projects" and re.match(r"-|[A-Za-z]--", folder.name):
            return [folder.parent]
    for folder in lineage[:4]:
        if folder.name == "subagents":
            return [folder, folder.parent.with_name(f"{folder.parent.name}.jsonl")]
    return [path.with_suffix("") / "subagents"] if path.suffix == ".jsonl" else []


def peek(path: str) -> Head | None:
    from grove_replay.transcripts.claude import files

    return files.peek(path)


def read(path: str, head: Head, reading: Reading) -> Iterator[Run]:
    from grove_replay.transcripts.claude import files

    return files.read(path, head, reading)
