"""Asks before transcripts follow variables that were set for something else."""

import os

import typer

from grove_replay.cli.outcome import is_interactive
from grove_replay.delivery.destination import known_urls
from grove_replay.delivery.store import Store
from grove_replay.errors import UsageError
from grove_replay.settings import Settings, Target


def confirm_first_use(settings: Settings, store: Store) -> None:
    """The OpenTelemetry variables are often meant for some other program."""
    target = settings.target
    is_new = target.from_otel_variables and target.name not in known_urls(store)
    if is_new and is_interactive() and not agrees_to(target):
        raise UsageError("Nothing was sent. Choose a destination with --endpoint, --langfuse or --out.")


def agrees_to(target: Target) -> bool:
    try:
        return typer.confirm(f"{target.source} names {target.name}. Send your transcripts there?", err=True)
    except typer.Abort:
        return False


def without_otel() -> dict[str, str]:
    """The environment, where its OpenTelemetry variables are known to be meant for an agent."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
