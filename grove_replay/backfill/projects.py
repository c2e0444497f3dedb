"""Which projects' turns may leave the machine."""

import os
from collections.abc import Callable, Iterable, Sequence

from grove_replay.settings import Settings
from grove_replay.traces.places import is_within, locate


class ProjectFilter:
    """`wanted` holds project names or directories, from `--project`."""

    def __init__(self, settings: Settings, wanted: Sequence[str] = ()) -> None:
        self._include, self._exclude = settings.include, settings.exclude
        self._names = set(wanted)
        paths = [os.path.expanduser(text) for text in wanted]
        self._directories = paths + [os.path.realpath(path) for path in paths]

    def admits(self, cwd: str, repo: str = "", visited: Callable[[], Iterable[str]] = tuple) -> bool:
        """One step into an excluded directory keeps the whole turn home."""
        if self._exclude and any(_within_any(place, self._exclude) for place in (cwd, *visited())):
            return False
        if self._include and not _within_any(cwd, self._include):
            return False
        return not self._names or locate(cwd, repo)[0] in self._names or _within_any(cwd, self._directories)


def _within_any(cwd: str, directories: Sequence[str]) -> bool:
    return any(is_within(cwd, directory) for directory in directories)
