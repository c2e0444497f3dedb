"""Decides which of several copies of a run or a reply is the one to send."""

from typing import Protocol

from grove_replay.model import Run


class Sent(Protocol):
    """What a destination already holds."""

    def member(self, key: str) -> tuple[str, str] | None:
        """The thread and the trace under which a run or a reply was sent."""

    def holds(self, trace_id: str) -> bool: ...


class NothingSent:
    def member(self, key: str) -> tuple[str, str] | None:
        return None

    def holds(self, trace_id: str) -> bool:
        return False


def keys_of(run: Run) -> list[str]:
    """What a later copy of this run, or of a part of it, would be known by."""
    return [key for key in (run.id, run.key, *(reply.key for reply in run.replies)) if key]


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
        sent = self._sent.member(run.id)
        return sent[1] == trace_id if sent else not self._sent.holds(trace_id)

    def _is_free(self, key: str, owner: str) -> bool:
        if not key:
            return True
        sent = self._sent.member(key)
        return hash(key) not in self._claimed and (not sent or sent[0] == owner)
