"""The one pipeline from transcripts to a destination. Every command that sends calls it."""

from grove_replay.backfill.job import Job
from grove_replay.backfill.pipeline import Watcher, run
from grove_replay.backfill.report import Report

__all__ = ["Job", "Report", "Watcher", "run"]
