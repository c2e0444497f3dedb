"""Finds the sessions that a command is about: in the CLIs' folders, at given paths, or by id."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from grove_replay.errors import UsageError
from grove_replay.model import Problem
from grove_replay.transcripts.families import Family, Session, group, head_of
from grove_replay.transcripts.harness import Transcript
from grove_replay.transcripts.registry import HARNESSES
from grove_replay.transcripts.scan import SIDECAR, Scan

UNRECOGNISED = "skipped: no record in it is from Claude Code or Codex"


class Discovery(Struct):
    families: list[Family]
    looked_in: list[str]
    scan: Scan
    problems: list[Problem]


def default_folders(env: Mapping[str, str]) -> list[Path]:
    return [folder for harness in HARNESSES.values() for folder in harness.folders(env, Path.home())]


def in_folders(folders: Sequence[Path], known: Mapping[str, Transcript]) -> Discovery:
    """Every session in these folders, which need not exist."""
    scan = Scan(known)
    roots = [os.path.realpath(folder) for folder in folders]
    for root in roots:
        scan.add(root)
    foreign = [Problem(file.path, None, UNRECOGNISED) for file in scan.found.values() if not file.head]
    return Discovery(group(scan), [str(folder) for folder in folders], scan, scan.problems + foreign)


def at_paths(paths: Sequence[Path], known: Mapping[str, Transcript]) -> Discovery:
    """The sessions that have a file at or under these paths, whole, with their relatives nearby."""
    scan = Scan(known)
    targets = [_transcript_path(path) for path in paths]
    for target in targets:
        near = [place for harness in HARNESSES.values() for place in harness.surroundings(target)]
        for place in near:
            scan.add(str(place))
        if target.is_file():
            scan.add(str(target.parent), recursive=False)
        scan.add(str(target))
    files = {str(target) for target in targets}
    folders = tuple(os.path.join(target, "") for target in targets)

    def is_wanted(path: str) -> bool:
        return path in files or path.startswith(folders)

    families = group(scan)
    for family in families:
        for session in family.sessions:
            session.selected = any(is_wanted(file.path) for file in session.all_files())
    problems = [problem for problem in scan.problems if is_wanted(problem.path)]
    problems += [
        Problem(file.path, None, UNRECOGNISED, fatal=file.path in files)
        for file in scan.found.values()
        if not file.head and is_wanted(file.path)
    ]
    return Discovery(_with_selected(families), [str(path) for path in paths], scan, problems)


def one_session(
    name: str, folders: Sequence[Path], known: Mapping[str, Transcript], archive: Path | None = None
) -> Discovery:
    """The session that a transcript, a sidecar, an id or the start of an id stands for.

    An id that no transcript has is looked for in the `archive`.
    """
    if is_path(name):
        found = at_paths([Path(name).expanduser()], known)
        if len(selected := _selected(found.families)) > 1:
            raise UsageError(f"{name} holds {len(selected)} sessions. Name one, or use `backfill {name}`.")
        if not selected and not found.problems:
            raise UsageError(f"{name} holds no conversation.")
        return found
    found = in_folders(folders, known)
    sessions = [session for family in found.families for session in family.sessions]
    matches = _called(name, sessions) if name else []
    if not matches and archive and archive.is_dir():
        return one_session(name, [*folders, archive], known)
    for session in sessions:
        session.selected = len(matches) == 1 and session is matches[0]
    if not matches:
        raise UsageError(f"No file or session is called {name!r}. Looked in: {', '.join(found.looked_in)}")
    if len(matches) > 1:
        examples = ", ".join(sorted(session.id for session in matches)[:5])
        raise UsageError(
            f"{name!r} matches {len(matches)} sessions, among them {examples}. Give more of the id."
        )
    found.families, found.problems = _with_selected(found.families), []
    return found


def is_path(name: str) -> bool:
    """As opposed to a session's id."""
    path = Path(name).expanduser()
    return path.exists() or len(path.parts) > 1 or path.suffix in (".jsonl", ".json", ".zst")


def _called(name: str, sessions: list[Session]) -> list[Session]:
    """A session's whole id comes first, then the start of one, then the start of a sub-agent's."""
    return (
        [session for session in sessions if session.id == name]
        or [session for session in sessions if session.id.startswith(name)]
        or [
            session
            for session in sessions
            if any(head_of(file).thread.startswith(name) for file in session.files)
        ]
    )


def _transcript_path(path: Path) -> Path:
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    if path.name.endswith(SIDECAR):
        path = path.with_name(f"{path.name.removesuffix(SIDECAR)}.jsonl")
    elif path.is_dir() and (beside := Path(f"{path}.jsonl")).is_file():  # a session's own folder
        path = beside
    # A linked file is listed under the link's name, so only its folder is resolved.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _selected(families: list[Family]) -> list[Session]:
    return [session for family in families for session in family.sessions if session.selected]


def _with_selected(families: list[Family]) -> list[Family]:
    return [family for family in families if any(session.selected for session in family.sessions)]
