"""The projects that `setup` is told to send or to leave out, and what it says of them."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from grove_replay.backfill import Job, Report, run
from grove_replay.backfill.projects import ProjectFilter
from grove_replay.cli.outcome import say, warn
from grove_replay.cli.wrapping import wrapped
from grove_replay.delivery.store import Store
from grove_replay.errors import UsageError
from grove_replay.settings import Options, Settings, Target
from grove_replay.settings.config import Config
from grove_replay.traces.places import is_within
from grove_replay.traces.text import Shaper
from grove_replay.views.choice import known_projects
from grove_replay.views.ledger import Ledger
from grove_replay.views.library import Library
from grove_replay.views.turns import Turn
from grove_replay.views.words import counted

# With these, all that `setup` prints fits on a screen of 24 lines.
_MAX_DIRECTORIES = 8


class KnownProjects:
    """The projects as `show` and `stats` name them. Transcripts are read only when there is a question."""

    def __init__(self, config: Config) -> None:
        self._library = Library(Options(), config)

    @cached_property
    def _turns(self) -> list[Turn]:
        ledger = Ledger(time.time_ns(), [])
        ledger.tally(self._library.under([]).families, lambda *_: None)
        return ledger.turns()

    def directories(self, given: Iterable[Path] | None, *, excluding: bool) -> list[str]:
        return [directory for path in given or () for directory in self._meant_by(path, excluding)]

    def _meant_by(self, given: Path, excluding: bool) -> list[str]:
        """In doubt, more is left out and less is let in."""
        path, name = given.expanduser(), str(given)
        directory = os.path.abspath(path)
        if path.is_absolute() or (path.is_dir() and not excluding):
            return [directory]
        places = {turn.cwd for turn in self._turns if turn.project == name and turn.cwd}
        if excluding:
            places = {_up_to(name, place) for place in places}
        if path.is_dir() or self._traces_under(directory):
            places.add(directory)
        if not places:
            known = known_projects(self._turns, Shaper(self._library.settings.content), near=name)
            option = "--exclude" if excluding else "--include"
            raise UsageError(f"{option} {name} is no folder and no known project.\n{wrapped(known)}".strip())
        return sorted(_folded(Counter(places)))

    def _traces_under(self, directory: str, *, visiting: bool = False) -> int:
        spellings = [directory, os.path.realpath(directory)]
        others = ProjectFilter(replace(self._library.settings, include=[], exclude=spellings))
        return sum(
            not others.admits(turn.cwd, turn.repo, turn.visited.copy if visiting else tuple)
            for turn in self._turns
        )

    def print_limits(self, config: Config) -> None:
        for title, directories in (("Only under", config.include), ("Left out", config.exclude)):
            for directory in map(os.path.expanduser, directories):
                count = self._traces_under(directory, visiting=directories is config.exclude)
                say(f"{title}: {directory} ({counted(count, 'trace')})")
                if not count and not os.path.isdir(directory):
                    warn(
                        wrapped(f"Warning: {directory} is no folder, and no session ran there. Is it a typo?")
                    )


def admitted(settings: Settings) -> Counter[str]:
    """The traces of each project directory that the settings admit, whether or not they are sent already."""
    nowhere = replace(settings, target=Target(source="", folder=Path(os.devnull)))
    report = Report(lists_exported=True)
    with Store(settings.state_dir, writable=False) as store:
        run(nowhere, Job(now=time.time_ns(), dry_run=True, include_open=True), store, report)
    if not report.found_transcripts:
        say(wrapped(f"No transcripts were found. Looked in: {', '.join(report.looked_in)}"))
    return _folded(Counter(finding.project or "(no directory recorded)" for finding in report.exported))


def print_admitted(projects: Counter[str]) -> None:
    if not projects:
        return
    say("\nThese projects would be sent:")
    largest = projects.most_common(_MAX_DIRECTORIES)
    for directory, count in largest:
        say(f"  {directory}  ({counted(count, 'trace')})")
    if more := len(projects) - len(largest):
        rest = counted(projects.total() - sum(count for _, count in largest), "trace")
        say(f"  … and {more:,} more ({rest}): see `grove-replay stats --by project`")
    say("To leave one out, run setup again with --exclude NAME_OR_DIR.")


def _up_to(name: str, directory: str) -> str:
    """The project's own folder, of a session that ran in a subdirectory or a worktree of it."""
    parts = re.finditer(r"[^/\\]+", directory)
    namesakes = [directory[: part.end()] for part in parts if part[0] == name]
    # A user can be called as the project is.
    own = [folder for folder in namesakes if not Path.home().is_relative_to(folder)] or namesakes
    return own[0] if own else directory


def _folded(counts: Counter[str]) -> Counter[str]:
    """Subdirectories count with their parent, except that one session at home must not hide all others."""
    folded, home = Counter[str](), str(Path.home())
    for directory in sorted(counts, key=lambda directory: (len(directory), directory)):
        parents = (outer for outer in folded if is_within(directory, outer) and not is_within(home, outer))
        folded[next(parents, directory)] += counts[directory]
    return folded
