"""`setup`."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from grove_replay.cli import options as o
from grove_replay.cli.outcome import Outcome, is_interactive, say
from grove_replay.cli.program import program
from grove_replay.cli.reporting import UNUSED_LANGFUSE_KEYS
from grove_replay.cli.setup_questions import ask_destination
from grove_replay.cli.wrapping import wrapped
from grove_replay.delivery.destination import connect
from grove_replay.errors import BackendError
from grove_replay.settings import Options, Settings, resolve
from grove_replay.settings.config import Config
from grove_replay.settings.target import default_archive

# They say where grove-replay's own files are, so the config file cannot hold them.
_PLACE_VARIABLES = (
    "GROVE_REPLAY_CONFIG",
    "GROVE_REPLAY_STATE_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
)
_OTEL_CERTIFICATES = ("OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE", "OTEL_EXPORTER_OTLP_CERTIFICATE")
_PROJECTS = "Projects"


def setup(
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
    folders: Annotated[
        list[Path] | None,
        typer.Option(
            "--folder",
            metavar="DIR",
            help="Read transcripts here, not in the CLIs' folders. Repeatable.",
            rich_help_panel=_PROJECTS,
        ),
    ] = None,
    include: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="NAME_OR_DIR",
            help="Send only this project, or those under here. Repeatable.",
            rich_help_panel=_PROJECTS,
        ),
    ] = None,
    exclude: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="NAME_OR_DIR",
            help="Never send this project, or those under here. Repeatable, and adds to those in the file.",
            rich_help_panel=_PROJECTS,
        ),
    ] = None,
    ca_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also trust this certificate authority.", rich_help_panel=o.DESTINATION
        ),
    ] = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not test the connection.")] = False,
) -> None:
    """Store the settings that cron needs, test them, and print a crontab line.

    What the options and the environment leave out stays as the config file has it.

    Example: `grove-replay setup --langfuse --exclude ~/clients`
    """
    options = Options.among(locals())
    from grove_replay.cli.setup_projects import KnownProjects, admitted, print_admitted
    from grove_replay.settings import saving

    outcome = Outcome([])
    with outcome.catching():
        env = dict(os.environ)
        config = saving.current(env)
        config.folders = _absolute(folders) or config.folders or _folders_named_in(env)
        known = KnownProjects(config)
        config.include = known.directories(include, excluding=False) or config.include
        # Leaving out one more project must not let an earlier one back in.
        config.exclude = list(dict.fromkeys(config.exclude + known.directories(exclude, excluding=True)))
        settings = resolve(options, env, config)
        if (settings.target.is_fallback or settings.target.from_otel_variables) and is_interactive():
            ask_destination(options, env, settings)
        settings = resolve(options, env, config)
        if settings.target.is_fallback and settings.has_langfuse_keys:
            say(wrapped(UNUSED_LANGFUSE_KEYS))
        before, config = config, saving.updated(config, settings)
        if dropped := ", ".join(saving.dropped(before, config)):
            say(wrapped(f"Not carried over to the new destination: {dropped}."))
        _keep_route(config, settings, ca_file, env)
        # From here on the settings are those that cron will see.
        settings = resolve(Options(), {name: env[name] for name in _PLACE_VARIABLES if name in env}, config)
        if not no_check:
            _check(settings)
        projects = admitted(settings)
        saving.save(config, settings.config_file)
        say(f"Wrote {settings.config_file}")
        print_admitted(projects)
        known.print_limits(config)
        say()
        if settings.target.url and (archive := default_archive()).is_dir():
            say(f"First send the archive:     grove-replay backfill {shlex.quote(str(archive))}")
        say(
            f"To send what is there now:  grove-replay backfill\n"
            f"To keep it up, add this line with `crontab -e`:\n\n{_crontab_line(env)}"
        )
    outcome.print_errors()
    raise typer.Exit(outcome.code)


def _absolute(paths: Iterable[Path] | None) -> list[str]:
    return [os.path.abspath(path.expanduser()) for path in paths or ()]


def _keep_route(config: Config, settings: Settings, ca_file: Path | None, env: dict[str, str]) -> None:
    """Cron has none of the variables that name this shell's proxy and certificate authority."""
    from grove_replay.delivery.client import proxy_for

    if config.proxy or any(name.lower().endswith("_proxy") for name in env):
        config.proxy = proxy_for(settings) or None
    names = _OTEL_CERTIFICATES if settings.target.from_otel_variables else ()
    named = [Path(env[name]) for name in (*names, "SSL_CERT_FILE") if env.get(name)]
    if ca_file or (named and not config.ca_file and settings.target.url.startswith("https:")):
        config.ca_file = _absolute([ca_file or named[0]])[0]


def _folders_named_in(env: dict[str, str]) -> list[str]:
    from grove_replay.transcripts.discovery import default_folders

    named = default_folders(env)
    return _absolute(named) if named != default_folders({}) else []


def _check(settings: Settings) -> None:
    try:
        connect(settings).check()
    except BackendError as error:
        advice = "Nothing was written; --no-check writes the settings anyway."
        raise BackendError(f"Tried {settings.target.name}\n{wrapped(f'{error} {advice}')}") from error
    say(f"{settings.target.name} takes traces.")


def _crontab_line(env: dict[str, str]) -> str:
    places = [
        f"{name}={shlex.quote(os.path.abspath(os.path.expanduser(env[name])))}"
        for name in _PLACE_VARIABLES
        if env.get(name)
    ]
    command = " ".join([*places, shlex.join([*program(), "backfill", "--since", "1d", "--quiet"])])
    return "*/10 * * * * " + command.replace("%", r"\%")  # to cron, a bare % is a line break
