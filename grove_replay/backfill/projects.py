"""Which projects' turns may leave the machine."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from grove_replay.settings import Settings
from grove_replay.traces.places import codex_worktree_name, is_within, locate
from grove_replay.traces.whereabouts import ANYWHERE


class ProjectFilter:
    """`wanted` holds project names or directories, from `--project`."""

    def __init__(self, settings: Settings, wanted: Sequence[str] = ()) -> None:
        self._include, self._exclude = settings.include, settings.exclude
        self._names = set(wanted)
        paths = [os.path.expanduser(text) for text in wanted]
        self._directories = paths + [os.path.realpath(path) for path in paths]

    def admits(self, cwd: str, repo: str = "", visited: Callable[[], Iterable[str]] = tuple) -> bool:
        """One step into an excluded directory keeps the whole turn home."""
        if self._exclude and any(self._is_excluded(place) for place in (cwd, *visited())):
            return False
        if self._include and not _within_any(cwd, self._include):
            return False
        return not self._names or locate(cwd, repo)[0] in self._names or _within_any(cwd, self._directories)

    def _is_excluded(self, place: str) -> bool:
        if place == ANYWHERE:
            return True
        if any(_within_any(name, self._exclude) for name in (place, _real(place), _repository_of(place))):
            return True
        # Codex removes its worktrees, and then their name is all that tells whose they were.
        name = codex_worktree_name(place)
        return bool(name) and any(
            PureWindowsPath(directory).name == name or os.path.isdir(os.path.join(directory, name))
            for directory in self._exclude
        )


@lru_cache(maxsize=1024)
def _real(place: str) -> str:
    return os.path.realpath(place) if os.path.isabs(place) and "\0" not in place else place


@lru_cache(maxsize=1024)
def _repository_of(place: str) -> str:
    """Where a linked Git worktree keeps its history, which is inside the checkout that it was made from."""
    for folder in (Path(place), *Path(place).parents) if os.path.isabs(place) else ():
        with suppress(OSError, ValueError):
            return os.path.join(folder, (folder / ".git").read_text("utf-8").removeprefix("gitdir:").strip())
    return place


def _within_any(cwd: str, directories: Sequence[str]) -> bool:
    return any(is_within(cwd, directory) for directory in directories)
