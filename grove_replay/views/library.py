"""Where the sessions to look at are: the CLIs' folders and the archives. Nothing here writes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grove_replay.delivery.store import Store
from grove_replay.errors import StoreError, UsageError
from grove_replay.model import Problem
from grove_replay.settings import Options, Settings, resolve
from grove_replay.settings.config import Config, config_path, load
from grove_replay.settings.target import default_archive
from grove_replay.traces.builder import Builder
from grove_replay.transcripts import discovery
from grove_replay.transcripts.families import Family, head_of
from grove_replay.transcripts.harness import Transcript
from grove_replay.transcripts.registry import HARNESSES
from grove_replay.views.ledger import is_nameless, name_of
from grove_replay.views.turns import Turn
from grove_replay.workspace import Workspaces

_DESTINATION_VARIABLES = (
    "GROVE_REPLAY_ENDPOINT",
    "GROVE_REPLAY_LANGFUSE",
    "GROVE_REPLAY_OUT",
    "GROVE_REPLAY_HEADER",
    "OTEL_",
)


class Found(Struct):
    families: list[Family]
    problems: list[Problem]
    looked_in: list[str]
    session: str = ""  # if set, only this session's turns are wanted of those that the families hold

    def holds(self, turn: Turn) -> bool:
        return self.session in ("", turn.session)

    def names(self) -> set[str]:
        return {
            name_of(session) for family in self.families for session in family.sessions if session.selected
        }


class Library:
    def __init__(self, options: Options, config: Config | None = None) -> None:
        path = config_path(os.environ)
        config = config or load(path, required="GROVE_REPLAY_CONFIG" in os.environ)
        self.settings = _resolve(options, config)
        folders = [*(self.settings.folders or discovery.default_folders(os.environ)), default_archive()]
        if config.out:
            folders.append(path.parent / Path(config.out).expanduser())
        if out := os.environ.get("GROVE_REPLAY_OUT"):
            folders.append(Path(out).expanduser())
        self._folders = list(dict.fromkeys(folders))

    def under(self, paths: Sequence[Path]) -> Found:
        """The sessions at these paths, or with none, all that there are."""
        if paths:
            found = discovery.at_paths([path.expanduser() for path in paths], self._heads())
        else:
            found = discovery.in_folders(self._folders, self._heads())
        return Found(found.families, found.problems, found.looked_in)

    def named(self, name: str | None) -> Found:
        """The sessions that a file, a folder or the start of an id stands for."""
        if name and os.path.exists(os.path.expanduser(name)):
            return self.under([Path(name)])
        found = self.under([])
        return found if name is None else _with_id(name, found)

    def _heads(self) -> dict[str, Transcript]:
        # The store only saves time here, so one that is damaged stops nothing.
        with suppress(StoreError), Store(self.settings.state_dir, writable=False) as store:
            return store.transcripts()
        return {}


def builder_for(settings: Settings) -> Builder:
    return Builder(settings.content, settings.labels, Workspaces(settings.workspaces_file))


def _with_id(start: str, found: Found) -> Found:
    """The gateway can file one session under several harnesses, and spans that name no session apart."""
    sessions = [session for family in found.families for session in family.sessions]
    matches = [
        session
        for session in sessions
        for id in (name_of(session), *(head_of(file).thread for file in session.files))
        if start and id.startswith(start)
    ]
    names = set(map(name_of, matches))
    if not names and discovery.is_path(start):  # asked last, since another program's id can have a slash
        raise UsageError(f"{start} does not exist.")
    if not names:
        raise UsageError(f"No file or session is called {start!r}. Looked in: {', '.join(found.looked_in)}")
    if len(names) > 1 and start not in names:
        examples = ", ".join(sorted(names)[:5])
        raise UsageError(
            f"{len(names)} sessions start with {start!r}, such as {examples}. Give more of the id."
        )
    name = start if start in names else names.pop()
    is_foreign = any(session.harness not in HARNESSES for session in matches)
    for session in sessions:
        session.selected = name_of(session) == name or (is_foreign and is_nameless(session))
    families = [family for family in found.families if any(each.selected for each in family.sessions)]
    return Found(families, [], found.looked_in, name if is_foreign else "")


def _resolve(options: Options, config: Config) -> Settings:
    """A sound destination is kept, so that its credentials are masked. A broken one is no concern here."""
    try:
        return resolve(options, config=config)
    except UsageError:
        env = {name: text for name, text in os.environ.items() if not name.startswith(_DESTINATION_VARIABLES)}
        return resolve(options, env, replace(config, endpoint=None, out=None, langfuse=None, headers={}))
