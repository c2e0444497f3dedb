"""A family's files to trees: the one path from transcripts to traces."""

from collections.abc import Iterator

from grove_replay.model import Problem
from grove_replay.traces.absentees import may_hold_part, near
from grove_replay.traces.copies import Copies, Sent
from grove_replay.traces.fleet import Tree, _Fleet
from grove_replay.transcripts.families import Family, head_of, originals_first
from grove_replay.transcripts.harness import Reading
from grove_replay.transcripts.sessions import Listing, Unreadable, read_session

# Sub-agents are read before their turns. Past this many bytes of them, their text waits on disk.
SHELVE_ABOVE = 16 * 2**20
_ZSTD_RATIO = 8


class Forest:
    """The trees of a family's selected sessions. Afterwards, `whole` says whether every file was read."""

    def __init__(self, family: Family, sent: Sent, now: int) -> None:
        self.problems: list[Problem] = []
        self.whole = True
        self._family = family
        self._sent = sent
        self._now = now

    def __iter__(self) -> Iterator[Tree]:
        sessions = [session for session in self._family.sessions if session.files]
        copies = Copies(self._sent)
        agents = {head.thread for head in map(head_of, self._family.files()) if head.is_agent}
        on_disk = {
            session.id for session in sessions if not all(head_of(file).is_agent for file in session.files)
        }
        for session in originals_first(sessions) if len(sessions) > 1 else sessions:
            reading = Reading(self._now, session.id, agents, self.problems)
            agent_bytes = sum(
                file.size * (_ZSTD_RATIO if file.path.endswith(".zst") else 1)
                for file in session.files
                if head_of(file).is_agent
            )
            fleet = _Fleet(copies, reading.reports, self._now, shelve=agent_bytes > SHELVE_ABOVE)
            listing, closed = Listing(session), near(session, self._family.closed)
            try:
                for tree in fleet.trees(read_session(session, reading)):
                    if tree.root.origin in on_disk:  # marked as a copy, yet its original has no such turn
                        tree.root.origin = ""
                    if not tree.waits_for and any(listing.predates(member.run) for member in tree.members):
                        tree.waits_for = "the turn went on while its files were being read"
                    if closed and session.selected and (culprits := may_hold_part(tree, closed)):
                        tree.waits_for = "a file that may hold a part of it cannot be read"
                        self.problems += [problem for problem in culprits if problem not in self.problems]
                        self.whole = False
                    if session.selected:
                        yield tree
            except Unreadable:
                # The sessions that follow may be its copies, and would be taken for originals.
                self.whole = False
                return
