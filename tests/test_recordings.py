"""What the real CLIs wrote, against what their scripted model is known to have done."""

import json
import shutil
from collections import Counter

import pytest
from support.replay import AFTER_THE_RECORDINGS, RECORDINGS, recorded, replay, transcript_folders

NAMES = sorted(path.parent.relative_to(RECORDINGS).as_posix() for path in RECORDINGS.glob("*/*/truth.json"))
BUCKETS = ("input", "output", "cache_read", "cache_creation")


def truth_of(name):
    truth = json.loads((RECORDINGS / name / "truth.json").read_bytes())
    for key, shown in truth.get("transcript_shows", {}).items():
        truth[key] |= shown
    return truth


def tokens_of(reply):
    """In the truth's terms, where the buckets do not overlap."""
    read, written = (reply.get(f"gen_ai.usage.cache_{kind}.input_tokens", 0) for kind in ("read", "creation"))
    fresh = reply.get("gen_ai.usage.input_tokens", 0) - read - written
    return dict(zip(BUCKETS, (fresh, reply.get("gen_ai.usage.output_tokens", 0), read, written), strict=True))


def check_turns(spans, truth):
    opened = truth["human_turns"] - len(truth.get("queued_prompts", ()))
    assert spans.roots.each("grove.turn.trigger").count("human") == opened
    for prompt in truth.get("queued_prompts", ()):
        assert sum(prompt in text for text in spans.roots.each("input.value")) == 1
    assert all(root["input.value"] and root["output.value"] for root in spans.roots)


def check_replies(spans, truth):
    replies = spans.replies
    assert len(replies) == truth["generations"]
    for bucket in BUCKETS:
        assert sum(tokens_of(reply)[bucket] for reply in replies) == (truth["tokens"] or {}).get(bucket, 0)
    by_id = {reply.get("gen_ai.response.id"): reply for reply in replies}
    if "message_ids" in truth:
        assert by_id.keys() == set(truth["message_ids"])
    for served in truth["replies"]:
        if reply := by_id.get(served.get("message_id") or served.get("response_id") or ""):
            assert reply["gen_ai.response.model"] == served["model"]
            if "transcript_shows" not in truth:
                assert tokens_of(reply) == {bucket: served["tokens"][bucket] for bucket in BUCKETS}
        makers = {spans.call(id).parent for id in served["tool_call_ids"]}
        assert len(makers) <= 1 and (not reply or makers <= {reply.id})


def check_calls(spans, truth):
    made = [call["gen_ai.tool.call.id"] for call in spans.calls if not call.get("grove.tool.nested")]
    assert sorted(made) == sorted(truth["tool_call_ids"] + truth.get("server_tool_call_ids", []))
    for cell, codes in truth.get("shell_nested", {}).items():
        inside = [call for call in spans.calls if call.parent == spans.call(cell).id]
        assert [call["grove.shell.exit_code"] for call in inside if call.get("grove.tool.category")] == codes


def check_exit_codes(spans, truth, harness):
    late = {
        facts["gen_ai.tool.call.id"]: facts["grove.shell.exit_code"]
        for span in spans
        for _, facts in span.events
        if "grove.shell.exit_code" in facts
    }
    for id, code in truth["shell"].items():
        call = spans.call(id)
        assert call["grove.tool.category"] == "shell"
        found = call.get("grove.shell.exit_code", late.get(id))
        if code is None:
            assert call["grove.shell.outcome"] != "succeeded"
            assert harness == "claude" or found in (None, *truth.get("shell_reported", {}).get(id, ()))
        elif harness == "claude" and found is None:  # it records no 0, and no 1 from the likes of grep
            assert code in (0, 1) and call["grove.shell.outcome"] in ("unknown", "pending")
        else:
            assert found == code


def check_agents(spans, truth):
    own = [agent for agent in spans.agents if not agent.get("grove.agent.housekeeping")]
    assert {agent["gen_ai.agent.id"] for agent in own} == truth["spawns"].keys()
    assert max((agent["grove.agent.depth"] for agent in own), default=0) == truth["max_depth"]
    for id, call in truth["spawns"].items():
        first = min(spans.agent(id), key=lambda run: run.start)
        assert first["grove.agent.attachment"] == ("spawn_tool" if call else "turn_window")
        assert first.parent == (spans.call(call) if call else spans.root_of(first)).id
    for call, id in truth.get("resumed_by", {}).items():
        assert spans.call(call).id in [run.parent for run in spans.agent(id)]


def check_attribution(spans, truth):
    """Each Codex reply is in the trace of the turn that caused it."""
    turns = [root.trace for root in spans.roots if root["grove.turn.trigger"] == "human"]
    found = Counter(turns.index(reply.trace) + 1 for reply in spans.replies if reply.trace in turns)
    assert found <= Counter(reply["human_turn"] for reply in truth["replies"])


@pytest.mark.parametrize("name", NAMES)
def test_recording_matches_its_truth(home, backend, name):
    spans, truth, harness = recorded(home, backend, name), truth_of(name), name.partition("/")[0]
    check_turns(spans, truth)
    check_replies(spans, truth)
    check_calls(spans, truth)
    check_exit_codes(spans, truth, harness)
    check_agents(spans, truth)
    if harness == "codex":
        check_attribution(spans, truth)


@pytest.mark.parametrize("name", [name for name in NAMES if (RECORDINGS / name / "before").is_dir()])
def test_a_rollout_that_codex_rewrites_is_not_sent_again(home, backend, name):
    def install(recording):
        shutil.rmtree(home.codex, ignore_errors=True)
        for folder in transcript_folders(recording):
            shutil.copytree(folder, home.codex / folder.name)

    install(RECORDINGS / name / "before")
    earlier = replay(home, backend, now=AFTER_THE_RECORDINGS)
    install(RECORDINGS / name)
    assert home.backfill(backend, now=AFTER_THE_RECORDINGS).code == 0
    calls = [span["gen_ai.tool.call.id"] for span in backend.spans() if span.operation == "execute_tool"]
    prompts = [root["input.value"] for root in backend.roots()]
    assert earlier and len(set(prompts)) == len(prompts)
    assert len(set(calls)) == len(calls) and set(calls) >= set(truth_of(name)["tool_call_ids"])
