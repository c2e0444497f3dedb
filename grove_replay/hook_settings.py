"""Adds grove-replay's hook to the CLIs' settings and takes it out again, keeping all else."""

import json
import re
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from grove_replay import files
from grove_replay.errors import UsageError
from grove_replay.transcripts.registry import HARNESSES


class HookFile(NamedTuple):
    name: str
    events: tuple[str, ...]


HOOK_FILES = {
    # Some versions drop the whole file over one event that they do not know, so these are all old ones.
    "claude": HookFile("settings.json", ("Stop", "SubagentStop", "SessionEnd")),
    "codex": HookFile("hooks.json", ("Stop", "SubagentStop", "Interrupt", "SessionEnd")),
}

# The whole command, so that a user's own script which also calls the hook is left alone.
_OURS = re.compile(
    r"""(?:[^\s;&|]*|'[^']*|"[^"]*)(?:grove-replay(?:\.exe)?['"]?|['"]? -P -m grove_replay) hook"""
    r"""(?P<options> --(?:'[^']*'|"[^"`$]*"|[^;&|<>`'"\n])*)?"""
)


def settings_files(harness: str, env: Mapping[str, str]) -> list[Path]:
    """One for each of the CLI's homes that exists, or else for its first."""
    homes = list(dict.fromkeys(folder.parent for folder in HARNESSES[harness].folders(env, Path.home())))
    return [
        home / HOOK_FILES[harness].name for home in [home for home in homes if home.is_dir()] or homes[:1]
    ]


def set_hook(harness: str, path: Path, command: str | None) -> bool:
    """Make `command` the file's one grove-replay hook, or remove it if None. Returns whether it changed."""
    text, settings = _read(path)
    before = json.dumps(settings)
    hooks = settings.get("hooks", {})
    if command:
        command += _options_in(hooks, path)
    for event in dict.fromkeys((*hooks, *HOOK_FILES[harness].events)):
        wanted = command if event in HOOK_FILES[harness].events else None
        groups = _with_only(wanted, hooks.get(event, []))
        if groups:
            hooks[event] = groups
        elif hooks.get(event):
            del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif json.loads(before).get("hooks"):
        del settings["hooks"]
    if json.dumps(settings) == before:
        return False
    indent = match[1] if (match := re.search(r"\n([ \t]+)", text)) else "  "
    written = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
    content = (written.replace("\n", "\r\n") if "\r\n" in text else written).encode(errors="backslashreplace")
    try:
        files.replace(path, content, stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from error
    return True


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        settings = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}:{error.lineno}: not valid JSON ({error.msg}), so it is left as it is."
        ) from error
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from error
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not all(isinstance(groups, list) for groups in hooks.values()):
        raise UsageError(f"{path}: `hooks` is not an object of lists, so the file is left as it is.")
    return text, settings


def _with_only(command: str | None, groups: list[Any]) -> list[Any]:
    """An event's groups with just this hook of ours. It keeps its place, to which Codex ties trust."""
    kept, missing = [], command
    for group in groups:
        entries = _entries(group)
        if any(map(_is_ours, entries)):
            for entry in list(filter(_is_ours, entries)):
                if missing:
                    entry["command"], missing = missing, None
                else:
                    entries[:] = [other for other in entries if other is not entry]
            if not entries:
                continue
        kept.append(group)
    return [*kept, {"hooks": [{"type": "command", "command": missing}]}] if missing else kept


def _options_in(hooks: dict[str, list[Any]], path: Path) -> str:
    """What the user added to a hook of ours. It may hold text back, so every event gets it."""
    entries = [entry for groups in hooks.values() for group in groups for entry in _entries(group)]
    matches = [_OURS.match(str(entry.get("command"))) for entry in entries if isinstance(entry, dict)]
    tuned = [match for match in matches if match and match["options"]]
    if len({match["options"] for match in tuned}) > 1 or any(match[0] != match.string for match in tuned):
        raise UsageError(
            f"{path} has grove-replay hooks with options that differ, or with shell syntax after them, so it "
            "is left as it is. Move the options to the config file, and remove those hooks."
        )
    return tuned[0]["options"] if tuned else ""


def _entries(group: object) -> list[Any]:
    entries = group.get("hooks") if isinstance(group, dict) else None
    return entries if isinstance(entries, list) else []


def _is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and bool(_OURS.fullmatch(str(entry.get("command"))))
