"""The credentials that grove-replay was given, which a transcript can hold too."""

import re
from binascii import a2b_base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from grove_replay.settings.config import Config
from grove_replay.settings.model import PROJECT_HEADERS, Target

_HEADER_LISTS = ("GROVE_REPLAY_HEADER", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS")
_CREDENTIAL_NAME = "auth|key|token|secret|pass|cookie|credential"
_LABEL = r"(?=.{0,15}$)[A-Za-z][a-z._-]*\d{0,2}"
_PLAIN_HEADERS = {
    *PROJECT_HEADERS,
    "x-langfuse-ingestion-version",
    "user-agent",
    "content-type",
    "accept",
    "host",
}


def own_secrets(target: Target, env: Mapping[str, str], config: Config) -> tuple[str, ...]:
    """Every form in which they could turn up, whichever destination they are for."""
    found = [env.get("LANGFUSE_SECRET_KEY", ""), config.langfuse.secret_key if config.langfuse else ""]
    for name, value in _named_values(target, env, config):
        name, value = name.strip().lower(), value.strip()
        # A label such as `production` would be masked wherever the word stands.
        is_a_label = re.fullmatch(_LABEL, value) and not re.search(_CREDENTIAL_NAME, name)
        if name not in _PLAIN_HEADERS and not is_a_label:
            user, password = login_in(value)
            found += [value.rpartition(" ")[2], password, user if target.langfuse_base else ""]
    return tuple(sorted({secret.strip() for secret in found} - {""}))


def _named_values(target: Target, env: Mapping[str, str], config: Config) -> Iterator[tuple[str, str]]:
    yield from (*target.headers.items(), *config.headers.items())
    queries = [url.partition("?")[2] for url in (target.url, config.endpoint or "")]
    pairs = [pair for query in queries for pair in re.findall(r"([^&=]*)=([^&]+)", query)]
    pairs += [
        pair for name in _HEADER_LISTS for pair in re.findall(r"([^,=:]+)[=:]([^,]+)", env.get(name, ""))
    ]
    for name, value in pairs:
        yield from ((name, value), (name, unquote(value)))


def login_in(header: str) -> tuple[str, str]:
    """The user and password of a Basic authorization. They are empty for any other value."""
    scheme, _, token = header.rpartition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = a2b_base64(token).decode().partition(":")
            return user, password
    return "", ""
