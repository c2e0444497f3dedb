"""`show`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from grove_replay.cli import options as o
from grove_replay.cli.looking import Look, looking
from grove_replay.cli.outcome import say, warn
from grove_replay.cli.progress import progress_bar
from grove_replay.cli.wrapping import screen_width, wrapped
from grove_replay.errors import UsageError
from grove_replay.settings import Options
from grove_replay.views.words import counted

if TYPE_CHECKING:
    from grove_replay.traces.builder import Builder
    from grove_replay.views.choice import Choice
    from grove_replay.views.library import Found
    from grove_replay.views.sessions import Numbered


class Narrowing(NamedTuple):
    turn: int | None = None
    depth: int | None = None
    errors: bool = False
    full: bool = False


def show(
    session: Annotated[
        str | None,
        typer.Argument(help="A session id or its start, a transcript, an archive file or a folder."),
    ] = None,
    turn: Annotated[int | None, typer.Option(metavar="N", help="Only this turn. -1 is the last.")] = None,
    depth: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Only this many levels under each turn.")
    ] = None,
    errors: Annotated[bool, typer.Option("--errors", help="Only what failed, and the way to it.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Also print messages, arguments and results.")] = False,
    since: o.Since = None,
    until: o.Until = None,
    projects: o.Projects = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many sessions to list.")] = 20,
    content: o.ContentPolicy = None,
    max_text: o.MaxText = None,
    no_redact: o.NoRedact = False,
    as_json: o.Json = False,
) -> None:
    """Show a session as a tree, or list the latest sessions.

    Example: `grove-replay show 5f0c --turn -1 --full`
    """
    options, narrowing = Options.among(locals()), Narrowing(turn, depth, errors, full)
    from grove_replay.views.choice import Choice
    from grove_replay.views.library import Library, builder_for

    with looking(as_json, sessions=[]) as look:
        library = Library(options)
        choice = Choice(library.settings, look.now, since, until, projects)
        found = library.named(session)
        look.problems += found.problems
        if session is not None and (
            len(found.names()) == 1 or not os.path.isdir(os.path.expanduser(session))
        ):
            _tree(look, found, choice, builder_for(library.settings), narrowing, as_json)
        elif narrowing != Narrowing():
            raise UsageError("--turn, --depth, --errors and --full are for one session. Name one.")
        else:
            _list(look, found, choice, builder_for(library.settings), limit, as_json)
        if not look.result["sessions"]:
            warn(look.why_none(found, choice))


def _list(
    look: Look, found: "Found", choice: "Choice", builder: "Builder", limit: int, as_json: bool
) -> None:
    from grove_replay.views import sessions
    from grove_replay.views.ledger import Ledger, by_session
    from grove_replay.views.recent import latest_sessions

    if choice.narrows:
        latest = by_session(look.tally(found, choice))[:limit]
    else:
        with progress_bar("Reading", enabled=sys.stderr.isatty()) as advance:
            latest = latest_sessions(found.families, limit, Ledger(look.now, look.problems), advance)
    summaries = [sessions.summary_of(turns, builder.shaper) for turns in latest]
    look.result["sessions"] = list(map(sessions.session_json, summaries))
    if summaries and not as_json:
        heading, *lines = sessions.listing(summaries, screen_width() or 120)
        typer.echo("\n".join([typer.style(heading, bold=True), *lines]))


def _tree(
    look: Look, found: "Found", choice: "Choice", builder: "Builder", narrowing: Narrowing, as_json: bool
) -> None:
    from rich.console import Console

    from grove_replay.views import prices, sessions
    from grove_replay.views.ledger import Ledger
    from grove_replay.views.rows import narrowed, rows_of
    from grove_replay.views.tree import TreePrinter

    ledger = Ledger(look.now, look.problems)
    ledger.read(found.families)
    turns = look.seen = list(filter(found.holds, ledger.turns()))
    if not any(map(choice.takes, turns)):
        return
    summary = sessions.summary_of(turns, builder.shaper)
    printer, listed, any_shown = TreePrinter(Console(), costs=True, full=narrowing.full), [], False
    for number, turn in _wanted(sessions.numbered(turns), narrowing.turn, choice):
        trace = turn.trace(builder)
        rows = narrowed(rows_of(trace, prices.cost, counts=turn.counts), narrowing.depth, narrowing.errors)
        if not rows:
            continue
        any_shown = True
        if as_json:
            listed.append(sessions.turn_json(number, turn, rows))
        else:
            printer.print_rows(trace, rows, number)
    look.result["sessions"] = [sessions.session_json(summary) | {"turns": listed}]
    if not as_json:
        lead = "" if any_shown else "Nothing failed. "
        say(wrapped(f"{lead}In the session: {sessions.in_a_line(summary.total)}"))


def _wanted(turns: "list[Numbered]", number: int | None, choice: "Choice") -> "list[Numbered]":
    """`number` is what `--turn` said."""
    if number is None:
        return [(own, turn) for own, turn in turns if choice.takes(turn)]
    counting = [(own, turn) for own, turn in turns if own]
    if not 0 < abs(number) <= len(counting):
        raise UsageError(f"There is no turn {number}: the session has {counted(len(counting), 'turn')}.")
    own, turn = counting[number - 1 if number > 0 else number]
    if not choice.takes(turn):
        raise UsageError(f"Turn {number} is not among those that --since, --until and --project choose.")
    return [(own, turn)]
