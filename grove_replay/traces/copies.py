"""Decides which of several copies of a run or a reply is the one to send."""

from typing import Protocol

from grove_replay.model import Run
from grove_replay.traces import ids


class Sent(Protocol):
    """What a destination already holds."""

    def trace_with(self, key: str) -> str | None:
        """The trace in which a run or a reply was sent."""

    def came_from_another(self, key: str, thread: str) -> bool:
        """Whether a run or a reply was sent, but not as this thread's."""

    def went_without(self, trace_id: str, span_id: str) -> bool:
        """Whether a trace was sent, and this span was not in it."""


class NothingSent:
    def trace_with(self, key: str) -> str | None:
        return None

    def came_from_another(self, key: str, thread: str) -> bool:
        return False

    def went_without(self, trace_id: str, span_id: str) -> bool:
        return False


def keys_of(run: Run) -> list[str]:
    """What a later copy of this run, or of a part of it, would be known by."""
    return list(filter(None, [run.id, run.key, *[reply.key for reply in run.replies]]))


class Copies:
    """One family's record of who has what. The first to claim a thing owns it, unless it was sent before."""

    def __init__(self, sent: Sent) -> None:
        self._sent = sent
        self._claimed: set[int] = set()  # hashes, which take a third of the memory

    def claim(self, run: Run) -> Run | None:
        """The run less what is copied, or None if that is all of it."""
        owner = run.thread.id
        known = [reply for reply in run.replies if reply.key]
        fresh = [reply for reply in known if self._is_free(reply.key, owner)]
        # A key made from a prompt's text is weak evidence: two branches can be asked the same.
        opening_is_free = self._is_free(run.id, owner) and (bool(known) or self._is_free(run.key, owner))
        if not opening_is_free or len(fresh) < len(known):
            if not fresh or run.thread.stand_in:
                return None
            if not opening_is_free or fresh[0] is not known[0]:
                # A copy of the start of a turn, which then went on here.
                run.id, run.key, run.origin = fresh[0].key, "", ""
                run.start, run.prompts = fresh[0].start, run.prompts if opening_is_free else []
                run.trigger = run.trigger if opening_is_free else "continuation"
            run.replies = fresh
        self._claimed.update(map(hash, keys_of(run)))
        return run

    def belongs(self, run: Run, trace_id: str) -> bool:
        """Whether a sub-agent run may be in this trace: it is in no other, and would not be lost here."""
        sent_in = self._sent.trace_with(run.id)
        if sent_in:
            return sent_in == trace_id
        return not self._sent.went_without(trace_id, ids.span_id(trace_id, ids.run_name(run.id)))

    def _is_free(self, key: str, owner: str) -> bool:
        return not key or not (hash(key) in self._claimed or self._sent.came_from_another(key, owner))
