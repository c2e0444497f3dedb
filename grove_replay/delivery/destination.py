"""The one interface to the archive and to backends, and which destination a setting stands for."""

from collections.abc import Sequence
from typing import Protocol

from grove_replay.delivery.checkpoints import Checkpoint, Checkpoints
from grove_replay.delivery.parcels import Parcel, Receipt
from grove_replay.delivery.store import Store
from grove_replay.errors import BackendError, UsageError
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


def known_urls(store: Store) -> list[str]:
    return [identity.split()[0] for identity in store.remote_destinations()]


def refuse_lost_destination(settings: Settings, store: Store) -> None:
    """For a run that says nothing when it succeeds."""
    if settings.target.is_fallback and (known := known_urls(store)):
        raise UsageError(
            f"No destination is set, though earlier runs sent to {known[-1]}. Cron and hooks may not have "
            "your shell's variables: run `grove-replay setup` to store the destination, or pass --out."
        )


def checkpoints_for(settings: Settings, store: Store, *, owed_since: int | None = None) -> Checkpoints:
    """A destination is its URL and project, so new credentials find the same checkpoints.

    `owed_since` is the start of an unrestricted backfill, which is kept even if the project cannot be told.
    """
    target = settings.target
    if target.langfuse_base:
        return _langfuse_checkpoints(settings, store, owed_since)
    projects = [target.headers.get(name, "") for name in PROJECT_HEADERS if name != PHOENIX_PROJECT_HEADER]
    return _of(
        settings, store, *projects, "" if target.phoenix_project == "default" else target.phoenix_project
    )


def _of(settings: Settings, store: Store, *projects: str) -> Checkpoints:
    identity = " ".join(filter(None, (settings.target.name, *projects)))
    return Checkpoints.of(
        store, identity, remote=bool(settings.target.url), settings=settings.content.digest()
    )


def _langfuse_checkpoints(settings: Settings, store: Store, owed_since: int | None) -> Checkpoints:
    from hashlib import sha256

    target = settings.target
    key = sha256(f"{target.name} {target.headers.get('authorization')}".encode()).hexdigest()
    if rows := store.query("SELECT project FROM projects WHERE credential_hash = ?", key):
        return _of(settings, store, rows[0][0])
    from grove_replay.delivery.remote import Remote

    langfuse = Remote(settings).langfuse
    of_key = _of(settings, store, f"key-{key[:12]}")
    try:
        project = langfuse.project() if langfuse else ""
    except BackendError:
        if owed_since is not None:
            of_key.lower_floor(owed_since)
        raise
    if not project:  # a proxy lets only OTLP through, so the key is all that tells projects apart
        return of_key
    checkpoints = _of(settings, store, project)
    if (floor := of_key.floor()) is not None:
        checkpoints.lower_floor(floor)
    store.write(("INSERT OR REPLACE INTO projects VALUES (?, ?)", [(key, project)]))
    return checkpoints
