"""Where things stand with a destination. Nothing is sent or stored."""

from collections import Counter

from msgspec import Struct

from grove_replay.backfill import hook_failure
from grove_replay.backfill.job import Job
from grove_replay.backfill.memo import Finding
from grove_replay.backfill.pipeline import run
from grove_replay.backfill.report import Report
from grove_replay.delivery.destination import checkpoints_for
from grove_replay.delivery.store import Store
from grove_replay.model import SECOND
from grove_replay.settings import Settings

DAY = 86_400 * SECOND
# Claude Code deletes a transcript 30 days after its last use, by default.
CLEANUP_DAYS = 30
WARNING_DAYS = 7


class Expiring(Struct):
    session: str
    project: str
    unsent: int
    days_left: int


class Status(Struct, kw_only=True):
    report: Report
    traces: dict[str, int]
    attention: list[Finding]
    expiring: list[Expiring]
    last_good_run: int | None
    floor: int | None


def look(settings: Settings, store: Store, now: int) -> Status:
    """A dry run over all transcripts, with what only the checkpoints know."""
    checkpoints = checkpoints_for(settings, store)
    last_seen: dict[str, int] = {}
    report = Report(lists_exported=True, last_activity=last_seen)
    run(settings, Job(now=now, dry_run=True), store, report)
    report.problems += hook_failure.recall(settings.state_dir)
    failures = {
        checkpoint.trace_id: Finding(
            checkpoint.trace_id,
            checkpoint.harness,
            checkpoint.session,
            "",
            checkpoint.start,
            checkpoint.end,
            "refused" if checkpoint.state == "refused" else "failed",
            checkpoint.reason or "a run was cut off while sending it",
        )
        for checkpoint in checkpoints.where("state != 'sent'")
    }
    attention = list(({finding.trace_id: finding for finding in report.noteworthy} | failures).values())
    counts = Counter(finding.status for finding in attention)
    traces = {
        "sent": checkpoints.count_sent(),
        "unsent": sum(finding.trace_id not in failures for finding in report.exported),
        "inherited": report.traces["inherited"],
        **{status: counts[status] for status in ("pending", "degraded", "failed", "refused")},
    }
    unsent = Counter(it.session for it in report.exported if it.harness == "claude" and not it.is_context)
    projects = {finding.session: finding.project for finding in report.exported}
    expiring = [
        Expiring(session, projects[session], count, max(left, 0))
        for session, count in unsent.items()
        if (left := CLEANUP_DAYS - (now - last_seen[session]) // DAY) <= WARNING_DAYS
    ]
    return Status(
        report=report,
        traces=traces,
        attention=sorted(attention, key=lambda finding: (finding.status, finding.start)),
        expiring=sorted(expiring, key=lambda item: (item.days_left, item.session)),
        last_good_run=checkpoints.last_good_run(),
        floor=checkpoints.floor(),
    )
