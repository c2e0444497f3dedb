"""Names the project that a run worked on, from its records alone."""

import posixpath
import re
import sys
from functools import lru_cache
from pathlib import PurePosixPath

# Where the CLIs, and convention, put a repository's extra worktrees.
_IN_REPOSITORY = re.compile(r"(.*?)/(?:\.claude/worktrees|\.worktrees)/[^/]+")
_IN_CODEX_HOME = re.compile(r".*?/\.codex/worktrees/[^/]+/[^/]+")


@lru_cache(maxsize=1024)
def locate(cwd: str, repo: str) -> tuple[str, str, str]:
    """The project's name, the worktree, and the repository's URL without credentials."""
    path = cwd.replace("\\", "/")
    match = _IN_REPOSITORY.match(path) or _IN_CODEX_HOME.match(path)
    worktree = cwd[: match.end()] if match else cwd
    home = match[match.lastindex or 0] if match else path
    url = re.sub(r"(?<=://).*@", "", repo.partition("?")[0])
    name = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")
    return name or PurePosixPath(home).name, worktree, url


def is_within(cwd: str, directory: str) -> bool:
    """Whether a recorded directory is this one or under it, in either path style."""
    return _comparable(cwd).startswith(_comparable(directory))


def codex_worktree_name(cwd: str) -> str:
    """The name of the repository's folder, if this is in a worktree that Codex keeps in its own home."""
    match = _IN_CODEX_HOME.match(cwd.replace("\\", "/"))
    return PurePosixPath(match[0]).name if match else ""


@lru_cache(maxsize=1024)
def _comparable(path: str) -> str:
    plain = path.replace("\\", "/").replace("//?/UNC/", "//").removeprefix("//?/")
    plain = posixpath.normpath(plain).rstrip("/") + "/"
    ignores_case = plain[1:2] == ":" or sys.platform in ("darwin", "win32")
    return plain.casefold() if ignores_case else plain
