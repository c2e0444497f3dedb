"""`stats`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grove_replay.cli import options as o
from grove_replay.cli.looking import looking
from grove_replay.cli.outcome import say, warn
from grove_replay.cli.wrapping import screen_width, wrapped
from grove_replay.errors import UsageError
from grove_replay.settings import Options


class By(StrEnum):
    DAY = "day"
    PROJECT = "project"
    MODEL = "model"
    SESSION = "session"
    AGENT = "agent"
    TOOL = "tool"


def stats(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Transcripts, archives, folders or one session's id. "
            "The default is the CLIs' folders and the archive."
        ),
    ] = None,
    by: Annotated[By, typer.Option(help="What a row stands for.")] = By.DAY,
    since: o.Since = None,
    until: o.Until = None,
    projects: o.Projects = None,
    as_json: o.Json = False,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print the rows as CSV.", rich_help_panel=o.OUTPUT)
    ] = False,
) -> None:
    """Add up turns, tokens, cost and tool calls.

    Example: `grove-replay stats --since 7d --by project`
    """
    from grove_replay.traces.text import Shaper
    from grove_replay.views import figures, tables
    from grove_replay.views.choice import Choice
    from grove_replay.views.library import Library

    with looking(as_json, by=by.value, rows=[], total=None) as look:
        if as_json and as_csv:
            raise UsageError("Choose one of --json and --csv.")
        library = Library(Options())
        choice = Choice(library.settings, look.now, since, until, projects)
        found = library.named(str(paths[0])) if paths and len(paths) == 1 else library.under(paths or [])
        turns = look.tally(found, choice)
        name = Shaper(library.settings.content).name
        rows, total = figures.grouped(turns, by.value, name), figures.total(turns, name)
        look.result |= {"rows": rows, "total": total}
        if as_csv:
            typer.echo(tables.as_csv(rows, total, by.value), nl=False)
        elif turns and not as_json:
            (heading, *body, last), hidden = tables.table(rows, total, by.value, screen_width())
            typer.echo("\n".join([typer.style(heading, bold=True), *body, typer.style(last, bold=True)]))
            if notes := tables.footnotes(total, hidden):
                say(wrapped("\n".join(["", *notes])))
        if not turns:
            warn(look.why_none(found, choice))
