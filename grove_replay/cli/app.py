"""The Typer application, and the table of its commands."""

from importlib import import_module

import typer

SEND, LOOK, LIVE, LOOK_AFTER = "Send traces", "Look at sessions", "Work live", "Set up and check"
# Each command is the function or the Typer group of its own name, in this module of the package.
COMMANDS = {
    "session": ("send", SEND),
    "backfill": ("send", SEND),
    "show": ("show", LOOK),
    "view": ("view", LOOK),
    "stats": ("stats", LOOK),
    "hook": ("hook", LIVE),
    "context": ("context", LIVE),
    "run": ("context", LIVE),
    "serve": ("serve", LIVE),
    "setup": ("setup", LOOK_AFTER),
    "status": ("status", LOOK_AFTER),
    "verify": ("verify", LOOK_AFTER),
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
    """With `only`, the other commands are not even imported, which a run from cron need not wait for."""
    app = typer.Typer(
        name="grove-replay",
        help="Replay Claude Code and Codex transcripts into OpenTelemetry traces.",
        no_args_is_help=True,
        rich_markup_mode="markdown",
        pretty_exceptions_enable=False,  # they would show local variables, credentials among them
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_global_options)
    for name, (module, panel) in COMMANDS.items():
        if name == only or only not in COMMANDS:
            command = getattr(import_module(f"{__package__}.{module}"), name)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                # What follows the name of the agent that `run` starts is the agent's.
                parsing = {"allow_interspersed_args": name != "run"}
                app.command(name, rich_help_panel=panel, context_settings=parsing)(command)
    return app
