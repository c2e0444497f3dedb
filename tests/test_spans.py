"""What spans say, and in whose words."""

import importlib
import json

import pytest
from support import claude
from support.home import SAMPLES

from grove_replay.traces import vocabulary

PAYLOADS = ("input.value", "output.value", "gen_ai.input.messages", "gen_ai.output.messages")
PAYLOADS += ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result")


def constants(module):
    return {value for name, value in vars(module).items() if name.isupper() and isinstance(value, str)}


def test_the_standard_keys_are_spelled_as_the_conventions_spell_them():
    pytest.importorskip(
        "opentelemetry.semconv.version", minversion="0.67b0"
    )  # older ones lack the newer keys
    package = "opentelemetry.semconv._incubating.attributes"
    modules = {
        name: importlib.import_module(f"{package}.{name}_attributes")
        for name in ("gen_ai", "error", "user", "service")
    }
    standard = set().union(*map(constants, modules.values()))
    ours = {key for key in constants(vocabulary) if key.partition(".")[0] in modules}
    # The conventions are renaming `cache_creation` to this, and the package has yet to follow.
    assert ours - standard <= {vocabulary.CACHE_WRITE_TOKENS}
    operations = {operation.value for operation in modules["gen_ai"].GenAiOperationNameValues}
    assert {vocabulary.INVOKE_AGENT, vocabulary.CHAT, vocabulary.EXECUTE_TOOL} <= operations


def test_every_key_that_is_sent_is_in_the_vocabulary(home, backend):
    home.backfill(backend, SAMPLES)
    sent = {
        key
        for span in backend.spans()
        for facts in (span.attributes, *(facts for _, facts in span.events))
        for key in facts
    }
    projections = {vocabulary.METADATA_PREFIX + key.replace(".", "_") for key in constants(vocabulary)}
    assert len(sent) > 50
    assert sent - constants(vocabulary) - projections == set()


def test_a_turn_in_full(home, backend):
    session = claude.session(home.claude)
    session.user("Is the build green?")
    call = session.use("Bash", command="make check", description="Check")
    session.result(call, "Exit code 2\nno", error=True)
    usage = claude.USAGE | {
        "cache_creation": {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 100}
    }
    session.reply(
        {"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "No."}, id="msg_2", usage=usage
    )
    home.backfill(backend, "--user", "ada", "--tag", "demo", "--attr", "team=pastry")
    root, first, tool, last = backend.spans()
    assert [(span.name, span.parent) for span in (root, first, tool, last)] == [
        ("invoke_agent claude", ""),
        ("chat claude-sonnet-4-5", root.id),
        ("execute_tool Bash", first.id),
        ("chat claude-sonnet-4-5", root.id),
    ]
    common = {
        key: value
        for key, value in root.attributes.items()
        if all(span.get(key) == value for span in (first, tool))
    }
    metadata = "langfuse.observation.metadata.grove_"
    assert common == {
        "langfuse.session.id": session.id,
        "gen_ai.conversation.id": session.id,
        "langfuse.trace.name": "invoke_agent claude",
        "langfuse.trace.tags": ["agent:claude", "branch:main", "demo", "grove", "project:bakery"],
        "gen_ai.agent.id": session.id,
        "gen_ai.agent.name": "claude",
        "grove.agent.version": "2.1.200",
        "grove.worktree": "/work/bakery",
        "user.id": "ada",
        "team": "pastry",
        "grove.source": "transcript",
        f"{metadata}source": "transcript",
        "grove.agent.kind": "claude",
        f"{metadata}agent_kind": "claude",
        "grove.agent.depth": 0,
        f"{metadata}agent_depth": 0,
        "grove.project": "bakery",
        f"{metadata}project": "bakery",
        "grove.branch": "main",
        f"{metadata}branch": "main",
    }
    assert (root["input.value"], root["output.value"]) == ("Is the build green?", "No.")
    assert (root[f"{metadata}turn_trigger"], root[f"{metadata}turn_outcome"]) == ("human", "completed")
    assert [span["langfuse.observation.type"] for span in (root, first, tool)] == [
        "agent",
        "generation",
        "tool",
    ]
    assert (tool.json("gen_ai.tool.call.arguments"), tool.error) == ({"command": "make check"}, "Exit code 2")
    assert (tool[f"{metadata}shell_outcome"], tool[f"{metadata}shell_exit_code"]) == ("failed", 2)
    response = {"type": "tool_call_response", "id": call, "response": "Exit code 2\nno"}
    assert last.json("gen_ai.input.messages") == [{"role": "tool", "parts": [response]}]
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "No."}]
    assert last.json("gen_ai.output.messages") == [
        {"role": "assistant", "parts": parts, "finish_reason": "stop"}
    ]
    assert (last["gen_ai.usage.input_tokens"], last["gen_ai.usage.output_tokens"]) == (7 + 900 + 120, 40)
    assert last.json("langfuse.observation.usage_details") == {
        "input": 7,
        "output": 40,
        "input_cached_tokens": 900,
        "input_cache_creation_5m": 20,
        "input_cache_creation_1h": 100,
    }
    assert last.start == last.end


def test_langfuses_buckets_add_up_to_the_nested_counts(home, backend):
    home.backfill(backend, SAMPLES)
    metered = [span for span in backend.spans() if "gen_ai.usage.input_tokens" in span.attributes]
    assert {(span.operation, span["grove.agent.kind"]) for span in metered} == {
        ("chat", "claude"),
        ("chat", "codex"),
    }
    for span in metered:
        total = span["gen_ai.usage.input_tokens"] + span["gen_ai.usage.output_tokens"]
        assert sum(span.json("langfuse.observation.usage_details").values()) == total


@pytest.mark.parametrize("limit", [200, 333, 16_000])
def test_no_payload_passes_the_limit_or_stops_being_json(home, backend, limit):
    long = 'é"\n\x01' * 9000
    session = claude.session(home.claude)
    session.user(long)
    inputs = [{"command": long}, {"a": long, "path": "kept"}, {"rows": list(range(9000))}, {"big": 2**70}] + [
        {}
    ] * 700
    calls = [
        {"type": "tool_use", "id": f"t{n}", "name": "Edit" if n else "Bash", "input": it}
        for n, it in enumerate(inputs)
    ]
    session.reply({"type": "text", "text": long}, *calls, stop="tool_use")
    for number, call in enumerate(calls):
        session.result(call["id"], long if number < 3 else "ok")
    session.say(long)
    home.backfill(backend, "--max-text", limit)
    spans = backend.spans()
    assert len(spans) == 3 + len(calls)
    for span in spans:
        assert all(len(span.get(key, "")) <= limit for key in PAYLOADS)
        assert all(json.loads(span.get(key, "{}")) is not None for key in PAYLOADS[2:5])
    root, reply, shell, edit = spans[:4]
    assert reply.json("gen_ai.output.messages")[0]["finish_reason"] == "tool_call"
    assert root["input.value"] == long[: limit - len("…[cut]")] + "…[cut]"
    assert (shell["grove.shell.result"], shell.json("gen_ai.tool.call.result")["content"][-6:]) == (
        "truncated",
        "…[cut]",
    )
    assert edit.json("gen_ai.tool.call.arguments")["path"] == "kept"


def test_a_message_carries_only_the_start_of_a_result(home, backend):
    claude.session(home.claude).turn(output="x" * 5000)
    home.backfill(backend)
    *_, tool, reply = backend.spans()
    assert len(tool.json("gen_ai.tool.call.result")["content"]) == 5000
    assert len(reply.json("gen_ai.input.messages")[0]["parts"][0]["response"]) == 1000
