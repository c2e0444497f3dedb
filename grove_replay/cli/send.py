"""`session` and `backfill`."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from grove_replay.backfill import Job, Report, Watcher, run
from grove_replay.cli import guards, reporting
from grove_replay.cli import options as o
from grove_replay.cli.outcome import NOT_DELIVERED, NOT_EXACT, Outcome, print_json
from grove_replay.cli.progress import progress_bar
from grove_replay.delivery.destination import refuse_lost_destination
from grove_replay.delivery.store import Store
from grove_replay.errors import UsageError
from grove_replay.model import FOREVER
from grove_replay.settings import Options, resolve
from grove_replay.settings.times import parse_time


class Manner(NamedTuple):
    strict: bool
    as_json: bool
    quiet: bool


def session(
    path_or_id: Annotated[
        str, typer.Argument(help="A transcript, a sub-agent's file, a session id or its start.")
    ],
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
    include_open: o.IncludeOpen = False,
    dry_run: o.DryRun = False,
    strict: o.Strict = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Send one session with its sub-agents, and show it as a tree.

    Example: `grove-replay session 5f0c --endpoint http://localhost:6006`
    """
    options = Options.among(locals())

    def job(now: int) -> Job:
        return Job(now=now, session=path_or_id, include_open=include_open, dry_run=dry_run)

    _send(options, job, Manner(strict, as_json, quiet))


def backfill(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Transcripts or folders of them. The default is the CLIs' own folders."),
    ] = None,
    since: o.Since = None,
    until: o.Until = None,
    projects: o.Projects = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=60, metavar="N", help="How many worker processes to use.")
    ] = None,
    retry_refused: Annotated[
        bool, typer.Option("--retry-refused", help="Send again what a backend took only in part.")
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
    include_open: o.IncludeOpen = False,
    dry_run: o.DryRun = False,
    strict: o.Strict = False,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Send every finished turn that the destination does not have yet.

    Example: `grove-replay backfill --since 1d --quiet`

    Exits 0 when done, 1 if something was not delivered or not readable, and 2 on wrong usage or settings.
    """
    options = Options.among(locals())

    def job(now: int) -> Job:
        start = 0 if since is None else parse_time(since, "--since", now)
        end = FOREVER if until is None else parse_time(until, "--until", now)
        if start > end:
            raise UsageError("--since is later than --until.")
        return Job(
            now=now,
            paths=paths or (),
            since=start,
            until=end,
            projects=projects or (),
            include_open=include_open,
            retry_refused=retry_refused,
            dry_run=dry_run,
            jobs=jobs,
        )

    _send(options, job, Manner(strict, as_json, quiet))


def print_usage_failure() -> None:
    """For `--json` when the options could not even be parsed."""
    print_json(reporting.as_json(Report(errors=["Wrong usage: see standard error."]), []))


def _send(options: Options, make_job: Callable[[int], Job], manner: Manner) -> None:
    report = Report()
    outcome = Outcome(report.errors)
    notes: list[str] = []
    with outcome.catching():
        job, settings = make_job(time.time_ns()), resolve(options)
        report.destination = settings.target.name
        with Store(settings.state_dir, writable=not job.dry_run) as store:
            if manner.quiet:
                refuse_lost_destination(settings, store)
            if not job.dry_run:
                guards.confirm_first_use(settings, store)
            shows_tree = job.session is not None and not (manner.as_json or manner.quiet)
            is_watched = sys.stderr.isatty() and not manner.quiet
            if is_watched:
                _announce_retries()
            with progress_bar("Replaying", enabled=is_watched and not shows_tree) as advance:
                run(
                    settings,
                    job,
                    store,
                    report,
                    Watcher(on_trace=_tree_printer() if shows_tree else None, on_progress=advance),
                )
        notes = reporting.notes(report, settings, job)
    if manner.as_json:
        print_json(reporting.as_json(report, notes))
    elif not manner.quiet and (not outcome.code or any(report.traces.values())):
        reporting.print_summary(report, notes)
    reporting.print_problems(report, failures_only=manner.quiet and not manner.strict)
    outcome.print_errors()
    if not report.succeeded:
        raise typer.Exit(outcome.code or NOT_DELIVERED)
    if manner.strict and not report.is_exact:
        raise typer.Exit(NOT_EXACT)


def _tree_printer() -> Callable[..., None]:
    from rich.console import Console

    from grove_replay.views.tree import TreePrinter

    class UntilClosed(Console):
        def on_broken_pipe(self) -> None:
            """`session | head` has seen enough of the tree, and the traces must still go."""
            self.quiet = True
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    return TreePrinter(UntilClosed()).print


def _announce_retries() -> None:
    import logging

    from grove_replay.delivery.patience import LOG

    LOG.setLevel(logging.INFO)
    LOG.addHandler(logging.StreamHandler())
