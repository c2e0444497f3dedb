"""Keeps transcripts from going, or seeming to go, where the user did not mean."""

import typer

from grove_replay.cli.outcome import is_interactive
from grove_replay.delivery.store import Store
from grove_replay.errors import UsageError
from grove_replay.settings import Settings, Target


def refuse_lost_destination(settings: Settings, store: Store) -> None:
    """For a run that says nothing when it succeeds."""
    if settings.target.is_fallback and (known := _known_urls(store)):
        raise UsageError(
            f"No destination is set, though earlier runs sent to {known[-1]}. Cron does not have "
            "your shell's variables: run `grove-replay setup` to store the destination, or pass --out."
        )


def confirm_first_use(settings: Settings, store: Store) -> None:
    """The OpenTelemetry variables are often meant for some other program."""
    target = settings.target
    is_new = target.from_otel_variables and target.name not in _known_urls(store)
    if is_new and is_interactive() and not agrees_to(target):
        raise UsageError("Nothing was sent. Choose a destination with --endpoint, --langfuse or --out.")


def agrees_to(target: Target) -> bool:
    try:
        return typer.confirm(f"{target.source} names {target.name}. Send your transcripts there?", err=True)
    except typer.Abort:
        return False


def _known_urls(store: Store) -> list[str]:
    return [identity.split()[0] for identity in store.remote_destinations()]
