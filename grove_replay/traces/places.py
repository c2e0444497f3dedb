"""Names the project that a run worked on, from its records alone."""

import re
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
    inner, outer = (path.replace("\\", "/").rstrip("/") + "/" for path in (cwd, directory))
    on_windows = outer[1:2] == ":"
    return inner.lower().startswith(outer.lower()) if on_windows else inner.startswith(outer)
