"""The config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct
from platformdirs import PlatformDirs

from grove_replay.errors import UsageError

DIRS = PlatformDirs("grove-replay", appauthor=False)


class LangfuseTable(Struct, forbid_unknown_fields=True, omit_defaults=True):
    base_url: str | None = None
    public_key: str = ""
    secret_key: str = ""


class Config(Struct, forbid_unknown_fields=True, omit_defaults=True):
    endpoint: str | None = None
    out: str | None = None
    ca_file: str | None = None
    proxy: str | None = None
    patience: Annotated[float, msgspec.Meta(gt=0, le=3600)] | None = None
    content: str | None = None
    content_owner: Literal["transcript", "native"] | None = None
    max_text: int | None = None
    redact: bool | None = None
    redact_patterns: list[str] = []
    redact_allow: list[str] = []
    user: str | None = None
    tags: list[str] = []
    folders: list[str] = []
    include: list[str] = []
    exclude: list[str] = []
    headers: dict[str, str] = {}
    attributes: dict[str, str] = {}
    langfuse: LangfuseTable | None = None


def config_path(env: Mapping[str, str]) -> Path:
    named = env.get("GROVE_REPLAY_CONFIG")
    if named == "":
        raise UsageError("GROVE_REPLAY_CONFIG is set but empty.")
    return Path(named).expanduser() if named else DIRS.user_config_path / "config.toml"


def state_dir(env: Mapping[str, str]) -> Path:
    given = env.get("GROVE_REPLAY_STATE_DIR")
    return Path(given).expanduser() if given else DIRS.user_state_path


def workspaces_path() -> Path:
    return DIRS.user_data_path / "workspaces.jsonl"


def load(path: Path, *, required: bool) -> Config:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        if isinstance(error, FileNotFoundError) and not required:
            return Config()
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from error
    try:
        document = msgspec.toml.decode(text)
        refuse_misplaced(document, path)
        return msgspec.convert(document, Config)
    except msgspec.DecodeError as error:
        reason = str(error).replace("Object contains unknown field", "unknown key").replace("`$.", "`")
        raise UsageError(f"{path}: {reason}") from error


def refuse_misplaced(document: Mapping[str, Any], path: Path) -> None:
    """A line added at the end of the file falls into its last table, where it would set nothing."""
    for name, table in document.items():
        for key in table if isinstance(table, dict) else ():
            if key in Config.__struct_fields__ and (name, key) != ("attributes", "user"):
                raise UsageError(
                    f"{path}: `{key}` is a setting, so it cannot be in [{name}]. It belongs above the tables."
                )
