"""`view`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from grove_replay.cli import options as o
from grove_replay.cli.looking import looking
from grove_replay.cli.outcome import say, warn
from grove_replay.cli.wrapping import wrapped
from grove_replay.errors import GroveError, UsageError
from grove_replay.settings import Options
from grove_replay.views.words import counted


def view(
    session: Annotated[
        str | None,
        typer.Argument(
            help="A session id or its start, a transcript, an archive file or a folder. The default is all."
        ),
    ] = None,
    since: o.Since = None,
    until: o.Until = None,
    projects: o.Projects = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "--out",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="Write the page here, and do not open it.",
        ),
    ] = None,
    max_spans: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="Past this many spans, older sessions have only their totals."),
    ] = 30_000,
    content: o.ContentPolicy = None,
    max_text: o.MaxText = None,
    no_redact: o.NoRedact = False,
) -> None:
    """Open sessions in the browser, as one HTML file that needs no server.

    Example: `grove-replay view --since 7d`
    """
    options = Options.among(locals())
    import webbrowser

    from grove_replay.views.choice import Choice
    from grove_replay.views.library import Library
    from grove_replay.views.page.writing import Page

    with looking() as look:
        path = output and _replaceable(output)
        library = Library(options)
        choice = Choice(library.settings, look.now, since, until, projects)
        found = library.named(session)
        if not (turns := look.tally(found, choice)):
            raise GroveError(look.why_none(found, choice))
        page = Page(turns, look.seen, found.families, library.settings, look.now, max_spans)
        path = path or Path(tempfile.mkdtemp(prefix="grove-replay-"), "sessions.html")
        page.write(path)
        say(f"Wrote {counted(len(page.sessions), 'session')} to {path}")
        if page.with_spans < len(page.sessions):
            note = (
                f"Spans are there for the latest {page.with_spans:,}. Name a session, or raise --max-spans."
            )
            say(wrapped(note))
        if not output and not webbrowser.open(path.as_uri()):
            warn("No browser could be started. Open the file yourself.")


def _replaceable(output: Path) -> Path:
    """A slip of the hand must not cost a transcript, nor put a file in a device's place."""
    path = output.expanduser().resolve()
    if path.name.endswith((".jsonl", ".zst")) or (output.exists() and not path.is_file()):
        raise UsageError(f"{output} is no place for a page. Give -o the name of an .html file.")
    return path
