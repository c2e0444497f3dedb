"""Finds the transcripts, passes over those that are settled, and has the rest replayed."""

import os
from collections.abc import Callable

from msgspec import Struct

from grove_replay.backfill.contexts import context_families
from grove_replay.backfill.job import Job, Window
from grove_replay.backfill.memo import context_of, recall, signature_of
from grove_replay.backfill.report import Report
from grove_replay.delivery import native_sessions
from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.delivery.destination import checkpoints_for
from grove_replay.delivery.store import Store
from grove_replay.model import SILENCE, Trace
from grove_replay.settings import Settings
from grove_replay.settings.target import default_archive
from grove_replay.transcripts import discovery
from grove_replay.transcripts.families import Family
from grove_replay.workspace import Workspaces


class Watcher(Struct, kw_only=True):
    """What a caller can follow while a run goes on."""

    on_trace: Callable[[Trace], None] | None = None  # gets every trace, whether or not it is sent
    # Gets the bytes read since the last call, and how many there are in all.
    on_progress: Callable[[int, int], None] = lambda read, total: None


def run(settings: Settings, job: Job, store: Store, report: Report, watcher: Watcher | None = None) -> None:
    """Fills in the report as it goes, so that it is true even if this raises."""
    report.destination, report.dry_run = settings.target.name, job.dry_run
    checkpoints = checkpoints_for(settings, store, owed_since=job.since if job.is_unrestricted else None)
    # Stored before anything can go wrong: a run that fails, or finds another at work, still leaves no gap.
    floor = checkpoints.lower_floor(job.since) if job.is_unrestricted else job.since
    with store.turn(checkpoints.id, wait=job.waits_its_turn) as taken:
        if not taken:
            report.busy = True
            return
        # The run that this one waited for may have been the destination's first.
        checkpoints = Checkpoints(store, checkpoints.id, checkpoints.settings)
        if settings.target.folder and not settings.target.folder.exists():
            checkpoints = checkpoints.afresh()
        _replay(settings, job, Window(job.since, job.until, floor), checkpoints, report, watcher or Watcher())
        if report.succeeded and job.repairs is None:
            checkpoints.note_good_run(job.now)


def _replay(
    settings: Settings, job: Job, window: Window, checkpoints: Checkpoints, report: Report, watcher: Watcher
) -> None:
    families = _discover(settings, job, checkpoints, report)
    if not watcher.on_trace:
        families = _unsettled(families, context_of(settings, job), job, window, checkpoints, report)
    if families:
        from grove_replay.backfill.dispatch import Dispatch

        total = sum(family.size() for family in families)
        dispatch = Dispatch(settings, job, window, checkpoints, report)
        dispatch.run(families, watcher.on_trace, lambda read: watcher.on_progress(read, total))


def _discover(settings: Settings, job: Job, checkpoints: Checkpoints, report: Report) -> list[Family]:
    store = checkpoints.store
    known = store.transcripts()
    folders = settings.folders or discovery.default_folders(os.environ)
    if job.session is not None:
        found = discovery.one_session(job.session, folders, known, default_archive())
    elif job.paths:
        found = discovery.at_paths(job.paths, known)
    else:
        found = discovery.in_folders(folders, known)
    unseen = known.keys() - found.scan.found.keys() if job.is_unrestricted else ()
    store.remember_transcripts(found.scan.changed, [path for path in unseen if not os.path.exists(path)])
    report.problems += found.problems
    report.looked_in, report.found_transcripts = found.looked_in, bool(found.families)
    families = found.families
    if workspaces := Workspaces(settings.workspaces_file):
        families += list(context_families(families, workspaces))
    if native := native_sessions.claimed(settings, checkpoints):
        for session in (
            session for family in families if not family.of_context for session in family.sessions
        ):
            session.selected = session.selected and native_sessions.mark_of(session.id) not in native
    return families


def _unsettled(
    families: list[Family], context: str, job: Job, window: Window, checkpoints: Checkpoints, report: Report
) -> list[Family]:
    memos = checkpoints.memos()
    # No turn ends after its file was last written. The margin is for clocks, and for 0.29's local times.
    too_old = window.floor - SILENCE
    unsettled = []
    for family in families:
        memo = recall(memos.pop(family.key, None), signature_of(family, context))
        if memo and memo.settles(window, job):
            report.count(memo, window)
        elif memo or any(file.modified >= too_old for file in family.files()):
            unsettled.append(family)
    if job.is_unrestricted:
        checkpoints.save_memos([], gone=list(memos))
    return unsettled
