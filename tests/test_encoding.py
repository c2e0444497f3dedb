"""The hand-written encodings say what the SDK's encoder says."""

import base64
import json

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource

from grove_replay.delivery.otlp_json import JsonEncoding
from grove_replay.delivery.protobuf import ProtobufEncoding
from grove_replay.delivery.sdk import readable_span
from grove_replay.model import Shared, Span, SpanEvent, Trace

RESOURCE = {"service.name": "grove-replay", "deployment.environment.name": "tést"}

# Lengths on either side of each step in the size of a varint.
texts = st.text(max_size=8) | st.builds(
    str.__mul__, st.sampled_from("aé"), st.integers(110, 135) | st.integers(16_360, 16_390)
)
values = (
    texts
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(-1e9, 1e9)
    | st.lists(texts, min_size=1, max_size=3)
)
times = st.integers(1, 2**63 - 1)
span_ids = st.integers(1, 2**64 - 1).map("{:016x}".format)


def attributes(prefix):
    return st.dictionaries(st.text(max_size=5).map(prefix.__add__), values, min_size=1, max_size=4)


spans = st.builds(
    Span,
    *(texts, span_ids, st.just("") | span_ids, times, times, attributes("own")),
    *(attributes(prefix).map(Shared) for prefix in ("trait", "identity", "label")),
    client=st.booleans(),
    error=st.none() | st.text(min_size=1),
    events=st.lists(st.builds(SpanEvent, texts, times, attributes("event")), max_size=2),
)
traces = st.builds(
    Trace, st.just("0a" * 16), st.just("claude"), st.just("s"), st.lists(spans, min_size=1, max_size=3)
)


def by_the_sdk(trace):
    resource = Resource(RESOURCE)
    return encode_spans([readable_span(trace, span, resource) for span in trace.spans])


def from_protobuf(trace):
    encoding = ProtobufEncoding(RESOURCE)
    return ExportTraceServiceRequest.FromString(encoding.unpack(encoding.pack(encoding.encode(trace).chunks)))


def from_json(trace):
    """OTLP/JSON is protobuf's JSON, but for its hex ids."""
    (line,) = JsonEncoding(RESOURCE).encode(trace).chunks
    assert line.index(b"\n") == len(line) - 1
    request = json.loads(line)
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    return ParseDict(request, ExportTraceServiceRequest())


def comparable(request):
    """Less what carries no meaning: an empty status, and the flag that a parent is not remote."""
    for span in request.resource_spans[0].scope_spans[0].spans:
        span.flags = 0
        span.status.SetInParent()
    return request


@given(traces)
def test_protobuf_decodes_to_what_the_sdk_encodes(trace):
    assert from_protobuf(trace) == by_the_sdk(trace)


def test_every_length_around_a_step_in_a_varints_size():
    sizes = [*range(300), *range(16_300, 16_400)]
    spans = [
        Span(
            "n", "0b" * 8, "", 1, 2, {"own": "a" * size}, *[Shared({})] * 3, payloads=[("json", b"1" * size)]
        )
        for size in sizes
    ]
    trace = Trace("0a" * 16, "claude", "s", spans)
    assert from_protobuf(trace) == by_the_sdk(trace)


def test_every_number_around_a_step_in_a_varints_size():
    numbers = [step + offset for step in (0, 2**7, 2**14, 2**15, 2**21) for offset in range(-130, 130)]
    spans = [Span("n", "0b" * 8, "", 1, 2, {"count": number}, *[Shared({})] * 3) for number in numbers]
    trace = Trace("0a" * 16, "claude", "s", spans)
    assert from_protobuf(trace) == by_the_sdk(trace)


def test_values_that_only_compare_equal_keep_their_own_bytes():
    events = [SpanEvent("e", 1, {"number": value}) for value in (0, 0.0, -0.0, False)]
    span = Span("n", "0b" * 8, "", 1, 2, {}, *[Shared({})] * 3, events=events)
    trace = Trace("0a" * 16, "claude", "s", [span])
    assert from_protobuf(trace) == by_the_sdk(trace)


@given(traces)
def test_json_decodes_to_what_the_sdk_encodes(trace):
    assert comparable(from_json(trace)) == comparable(by_the_sdk(trace))


@pytest.mark.parametrize("encoding", [ProtobufEncoding, JsonEncoding])
def test_the_fingerprint_covers_all_but_the_resource_and_the_labels(encoding):
    def fingerprint(resource="a", own="a", trait="a", identity="a", label="a", end=2):
        shared = (Shared({"t": trait}), Shared({"i": identity}), Shared({"l": label}))
        trace = Trace("0a" * 16, "claude", "s", [Span("n", "0b" * 8, "", 1, end, {"o": own}, *shared)])
        return encoding({"r": resource}).encode(trace).fingerprint

    assert fingerprint() == fingerprint(resource="b") == fingerprint(label="longer")
    changed = [fingerprint(own="b"), fingerprint(trait="b"), fingerprint(identity="b"), fingerprint(end=3)]
    assert len({fingerprint(), *changed}) == 5
