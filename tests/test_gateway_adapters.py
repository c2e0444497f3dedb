"""What the gateway makes of Claude Code's and the AI SDK's telemetry."""

import json
import random
import re

import pytest
from support.backend import Backend, spans_in
from support.claude import Clock, Conversation
from support.gateway import PROTOBUF, captured, pairs, serving, span
from support.home import Home
from support.phoenix import phoenix  # noqa: F401
from support.waiting import eventually

NATIVE = 'content_owner = "native"'
SESSION = "20326962-ebaa-4938-9691-b000c27a801e"
BACKGROUND_SESSION = "e872e6e5-c98d-4caf-94ec-54153de7d979"


def _through(folder, config, *patterns):
    home = Home(folder)
    home.configure(config)
    with Backend() as backend, serving(home, "--endpoint", backend.url) as gateway:
        for pattern in patterns:
            gateway.replay(pattern)
    return backend


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    return _through(tmp_path_factory.mktemp("home"), "", "claude-*/*")


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return _through(tmp_path_factory.mktemp("home"), NATIVE, "claude-*/*")


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return _through(tmp_path_factory.mktemp("home"), "", "ai-sdk/*.json.gz")


def _of(backend, session, operation=None):
    spans = [span for span in backend.spans() if span["gen_ai.conversation.id"] == session]
    return sorted(
        (span for span in spans if operation in (None, span.operation)), key=lambda span: span.start
    )


def _parts(span, key):
    return [part for message in span.json(f"gen_ai.{key}.messages") for part in message["parts"]]


def test_timing_spans_hold_no_text_tokens_or_model_call(timed):
    assert len(timed.spans()) == 71
    for received in timed.spans():
        assert received["langfuse.observation.type"] == "span"
        keys = set(received.attributes)
        assert not {key for key in keys if "token" in key or "usage" in key or "cost" in key}
        assert not keys & {"gen_ai.operation.name", "model", "gen_ai.request.model", "gen_ai.tool.name"}
    for text in (b"Run the tests", b"echo ok", b"tax.py", b"All done"):
        assert not any(text in request.payload for request in timed.kept)


def test_a_timing_root_states_the_timings(timed):
    root = _of(timed, SESSION)[0]
    assert (root.name, root["input.value"]) == ("claude timing", "Timing of turn 1")
    assert root["output.value"] == (
        "1.2s in all; 5 model requests: 707ms; first token after 97ms (median), 100ms (longest); "
        "4 tool calls: 629ms; waiting for permission: 60ms"
    )
    assert all(root["input.value"] and root["output.value"] for root in timed.roots())


def test_native_turns_have_their_prompt_and_answer(native):
    assert [
        (turn["input.value"][:23], turn["output.value"], turn["grove.turn.trigger"])
        for turn in _of(native, BACKGROUND_SESSION, "invoke_agent")
    ] == [
        ("Test in the background.", "The tests are running.", "human"),
        ("<task-notification>\n<ta", "The background work has reported back.", "notification"),
        ("Thanks for that.", "Any time.", "human"),
        ("/exit", "Ended before any reply", "human"),
    ]
    assert [root["output.value"] for root in native.roots()].count("All done here.") == 3


def test_native_replies_have_their_messages_and_tokens(native):
    first, second, *_ = replies = _of(native, SESSION, "chat")
    assert first.name == "chat claude-opus-5-6"
    assert first.json("langfuse.observation.usage_details") == {
        "input": 28,
        "output": 338,
        "input_cached_tokens": 13254,
        "input_cache_creation_5m": 1828,
        "input_cache_creation_1h": 1217,
    }
    assert first["gen_ai.response.time_to_first_chunk"] == 0.096
    assert _parts(first, "input") == [{"type": "text", "content": "Run the tests, then delegate a search."}]
    assert [part.get("content") or part["arguments"]["command"] for part in _parts(first, "output")] == [
        "Testing.",
        "echo ok",
        "sh test.sh",
    ]
    assert [part["response"] for part in _parts(second, "input")] == ["ok", "Shell command failed"]
    assert [reply["gen_ai.usage.input_tokens"] for reply in replies] == [16327, 28776, 11610, 28202, 26696]
    assert [reply["grove.agent.depth"] for reply in replies] == [0, 0, 1, 1, 0]
    assert {span.operation for span in native.spans() if span.get("gen_ai.usage.input_tokens")} == {"chat"}


@pytest.mark.parametrize("session", [SESSION, "71517439-7690-42f5-b666-e75a570de5d0"])
def test_native_calls_have_replays_shape(native, session):
    echo, tests, agent, _ = _of(native, session, "execute_tool")
    assert echo.json("gen_ai.tool.call.arguments") == {"command": "echo ok"}
    assert echo.json("gen_ai.tool.call.result") == {"content": "ok"}
    assert (echo["grove.shell.result"], echo["grove.shell.outcome"], echo.error) == (
        "captured",
        "unknown",
        None,
    )
    assert (tests["grove.shell.result"], tests["grove.shell.outcome"]) == ("redacted", "failed")
    assert tests.error == "Shell command failed"
    assert agent.json("gen_ai.tool.call.arguments")["prompt"] == "Find where the tax rate is set."
    assert agent["gen_ai.tool.call.result"] == "In tax.py."


def test_events_and_spans_join_in_either_order_across_a_crash(home, backend, native):
    home.configure(NATIVE)
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.replay("claude-json/*-logs.*")
        gateway.process.kill()
        gateway.process.wait()
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.replay("claude-json/*-traces.*")
        eventually(backend.roots)
    assert {span.id: span for span in backend.spans()} == {span.id: span for span in _of(native, SESSION)}


@pytest.mark.parametrize(("config", "replayed"), [("", 1), (NATIVE, 0)])
def test_replay_leaves_native_sessions_alone(home, backend, config, replayed):
    home.configure(config)
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.replay("claude-json/*")
    transcript = home.claude / f"projects/shop/{SESSION}.jsonl"
    transcript.parent.mkdir(parents=True)
    conversation = Conversation(transcript, Clock(), 1, sessionId=SESSION, cwd="/work/shop")
    conversation.user("Hello")
    conversation.say("Hello to you")
    assert home.backfill(backend).json["traces"]["exported"] == replayed
    assert home.backfill(backend, "--header", "x-project-name=other").counts == {"exported": 1}


def test_sdk_tokens_stand_once_on_model_calls(sdk):
    counted = [span for span in sdk.spans() if any("usage" in key for key in span.attributes)]
    assert sorted((span.operation, span["gen_ai.usage.input_tokens"]) for span in counted) == [
        *[("chat", 120)] * 12,
        *[("embeddings", 3)] * 3,
    ]
    assert len([span for span in sdk.spans() if span.operation == "embeddings"]) == 3
    assert not [key for span in sdk.spans() for key in span.attributes if key.startswith("ai.usage")]
    assert {span["langfuse.observation.usage_details"] for span in counted if span.operation == "chat"} == {
        '{"input":120,"output":15,"input_cached_tokens":0}',
        '{"input":20,"output":15,"input_cached_tokens":70,"input_cache_creation":30}',
    }


def test_every_sdk_version_reads_the_same(sdk):
    def all_of(operation, *keys):
        return {
            (span.name, *(span[key] for key in keys)) for span in sdk.spans() if span.operation == operation
        }

    assert all_of("invoke_agent", "input.value", "output.value") == {
        (f"invoke_agent {name}", "Weather in Oslo?", "It is 4 C in Oslo.") for name in ("ask", "ask-stream")
    }
    assert all_of("execute_tool", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result") == {
        ("execute_tool weather", '{"city":"Oslo"}', '{"celsius":4}')
    }
    assert {reply[:2] for reply in all_of("chat", "gen_ai.provider.name")} == {
        ("chat claude-sonnet-4-5", "anthropic")
    }
    assert len(all_of("chat", "gen_ai.output.messages")) == 2
    assert all(root["input.value"] and root["output.value"] for root in sdk.roots())
    assert len([span for span in sdk.spans() if span.get("gen_ai.conversation.id") == "s-1"]) == 10


def _metadata(**providers):
    return {"ai.response.providerMetadata": json.dumps(providers)}


# The provider, what the SDK says beside 10 output tokens, and the input, cache reads and writes, and output.
SPELLINGS = [
    (
        "openai",
        {"ai.usage.promptTokens": 100} | _metadata(openai={"cachedPromptTokens": 60}),
        (100, 60, 0, 10),
    ),
    (
        "anthropic",
        {"ai.usage.promptTokens": 100}
        | _metadata(anthropic={"cacheReadInputTokens": 60, "cacheCreationInputTokens": 5}),
        (165, 60, 5, 10),
    ),
    ("openai", {"ai.usage.inputTokens": 100, "ai.usage.cachedInputTokens": 60}, (100, 60, 0, 10)),
    ("anthropic", {"ai.usage.inputTokens": 100, "ai.usage.cachedInputTokens": 60}, (160, 60, 0, 10)),
    (
        "anthropic",
        {"ai.usage.inputTokens": 100, "ai.usage.cachedInputTokens": 60}
        | _metadata(anthropic={"usage": {"input_tokens": 40}}),
        (100, 60, 0, 10),
    ),
    (
        "anthropic",
        {"ai.usage.inputTokens": 100, "ai.usage.inputTokenDetails.cacheReadTokens": 60},
        (100, 60, 0, 10),
    ),
    (
        "openai",
        {"ai.usage.inputTokens": 100, "ai.usage.reasoningTokens": 4, "ai.usage.totalTokens": 110},
        (100, 0, 0, 10),
    ),
    (
        "google",
        {"ai.usage.inputTokens": 100, "ai.usage.reasoningTokens": 4, "ai.usage.totalTokens": 114},
        (100, 0, 0, 14),
    ),
    ("openai", {"gen_ai.usage.prompt_tokens": "100"}, (100, 0, 0, 10)),
]


def test_every_usage_spelling_counts_each_token_once(home, backend):
    common = {"ai.operationId": "ai.generateText.doGenerate", "gen_ai.usage.output_tokens": 10}
    with serving(home, "--endpoint", backend.url) as gateway:
        for case, (provider, usage, _) in enumerate(SPELLINGS):
            gateway.send(
                span(attributes=common | usage | {"ai.model.provider": f"{provider}.chat", "case": case})
            )
    names = ("input_tokens", "cache_read.input_tokens", "cache_creation.input_tokens", "output_tokens")
    assert {
        span["case"]: tuple(span[f"gen_ai.usage.{name}"] for name in names) for span in backend.spans()
    } == {case: expected for case, (_, _, expected) in enumerate(SPELLINGS)}


def test_an_sdk_shell_tool_is_a_shell_call(home, backend):
    call = {
        "ai.operationId": "ai.toolCall",
        "ai.toolCall.args": '{"command": ["bash", "-lc", "make test"]}',
        "ai.toolCall.result": '{"stdout": "1 failed", "stderr": "", "exitCode": 2}',
    }
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(
            *(span(attributes=call | {"ai.toolCall.name": name}) for name in ("bash", "bash_history"))
        )
    shell, other = sorted(backend.spans(), key=lambda span: span.name)
    assert shell.json("gen_ai.tool.call.arguments") == {"command": "make test"}
    assert shell.json("gen_ai.tool.call.result") == {"content": "1 failed"}
    assert (shell["grove.shell.outcome"], shell["grove.shell.exit_code"], shell.error) == (
        "failed",
        2,
        "Exit code 2",
    )
    assert other.get("grove.tool.category") is None


@pytest.mark.parametrize(
    "config", ["", 'content = "none"', NATIVE, f'{NATIVE}\ncontent = "messages"', f"{NATIVE}\nmax_text = 200"]
)
def test_stamping_twice_is_stamping_once(home, backend, config):
    once = _through(home.path, config, "claude-*/*", "ai-sdk/*.json.gz", "codex/02*")
    with serving(home, "--endpoint", backend.url) as gateway:
        for request in once.kept:
            assert gateway.post(request.payload, kind=PROTOBUF)[0] == 200
    assert {span.id: span for span in backend.spans()} == {span.id: span for span in once.spans()}


def test_codex_leaves_the_counting_to_replay(tmp_path):
    spans = _through(tmp_path, NATIVE, "codex/*").spans()
    assert len(spans) == 611
    assert not [key for span in spans for key in span.attributes if key.startswith("gen_ai.usage")]
    assert sum(span.get("codex.usage.input_tokens", 0) for span in spans) == 17633


ODD_TEXTS = [
    "",
    "\0",
    "[",
    "null",
    "[1]",
    "[[]]",
    '{"command": 1}',
    '[{"role": 1, "parts": [1, {"type": []}]}]',
]
ODD_JSON = [
    f'[{{"role": "user", "parts": [{{"n": {odd}}}]}}]' for odd in ("9" * 30, "[" * 400 + "]" * 400, "1e999")
]
ODD_VALUES = [
    *ODD_TEXTS,
    *ODD_JSON,
    "x" * 40_000,
    -1,
    2**63 - 1,
    0.5,
    True,
    [],
    [1],
    ["a"],
    [1, "a"],
    {"a": {}},
]


def _garble(node, draw):
    if isinstance(node, list):
        return [_garble(item, draw) for item in node]
    if not isinstance(node, dict):
        return node
    if "key" in node and draw.random() < 0.2:
        return pairs({node["key"]: draw.choice(ODD_VALUES)})[0]
    return {key: _garble(value, draw) for key, value in node.items()}


@pytest.mark.parametrize("config", ["", NATIVE, f'{NATIVE}\ncontent = "messages"'])
def test_attributes_of_the_wrong_type_lose_no_span(home, backend, config):
    home.configure(config)
    draw = random.Random(config)
    names = ["claude-json/002-logs", "claude-json/001-traces", "ai-sdk/v4", "ai-sdk/v7-genai"]
    with serving(home, "--endpoint", backend.url) as gateway:
        for round in range(6):
            for name in names:
                text = captured(f"{name}.json.gz").decode()
                body = json.loads(re.sub(r'("traceId": ?")\w{4}', rf"\g<1>{round:04x}", text))
                path = "/v1/logs" if "logs" in name else "/v1/traces"
                assert gateway.post(_garble(body, draw), path)[:2] == (200, b"{}")
    assert len({(span.trace, span.id) for span in backend.spans()}) == 6 * (18 + 10 + 14)


@pytest.mark.parametrize("config", ["", NATIVE])
def test_the_archive_shows_a_session_and_counts_its_tokens_once(home, config):
    home.configure(config)
    with serving(home) as gateway:
        gateway.replay("claude-json/*")
    shown, stats = home.run("show", SESSION[:8], COLUMNS=120), home.run("stats")
    assert ("All done here." if config else "Timing of turn 1") in shown.out
    assert ("96.4k" in stats.out) == bool(config)


def test_every_capture_reads_well_in_phoenix(home, phoenix):  # noqa: F811
    home.configure(NATIVE)
    with serving(home, "--endpoint", phoenix.url, "--header", "x-project-name=gateway") as gateway:
        gateway.replay("*/*.gz")
    protobuf = spans_in(captured("claude-protobuf/001-traces.pb.gz"))
    spans = phoenix.wait_for(71 + 34 + 611, "gateway")
    assert {span.id for span in protobuf} <= {span["context"]["span_id"] for span in spans}
    assert {span["span_kind"] for span in spans} == {"AGENT", "LLM", "TOOL", "EMBEDDING", "CHAIN"}
    roots = [span for span in spans if not span["parent_id"]]
    replies = [span["attributes"] for span in spans if span["span_kind"] == "LLM"]
    assert (len(roots), len(replies)) == (32, 34)
    for root in roots:
        assert root["attributes"]["input.value"] and root["attributes"]["output.value"]
    for reply in replies:
        assert reply["llm.token_count.prompt"] == reply["gen_ai.usage.input_tokens"]
        assert reply["llm.model_name"].startswith("claude-")


def test_codexs_internal_traces_are_no_turns(home):
    with serving(home) as gateway:
        gateway.replay("codex/*")
    assert len(list(home.archive.glob("*.jsonl"))) > 0
    assert home.call("stats", "--json").json["total"]["turns"] == 0
