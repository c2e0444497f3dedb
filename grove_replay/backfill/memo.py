"""What reading a family found, kept so that its files need not be opened again while they stay the same."""

import os
from typing import Literal

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from grove_replay.backfill.job import Job, Window
from grove_replay.model import Problem
from grove_replay.settings import Settings
from grove_replay.traces.vocabulary import SPAN_FORMAT
from grove_replay.transcripts.families import Family

# `unsent` and `unchecked` are traces outside the window: not sent, and sent but not compared.
Status = Literal[
    "exported", "unchanged", "degraded", "pending", "inherited", "failed", "refused", "unsent", "unchecked"
]


class Finding(Struct, array_like=True, gc=False):
    """The state of one trace."""

    trace_id: str
    harness: str
    session: str
    project: str  # its directory
    start: int
    end: int
    status: Status
    reason: str = ""

    @property
    def is_context(self) -> bool:
        """Its key then names one span of the trace."""
        return "/" in self.trace_id


class Memo(Struct, array_like=True, gc=False):
    signature: str
    findings: list[Finding]
    problems: list[Problem]

    def settles(self, window: Window, job: Job) -> bool:
        """Whether reading the files again would change nothing."""
        final = ("degraded", "inherited") if job.retry_refused else ("degraded", "inherited", "refused")
        for finding in self.findings:
            status = finding.status
            if status == "unchanged":
                if job.repairs and finding.trace_id in job.repairs:
                    return False
            elif status == "unchecked":
                if window.shows(finding.start, finding.end):
                    return False
            elif status not in final and window.owes(finding.start, finding.end):
                return False
        return True


_decode = msgspec.msgpack.Decoder(Memo).decode


def recall(stored: bytes | None, signature: str) -> Memo | None:
    try:
        memo = _decode(stored) if stored else None
    except msgspec.DecodeError:  # written by another release
        return None
    return memo if memo and memo.signature == signature else None


def context_of(settings: Settings, job: Job) -> str:
    """All that findings depend on, apart from the files and the checkpoints."""
    # `--project .` is another project in another directory.
    projects = [(project, os.path.realpath(project)) for project in job.projects]
    return ascii((SPAN_FORMAT, settings.content.digest(), settings.include, settings.exclude, projects))


def signature_of(family: Family, context: str) -> str:
    stamps = [
        f"{file.stamp}{'' if session.selected else '-'}"
        for session in family.sessions
        for file in session.all_files()
    ]
    stamps.sort()
    return xxh3_64_hexdigest(f"{context} {' '.join(stamps)}".encode())
