"""Where the sessions to look at are: the CLIs' folders and the archives. Nothing here writes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from grove_replay.delivery.store import Store
from grove_replay.errors import StoreError, UsageError
from grove_replay.settings import Options, Settings, resolve
from grove_replay.settings.config import Config, config_path, load
from grove_replay.settings.target import default_archive
from grove_replay.traces.builder import Builder
from grove_replay.transcripts import discovery
from grove_replay.transcripts.discovery import Discovery
from grove_replay.transcripts.harness import Transcript
from grove_replay.workspace import Workspaces

_DESTINATION_VARIABLES = (
    "GROVE_REPLAY_ENDPOINT",
    "GROVE_REPLAY_LANGFUSE",
    "GROVE_REPLAY_OUT",
    "GROVE_REPLAY_HEADER",
    "OTEL_",
)


class Library:
    def __init__(self, options: Options) -> None:
        path = config_path(os.environ)
        config = load(path, required="GROVE_REPLAY_CONFIG" in os.environ)
        self.settings = _resolve(options, config)
        folders = [*(self.settings.folders or discovery.default_folders(os.environ)), default_archive()]
        if config.out:
            folders.append(path.parent / Path(config.out).expanduser())
        if out := os.environ.get("GROVE_REPLAY_OUT"):
            folders.append(Path(out).expanduser())
        self._folders = list(dict.fromkeys(folders))

    def builder(self) -> Builder:
        settings = self.settings
        return Builder(settings.content, settings.labels, Workspaces(settings.workspaces_file))

    def under(self, paths: Sequence[Path]) -> Discovery:
        """The sessions at these paths, or with none, all that there are."""
        if paths:
            return discovery.at_paths([path.expanduser() for path in paths], self._heads())
        return discovery.in_folders(self._folders, self._heads())

    def named(self, name: str | None) -> Discovery:
        """The sessions that a file, a folder or the start of an id stands for."""
        if name is None:
            return self.under([])
        if name and os.path.exists(os.path.expanduser(name)):
            return self.under([Path(name)])
        return discovery.one_session(name, self._folders, self._heads())

    def _heads(self) -> dict[str, Transcript]:
        # The store only saves time here, so one that is damaged stops nothing.
        with suppress(StoreError), Store(self.settings.state_dir, writable=False) as store:
            return store.transcripts()
        return {}


def _resolve(options: Options, config: Config) -> Settings:
    """A sound destination is kept, so that its credentials are masked. A broken one is no concern here."""
    try:
        return resolve(options, config=config)
    except UsageError:
        env = {name: text for name, text in os.environ.items() if not name.startswith(_DESTINATION_VARIABLES)}
        return resolve(options, env, replace(config, endpoint=None, out=None, langfuse=None, headers={}))
