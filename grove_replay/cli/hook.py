"""`hook`, and its `install` and `uninstall`. An agent's call goes through `hook_entry` first."""

import os
import shlex
from typing import Annotated

import typer

from grove_replay.cli import options as o
from grove_replay.cli.guards import without_otel
from grove_replay.cli.outcome import Outcome, say
from grove_replay.cli.program import program
from grove_replay.errors import UsageError
from grove_replay.settings import Options, resolve

hook = typer.Typer(
    no_args_is_help=True,
    help="""Send each turn within seconds of its end, from the agents' own hooks.

    An agent runs `grove-replay hook` with its payload on standard input, or as the last argument for
    Codex's `notify`. It returns at once and prints nothing; a failure shows in `status`.

    Example: `grove-replay hook install`
    """,
)

OnlyClaude = Annotated[bool, typer.Option("--claude", help="Only Claude Code's settings.")]
OnlyCodex = Annotated[bool, typer.Option("--codex", help="Only Codex's settings.")]


@hook.command()
def install(claude: OnlyClaude = False, codex: OnlyCodex = False) -> None:
    """Add the hook to the settings of each CLI that is on this machine."""
    # A shell runs it, on Windows too, where forward slashes are the ones that every shell leaves alone.
    _edit(claude, codex, shlex.join([*(word.replace(os.sep, "/") for word in program()), "hook"]))


@hook.command()
def uninstall(claude: OnlyClaude = False, codex: OnlyCodex = False) -> None:
    """Take the hook out again."""
    _edit(claude, codex, None)


@hook.command(hidden=True)
def send(
    session: str,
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
    options = Options.among(locals())
    from grove_replay.backfill.following import follow

    if not session:
        raise UsageError("Its payload is not a JSON object that names a transcript or a session.")
    follow(resolve(options, without_otel()), os.path.expanduser(session))


def _edit(claude: bool, codex: bool, command: str | None) -> None:
    from grove_replay.hook_settings import HOOK_FILES, set_hook, settings_files

    chosen = [name for name, wanted in (("claude", claude), ("codex", codex)) if wanted]
    outcome = Outcome([])
    with outcome.catching():
        destination = resolve(Options(), without_otel()).target if command else None
        found = [
            (harness, path)
            for harness in chosen or HOOK_FILES
            for path in settings_files(harness, os.environ)
        ]
        present = [(harness, path) for harness, path in found if chosen or path.parent.is_dir()]
        if not present:
            places = " nor ".join(str(path.parent) for _, path in found)
            raise UsageError(f"Neither {places} exists. Name the CLI with --claude or --codex.")
        for harness, path in present:
            changed = set_hook(harness, path, command)
            words = ("Already in", "Added to") if command else ("Not in", "Removed from")
            say(f"{words[changed]} {path}")
            if changed and command and harness == "codex":
                say("  Codex runs a new hook only once you have reviewed and trusted it there.")
        if destination:
            say(
                f"Turns will go to {destination.name} (from {destination.source}). "
                "`grove-replay setup` changes that."
            )
    outcome.print_errors()
    raise typer.Exit(outcome.code)
