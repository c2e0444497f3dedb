"""`context` and `run`."""

import os
import re
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
import typer
from msgspec.structs import asdict, replace

from grove_replay.cli import options as o
from grove_replay.cli.outcome import Outcome, print_json, say, warn
from grove_replay.delivery import locks
from grove_replay.errors import StoreError, UsageError
from grove_replay.settings import Options, Settings, resolve
from grove_replay.settings.config import workspaces_path
from grove_replay.traces.text import Shaper
from grove_replay.views.words import local_time
from grove_replay.workspace import Facts, Revision, Workspaces

MAX_FACT_LENGTH = 20_000
_CANNOT_RUN, _NOT_FOUND = 126, 127

Title = Annotated[str | None, typer.Option(metavar="TEXT", help="What the work is called.")]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="What it is about.")]
Tickets = Annotated[
    list[str] | None,
    typer.Option("--ticket", metavar="ID", help="Its tickets, which become tags. Repeatable."),
]
Phase = Annotated[str | None, typer.Option(metavar="TEXT", help="Such as `plan`, `build` or `review`.")]
Status = Annotated[str | None, typer.Option(metavar="TEXT", help="How it stands.")]
Todos = Annotated[str | None, typer.Option(metavar="DONE/ALL", help="Such as `3/7`.")]
Directory = Annotated[
    Path | None,
    typer.Option(
        "--dir", metavar="DIR", help="The workspace. The default is the one that you are in, else here."
    ),
]


def context(
    title: Title = None,
    description: Description = None,
    tickets: Tickets = None,
    phase: Phase = None,
    status: Status = None,
    todos: Todos = None,
    directory: Directory = None,
    as_json: o.Json = False,
) -> None:
    """Set or show what the work in this directory is about. Turns that begin from now on carry it.

    An option that is left out keeps its value, and an empty one clears it.

    Example: `grove-replay context --title "Fix the tax rounding" --ticket SHOP-12`
    """
    arguments = dict(locals())
    outcome = Outcome([])
    shown: dict[str, Any] = {}
    with outcome.catching():
        shaper = Shaper(_settings().content)
        place, revision = _state(directory, arguments, shaper)
        if revision:
            revision = replace(revision, facts=_masked(revision.facts, shaper))
        facts = revision.facts if revision else Facts()
        shown = {"directory": place, "id": revision and revision.workspace_id, **asdict(facts)}
        if not as_json:
            _print(place, revision)
    if as_json:
        print_json(shown | {"errors": outcome.errors})
    outcome.print_errors()
    raise typer.Exit(outcome.code)


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The agent, with its arguments.")
    ],
    title: Title = None,
    description: Description = None,
    tickets: Tickets = None,
    phase: Phase = None,
    status: Status = None,
    todos: Todos = None,
    directory: Directory = None,
    native: Annotated[
        bool, typer.Option("--native", help="Point the agent's own telemetry at `serve`.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="The port of `serve`.")
    ] = None,
) -> None:
    """Record a workspace's facts, and start an agent whose own telemetry carries them too.

    Example: `grove-replay run --ticket SHOP-12 -- claude`
    """
    arguments = dict(locals())
    from grove_replay.traces.launch import resource_attributes

    outcome = Outcome([])
    with outcome.catching():
        env = dict(os.environ)
        settings = _settings()
        shaper = Shaper(settings.content)
        if native:
            from grove_replay.gateway import launch

            port = port or launch.DEFAULT_PORT
            if not launch.is_serving(port):
                raise UsageError(f"No gateway is on port {port}. Start `grove-replay serve` first.")
            env |= launch.native_environment(port, settings)
        place, _ = _state(directory, arguments, shaper)
        cwd = os.getcwd()
        revision = Workspaces(workspaces_path()).in_force(place if directory else cwd, sys.maxsize)
        inherited = env.get("OTEL_RESOURCE_ATTRIBUTES", "")
        env["OTEL_RESOURCE_ATTRIBUTES"] = resource_attributes(inherited, cwd, revision, shaper)
        _become(command, env)
    outcome.print_errors()
    raise typer.Exit(outcome.code)


def _settings() -> Settings:
    """Nothing is sent from here, so no destination setting can stand in the way."""
    return resolve(Options(out=os.curdir))


def _masked(facts: Facts, shaper: Shaper) -> Facts:
    texts = {name: shaper.value(text) for name, text in asdict(facts).items() if isinstance(text, str)}
    return replace(facts, **texts, tickets=tuple(map(shaper.value, facts.tickets)))


def _state(
    directory: Path | None, arguments: Mapping[str, Any], shaper: Shaper
) -> tuple[str, Revision | None]:
    """Record what the options change. Returns the workspace's directory and its facts."""
    changes = _changes(arguments)
    if directory and not directory.is_dir():
        raise UsageError(f"{directory} is not a directory.")
    path = workspaces_path()
    place = str(directory.resolve()) if directory else Workspaces(path).around(Path.cwd())
    if not changes:
        return place, Workspaces(path).latest(place)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locks.exclusive(path.with_suffix(".lock"), wait=True):
            workspaces = Workspaces(path)
            latest = workspaces.latest(place)
            facts = replace(latest.facts if latest else Facts(), **changes)
            msgspec.json.encode(facts)  # the masker takes only valid Unicode
            workspaces.record(place, _masked(facts, shaper), time.time_ns())
            return place, workspaces.latest(place)
    except UnicodeEncodeError as error:
        raise UsageError("A fact or the directory's name is not valid Unicode.") from error
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}") from error


def _changes(arguments: Mapping[str, Any]) -> dict[str, Any]:
    changes = {name: arguments[name] for name in Facts.__struct_fields__ if arguments[name] not in (None, [])}
    if any(len("".join(value)) > MAX_FACT_LENGTH for value in changes.values()):
        raise UsageError(f"A fact can have at most {MAX_FACT_LENGTH:,} characters.")
    if "tickets" in changes:
        listed = (ticket.strip() for given in changes["tickets"] for ticket in given.split(","))
        changes["tickets"] = tuple(sorted(set(filter(None, listed))))
    if "todos" in changes:
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", changes["todos"])
        if changes["todos"] and (not match or int(match[1]) > int(match[2])):
            raise UsageError("--todos takes how many are done and how many there are, such as 3/7.")
        changes["todos"] = (int(match[1]), int(match[2])) if match else None
    return changes


def _print(place: str, revision: Revision | None) -> None:
    if not revision:
        say(f"{place} has no facts yet. Set some with --title or --ticket.")
        return
    facts = revision.facts
    rows = {
        "workspace": place,
        "id": revision.workspace_id,
        **asdict(facts),
        "changed": local_time(revision.time),
    }
    rows |= {"tickets": ", ".join(facts.tickets), "todos": "/".join(map(str, facts.todos or ()))}
    for name, text in rows.items():
        if text:
            say(f"{name:<13}{text}")


def _become(command: list[str], env: dict[str, str]) -> NoReturn:
    """The agent takes this process's place, and with it the terminal, the signals and the exit code."""
    try:
        if sys.platform == "win32":  # where no process can take another's place
            import shutil
            import subprocess

            signal.signal(signal.SIGINT, lambda *_: None)
            sys.exit(subprocess.call([shutil.which(command[0]) or command[0], *command[1:]], env=env))
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(command[0], command, env)
    except (OSError, ValueError) as error:
        warn(f"Error: {command[0]!r} cannot be started: {getattr(error, 'strerror', error)}")
        raise typer.Exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN) from error
