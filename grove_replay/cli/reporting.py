"""A run's report, in words and as JSON."""

from typing import Any

from grove_replay.backfill import Job, Report
from grove_replay.backfill.memo import Finding
from grove_replay.backfill.report import TRANSCRIPT_CHANGED
from grove_replay.cli.outcome import abridged, say, warn
from grove_replay.model import Problem
from grove_replay.settings import Settings
from grove_replay.settings.target import default_archive
from grove_replay.views.words import counted, iso_time, local_time

UNUSED_LANGFUSE_KEYS = (
    "Langfuse keys are set, but select nothing by themselves. To send there, add --langfuse."
)


def notes(report: Report, settings: Settings, job: Job) -> list[str]:
    found = []
    if report.busy:
        found.append(f"Another run is at work on {report.destination}, so this one did nothing.")
    if not report.found_transcripts:
        found.append(f"No transcripts were found. Looked in: {', '.join(report.looked_in)}")
    elif not (report.sessions or report.busy):
        rules = [f"`{name}`" for name in ("include", "exclude") if name in settings.sources]
        hint = f" The config file sets {' and '.join(rules)}." if rules else ""
        found.append(f"No turn is in the time or the projects selected.{hint}")
    sent_history = settings.target.url and job.is_unrestricted and not job.since and report.traces["exported"]
    if sent_history and (archive := default_archive()).is_dir():
        found.append(f"For sessions that are only in the archive now, run `grove-replay backfill {archive}`.")
    if settings.target.is_fallback and settings.has_langfuse_keys:
        found.append(UNUSED_LANGFUSE_KEYS)
    if report.traces["pending"]:
        found.append("A pending trace is left to a later run. `status` says what it waits for.")
    if report.traces["degraded"]:
        found.append("A degraded trace differs from what was sent, and is not sent again. `status` says why.")
    if report.traces["refused"]:
        found.append("A refused trace is sent again only by `backfill --retry-refused`.")
    return found


def as_json(report: Report, notes: list[str]) -> dict[str, Any]:
    return {
        "destination": report.destination,
        "sessions": report.sessions,
        "spans": report.spans,
        "traces": report.traces,
        "problems": [problem_json(problem) for problem in report.problems],
        "masked": report.masked,
        "dry_run": report.dry_run,
        "busy": report.busy,
        "errors": report.errors,
        "notes": notes,
    }


def problem_json(problem: Problem) -> dict[str, Any]:
    return {"path": problem.path, "line": problem.line, "message": problem.message}


def finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "trace_id": finding.trace_id,
        "session": finding.session,
        "start": iso_time(finding.start),
        "status": finding.status,
        "reason": finding.reason,
    }


def finding_line(finding: Finding) -> str:
    turn = f"turn of {local_time(finding.start)} in session {finding.session[:13]}"
    return f"{finding.status} {turn}: {finding.reason}"


def print_summary(report: Report, notes: list[str]) -> None:
    if not report.busy:
        exported = report.traces["exported"]
        nothing = "nothing" if report.errors else "nothing new"
        what = f"{counted(exported, 'trace')} ({counted(report.spans, 'span')})" if exported else nothing
        say(f"{'Would export' if report.dry_run else 'Exported'} {what} to {report.destination}")
        others = [
            f"{count:,} {status}" for status, count in report.traces.items() if count and status != "exported"
        ]
        masked = [f"{counted(report.masked, 'secret')} masked"] if report.masked else []
        if report.sessions:
            say(", ".join([counted(report.sessions, "session"), *others, *masked]))
    for note in notes:
        say(note)


def print_problems(report: Report, *, failures_only: bool) -> None:
    lines = [str(problem) for problem in report.problems if problem.fatal]
    if not failures_only:
        lines += [str(problem) for problem in report.problems if not problem.fatal]
        lines += [
            finding_line(finding) for finding in report.noteworthy if finding.reason == TRANSCRIPT_CHANGED
        ]
    for line in abridged(lines):
        warn(line)
