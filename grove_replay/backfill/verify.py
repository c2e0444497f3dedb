"""Compares the checkpoints with what the destination really holds, since an acceptance only means queued."""

from typing import Literal, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from grove_replay.backfill.job import Job
from grove_replay.backfill.pipeline import run
from grove_replay.backfill.report import Report
from grove_replay.delivery.checkpoints import Checkpoint
from grove_replay.delivery.destination import Destination, checkpoints_for, connect
from grove_replay.delivery.parcels import split_ids
from grove_replay.delivery.store import Store
from grove_replay.errors import BackendError, UsageError
from grove_replay.model import SECOND
from grove_replay.settings import Settings

Verdict = Literal["complete", "incomplete", "ingesting", "deleted", "repaired"]

# Results are stored after each batch, so that a run which hits a rate limit still gets somewhere.
_BATCH = 500
# Phoenix takes minutes to store a long history, though a repair need not wait for it.
_QUEUE_TIME = 300 * SECOND
JUST_SENT = "just sent"


class Gap(Struct):
    trace_id: str
    session: str
    verdict: Verdict
    missing: int
    spans: int
    reason: str = ""


class Verification(Struct, kw_only=True):
    destination: str = ""
    traces: dict[str, int] = field(default_factory=lambda: dict.fromkeys(get_args(Verdict), 0))
    gaps: list[Gap] = []
    spans_sent: int = 0
    earlier: int = 0  # sent traces whose turns ended before the time asked for
    errors: list[str] = []


def verify(settings: Settings, job: Job, store: Store, result: Verification, *, repair: bool) -> None:
    """Fills in the result as it goes. A repair finds its transcripts where the job says."""
    result.destination = settings.target.name
    checkpoints = checkpoints_for(settings, store)
    destination = connect(settings)
    sent = checkpoints.where("state = 'sent' AND end >= ? ORDER BY session", job.since)
    result.earlier = checkpoints.count_sent() - len(sent)
    if sent and settings.target.folder and not settings.target.folder.exists():
        raise BackendError(f"The archive {result.destination} is gone. `backfill` writes it afresh.")
    repairs: dict[str, str] = {}
    for start in range(0, len(sent), _BATCH):
        batch = sent[start : start + _BATCH]
        held = destination.held(batch)
        if held is None:
            raise UsageError(
                f"{result.destination} cannot be read back. Only Langfuse, Phoenix and the archive can."
            )
        complete = []
        for checkpoint in batch:
            expected, there = split_ids(checkpoint.span_ids), held[checkpoint.trace_id]
            missing = sum(id not in there for id in expected)
            verdict = _verdict(checkpoint, job.now - destination.lag) if missing else "complete"
            result.traces[verdict] += 1
            if missing:
                is_fresh = (
                    settings.target.url and not repair and checkpoint.requested_at > job.now - _QUEUE_TIME
                )
                reason = JUST_SENT if is_fresh else ""
                result.gaps.append(
                    Gap(checkpoint.trace_id, checkpoint.session, verdict, missing, len(expected), reason)
                )
            else:
                complete.append(checkpoint.trace_id)
            if verdict == "incomplete":
                repairs[checkpoint.trace_id] = "".join(id for id in expected if id in there)
        checkpoints.mark_complete(complete)
    if repair and repairs:
        _repair(settings, store, replace(job, repairs=repairs), result)
        _explain_the_rest([it for it in sent if it.trace_id in repairs], destination, result)


def _verdict(checkpoint: Checkpoint, ingested_by: int) -> Verdict:
    if checkpoint.seen_complete:  # it was whole once, so someone removed it on purpose
        return "deleted"
    return "ingesting" if checkpoint.requested_at > ingested_by else "incomplete"


def _repair(settings: Settings, store: Store, job: Job, result: Verification) -> None:
    report = Report(lists_exported=True)
    try:
        run(settings, job, store, report)
    finally:
        result.errors += report.errors
        mended = {finding.trace_id for finding in report.exported}
        reasons = {finding.trace_id: f"{finding.status}: {finding.reason}" for finding in report.noteworthy}
        for gap in result.gaps:
            if gap.trace_id in mended:
                gap.verdict = "repaired"
                result.spans_sent += gap.missing
                result.traces["incomplete"] -= 1
                result.traces["repaired"] += 1
            elif gap.verdict == "incomplete":
                gap.reason = reasons.get(gap.trace_id, "")


def _explain_the_rest(tried: list[Checkpoint], destination: Destination, result: Verification) -> None:
    """A trace that the repair passed over in silence has either arrived meanwhile, or no transcript."""
    gaps = {gap.trace_id: gap for gap in result.gaps if gap.verdict == "incomplete" and not gap.reason}
    passed_over = [checkpoint for checkpoint in tried if checkpoint.trace_id in gaps]
    held = (destination.held(passed_over) if passed_over else None) or {}
    for checkpoint in passed_over:
        gap = gaps[checkpoint.trace_id]
        if held.get(gap.trace_id, set()).issuperset(split_ids(checkpoint.span_ids)):
            gap.verdict = "complete"
            result.traces["incomplete"] -= 1
            result.traces["complete"] += 1
        else:
            gap.reason = "its transcript was not found, or its project is excluded"
    result.gaps = [gap for gap in result.gaps if gap.verdict != "complete"]
