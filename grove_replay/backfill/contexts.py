"""Each session of a workspace has a context trace, which is settled apart from its transcripts."""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from grove_replay.transcripts.families import Family, Session, head_of, main_file_of
from grove_replay.workspace import Workspaces


def context_families(families: list[Family], workspaces: Workspaces) -> Iterator[Family]:
    """Their one file is never opened, and its stamp stands for the workspace's history."""
    changes_in = cache(workspaces.changes)
    for session in (session for family in families for session in family.sessions if session.selected):
        file = main_file_of(session)
        if file and (changes := changes_in(head_of(file).cwd)):
            latest = changes[-1].time
            history = replace(file, size=0, modified=latest, stamp=f"{len(changes)}.{latest}")
            key = f"context/{session.harness}/{session.id}"
            yield Family(key, [Session(session.harness, session.id, [history])], of_context=True)
