"""Tells which of the files that cannot be opened may hold something that a trace lacks."""

from collections.abc import Sequence
from pathlib import Path

from grove_replay.model import Problem
from grove_replay.traces.fleet import Tree
from grove_replay.transcripts.families import Session
from grove_replay.transcripts.registry import HARNESSES
from grove_replay.transcripts.scan import SUFFIXES


def near(session: Session, closed: Sequence[Problem]) -> list[Problem]:
    """Those that lie where this session's relatives can."""
    if not closed:
        return []
    file = Path(session.files[0].path)
    places = [file.parent, *HARNESSES[session.harness].surroundings(file)]
    return [problem for problem in closed if any(map(Path(problem.path).is_relative_to, places))]


def may_hold_part(tree: Tree, closed: Sequence[Problem]) -> list[Problem]:
    absent = _absentees(tree)
    names = {tree.root.thread.session, *absent}
    return [
        problem
        for problem in closed
        if any(name in problem.path for name in names) or (absent and not problem.path.endswith(SUFFIXES))
    ]


def _absentees(tree: Tree) -> set[str]:
    """The id in the name of each file that the tree seems to lack, or an empty one where it is unknown."""
    top, runs = tree.members[0], [member.run for member in tree.members]
    # A call that returned without naming an agent started none.
    targets = [launch.target for launch, _ in tree.expected if launch.target or not launch.finished]
    # A target with a slash is an agent's place in its team, which no file is named after.
    ids = {"" if "/" in target else target for target in targets}
    ids |= {run.thread.id for run in runs if run.thread.stand_in}
    if {run.child_run for run in runs} - {"", *(run.id for run in runs)}:
        ids.add("")
    if top.attachment:  # it lacks its caller
        thread = top.run.thread
        ids.add(thread.session if top.depth == 1 and thread.session != thread.id else "")
    return ids | {top.run.origin} if top.run.origin else ids
