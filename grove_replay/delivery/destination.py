"""The one interface to the archive and to backends, and which destination a setting stands for."""

from collections.abc import Sequence
from typing import Protocol

from grove_replay.delivery.checkpoints import Checkpoint, Checkpoints
from grove_replay.delivery.parcels import Parcel, Receipt
from grove_replay.delivery.store import Store
from grove_replay.settings import Settings
from grove_replay.settings.model import PHOENIX_PROJECT_HEADER, PROJECT_HEADERS


class Destination(Protocol):
    concurrency: int
    lag: int  # how long spans that were sent can take to show, if sending them again would double them

    def deliver(self, parcel: Parcel, checkpoints: Checkpoints) -> dict[str, Receipt]:
        """Send the parcel and store the outcome. There is a receipt for every trace in it."""

    def held(self, checkpoints: Sequence[Checkpoint]) -> dict[str, set[str]] | None:
        """The spans of these traces that are really there, or None if there is no way to ask."""

    def check(self) -> None:
        """Raise BackendError unless it would take traces now."""

    def stop(self) -> None:
        """Make deliveries that are under way end soon."""


def connect(settings: Settings) -> Destination:
    if settings.target.folder:
        from grove_replay.delivery.archive import Archive

        return Archive(settings.target.folder)
    from grove_replay.delivery.remote import Remote

    return Remote(settings)


def checkpoints_for(settings: Settings, store: Store) -> Checkpoints:
    """A destination is its URL and project, so new credentials find the same checkpoints."""
    target = settings.target
    if target.langfuse_base:
        projects = [_langfuse_project(settings, store)]
    else:
        projects = [
            target.headers.get(name, "") for name in PROJECT_HEADERS if name != PHOENIX_PROJECT_HEADER
        ]
        projects.append("" if target.phoenix_project == "default" else target.phoenix_project)
    identity = " ".join(filter(None, (target.name, *projects)))
    return Checkpoints.of(store, identity, remote=bool(target.url), settings=settings.content.digest())


def _langfuse_project(settings: Settings, store: Store) -> str:
    from hashlib import sha256

    target = settings.target
    key = sha256(f"{target.name} {target.headers.get('authorization')}".encode()).hexdigest()
    if rows := store.query("SELECT project FROM projects WHERE credential_hash = ?", key):
        return str(rows[0][0])
    from grove_replay.delivery.remote import Remote

    langfuse = Remote(settings).langfuse
    project = langfuse.project() if langfuse else ""
    if not project:  # a proxy lets only OTLP through, so the key is all that tells projects apart
        return f"key-{key[:12]}"
    store.write(("INSERT OR REPLACE INTO projects VALUES (?, ?)", [(key, project)]))
    return project
