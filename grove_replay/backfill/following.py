"""Sends a session when its agent says that a turn is over, which can be before the turn is all on disk."""

import os
import time
from pathlib import Path

from grove_replay.backfill.job import Job
from grove_replay.backfill.pipeline import run
from grove_replay.backfill.report import Report
from grove_replay.delivery.destination import refuse_lost_destination
from grove_replay.delivery.store import Store
from grove_replay.errors import BackendError
from grove_replay.settings import Settings
from grove_replay.transcripts import discovery
from grove_replay.transcripts.families import head_of

# How long to watch for more of the transcript. Codex ends a turn only once every Stop hook has returned.
WAIT_IF_PENDING = 15.0
WAIT_OTHERWISE = 1.5
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
_LOOKS_IN_A_ROW = 2


def follow(settings: Settings, session: str) -> None:
    """`session` is a transcript's path or a session's id. Raises if anything was not delivered."""
    began, pause = time.monotonic(), _FIRST_PAUSE
    with Store(settings.state_dir, writable=True) as store:
        refuse_lost_destination(settings, store)
        session = _path_of(session, settings, store)
        seen, wait = None, WAIT_OTHERWISE
        while True:
            # Sending can outlast the wait, and what was written meanwhile may get no later hook.
            for _ in range(_LOOKS_IN_A_ROW):
                if (stamp := _stamp(session)) != seen:
                    seen = stamp
                    wait = WAIT_IF_PENDING if _send(settings, store, session) else WAIT_OTHERWISE
            if time.monotonic() - began > wait:
                return
            time.sleep(pause)
            pause = min(pause * 1.3, _LONGEST_PAUSE)


def _path_of(session: str, settings: Settings, store: Store) -> str:
    """Only a file can be watched, and Codex's `notify` gives just an id."""
    if os.path.isabs(session):
        return session
    folders = settings.folders or discovery.default_folders(os.environ)
    found = discovery.one_session(session, folders, store.transcripts())
    files = [file for family in found.families for it in family.sessions if it.selected for file in it.files]
    own = [file for file in files if head_of(file).thread == session]
    return max(own, key=lambda file: file.modified).path if own else session


def _stamp(session: str) -> tuple[int, ...]:
    try:
        status = os.stat(session)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns


def _send(settings: Settings, store: Store, session: str) -> bool:
    """Returns whether a trace is still pending."""
    if os.path.isabs(session):
        # A session that is closed before its first prompt has no conversation, and perhaps no file.
        found = discovery.at_paths([Path(session)], store.transcripts()) if os.path.exists(session) else None
        if not found or not (found.families or found.problems):
            return False
    report = Report()
    run(settings, Job(now=time.time_ns(), session=session), store, report)
    if not report.succeeded:
        raise BackendError(
            " ".join([*report.errors, *(str(problem) for problem in report.problems if problem.fatal)])
        )
    return bool(report.traces["pending"])
