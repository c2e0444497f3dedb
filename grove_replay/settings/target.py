"""Chooses the destination. Credentials go only with the destination that they were given for."""

import re
from binascii import b2a_base64
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from grove_replay.errors import UsageError
from grove_replay.settings.config import DIRS, Config, LangfuseTable
from grove_replay.settings.model import LANGFUSE_OTLP_PATH, Options, Target

TRACES_PATH = "/v1/traces"
LANGFUSE_CLOUD = "https://cloud.langfuse.com"


def choose(options: Options, env: Mapping[str, str], config: Config, config_file: Path) -> Target:
    target = (
        _one_of(
            ("--endpoint", "--langfuse", "--out"),
            options.endpoint,
            options.langfuse,
            options.out,
            env,
            config,
        )
        or _from_variables(env, config)
        or _from_config(config, config_file, env)
        or _from_otel(env)
        or Target(source="the default", folder=default_archive(), is_fallback=True)
    )
    if target.url and config.endpoint and _endpoint(config.endpoint, str(config_file)).name == target.name:
        target.headers = _checked(config.headers.items(), str(config_file)) | target.headers
    given = env.get("GROVE_REPLAY_HEADER", "")
    meant_for = env.get("GROVE_REPLAY_ENDPOINT")
    if given and meant_for and _endpoint(meant_for, "GROVE_REPLAY_ENDPOINT").name != target.name:
        given = ""
    if options.headers or given:
        if target.url and not target.from_otel_variables:
            target.headers |= _headers(_listed(given), "GROVE_REPLAY_HEADER") | _headers(
                options.headers, "--header"
            )
        elif options.headers or target.is_fallback:
            raise UsageError("A header is set, but no endpoint. Add --endpoint URL.")
    if target.langfuse_base:
        _complete_langfuse(target, env, config)
    return target


def default_archive() -> Path:
    return (DIRS.user_data_path / "archive").resolve()


def langfuse_table(env: Mapping[str, str]) -> LangfuseTable:
    base = env.get("LANGFUSE_BASE_URL", env.get("LANGFUSE_HOST"))
    return LangfuseTable(base, env.get("LANGFUSE_PUBLIC_KEY", ""), env.get("LANGFUSE_SECRET_KEY", ""))


def _one_of(
    names: tuple[str, str, str],
    endpoint: str | None,
    langfuse: bool,
    out: str | None,
    env: Mapping[str, str],
    config: Config,
) -> Target | None:
    given = [
        name
        for name, is_set in zip(names, (endpoint is not None, langfuse, out is not None), strict=True)
        if is_set
    ]
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} each name a destination. Keep one.")
    if endpoint is not None:
        return _endpoint(endpoint, given[0])
    if out is not None:
        if not out.strip():
            raise UsageError(f"{given[0]} is set but empty.")
        return Target(source=given[0], folder=Path(out).expanduser().resolve())
    if not langfuse:
        return None
    table = langfuse_table(env)
    if config.langfuse and not (table.public_key or table.secret_key):
        table = config.langfuse
    return _langfuse(table, given[0])


def _from_variables(env: Mapping[str, str], config: Config) -> Target | None:
    names = ("GROVE_REPLAY_ENDPOINT", "GROVE_REPLAY_LANGFUSE", "GROVE_REPLAY_OUT")
    switch = env.get(names[1], "0").lower()
    if switch not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise UsageError(f"{names[1]} must be 1 or 0.")
    return _one_of(
        names, env.get(names[0]), switch in ("1", "true", "yes", "on"), env.get(names[2]), env, config
    )


def _from_config(config: Config, path: Path, env: Mapping[str, str]) -> Target | None:
    names = (f"`endpoint` in {path}", f"[langfuse] in {path}", f"`out` in {path}")
    if config.headers and config.endpoint is None:
        raise UsageError(f"{path} has [headers], but no `endpoint`.")
    # Cron starts in another folder, so a relative path is taken from the file's own.
    out = str(path.parent / Path(config.out).expanduser()) if config.out else config.out
    table = config.langfuse
    # Keys in the environment belong to the environment's host, not to one that the file names.
    has_own = table and (table.public_key or table.secret_key or table.base_url is not None)
    return _one_of(names, config.endpoint, table is not None, out, {} if has_own else env, config)


def _from_otel(env: Mapping[str, str]) -> Target | None:
    specific, general = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
    name = specific if env.get(specific) or general not in env else general
    if name not in env:
        return None
    if env.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", env.get("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        raise UsageError(f"{name} is for gRPC, and grove-replay speaks OTLP/HTTP. Give --endpoint or --out.")
    target = _endpoint(env[name], name, as_given=name == specific)
    target.from_otel_variables = True
    listed = env.get("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or env.get("OTEL_EXPORTER_OTLP_HEADERS", "")
    target.headers |= _headers(_listed(listed), "OTEL_EXPORTER_OTLP_HEADERS")
    pairs = (pair.partition("=") for pair in _listed(env.get("OTEL_RESOURCE_ATTRIBUTES", "")))
    target.resource = {key.strip(): value.strip() for key, found, value in pairs if found}
    if service := env.get("OTEL_SERVICE_NAME"):
        target.resource["service.name"] = service
    return target


def _endpoint(url: str, source: str, *, as_given: bool = False) -> Target:
    if not url.strip():
        raise UsageError(f"{source} is set but empty.")
    try:
        parts = urlsplit(url.strip())
        host = parts.netloc.rpartition("@")[2].lower().encode("idna").decode()
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in host
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"{source} must be an http:// or https:// URL, such as http://localhost:4318.")
    path = parts.path
    if not as_given:
        path = path.rstrip("/").removesuffix(TRACES_PATH) + TRACES_PATH
    tail = quote(f"{path}?{parts.query}" if parts.query else path, safe="/%?=&:@+,;")
    target = Target(source=source, url=f"{parts.scheme}://{host}{tail}")
    if parts.username is not None:
        target.headers["authorization"] = _basic(unquote(parts.username), unquote(parts.password or ""))
    return target


def _langfuse(table: LangfuseTable, source: str) -> Target:
    if not (table.public_key.strip() and table.secret_key.strip()):
        keys = (
            "`public_key` and `secret_key`"
            if source.startswith("[")
            else "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY"
        )
        raise UsageError(f"{source} needs both {keys}.")
    target = _endpoint(_langfuse_url(table), "Langfuse's base URL")
    target.source = source
    target.headers["authorization"] = _basic(table.public_key.strip(), table.secret_key.strip())
    return target


def _langfuse_url(table: LangfuseTable) -> str:
    base = (LANGFUSE_CLOUD if table.base_url is None else table.base_url).strip().rstrip("/")
    return base and base.partition(LANGFUSE_OTLP_PATH)[0] + LANGFUSE_OTLP_PATH


def _complete_langfuse(target: Target, env: Mapping[str, str], config: Config) -> None:
    target.headers.setdefault("x-langfuse-ingestion-version", "4")
    for table in (langfuse_table(env), config.langfuse):
        if table and table.secret_key and _langfuse_url(table) + TRACES_PATH == target.name:
            target.headers.setdefault("authorization", _basic(table.public_key, table.secret_key))


def _basic(user: str, password: str) -> str:
    return "Basic " + b2a_base64(f"{user}:{password}".encode(), newline=False).decode()


def _listed(text: str) -> list[str]:
    return [unquote(part) for part in text.split(",") if part.strip()]


def _headers(given: Iterable[str], source: str) -> dict[str, str]:
    matches = [re.fullmatch(r"\s*([^=:]+)[=:](.*)", text, re.DOTALL) for text in given]
    return _checked(((match[1], match[2]) if match else ("", "") for match in matches), source)


def _checked(pairs: Iterable[tuple[str, str]], source: str) -> dict[str, str]:
    headers = {name.strip().lower(): value.strip() for name, value in pairs}
    for name, value in headers.items():
        # The message leaves the header out, since it may be a credential.
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise UsageError(f"{source} takes NAME=VALUE, with a value of printable ASCII that is not empty.")
    return headers
