"""What `show`, `view` and `stats` have in common."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from msgspec.structs import asdict

from grove_replay.cli.outcome import INTERRUPTED, NOT_DELIVERED, Outcome, abridged, print_json, warn
from grove_replay.cli.progress import progress_bar
from grove_replay.cli.wrapping import wrapped
from grove_replay.model import Problem

if TYPE_CHECKING:
    from grove_replay.views.choice import Choice
    from grove_replay.views.library import Found
    from grove_replay.views.turns import Turn


class Look:
    """One run of a command. `result` is what `--json` prints, beside the problems and the errors."""

    def __init__(self, result: dict[str, Any]) -> None:
        self.now = time.time_ns()
        self.result = result
        self.problems: list[Problem] = []
        self.seen: list[Turn] = []  # the turns that were read, chosen or not

    def tally(self, found: "Found", choice: "Choice") -> "list[Turn]":
        """The chosen turns, to be counted."""
        from grove_replay.views.ledger import Ledger, opener, sessions_of

        self.problems += found.problems
        ledger = Ledger(self.now, self.problems)
        with progress_bar("Reading", enabled=sys.stderr.isatty()) as advance:
            ledger.tally(list(filter(choice.period.may_touch, found.families)), advance)
        self.seen = list(filter(found.holds, ledger.turns()))
        chosen = list(filter(choice.takes, self.seen))
        # The ledger keeps only a session's first prompt, whose turn may not be among those chosen.
        whole = sessions_of(self.seen)
        for session, turns in sessions_of(chosen).items():
            heir, first = opener(turns), opener(whole[session])
            heir.prompt, heir.by_person = first.prompt, first.by_person
        return chosen

    def why_none(self, found: "Found", choice: "Choice") -> str:
        """Blames the folders only if they hold no turn at all."""
        from grove_replay.views.ledger import Ledger
        from grove_replay.views.recent import latest_sessions

        older = [family for family in found.families if not choice.period.may_touch(family)]
        ledger = Ledger(self.now, [])
        with progress_bar("Reading", enabled=sys.stderr.isatty()) as advance:
            latest_sessions(older, 1 if choice.is_only_since else len(older), ledger, advance)
        if choice.narrows and (turns := [*self.seen, *filter(found.holds, ledger.turns())]):
            return wrapped(choice.why_none(turns))
        return wrapped(f"No turns found. Looked in: {', '.join(found.looked_in)}")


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
    unreadable = any(problem.fatal for problem in problems)
    raise typer.Exit(outcome.code or (NOT_DELIVERED if unreadable else 0))
