"""`status`."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import replace

from grove_replay.cli import options as o
from grove_replay.cli import reporting
from grove_replay.cli.outcome import Outcome, abridged, print_json, say
from grove_replay.delivery.destination import connect
from grove_replay.delivery.store import FILE_NAME, Store
from grove_replay.settings import Options, Settings, resolve
from grove_replay.views.words import counted, iso_time, local_time

if TYPE_CHECKING:
    from grove_replay.backfill.memo import Finding
    from grove_replay.backfill.status import Status

_PATIENCE = 3.0
_DEFAULT = "the default"
_FEW = 5


def status(
    check: Annotated[bool, typer.Option("--check", help="Also test the connection and the keys.")] = False,
    endpoint: o.Endpoint = None,
    headers: o.Headers = None,
    langfuse: o.Langfuse = False,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Show the destination, what it has been sent, and what needs attention.

    Example: `grove-replay status --check`
    """
    options = Options.among(locals())
    from grove_replay.backfill.status import look

    outcome = Outcome([])
    settings = state = None
    connection = "not tested"
    with outcome.catching():
        settings = resolve(options)
        if check:
            connection = "failed"
            with outcome.catching():
                connect(settings).check()
                connection = "ok"
        # Langfuse may have to be asked which project its keys are for.
        hurried = replace(settings, patience=min(settings.patience, _PATIENCE))
        with Store(settings.state_dir, writable=False) as store:
            state = look(hurried, store, time.time_ns())
    if as_json:
        print_json(_as_json(settings, state) | {"connection": connection, "errors": outcome.errors})
    elif settings:
        _print(settings, state, connection if check else "")
    outcome.print_errors()
    raise typer.Exit(outcome.code)


def _settings(settings: Settings) -> dict[str, tuple[object, str]]:
    content, labels = settings.content, settings.labels
    values = {
        "destination": settings.target.name,
        "content": content.content,
        "content_owner": settings.content_owner,
        "max_text": content.max_text,
        "redact": content.redact,
        "user": labels.user,
        "tags": list(labels.tags),
        "attributes": labels.attributes,
        "folders": [str(folder) for folder in settings.folders],
        "include": settings.include,
        "exclude": settings.exclude,
        "patience": settings.patience,
        "ca_file": settings.ca_file,
        "proxy": settings.proxy.rpartition("@")[2],
        "redact_patterns": len(content.patterns),
        "redact_allow": len(content.allow),
    }
    return {name: (value, settings.sources.get(name, _DEFAULT)) for name, value in values.items()}


def _as_json(settings: Settings | None, state: "Status | None") -> dict[str, Any]:
    result: dict[str, Any] = {}
    if settings:
        result = {
            "destination": settings.target.name,
            "settings": {
                name: {"value": value, "source": source}
                for name, (value, source) in _settings(settings).items()
            },
            "config_file": str(settings.config_file),
            "store": str(settings.state_dir / FILE_NAME),
        }
    if state:
        result |= {
            "looked_in": state.report.looked_in,
            "last_good_run": iso_time(state.last_good_run) if state.last_good_run else None,
            "kept_complete_since": None if state.floor is None else iso_time(state.floor),
            "traces": state.traces,
            "attention": [reporting.finding_json(finding) for finding in state.attention],
            "expiring": state.expiring,
            "problems": [reporting.problem_json(problem) for problem in state.report.problems],
        }
    return result


def _print(settings: Settings, state: "Status | None", connection: str) -> None:
    def row(name: str, text: object) -> None:
        say(f"{name:<16}{text}")

    for name, (value, source) in _settings(settings).items():
        if name in settings.sources or name == "content":
            shown = [f"{key}={item}" for key, item in value.items()] if isinstance(value, dict) else value
            origin = source if source == _DEFAULT else f"from {source}"
            origin = origin.replace(str(settings.config_file), "the config file")
            row(name, f"{', '.join(shown) if isinstance(shown, list) else shown}  ({origin})")
    if connection:
        row("connection", connection)
    row("config file", f"{settings.config_file}{'' if settings.config_file.exists() else '  (none yet)'}")
    row("checkpoints", settings.state_dir / FILE_NAME)
    if not state:
        return
    for index, folder in enumerate(state.report.looked_in):
        row("" if index else "transcripts", folder)
    row("last good run", local_time(state.last_good_run) if state.last_good_run else "never")
    if state.floor is not None:
        row("kept complete", f"since {local_time(state.floor)}" if state.floor else "from the beginning")
    row(
        "traces",
        ", ".join(f"{count:,} {name}" for name, count in state.traces.items() if count or name == "sent"),
    )
    expiring = [
        f"session {item.session[:13]} in {item.project}: "
        f"{counted(item.unsent, 'unsent trace')}, {counted(item.days_left, 'day')} left"
        for item in state.expiring
    ]
    sections = {
        "Needs attention": _by_reason(state.attention),
        "Close to Claude Code's 30-day clean-up (`backfill` sends them)": abridged(expiring, _FEW),
        "Problems": [str(problem) for problem in state.report.problems],
    }
    for title, lines in sections.items():
        if lines:
            say("\n  ".join([f"\n{title}:", *abridged(lines)]))


def _by_reason(findings: "list[Finding]") -> list[str]:
    """An outage fails every turn for one reason, which is said once."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.status, finding.reason), []).append(finding)
    lines: list[str] = []
    for (state, reason), group in alike.items():
        if len(group) <= _FEW:
            lines += map(reporting.finding_line, group)
        else:
            sessions = counted(len({finding.session for finding in group}), "session")
            since = local_time(group[0].start)
            lines.append(f"{len(group):,} {state} turns since {since} in {sessions}: {reason}")
    return lines
