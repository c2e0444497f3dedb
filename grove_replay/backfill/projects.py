"""Which projects' turns may leave the machine."""

import os
from collections.abc import Sequence

from grove_replay.settings import Settings
from grove_replay.traces.fleet import Tree
from grove_replay.traces.places import is_within, locate


class ProjectFilter:
    """`wanted` holds project names or directories, from `--project`."""

    def __init__(self, settings: Settings, wanted: Sequence[str]) -> None:
        self._include, self._exclude = settings.include, settings.exclude
        self._names = set(wanted)
        paths = [os.path.expanduser(text) for text in wanted]
        self._directories = paths + [os.path.realpath(path) for path in paths]

    def admits(self, tree: Tree) -> bool:
        thread = tree.root.thread
        if self._exclude:
            # One step into an excluded directory keeps the whole turn home.
            visited = {thread.cwd, *(cwd for member in tree.members for cwd in member.run.directories)}
            if any(_within_any(cwd, self._exclude) for cwd in visited):
                return False
        if self._include and not _within_any(thread.cwd, self._include):
            return False
        return (
            not self._names
            or locate(thread.cwd, thread.repo)[0] in self._names
            or _within_any(thread.cwd, self._directories)
        )


def _within_any(cwd: str, directories: Sequence[str]) -> bool:
    return any(is_within(cwd, directory) for directory in directories)
