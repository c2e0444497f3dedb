"""What may leave through the gateway, and what it may store."""

import json
import stat

import pytest
from support.backend import Reply
from support.gateway import captured, pairs, request, serving, span

NATIVE = 'content_owner = "native"'
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
PROMPTS = [b"Run the tests", b"All done here", b"Weather in Oslo", b"It is 4 C", b"sunny day", b"Be brief"]
TOOL_TEXTS = [b"echo ok", b"test.sh", b"RATE", b"celsius", b"Shell command failed", b"tax rate is set"]


def _everywhere(text):
    """Spans with this text in each place where a sender can put some."""
    messages = [
        {"role": "tool", "parts": [{"type": "text", "content": text}]},
        {"role": "tool", "content": text},
        {"role": "assistant", "tool_calls": [{"function": {"arguments": text}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": text}]},
    ]
    attributes = {
        "llm.prompts": [text],
        "note": text,
        "nested": {"deep": [{"deeper": text}]},
        "input.value": json.dumps(messages),
        "output.value": [text],
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": json.dumps(messages)[:-3],
        "gen_ai.tool.call.arguments": {"path": text},
        "gen_ai.tool.call.result": [text],
    }
    more = {
        "status": {"code": 2, "message": text},
        "events": [{"name": f"the tool said {text}", "attributes": pairs({"exception.message": text})}],
        "links": [{"traceId": "ab" * 16, "spanId": "cd" * 8, "attributes": pairs({"note": text})}],
    }
    spans = [
        span(f"the tool said {text}", attributes, **more),
        span("claude_code.tool", attributes | {"tool_name": "Bash", "full_command": text}, **more),
        span("claude_code.tool.execution", {"error": text}, **more),
        span(attributes=attributes | {"ai.operationId": "ai.toolCall", "ai.toolCall.args": text}, **more),
    ]
    return request(*spans, resource={"process.command_args": ["agent", text]})


def _stored(home):
    return b"".join(path.read_bytes() for path in home.state.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("policy", "gone", "kept"),
    [
        ("all", [], PROMPTS + TOOL_TEXTS),
        ("messages", TOOL_TEXTS, PROMPTS),
        ("none", PROMPTS + TOOL_TEXTS, []),
    ],
)
def test_the_policy_binds_every_span(home, backend, policy, gone, kept):
    home.configure(NATIVE)
    with serving(home, "--endpoint", backend.url, "--content", policy) as gateway:
        gateway.replay("*/*.gz")
        assert gateway.post(_everywhere("celsius"))[0] == 200
        stored = _stored(home)
    sent = b"".join(request.payload for request in backend.kept)
    assert [text for text in gone if text in sent or text in stored] == []
    assert [text for text in kept if text not in sent] == []
    assert sum(span["gen_ai.usage.output_tokens"] for span in backend.spans() if span.operation == "chat") > 0


def test_secrets_are_masked_before_they_are_stored(home, backend):
    home.configure(f"{NATIVE}\npatience = 0.2")
    backend.answer = lambda _: Reply(503)
    ids = {SECRET: 1, "gen_ai.tool.call.id": SECRET, "session.id": SECRET, "grove.title": SECRET}
    named = {"ai.request.headers.authorization": "Bearer Zq8vLm2Xw9Rt4Kp7"}
    with serving(home, "--endpoint", backend.url) as gateway:
        assert gateway.post(_everywhere(SECRET))[0] == 200
        gateway.send(span(attributes=ids | named), span("claude_code.tool", ids), resource=ids, scope=SECRET)
        for name in ("001-traces", "002-logs"):
            body = captured(f"claude-json/{name}.json.gz")
            for text in (b"echo ok", b"Run the tests", b"All done", b"Shell command", b"ShellError"):
                body = body.replace(text, SECRET.encode())
            assert gateway.post(body, f"/v1/{name[4:]}")[0] == 200
        stored = _stored(home)
        gateway.stop()
    assert b"[REDACTED:" in stored
    for everything in (stored, _stored(home), b"".join(sent.payload for sent in backend.requests)):
        assert SECRET.encode() not in everything
        assert b"Zq8vLm2Xw9Rt4Kp7" not in everything
    assert not [path for path in home.state.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_stricter_policy_binds_what_is_already_queued(home, backend):
    home.configure("patience = 0.2")
    backend.answer = lambda _: Reply(503)
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span(attributes={"note": "celsius"}))
        gateway.stop()
    home.configure('content = "none"')
    backend.answer = backend.keep
    with serving(home, "--endpoint", backend.url):
        pass
    assert [span["note"] for span in backend.spans()] == ["[withheld]"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", {"/work/shop", "/work/payroll/tax", "/play", ".", ""}),
        ('exclude = ["/work/payroll"]', {"/work/shop", "/play"}),
        ('include = ["/work"]\nexclude = ["/work/payroll"]', {"/work/shop"}),
    ],
)
def test_include_and_exclude_fail_closed(home, backend, config, expected):
    home.configure(config)
    with serving(home, "--endpoint", backend.url) as gateway:
        for directory in ("/work/shop", "/work/payroll/tax", "/play", ".", ""):
            resource = {"grove.worktree": directory} if directory else {}
            status, body, _ = gateway.post(request(span(directory), resource=resource))
            assert (status, b"rejectedSpans" in body) == (200, directory not in expected)
    assert {span.name for span in backend.spans()} == expected


def test_a_flag_or_a_key_names_a_secret_of_any_type(home, backend):
    named = {
        "process.command_args": ["deploy", "--password", "Zq8vLm2Xw9Rt4Kp7"],
        "langfuse.observation.metadata.api_key": "Zq8vLm2Xw9Rt4Kp7",
        "gen_ai.request.api_key": "Zq8vLm2Xw9Rt4Kp7",
        "db.password": 84716253,
    }
    counts = {"gen_ai.request.max_tokens": 128_000, "created_at": 1_780_000_000_000}
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span(attributes=named | counts))
    (sent,) = backend.spans()
    mask = "[REDACTED:secret]"
    assert [sent[key] for key in named] == [["deploy", "--password", mask], mask, mask, mask]
    assert {key: sent[key] for key in counts} == counts


def test_a_new_exclusion_binds_what_is_already_queued(home, backend):
    home.configure("patience = 0.2")
    backend.answer = lambda _: Reply(503)
    with serving(home, "--endpoint", backend.url) as gateway:
        for directory in ("/work/shop", "/work/payroll", "."):
            gateway.send(span(directory), resource={"cwd": directory})
        gateway.stop()
    home.configure('exclude = ["/work/payroll"]')
    backend.answer = backend.keep
    with serving(home, "--endpoint", backend.url):
        pass
    assert [span.name for span in backend.spans()] == ["/work/shop"]
