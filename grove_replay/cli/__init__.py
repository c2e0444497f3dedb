"""The command line: options in, words and exit codes out. A command imports its work only when it runs."""

import gc
import io
import signal
import sys
from collections.abc import Callable

import typer

from grove_replay.cli import outcome, send, setup, status, verify

SEND, LOOK_AFTER = "Send traces", "Set up and check"
COMMANDS: dict[str, tuple[Callable[..., None], str]] = {
    "session": (send.session, SEND),
    "backfill": (send.backfill, SEND),
    "setup": (setup.setup, LOOK_AFTER),
    "status": (status.status, LOOK_AFTER),
    "verify": (verify.verify, LOOK_AFTER),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"grove-replay {version('grove-replay')}")
        raise typer.Exit


def _global_options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def build_app(only: str = "") -> typer.Typer:
    """Typer inspects every command that it is given, which a run of just one need not wait for."""
    app = typer.Typer(
        name="grove-replay",
        help="Replay Claude Code and Codex transcripts into OpenTelemetry traces.",
        no_args_is_help=True,
        rich_markup_mode="markdown",
        pretty_exceptions_enable=False,  # they would show local variables, credentials among them
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_global_options)
    for name, (command, panel) in COMMANDS.items():
        if name == only or only not in COMMANDS:
            app.command(name, rich_help_panel=panel)(command)
    return app


def main() -> None:
    # The pipeline makes millions of objects and next to no cycles.
    gc.set_threshold(200_000, 50, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        build_app(only="".join(sys.argv[1:2]))()
    except SystemExit as ending:
        if ending.code == outcome.WRONG_USAGE and "--json" in sys.argv and not outcome.printed_json:
            send.print_usage_failure()
        raise
    finally:
        gc.freeze()  # spares the interpreter a last sweep of memory that is about to be released
