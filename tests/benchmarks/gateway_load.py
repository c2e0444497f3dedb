"""Load on `serve`: the rate that it holds, and a minute with the backend down half the time.

Run `python tests/benchmarks/gateway_load.py [SECONDS [SPANS_PER_SECOND]]` for the second. It needs `ps`.
"""

import gzip
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.backend import Backend, Reply, Request
from support.gateway import PROTOBUF, Gateway, captured, serving
from support.home import Home

# Of the AI SDK capture's 14 spans. OpenTelemetry's exporters send up to 512 spans at a time.
COPIES = 18
OUTAGE_SECONDS = 10


class Sink(Backend):
    """Keeps only span ids. While it is down, it hangs up on every request."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: set[bytes] = set()
        self.count = 0
        self.is_down = False

    def answer(self, request: Request) -> Reply:
        self.requests.clear()
        if self.is_down:
            return Reply(None)
        ids = [span.span_id for span in _spans(ExportTraceServiceRequest.FromString(request.payload))]
        self.ids.update(ids)
        self.count += len(ids)
        return Reply()


def _spans(request: ExportTraceServiceRequest) -> list:
    return [span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans]


def _requests() -> Iterator[tuple[bytes, list[bytes]]]:
    """Bodies with their span ids: the capture over and over, with new ids each time."""
    capture, draw = captured("ai-sdk/v7-genai.pb.gz"), random.Random(1).randbytes
    spans = _spans(ExportTraceServiceRequest.FromString(capture))
    old_ids = sorted({id for span in spans for id in (span.trace_id, span.span_id)})
    while True:
        copies, span_ids = [], []
        for _ in range(COPIES):
            copy, new = capture, {id: draw(len(id)) for id in old_ids}
            for old, id in new.items():
                copy = copy.replace(old, id)
            copies.append(copy)
            span_ids += [new[span.span_id] for span in spans]
        yield gzip.compress(b"".join(copies), 1), span_ids


@contextmanager
def _rig() -> Iterator[tuple[Gateway, Sink]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Sink() as sink,
        serving(Home(folder), "--endpoint", sink.url) as gateway,
    ):
        yield gateway, sink


def _post(gateway: Gateway, body: bytes) -> bool:
    return gateway.post(body, kind=PROTOBUF, Content_Encoding="gzip")[0] == 200


def spans_per_second(seconds: float) -> float:
    """From the first request until the backend has the last span, with one sender that never pauses."""
    acknowledged: set[bytes] = set()
    with _rig() as (gateway, sink):
        began = time.monotonic()
        for body, ids in _requests():
            if _post(gateway, body):
                acknowledged.update(ids)
            if time.monotonic() > began + seconds:
                break
        while len(sink.ids) < len(acknowledged) and time.monotonic() < began + 3 * seconds + 30:
            time.sleep(0.01)
        elapsed = time.monotonic() - began
    if sink.ids != acknowledged:
        raise RuntimeError(f"{len(acknowledged - sink.ids)} acknowledged spans did not arrive")
    return len(acknowledged) / elapsed


def _megabytes(pid: int) -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) // 1024


def outages(seconds: float = 60, rate: float = 1000) -> bool:
    """Prints what was lost and how memory went. Returns whether nothing was lost."""
    acknowledged: set[bytes] = set()
    memory, offered = {}, 0
    with _rig() as (gateway, sink):
        began = time.monotonic()
        for body, ids in _requests():
            time.sleep(max(began + offered / rate - time.monotonic(), 0))
            if (elapsed := time.monotonic() - began) > seconds:
                break
            sink.is_down = elapsed // OUTAGE_SECONDS % 2 == 0
            offered += len(ids)
            if _post(gateway, body):
                acknowledged.update(ids)
            memory[elapsed // 5] = _megabytes(gateway.process.pid)
        sink.is_down = False
    lost = len(acknowledged - sink.ids)
    print(f"{offered:,} spans offered, {len(acknowledged):,} acknowledged, {lost:,} lost")
    print(f"{sink.count - len(sink.ids):,} arrived twice")
    print("Resident MB every 5 s:", *memory.values())
    return not lost


if __name__ == "__main__":
    sys.exit(not outages(*map(float, sys.argv[1:])))
