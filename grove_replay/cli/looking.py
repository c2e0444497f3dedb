"""What `show`, `view` and `stats` have in common."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from grove_replay.cli.outcome import INTERRUPTED, NOT_DELIVERED, Outcome, abridged, print_json, warn
from grove_replay.cli.progress import progress_bar
from grove_replay.errors import UsageError
from grove_replay.model import FOREVER, Problem
from grove_replay.settings.times import parse_time

if TYPE_CHECKING:
    from grove_replay.views.ledger import Period
    from grove_replay.views.library import Found
    from grove_replay.views.turns import Turn

Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only turns that start before this. A date is included.")
]
Projects = Annotated[
    list[str] | None, typer.Option("--project", metavar="NAME", help="Only this project. Repeatable.")
]


class Look:
    """One run of a command. `result` is what `--json` prints, beside the problems and the errors."""

    def __init__(self, result: dict[str, Any]) -> None:
        self.now = time.time_ns()
        self.result = result
        self.problems: list[Problem] = []

    def period(self, since: str | None, until: str | None) -> "Period":
        from grove_replay.views.ledger import Period

        start = 0 if since is None else parse_time(since, "--since", self.now)
        end = FOREVER if until is None else parse_time(until, "--until", self.now)
        if start > end:
            raise UsageError("--since is later than --until.")
        return Period(start, end)

    def tally(self, found: "Found", period: "Period", projects: list[str] | None) -> "list[Turn]":
        """The chosen turns, to be counted."""
        from grove_replay.views.ledger import Ledger

        self.problems += found.problems
        ledger = Ledger(self.now, self.problems)
        with progress_bar("Reading", enabled=sys.stderr.isatty()) as advance:
            ledger.tally(list(filter(period.may_touch, found.families)), advance)
        return [
            turn
            for turn in ledger.turns()
            if found.holds(turn) and period.overlaps(turn) and (not projects or turn.project in projects)
        ]


def nothing_in(found: "Found") -> str:
    return f"No turns found. Looked in: {', '.join(found.looked_in)}"


@contextmanager
def looking(as_json: bool = False, **empty_result: Any) -> Iterator[Look]:
    """Reports what went wrong, and exits."""
    look, outcome = Look(empty_result), Outcome([])
    with outcome.catching():
        yield look
    if outcome.code == INTERRUPTED:
        outcome.errors[:] = ["Interrupted."]
    problems = sorted(set(look.problems), key=lambda problem: (problem.path, problem.line or 0))
    if as_json:
        print_json(look.result | {"problems": list(map(asdict, problems)), "errors": outcome.errors})
    for line in abridged([f"{'Error' if problem.fatal else 'Warning'}: {problem}" for problem in problems]):
        warn(line)
    outcome.print_errors()
    raise typer.Exit(outcome.code or NOT_DELIVERED * any(problem.fatal for problem in problems))
