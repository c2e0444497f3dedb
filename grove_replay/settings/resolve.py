"""Merges the command line, the environment and the config file, in that order of precedence."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar, cast

from grove_replay.errors import UsageError
from grove_replay.settings import target as targets
from grove_replay.settings.config import Config, config_path, load, state_dir, workspaces_path
from grove_replay.settings.credentials import own_secrets
from grove_replay.settings.model import (
    DEFAULT_MAX_TEXT,
    DEFAULT_PATIENCE,
    Content,
    ContentSettings,
    Labels,
    Options,
    Settings,
    check_content,
)

T = TypeVar("T")

# Where an option is not named as its key in the config file.
_OPTION_NAMES = {"redact": "no_redact", "tags": "tag", "attributes": "attr"}


def resolve(options: Options, env: Mapping[str, str] = os.environ, config: Config | None = None) -> Settings:
    """`config` stands in for the file, to try one out before it is written."""
    path = config_path(env)
    config = config or load(path, required="GROVE_REPLAY_CONFIG" in env)
    target = targets.choose(options, env, config, path)
    sources = {"destination": target.source}

    def pick(name: str, flag: T | None, variable: T | None, stored: T | None, default: T) -> T:
        option = _OPTION_NAMES.get(name, name)
        places = (f"--{option.replace('_', '-')}", f"GROVE_REPLAY_{option.upper()}", str(path))
        for place, value in zip(places, (flag, variable, stored), strict=True):
            if value is not None:
                sources[name] = place
                return value
        return default

    def variable(name: str) -> str | None:
        return env.get(f"GROVE_REPLAY_{name}") or None

    def listed(name: str) -> list[str] | None:
        return [part.strip() for part in (variable(name) or "").split(",") if part.strip()] or None

    def place(text: str) -> Path:
        return path.parent / Path(text).expanduser()

    limit = variable("MAX_TEXT")
    if limit and not limit.isdecimal():
        raise UsageError("GROVE_REPLAY_MAX_TEXT must be a number.")
    policy = pick("content", options.content, variable("CONTENT"), config.content, "all")
    max_text = pick(
        "max_text", options.max_text, int(limit) if limit else None, config.max_text, DEFAULT_MAX_TEXT
    )
    check_content(policy, max_text, sources)
    content = ContentSettings(
        content=cast(Content, policy),
        max_text=max_text,
        redact=pick("redact", False if options.no_redact else None, None, config.redact, True),
        patterns=tuple(config.redact_patterns),
        allow=tuple(config.redact_allow),
        own_secrets=own_secrets(target, env, config),
    )
    attributes = pick(
        "attributes", _pairs(options.attributes), _pairs(listed("ATTR") or []), config.attributes or None, {}
    )
    labels = Labels(
        user=pick("user", options.user, variable("USER"), config.user, ""),
        tags=tuple(pick("tags", options.tags or None, listed("TAG"), config.tags or None, [])),
        attributes=config.attributes | attributes,
    )
    for name in (
        "folders",
        "include",
        "exclude",
        "patience",
        "ca_file",
        "proxy",
        "content_owner",
        "redact_patterns",
        "redact_allow",
    ):
        if getattr(config, name):
            sources[name] = str(path)
    return Settings(
        target=target,
        content=content,
        labels=labels,
        state_dir=state_dir(env),
        config_file=path,
        workspaces_file=workspaces_path(),
        content_owner=config.content_owner or "transcript",
        folders=[place(folder) for folder in config.folders],
        include=_directories(config.include, "include", path),
        exclude=_directories(config.exclude, "exclude", path),
        patience=config.patience or DEFAULT_PATIENCE,
        ca_file=str(place(config.ca_file)) if config.ca_file else "",
        proxy=config.proxy or "",
        sources=sources,
        has_langfuse_keys="LANGFUSE_SECRET_KEY" in env,
    )


def _pairs(given: list[str]) -> dict[str, str] | None:
    pairs = [text.partition("=") for text in given]
    if not all(key.strip() and found for key, found, _ in pairs):
        raise UsageError("--attr takes KEY=VALUE.")
    return {key.strip(): value for key, _, value in pairs} or None


def _directories(given: list[str], key: str, config_file: Path) -> list[str]:
    """Each directory as written and as resolved, since a transcript can record either."""
    directories = [os.path.expanduser(text) for text in given]
    for text in directories:
        # An entry that can match nothing would let a project out that was meant to stay home.
        if not (text.startswith(("/", "\\")) or text[1:2] == ":") or "*" in text:
            raise UsageError(
                f"{config_file}: `{key}` takes absolute directories without wildcards, not {text!r}."
            )
    real = [os.path.realpath(text) for text in directories if os.path.isabs(text)]
    return list(dict.fromkeys(directories + real))
