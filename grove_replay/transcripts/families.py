"""Groups files into sessions, and sessions that may share history into families.

A family is read by one worker, originals first, so a copy is known as one however many workers there are.
"""

from msgspec import Struct

from grove_replay.model import SECOND, Problem
from grove_replay.transcripts.harness import Head, Transcript
from grove_replay.transcripts.scan import Scan, mentioned

# A parent's file can be written a little after the first record of the agent that it started.
_CLOCK_SLACK = 60 * SECOND
_LONGEST_ID = 100


class Session(Struct, gc=False):
    harness: str
    id: str
    files: list[Transcript] = []
    archives: list[Transcript] = []
    selected: bool = True  # if not, it is read only to tell which of its relatives' turns are copies

    def all_files(self) -> list[Transcript]:
        return self.files + self.archives if self.archives else self.files


class Family(Struct, gc=False):
    key: str
    sessions: list[Session]
    of_context: bool = False  # it stands for one session's context trace, not for its turns
    closed: tuple[Problem, ...] = ()  # files and folders that could not be opened, and so may be anyone's

    def files(self) -> list[Transcript]:
        return [file for session in self.sessions for file in session.all_files()]

    def size(self) -> int:
        return sum(file.size for file in self.files())


def head_of(file: Transcript) -> Head:
    assert file.head, "only recognised files are in a session"
    return file.head


def group(scan: Scan) -> list[Family]:
    files = [(file, file.head) for file in scan.found.values() if file.head and file.head.harness]
    _follow_clues(files, scan)
    parents = {head.thread: head for _, head in files if head.parent}
    roots: dict[str, str] = {}
    sessions: dict[str, Session] = {}
    kin: dict[str, str] = {}
    openers: dict[str, str] = {}
    for file, head in files:
        id = _root_session(head, parents, roots) if head.parent else head.session
        key = f"{head.harness}/{id}"
        if not (session := sessions.get(key)):
            session = sessions[key] = Session(head.harness, id)
        (session.archives if head.archived else session.files).append(file)
        if head.copied_from:
            _unite(kin, key, f"{head.harness}/{head.copied_from}")
        if head.opening and (other := openers.setdefault(head.opening, key)) != key:
            _unite(kin, key, other)
    families: dict[str, Family] = {}
    closed = tuple(scan.closed)
    for key, session in sessions.items():
        root = _find(kin, key) if key in kin else key
        if family := families.get(root):
            family.sessions.append(session)
        else:
            families[root] = Family(root, [session], closed=closed)
    return list(families.values())


def originals_first(sessions: list[Session]) -> list[Session]:
    """Marked copies follow what they copy. Otherwise the older file is the original, or else the lower id."""
    heads = {
        session.id: [head for head in map(head_of, session.files) if not head.is_agent]
        for session in sessions
    }
    sources = {
        id: next((head.copied_from for head in found if head.copied_from), "") for id, found in heads.items()
    }

    def rank(session: Session) -> tuple[int, int, str]:
        ancestors: set[str] = set()
        id = session.id
        while (id := sources.get(id, "")) and id not in ancestors:
            ancestors.add(id)
        return len(ancestors), min((head.started for head in heads[session.id]), default=0), session.id

    return sorted(sessions, key=rank)


def _root_session(head: Head, parents: dict[str, Head], roots: dict[str, str]) -> str:
    """`roots` has the answers so far, which keeps a long chain of agents linear."""
    chain: dict[str, int] = {}
    while not (root := head.session if head.session != head.thread else roots.get(head.thread)):
        if head.thread in chain:  # a cycle goes under its lowest id
            root = min(list(chain)[chain[head.thread] :])
            break
        chain[head.thread] = len(chain)
        if head.parent not in parents:
            root = head.parent
            break
        head = parents[head.parent]
    roots.update(dict.fromkeys(chain, root))
    return root


def _find(kin: dict[str, str], key: str) -> str:
    while (above := kin.get(key, key)) != key:
        kin[key] = kin.get(above, above)
        key = above
    return key


def _unite(kin: dict[str, str], one: str, other: str) -> None:
    low, high = sorted((_find(kin, one), _find(kin, other)))
    kin[high] = low


def _follow_clues(files: list[tuple[Transcript, Head]], scan: Scan) -> None:
    """Search for the relative that a file does not name. A pair of unchanged files was searched before."""
    puzzles: dict[tuple[str, str], list[tuple[Transcript, Head]]] = {}
    for file, head in files:
        if 0 < len(head.clue) <= _LONGEST_ID:
            puzzles.setdefault((head.harness, head.cwd), []).append((file, head))
    if not puzzles or not scan.changed:
        return
    changed = {file.path for file in scan.changed}
    # Oldest first, so that a copy of a copy gets its original's opening.
    for other_file, other in sorted(files, key=lambda pair: (pair[1].started, pair[1].session)):
        if other.is_agent or other.archived:
            continue
        seekers = [
            (file, head)
            for file, head in puzzles.get((other.harness, other.cwd), ())
            if head.clue
            and (file.path in changed or other_file.path in changed)
            and _may_stem_from(file, head, other_file, other)
        ]
        found = mentioned(other_file.path, {head.clue for _, head in seekers}) if seekers else ()
        for file, head in seekers:
            if head.clue in found:
                head.clue = ""
                if head.is_agent:
                    head.parent = other.thread
                else:
                    head.opening = other.opening
                if file.path not in changed:
                    scan.changed.append(file)


def _may_stem_from(file: Transcript, head: Head, other_file: Transcript, other: Head) -> bool:
    # A reviewer's parent may be written only when the review is over.
    latest_start = (file.modified if head.is_agent else head.started) + _CLOCK_SLACK
    overlaps = other.started <= latest_start and other_file.modified >= head.started - _CLOCK_SLACK
    is_twin = other.session == head.session or (head.opening and other.opening == head.opening)
    return overlaps and not is_twin


def main_file_of(session: Session) -> Transcript | None:
    """The earliest of its transcripts that is no sub-agent's."""
    own = (file for file in session.files if not head_of(file).is_agent)
    return min(own, key=lambda file: head_of(file).started, default=None)
