"""What a backend's response means. Only a real OTLP acceptance counts as one."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from grove_replay.delivery.client import Response

Verdict = Literal["accepted", "refused", "busy", "in_doubt", "too_large", "bad_request", "failed", "fatal"]

_ADVICE: dict[int, tuple[Verdict, str]] = {
    400: ("bad_request", "It does not accept what was sent."),
    401: ("fatal", "Check the key."),
    403: ("fatal", "Check the key's permissions, and whether the plan's quota is spent."),
    404: ("fatal", "Check the URL."),
    405: ("fatal", "Check the URL."),
    407: ("fatal", "Check the proxy's credentials, in HTTPS_PROXY, HTTP_PROXY or `proxy`."),
    408: ("busy", "The request took too long."),
    413: ("too_large", "Raise its limit on requests, or lower --max-text."),
    415: ("fatal", "Check that the URL takes OTLP/HTTP in protobuf."),
    422: ("bad_request", "It does not accept what was sent."),
    429: ("busy", "Its rate limit or quota is spent."),
    # A gateway can give up on a request that the backend behind it went on to store.
    502: ("in_doubt", "Check that the backend behind it is running."),
    503: ("busy", "It is overloaded or down."),
    504: ("in_doubt", "Check that the backend behind it is running."),
}
_MAX_QUOTE = 200


class Answer(Struct):
    verdict: Verdict
    reason: str = ""
    retry_after: float = 0.0


def judge_export(response: Response, secrets: Sequence[str]) -> Answer:
    if not 200 <= response.status < 300:
        return judge_failure(response, secrets)
    outcome = _partial_success(response)
    if outcome is None:
        kind = _quoted(response.headers.get_content_type(), secrets)
        reason = f"The answer is {kind}, not an OTLP acceptance. A login page? Check the URL and the key."
        return Answer("fatal", reason)
    rejected, message = outcome
    if rejected:
        return Answer(
            "refused", f"The backend rejected {rejected} of a request's spans ({_quoted(message, secrets)})."
        )
    return Answer("accepted")


def judge_failure(response: Response, secrets: Sequence[str]) -> Answer:
    status = response.status
    default: tuple[Verdict, str] = ("failed", "See its log.")
    if 300 <= status < 400:
        place = _quoted(response.headers.get("Location", "").partition("?")[0], secrets)
        default = ("fatal", f"It redirects to {place}, which is not followed: check the URL and the key.")
    verdict, advice = _ADVICE.get(status, default)
    said = _quoted(_error_text(response), secrets)
    reason = f"The backend answered {status}{f' ({said})' if said else ''}. {advice}"
    return Answer(verdict, reason, _retry_after(response.headers.get("Retry-After", "")))


def json_object(response: Response) -> dict[str, Any] | None:
    try:
        value = msgspec.json.decode(response.body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _partial_success(response: Response) -> tuple[int, str] | None:
    """How many spans were rejected and why, or None if this is no OTLP response."""
    kind = response.headers.get_content_type()
    if not response.body:
        return None if "html" in kind else (0, "")
    if "json" in kind:
        value = json_object(response)
        if value is None or value.get("error") or value.get("errors"):
            return None
        partial = value.get("partialSuccess") or value.get("partial_success") or {}
        if not isinstance(partial, dict):
            return None
        count = str(partial.get("rejectedSpans") or partial.get("rejected_spans") or 0)
        message = partial.get("errorMessage") or partial.get("error_message") or ""
        return (int(count), str(message)) if count.isdecimal() else None
    if "protobuf" not in kind:
        return None
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    try:
        success = ExportTraceServiceResponse.FromString(response.body).partial_success
    except DecodeError:
        return None
    return success.rejected_spans, success.error_message


def _error_text(response: Response) -> str:
    if "html" in response.headers.get_content_type():
        return ""
    if value := json_object(response):
        return str(value.get("message") or value.get("detail") or value.get("error") or "")
    if "protobuf" in response.headers.get_content_type():
        from google.protobuf.message import DecodeError
        from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

        with suppress(DecodeError):
            return str(Status.FromString(response.body).message)
    return response.body[: 2**16].decode(errors="ignore")


def _quoted(text: str, secrets: Sequence[str]) -> str:
    """A server's words, fit for a terminal and the store. Some echo the credentials that they refuse."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[REDACTED]")
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()[:_MAX_QUOTE]


def _retry_after(value: str) -> float:
    if value.strip().isdecimal():
        return float(value)
    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        return 0.0
