"""`serve`."""

import sys
from typing import Annotated

import typer

from grove_replay.cli import options as o
from grove_replay.cli.guards import confirm_first_use, without_otel
from grove_replay.cli.outcome import NOT_DELIVERED, Outcome, say, warn
from grove_replay.gateway.launch import DEFAULT_PORT, is_own_address
from grove_replay.settings import Options, Settings, resolve


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1. 0 picks a free one.")
    ] = DEFAULT_PORT,
    max_queue: Annotated[
        int, typer.Option(min=1, metavar="MB", help="How much may wait on disk before senders get 503.")
    ] = 512,
    endpoint: o.Endpoint = None,
    headers: o.Headers = None,
    langfuse: o.Langfuse = False,
    out: o.Out = None,
    content: o.ContentPolicy = None,
    max_text: o.MaxText = None,
    no_redact: o.NoRedact = False,
    user: o.User = None,
    tags: o.Tags = None,
    attributes: o.Attributes = None,
) -> None:
    """Receive agents' own OTLP on loopback, and send it on masked and in one shape.

    Example: `grove-replay serve --endpoint http://localhost:6006`

    Runs until it is interrupted. Exits 1 if spans are still waiting then; the next `serve` sends them.
    """
    options = Options.among(locals())
    outcome = Outcome([])
    with outcome.catching():
        from grove_replay.delivery.store import Store
        from grove_replay.gateway.service import run

        settings = _settings(options, port)
        with Store(settings.state_dir, writable=False) as store:
            confirm_first_use(settings, store)
        if not run(settings, port, max_queue * 2**20, say=_announce, warn=warn):
            outcome.code = NOT_DELIVERED
    outcome.print_errors()
    raise typer.Exit(outcome.code)


def _settings(options: Options, port: int) -> Settings:
    """A shell's OpenTelemetry variables that name the gateway are meant for the agents in it."""
    settings = resolve(options)
    if settings.target.from_otel_variables and is_own_address(settings.target.url, port):
        warn(f"{settings.target.source} names the gateway itself, so it is not the destination.")
        return resolve(options, without_otel())
    return settings


def _announce(text: str) -> None:
    """Whoever started the gateway may be waiting for this line on a pipe."""
    say(text)
    sys.stdout.flush()
