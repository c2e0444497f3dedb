"""`verify`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from grove_replay.backfill import Job
from grove_replay.cli import options as o
from grove_replay.cli.outcome import NOT_DELIVERED, Outcome, abridged, print_json, say
from grove_replay.delivery.destination import refuse_lost_destination
from grove_replay.delivery.store import Store
from grove_replay.errors import UsageError
from grove_replay.settings import Options, resolve
from grove_replay.settings.times import parse_time
from grove_replay.views.words import counted

_EXPLANATIONS = {
    "incomplete": "`verify --repair --since WHEN` sends what an incomplete trace lacks.",
    "ingesting": "An ingesting trace was sent too lately to tell. Verify again in a few minutes.",
    "deleted": "A deleted trace was complete once, so it is left as it is.",
}


def verify(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Where --repair finds the transcripts, if not in the usual folders."),
    ] = None,
    since: o.Since = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Send the spans that are missing. Needs --since.")
    ] = False,
    endpoint: o.Endpoint = None,
    headers: o.Headers = None,
    langfuse: o.Langfuse = False,
    out: o.Out = None,
    content: o.ContentPolicy = None,
    max_text: o.MaxText = None,
    no_redact: o.NoRedact = False,
    user: o.User = None,
    tags: o.Tags = None,
    attributes: o.Attributes = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Compare the checkpoints with what Langfuse, Phoenix or the archive really holds.

    Example: `grove-replay verify --since 7d --repair`

    Exits 1 if a trace is left incomplete.
    """
    options = Options.among(locals())
    from grove_replay.backfill.verify import JUST_SENT, Verification
    from grove_replay.backfill.verify import verify as compare

    result = Verification()
    outcome = Outcome(result.errors)
    with outcome.catching():
        if repair and since is None:
            raise UsageError(
                "--repair needs --since, so that it cannot bring back what a backend's retention removed."
            )
        now, settings = time.time_ns(), resolve(options)
        start = 0 if since is None else parse_time(since, "--since", now)
        with Store(settings.state_dir, writable=True) as store:
            if quiet:
                refuse_lost_destination(settings, store)
            compare(settings, Job(now=now, since=start, paths=paths or ()), store, result, repair=repair)
    incomplete = [gap for gap in result.gaps if gap.verdict == "incomplete"]
    if as_json:
        print_json(result)
    elif not outcome.code and (incomplete or not quiet):
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in result.traces.items() if count)
        say(
            f"Checked {counted(sum(result.traces.values()), 'trace')} in {result.destination}"
            f"{counts and f': {counts}'}"
        )
        lines = [
            f"Trace {gap.trace_id} of session {gap.session[:13]} lacks {gap.missing} of {gap.spans} spans"
            f"{gap.reason and f' ({gap.reason})'}"
            for gap in incomplete
        ]
        if result.spans_sent:
            lines.insert(0, f"Sent {counted(result.spans_sent, 'missing span')}.")
        notes = [
            text
            for verdict, text in _EXPLANATIONS.items()
            if result.traces[verdict] and not (repair and verdict == "incomplete")
        ]
        if any(gap.reason == JUST_SENT for gap in incomplete):
            notes.insert(
                0, "What was just sent may still be in the backend's queue. Verify again in a few minutes."
            )
        for line in abridged(lines) + notes:
            say(line)
        if result.earlier:
            say(f"Not checked: {counted(result.earlier, 'sent trace')} whose turns ended before --since.")
        elif not counts:
            say("Nothing is recorded as sent to that URL and project. `status` shows the destination in use.")
    outcome.print_errors()
    raise typer.Exit(outcome.code or (NOT_DELIVERED if incomplete or result.errors else 0))
