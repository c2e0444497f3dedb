"""Lets an archived turn keep what is its own once its transcript is gone."""

from grove_replay.model import Trace
from grove_replay.traces.copies import Sent


class SentOrArchived:
    """What a destination holds, and what archived turns will give it. What it holds comes first."""

    def __init__(self, sent: Sent) -> None:
        self._sent = sent
        self._owners: dict[str, tuple[str, str]] = {}  # by key, the thread and the trace

    def add(self, trace: Trace) -> None:
        for thread, keys in trace.provenance.members:
            owner = thread, trace.trace_id
            for key in keys:
                self._owners.setdefault(key, owner)

    def trace_with(self, key: str) -> str | None:
        return self._sent.trace_with(key) or (self._owners[key][1] if key in self._owners else None)

    def came_from_another(self, key: str, thread: str) -> bool:
        if key in self._owners and not self._sent.trace_with(key):
            return self._owners[key][0] != thread
        return self._sent.came_from_another(key, thread)

    def went_without(self, trace_id: str, span_id: str) -> bool:
        return self._sent.went_without(trace_id, span_id)
