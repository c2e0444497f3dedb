"""The OTLP/HTTP endpoints."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from xxhash import xxh3_128_digest

from grove_replay.errors import StoreError
from grove_replay.gateway import wire
from grove_replay.gateway.launch import GREETING, HEALTH_PATH, LOCAL_NAMES
from grove_replay.gateway.spool import Spool
from grove_replay.gateway.stamping import Stamper

# Both as sent and unpacked.
MAX_BODY_BYTES = 16 * 2**20

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_BODIES_IN_MEMORY = 8
_BODY_SECONDS = 30
_TOO_LARGE = f"A request holds at most {MAX_BODY_BYTES // 2**20} MiB. Export smaller batches."
_INVALID = "Spans with no valid trace id, span id or time were left out."


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Receiver:
    def __init__(self, stamper: Stamper, spool: Spool, warn: Callable[[str], None]) -> None:
        self._stamper = stamper
        self._spool = spool
        self._warn = warn
        self._worker = ThreadPoolExecutor(1)
        self._room = asyncio.Semaphore(_BODIES_IN_MEMORY)
        self.app = web.Application(client_max_size=MAX_BODY_BYTES + 1, middlewares=[self._guard])
        self.app.router.add_get(HEALTH_PATH, self._health)
        self.app.router.add_post("/v1/{signal:traces|logs|metrics}", self._export)

    def close(self) -> None:
        self._worker.shutdown()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # A page can post to loopback, and can have its own host's name resolve to it.
            host = (
                request.host.lower() if request.host.endswith("]") else request.host.lower().rsplit(":", 1)[0]
            )
            is_page = "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none"
            if is_page or host.strip("[]") not in LOCAL_NAMES:
                raise Refusal(403, "The gateway takes requests for localhost, and none from web pages.")
            return await handler(request)
        except Refusal as refusal:
            self._warn(f"A request got {refusal.status}: {refusal}")
            response = _answer(request, Status(message=str(refusal)), refusal.status)
            if refusal.status == 503:
                response.headers["Retry-After"] = "1"
            return response

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text=f"{GREETING}\n")

    async def _export(self, request: web.Request) -> web.Response:
        if request.content_type not in (_JSON, _PROTOBUF):
            raise Refusal(415, f"The content type must be {_PROTOBUF} or {_JSON}.")
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise Refusal(413, _TOO_LARGE)
        signal, packing = request.match_info["signal"], request.headers.get("Content-Encoding", "").lower()
        async with self._room:
            try:
                body = await asyncio.wait_for(request.read(), _BODY_SECONDS)
            except web.HTTPRequestEntityTooLarge as error:
                raise Refusal(413, _TOO_LARGE) from error
            except (TimeoutError, ConnectionError, web.RequestPayloadError) as error:
                raise Refusal(408, "The body did not arrive whole.") from error
            partial = await asyncio.get_running_loop().run_in_executor(
                self._worker, self._store, signal, body, packing, request.content_type == _JSON
            )
        # With nothing rejected, the answer is the same empty message for every signal.
        return _answer(request, ExportTraceServiceResponse(**partial))

    def _store(self, signal: str, body: bytes, packing: str, is_json: bool) -> dict[str, Any]:
        """Returns only when what it takes is on the disk."""
        if signal == "metrics":
            return {}
        try:
            if self._spool.is_full():
                raise Refusal(503, "The queue is full, since the destination is down or slow.")
            body, invalid = _unpacked(body, packing), 0
            if signal == "traces":
                instalments, invalid = wire.read_traces(body, is_json)
                intake = self._stamper.take_spans(instalments)
            else:
                intake = self._stamper.take_events(wire.read_logs(body, is_json))
            if intake.ready or intake.held or intake.notes:
                self._spool.put(intake, xxh3_128_digest(body))
        except wire.Malformed as error:
            raise Refusal(400, str(error)) from error
        except (StoreError, OSError) as error:
            raise Refusal(503, str(error)) from error
        if reason := " ".join(filter(None, (intake.reason, _INVALID if invalid else ""))):
            self._warn(reason)
            return {"partial_success": {"rejected_spans": intake.rejected + invalid, "error_message": reason}}
        return {}


def _unpacked(body: bytes, packing: str) -> bytes:
    try:
        if packing == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif packing == "deflate":
            stream = zlib.decompressobj()
            body = stream.decompress(body, MAX_BODY_BYTES + 1)
            if not stream.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError
        elif packing not in ("", "identity"):
            raise Refusal(415, "The content encoding must be gzip, deflate or none.")
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, f"The body is not valid {packing}.") from error
    if len(body) > MAX_BODY_BYTES:
        raise Refusal(413, _TOO_LARGE)
    return body


def _answer(request: web.Request, message: Message, status: int = 200) -> web.Response:
    if request.content_type == _PROTOBUF:
        return web.Response(status=status, body=message.SerializeToString(), content_type=_PROTOBUF)
    return web.json_response(json_format.MessageToDict(message), status=status)
