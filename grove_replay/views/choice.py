"""The turns that `--since`, `--until` and `--project` choose, and why there are none."""

from collections import Counter
from difflib import get_close_matches

from msgspec.structs import replace

from grove_replay.backfill.projects import ProjectFilter
from grove_replay.errors import UsageError
from grove_replay.model import FOREVER
from grove_replay.settings import Settings
from grove_replay.settings.times import parse_time
from grove_replay.traces.text import Shaper
from grove_replay.views.ledger import Period
from grove_replay.views.turns import Turn
from grove_replay.views.words import local_time, one_line

_MAX_NAMES = 10


class Choice:
    def __init__(
        self, settings: Settings, now: int, since: str | None, until: str | None, projects: list[str] | None
    ) -> None:
        start = 0 if since is None else parse_time(since, "--since", now)
        end = FOREVER if until is None else parse_time(until, "--until", now)
        if start > end:
            raise UsageError("--since is later than --until.")
        self.period = Period(start, end)
        self._times = [f"--{name} {when}" for name, when in (("since", since), ("until", until)) if when]
        self._projects = projects or []
        # The config file's lists bind only the commands that send.
        self._filter = ProjectFilter(replace(settings, include=[], exclude=[]), self._projects)
        self._shaper = Shaper(settings.content)
        self.narrows = bool(self._times or self._projects)
        self.is_only_since = not self._projects and until is None

    def takes(self, turn: Turn) -> bool:
        return self.period.overlaps(turn) and self._takes_project(turn)

    def _takes_project(self, turn: Turn) -> bool:
        return turn.project in self._projects or self._filter.admits(turn.cwd, turn.repo)

    def why_none(self, turns: list[Turn]) -> str:
        """Of turns that there are, none of which is chosen."""
        projects = [f"--project {project}" for project in self._projects]
        if not (own := list(filter(self._takes_project, turns))):
            known = known_projects(turns, self._shaper, near=self._projects[0])
            return f"No turns match {' '.join(projects)}.\n{known}".strip()
        dates = f"The latest turn ended {local_time(max(turn.end for turn in own))}."
        if self.period.until < FOREVER:
            dates = f"The first turn began {local_time(min(turn.start for turn in own))}. {dates}"
        return f"No turns match {' '.join(self._times + projects)}.\n{dates}"


def known_projects(turns: list[Turn], shaper: Shaper, near: str) -> str:
    """A sentence that names those most like `near`, then the busiest. It is empty if there are none."""
    busiest = [name for name, _ in Counter(turn.project for turn in turns if turn.project).most_common()]
    names = list(dict.fromkeys(get_close_matches(near, busiest) + busiest))
    listed = ", ".join(one_line(shaper.name(name)) for name in names[:_MAX_NAMES])
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return listed and f"Known projects: {listed}{more}."
