"""Writes the config file."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grove_replay import files
from grove_replay.errors import UsageError
from grove_replay.settings.config import Config, LangfuseTable, config_path, load, refuse_misplaced
from grove_replay.settings.credentials import login_in
from grove_replay.settings.model import DEFAULT_MAX_TEXT, PHOENIX_PROJECT_HEADER, Settings


def current(env: Mapping[str, str]) -> Config:
    return load(config_path(env), required=False)


def updated(config: Config, settings: Settings) -> Config:
    """The config that gives these settings with no option and no variable."""
    target, content, labels = settings.target, settings.content, settings.labels
    config = replace(
        config,
        endpoint=None,
        out=None,
        langfuse=None,
        headers={},
        content=None if content.content == "all" else content.content,
        max_text=None if content.max_text == DEFAULT_MAX_TEXT else content.max_text,
        redact=None if content.redact else False,
        user=labels.user or None,
        tags=list(labels.tags),
        attributes=labels.attributes,
    )
    headers = {
        name: value for name, value in target.headers.items() if name != "x-langfuse-ingestion-version"
    }
    public, secret = login_in(headers.get("authorization", ""))
    if target.folder:
        config.out = str(target.folder)
    elif target.langfuse_base and public and secret and len(headers) == 1 and target.url == target.name:
        config.langfuse = LangfuseTable(target.langfuse_base, public, secret)
    else:
        config.endpoint, config.headers = target.url, headers
        if target.phoenix_project:
            config.headers[PHOENIX_PROJECT_HEADER] = target.phoenix_project
    return config


def dropped(before: Config, after: Config) -> list[str]:
    """The credentials that went with the old destination, by name."""
    kept = {name.lower() for name in after.headers} | ({"authorization"} if after.langfuse else set())
    names = [f"header {name}" for name in before.headers if name.lower() not in kept]
    had_keys = before.langfuse and before.langfuse.secret_key
    return names + (["Langfuse keys"] if had_keys and not after.langfuse else [])


def save(config: Config, path: Path) -> None:
    refuse_misplaced(msgspec.to_builtins(config), path)
    try:
        files.replace(path, msgspec.toml.encode(config))
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from error
