"""Finds the gateway, and points an agent's own telemetry at it."""

import os
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from grove_replay.settings import Settings

HOST = "127.0.0.1"
LOCAL_NAMES = (HOST, "localhost", "::1")
# Not OTLP's own 4318, where the destination is likely to be.
DEFAULT_PORT = 4319
HEALTH_PATH = "/health"
GREETING = "grove-replay gateway"

_PROBE_SECONDS = 3
_SIGNALS = ("TRACES", "LOGS", "METRICS")


def is_serving(port: int) -> bool:
    """Whether a grove-replay gateway, and not some other program, listens there."""
    try:
        with closing(HTTPConnection(HOST, port, timeout=_PROBE_SECONDS)) as connection:
            connection.request("GET", HEALTH_PATH)
            return connection.getresponse().read(len(GREETING)) == GREETING.encode()
    except (OSError, HTTPException):
        return False


def is_own_address(url: str, port: int) -> bool:
    """Whether a destination's URL would lead back to a gateway on this port."""
    parts = urlsplit(url)
    return parts.hostname in (*LOCAL_NAMES, "0.0.0.0") and (parts.port or 80) == port


def native_environment(port: int, settings: Settings) -> dict[str, str]:
    """Each variable is set, if only to nothing, so that no inherited value sends telemetry elsewhere."""
    base = f"http://{HOST}:{port}"
    policy = settings.content.content if settings.content_owner == "native" else "none"
    messages, tools = str(int(policy != "none")), str(int(policy == "all"))
    variables = {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOG_USER_PROMPTS": messages,
        "OTEL_LOG_ASSISTANT_RESPONSES": messages,
        "OTEL_LOG_TOOL_DETAILS": tools,
        "OTEL_LOG_TOOL_CONTENT": tools,
        "OTEL_LOG_RAW_API_BODIES": "",
        # In milliseconds. A span waits only so long for the log events that hold its text.
        "OTEL_LOGS_EXPORT_INTERVAL": "1000",
    }
    for prefix, path in [("", ""), *((f"{signal}_", f"/v1/{signal.lower()}") for signal in _SIGNALS)]:
        variables[f"OTEL_EXPORTER_OTLP_{prefix}ENDPOINT"] = base + path
        variables[f"OTEL_EXPORTER_OTLP_{prefix}PROTOCOL"] = "http/protobuf"
        variables[f"OTEL_EXPORTER_OTLP_{prefix}HEADERS"] = ""
    # Unmasked text must not take a detour through a proxy.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if direct != "*" and any(
        name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ
    ):
        variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), f"{direct},{HOST}".lstrip(","))
    return variables
