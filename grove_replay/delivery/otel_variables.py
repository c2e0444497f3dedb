"""Has the OpenTelemetry exporter resolve its standard TLS and timeout variables.

It offers no way to ask, so it makes one empty export into a session that only takes notes.
"""

from typing import Any, NamedTuple

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from grove_replay.errors import UsageError

_MAX_TIMEOUT = 600.0


class StandardSettings(NamedTuple):
    ca_file: str
    client_files: tuple[str, str | None] | None
    timeout: float


class _Notebook(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False
        self.notes: dict[str, Any] = {}

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        self.notes = options
        response = requests.Response()
        response.status_code = 200
        return response


def standard_settings() -> StandardSettings:
    notebook = _Notebook()
    try:
        OTLPSpanExporter(session=notebook).export([])
    except ValueError as error:
        raise UsageError(f"An OTEL_EXPORTER_OTLP_* variable is not valid: {error}") from error
    verify, client, timeout = (notebook.notes.get(key) for key in ("verify", "cert", "timeout"))
    return StandardSettings(
        verify if isinstance(verify, str) else "",
        (client, None) if isinstance(client, str) else client,
        min(timeout, _MAX_TIMEOUT) if isinstance(timeout, int | float) else 0.0,
    )
