"""A running `serve`, the captured requests, and requests made to order."""

import gzip
import json
import re
import secrets
import signal
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from support.home import finish

CAPTURES = Path(__file__).parents[1] / "otlp"
JSON, PROTOBUF = "application/json", "application/x-protobuf"
START = 1_780_000_000 * 10**9


class Gateway:
    def __init__(self, process):
        self.process = process
        self.greeting = process.stdout.readline()
        found = re.search(r"127\.0\.0\.1:(\d+),", self.greeting)
        assert found, finish(process)
        self.port = int(found[1])

    def post(self, body, path="/v1/traces", kind=JSON, **headers):
        """The answer's status, body and headers."""
        headers = {"Content-Type": kind} | {name.replace("_", "-"): text for name, text in headers.items()}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST", path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def send(self, *spans, **options):
        assert self.post(request(*spans, **options))[:2] == (200, b"{}")

    def replay(self, pattern):
        """Post the captures whose paths match, in the order in which they were made."""
        paths = sorted(CAPTURES.glob(pattern))
        assert paths
        for path in paths:
            name = next((name for name in ("logs", "metrics") if name in path.name), "traces")
            kind = PROTOBUF if ".pb" in path.suffixes else JSON
            answer = self.post(path.read_bytes(), f"/v1/{name}", kind, Content_Encoding="gzip")
            assert answer[0] == 200 and answer[1] in (b"", b"{}"), (path, answer)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.result = finish(self.process)
        return self.result


@contextmanager
def serving(home, *args, port=0, **env):
    """On the way out it is stopped, and must have delivered everything, unless the test stopped it."""
    process = home.start("serve", "--port", port, *args, **env)
    try:
        gateway = Gateway(process)
        yield gateway
        if process.poll() is None:
            assert gateway.stop().code == 0, gateway.result
    finally:
        process.kill()
        process.wait()


def captured(path):
    return gzip.decompress((CAPTURES / path).read_bytes())


def _value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {
        {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value
    }


def pairs(attributes):
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def span(name="work", attributes=None, **fields):
    """In OTLP/JSON, and the root of a trace of its own unless `fields` say otherwise."""
    ids = {"traceId": secrets.token_hex(16), "spanId": secrets.token_hex(8)}
    times = {"startTimeUnixNano": str(START), "endTimeUnixNano": str(START + 10**9)}
    return {"name": name, "kind": 1, "attributes": pairs(attributes or {})} | ids | times | fields


def request(*spans, resource=None, scope="shop"):
    group = {"resource": {"attributes": pairs({"service.name": "shop"} | (resource or {}))}}
    return {"resourceSpans": [group | {"scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}]}]}
