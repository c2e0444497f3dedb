"""Writes the config file."""

import os
import tempfile
from binascii import a2b_base64
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grove_replay.errors import UsageError
from grove_replay.settings.config import Config, LangfuseTable, config_path, load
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
    basic = headers.get("authorization", "").removeprefix("Basic ")
    if target.folder:
        config.out = str(target.folder)
    elif target.langfuse_base and headers == {"authorization": f"Basic {basic}"}:
        public, _, secret = a2b_base64(basic).decode().partition(":")
        config.langfuse = LangfuseTable(target.langfuse_base, public, secret)
    else:
        config.endpoint, config.headers = target.url, headers
        if target.phoenix_project:
            config.headers[PHOENIX_PROJECT_HEADER] = target.phoenix_project
    return config


def save(config: Config, path: Path) -> None:
    """Whole or not at all, and readable by the user alone from its first byte."""
    path = path.resolve()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}", delete=False) as draft:
            draft.write(msgspec.toml.encode(config))
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from error
