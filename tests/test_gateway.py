"""`serve` as an OTLP/HTTP receiver."""

import codecs
import gzip
import json
import socket
import zlib

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support.backend import Backend
from support.gateway import JSON, PROTOBUF, captured, pairs, request, serving, span
from support.home import Home

from grove_replay.gateway.launch import is_serving, native_environment
from grove_replay.settings import Options, resolve

LIMIT = 16 * 2**20


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with serving(Home(tmp_path_factory.mktemp("home"))) as gateway:
        yield gateway


def test_takes_every_framing(home, backend):
    def body(name):
        return json.dumps(request(span(name)), indent=1).encode()

    with serving(home, "--endpoint", backend.url) as gateway:
        answers = [
            gateway.post(body("plain"), kind=f"{JSON}; charset=utf-8"),
            gateway.post(gzip.compress(body("gzip")), Content_Encoding="gzip"),
            gateway.post(zlib.compress(body("deflate")), Content_Encoding="deflate"),
            gateway.post(iter(body("chunked").splitlines())),
            gateway.post(codecs.BOM_UTF8 + body("windows").replace(b"\n", b"\r\n")),
            gateway.post(body("half \ud83d")),
        ]
    assert [answer[:2] for answer in answers] == [(200, b"{}")] * 6
    names = {"plain", "gzip", "deflate", "chunked", "windows", "half ?"}
    assert {span.name for span in backend.spans()} == names


def test_both_encodings_give_the_same_spans(tmp_path):
    received = []
    for name, kind in (("v7-genai.json.gz", JSON), ("v7-genai.pb.gz", PROTOBUF)):
        with Backend() as backend, serving(Home(tmp_path / name), "--endpoint", backend.url) as gateway:
            status, _, headers = gateway.post(captured(f"ai-sdk/{name}"), kind=kind)
        assert (status, headers.get_content_type()) == (200, kind)
        received.append({span.id: span for span in backend.spans()})
    assert len(received[0]) == 14
    assert received[0] == received[1]


@pytest.mark.parametrize(
    ("body", "options", "status", "words"),
    [
        (b"{}", {"Origin": "https://example.com"}, 403, "web pages"),
        (b"{}", {"Origin": "null"}, 403, "web pages"),
        (b"{}", {"Sec_Fetch_Site": "cross-site"}, 403, "web pages"),
        (b"{}", {"Host": "example.com:4319"}, 403, "localhost"),
        (b"{}", {"kind": "text/plain"}, 415, "content type"),
        (b"{}", {"Content_Encoding": "br"}, 415, "content encoding"),
        (b"{}", {"Content_Encoding": "gzip"}, 400, "not valid gzip"),
        (zlib.compress(b"{}")[:-5], {"Content_Encoding": "deflate"}, 400, "not valid deflate"),
        (b'{\n"resourceSpans": [', {}, 400, "line 2"),
        (b"[]", {}, 400, "not an object"),
        (b'{"resourceSpans": 3}', {}, 400, "not OTLP"),
        (b'{"resourceSpans": [3]}', {}, 400, "not OTLP"),
        pytest.param(b"[" * 100_000, {}, 400, "not OTLP", id="deep"),
        (b"\xff\xff\xff", {"kind": PROTOBUF}, 400, "not OTLP"),
        (b"", {"Content_Length": str(LIMIT + 1)}, 413, "16 MiB"),
        pytest.param(
            gzip.compress(b" " * (LIMIT + 1), 1), {"Content_Encoding": "gzip"}, 413, "16 MiB", id="packed"
        ),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_refuses_with_a_reason(shared, body, options, status, words):
    answer = shared.post(body, **options)
    assert answer[0] == status
    assert words.encode() in answer[1]
    assert shared.post({})[0] == 200


def test_a_chunked_body_has_the_same_limit(shared):
    assert shared.post(iter([b" " * LIMIT, b"{}"]))[0] == 413


def test_an_invalid_span_costs_only_itself(home, backend):
    invalid = [span(spanId="xyz"), span(traceId="0" * 32), span(endTimeUnixNano=str(2**64 - 1))]
    with serving(home, "--endpoint", backend.url) as gateway:
        status, body, _ = gateway.post(request(span("good"), *invalid))
    assert (status, json.loads(body)["partialSuccess"]["rejectedSpans"]) == (200, "3")
    assert [span.name for span in backend.spans()] == ["good"]


def test_metrics_and_strangers_logs_are_dropped(home, backend):
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.replay("*/*-metrics.*")
        gateway.replay("codex/*-logs.*")
    assert not backend.requests


def _unusual_span():
    link = {"traceId": "ab" * 16, "spanId": "cd" * 8, "attributes": pairs({"why": "retry"})}
    event = {"name": "cache miss", "timeUnixNano": "5", "attributes": pairs({"size": 3})}
    attributes = {"ratio": 0.5, "ports": [80, 443], "cart": {"items": 2}, "session.id": "s-9"}
    return span("GET /cart", attributes, kind=2, status={"code": 1}, links=[link], events=[event])


def test_other_spans_pass_through(home, backend):
    with serving(home, "--endpoint", backend.url, "--tag", "team", "--user", "u-7") as gateway:
        gateway.send(_unusual_span(), resource={"process.pid": 12})
    (group,) = ExportTraceServiceRequest.FromString(backend.kept[0].payload).resource_spans
    raw, (received,) = group.scope_spans[0].spans[0], backend.spans()
    assert {
        pair.key: pair.value.string_value or pair.value.int_value for pair in group.resource.attributes
    } == {
        "service.name": "shop",
        "process.pid": 12,
    }
    assert (raw.name, raw.kind, raw.status.code) == ("GET /cart", 2, 1)
    assert [(link.span_id.hex(), link.attributes[0].key) for link in raw.links] == [("cd" * 8, "why")]
    assert received.events == [("cache miss", {"size": 3})]
    assert (
        received.attributes.items()
        >= {
            "ratio": 0.5,
            "ports": [80, 443],
            "cart": '{"items":2}',
            "otel.scope.name": "shop",
            "gen_ai.conversation.id": "s-9",
            "grove.source": "native_otlp",
            "user.id": "u-7",
            "langfuse.trace.tags": ["grove", "team"],
        }.items()
    )


def test_the_archive_keeps_kinds_and_links(home):
    with serving(home) as gateway:
        gateway.send(_unusual_span())
    line = json.loads((home.archive / "otlp-s-9.jsonl").read_text())
    (stored,) = line["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert (stored["kind"], stored["status"], len(stored["events"])) == (2, {"code": 1}, 1)
    assert stored["links"] == _unusual_span()["links"]


def test_a_sender_cannot_choose_the_archives_path(home):
    with serving(home) as gateway:
        gateway.send(span(attributes={"grove.agent.kind": "../up", "session.id": "../../up"}))
    assert [path.parent for path in home.path.rglob("*.jsonl")] == [home.archive]


def test_workspace_facts_are_spelled_as_replay_spells_them(home, backend):
    facts = {"grove.workspace.id": "w1", "grove.title": "Fix tax", "grove.phase": "review"}
    resource = facts | {"grove.ticket.ids": "SHOP-1,SHOP-2", "grove.worktree": "/work/shop"}
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span("claude_code.tool", resource), span(), resource=resource)
    for received in backend.spans():
        assert received.attributes.items() >= (resource | {"grove.ticket.ids": ["SHOP-1", "SHOP-2"]}).items()
        assert {"project:shop", "ticket:SHOP-1", "ticket:SHOP-2"} <= set(received["langfuse.trace.tags"])
    assert len(backend.spans()) == 2


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_is_not_its_own_destination(home, host):
    port = _free_port()
    result = home.run("serve", "--port", port, "--endpoint", f"http://{host}:{port}")
    assert result.code == 2
    assert "the gateway itself" in result.err


def test_variables_that_name_it_are_for_the_agents(home):
    port = _free_port()
    with serving(home, port=port, OTEL_EXPORTER_OTLP_ENDPOINT=f"http://localhost:{port}") as gateway:
        assert str(home.archive) in gateway.greeting
    assert "not the destination" in gateway.result.err


def test_a_port_and_a_queue_have_one_gateway(home):
    with serving(home) as gateway:
        same_port, same_queue = (home.run("serve", "--port", port) for port in (gateway.port, 0))
    assert (same_port.code, same_queue.code) == (2, 2)
    assert "--port" in same_port.err
    assert "Another gateway" in same_queue.err


def test_only_a_gateway_counts_as_serving(shared, backend):
    ports = shared.port, int(backend.url.rpartition(":")[2])
    assert [is_serving(port) for port in ports] == [True, False]


@pytest.mark.parametrize(
    ("owner", "content", "prompts", "tools"),
    [
        ("transcript", "all", "0", "0"),
        ("native", "all", "1", "1"),
        ("native", "messages", "1", "0"),
        ("native", "none", "0", "0"),
    ],
)
def test_agents_are_asked_only_for_text_that_is_kept(home, owner, content, prompts, tools):
    home.configure(f'content_owner = "{owner}"\ncontent = "{content}"')
    variables = native_environment(5000, resolve(Options(), {"GROVE_REPLAY_CONFIG": str(home.config)}))
    assert (variables["OTEL_LOG_USER_PROMPTS"], variables["OTEL_LOG_TOOL_CONTENT"]) == (prompts, tools)
    assert variables["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] == "http://127.0.0.1:5000/v1/traces"
    assert variables["OTEL_EXPORTER_OTLP_LOGS_HEADERS"] == ""
