"""An OTLP/HTTP backend on loopback that keeps what it accepts."""

import gzip
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start: int
    end: int
    attributes: dict
    events: list
    error: str | None

    def __getitem__(self, key):
        return self.attributes[key]

    def get(self, key, default=None):
        return self.attributes.get(key, default)

    def json(self, key):
        return json.loads(self.attributes[key])

    @property
    def operation(self):
        return self.get("gen_ai.operation.name")


def _python(value):
    kind = value.WhichOneof("value")
    return (
        [_python(item) for item in value.array_value.values]
        if kind == "array_value"
        else getattr(value, kind)
    )


def _attributes(owner):
    return {attribute.key: _python(attribute.value) for attribute in owner.attributes}


def spans_in(payload):
    return [
        Span(
            *(id.hex() for id in (span.trace_id, span.span_id, span.parent_span_id)),
            *(span.name, span.start_time_unix_nano, span.end_time_unix_nano, _attributes(span)),
            events=[(event.name, _attributes(event)) for event in span.events],
            error=span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
        )
        for resource in ExportTraceServiceRequest.FromString(payload).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def payload(self):
        return gzip.decompress(self.body) if self.headers.get("content-encoding") == "gzip" else self.body


@dataclass
class Reply:
    """A status of None hangs up without a word."""

    status: int | None = 200
    body: bytes = b""
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/x-protobuf"})


class Backend:
    """Replace `answer` to make it misbehave; an answer calls `keep` for what it stores."""

    def __init__(self, tls=None):
        self.requests = []
        self.kept = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.backend = self
        self._server.handle_error = lambda *_: None  # some tests kill the client
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        if (request.method, request.path) != ("POST", "/v1/traces"):
            return Reply(404)
        return self.keep(request)

    def keep(self, request):
        self.kept.append(request)
        return Reply()

    def spans(self):
        return [span for request in self.kept for span in spans_in(request.payload)]

    def roots(self):
        return sorted((span for span in self.spans() if not span.parent), key=lambda span: span.start)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        length = int(self.headers.get("Content-Length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(length))
        if len(request.body) < length:
            return
        self.server.backend.requests.append(request)
        reply = self.server.backend.answer(request)
        if reply.status is not None:
            self.send_response(reply.status)
            for name, value in (reply.headers | {"Content-Length": len(reply.body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body)

    do_GET = do_POST = _serve

    def log_message(self, *_):
        pass
