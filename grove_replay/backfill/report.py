"""What a run did."""

from msgspec import Struct, field

from grove_replay.backfill.job import Window
from grove_replay.backfill.memo import Finding, Memo
from grove_replay.model import Problem

STATUSES = ("exported", "unchanged", "degraded", "pending", "inherited", "failed", "refused")
TRANSCRIPT_CHANGED = "its transcript changed after it was sent"

_OWED = {"exported", "pending", "failed"}
_NOTEWORTHY = {"degraded", "pending", "failed", "refused"}


class Report(Struct, kw_only=True):
    destination: str = ""
    dry_run: bool = False
    busy: bool = False  # another run was at work on the destination
    found_transcripts: bool = True
    looked_in: list[str] = []
    session_ids: set[str] = set()
    spans: int = 0
    masked: int = 0
    traces: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    noteworthy: list[Finding] = []
    lists_exported: bool = False
    exported: list[Finding] = []
    last_activity: dict[str, int] | None = None  # of each session, if the caller wants to know
    problems: list[Problem] = []
    errors: list[str] = []

    def count(self, memo: Memo, window: Window) -> None:
        is_selected = False
        for finding in memo.findings:
            status = finding.status
            selected = window.owes if status in _OWED else window.shows
            if status in self.traces and selected(finding.start, finding.end):
                self.traces[status] += 1
                self.session_ids.add(finding.session)
                is_selected = True
                if status in _NOTEWORTHY:
                    self.noteworthy.append(finding)
                elif self.lists_exported and status == "exported":
                    self.exported.append(finding)
            if (latest := self.last_activity) is not None and not finding.is_context:
                latest[finding.session] = max(finding.end, latest.get(finding.session, 0))
        if memo.problems:
            self.problems += [
                problem
                for problem in memo.problems
                # A file that cannot be opened can hold up several families.
                if (problem not in self.problems if problem.fatal else is_selected or not memo.findings)
            ]

    def add_error(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)

    @property
    def sessions(self) -> int:
        return len(self.session_ids)

    @property
    def succeeded(self) -> bool:
        return not self.errors and not any(problem.fatal for problem in self.problems)

    @property
    def is_exact(self) -> bool:
        """No line was skipped, and no transcript changed under a trace that was sent."""
        return not self.problems and not any(
            finding.reason == TRANSCRIPT_CHANGED for finding in self.noteworthy
        )
