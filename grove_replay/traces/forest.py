"""A family's files to trees: the one path from transcripts to traces."""

from collections.abc import Iterator

from grove_replay.model import Problem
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
            listing = Listing(session)
            try:
                for tree in fleet.trees(read_session(session, reading)):
                    if tree.root.origin in on_disk:  # marked as a copy, yet its original has no such turn
                        tree.root.origin = ""
                    tree.waits_for = tree.waits_for or self._unread_part(tree, listing)
                    if session.selected:
                        yield tree
            except Unreadable:
                # The sessions that follow may be its copies, and would be taken for originals.
                self.whole = False
                return

    def _unread_part(self, tree: Tree, listing: Listing) -> str:
        """Why a tree that looks complete may not be."""
        if any(listing.predates(member.run) for member in tree.members):
            return "the turn went on while its files were being read"
        paths = self._family.unreadable
        if paths and any(name in path for name in _names_of_absentees(tree) for path in paths):
            return "a file that may hold a part of it cannot be read"
        return ""


def _names_of_absentees(tree: Tree) -> set[str]:
    """Text in the path of each file that the tree seems to lack. Where none is known, any path will do."""
    top, runs = tree.members[0], [member.run for member in tree.members]
    ids = {run.id for run in runs}
    # A target with a slash is an agent's place in its team, which no file is named after.
    names = {"" if "/" in launch.target else launch.target for launch, _ in tree.expected}
    names |= {run.thread.id for run in runs if run.thread.stand_in}
    names |= {"" for run in runs if run.child_run and run.child_run not in ids}
    if names or top.attachment:  # the session's own file and its agents' folder
        names.add(top.run.thread.session)
    if top.attachment and (top.depth > 1 or top.run.thread.session == top.run.thread.id):
        names.add("")  # its caller is another agent, or is not named
    return names | {top.run.origin} if top.run.origin else names
