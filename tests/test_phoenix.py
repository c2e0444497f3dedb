"""Against a real Phoenix."""

import sqlite3
from contextlib import closing

import pytest
from support.delivery import faultless, ids, large_turn, turns
from support.home import SAMPLES
from support.phoenix import phoenix as phoenix


def send(home, phoenix, project, *args):
    return home.call(*args, "--endpoint", phoenix.url, "--header", f"x-project-name={project}", "--json")


def held(spans):
    return sorted((span["context"]["trace_id"], span["context"]["span_id"]) for span in spans)


def test_a_backfill_reads_back_complete(home, phoenix):
    turns(home, 12, seed="complete")
    whole = ids(faultless(home))
    assert send(home, phoenix, "whole", "status", "--check").json["connection"] == "ok"
    assert send(home, phoenix, "whole", "backfill").counts == {"exported": 12}
    assert held(phoenix.wait_for(len(whole), "whole")) == whole
    assert send(home, phoenix, "whole", "verify").counts == {"complete": 12}


def test_repair_restores_what_was_queued_when_it_stopped(home, phoenix):
    session = turns(home, 2, seed="queued")
    send(home, phoenix, "queued", "backfill")
    phoenix.wait_for(8, "queued")
    large_turn(session, calls=5)
    session.turn()
    # With its database locked, Phoenix accepts spans that it can only queue.
    with closing(sqlite3.connect(phoenix.folder / "phoenix.db", timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert send(home, phoenix, "queued", "backfill").counts == {"exported": 2, "unchanged": 2}
        phoenix.kill()
    phoenix.start()
    found = send(home, phoenix, "queued", "verify")
    assert (found.code, found.counts) == (1, {"complete": 2, "incomplete": 2})
    assert [gap["reason"] for gap in found.json["gaps"]] == ["just sent"] * 2
    repaired = send(home, phoenix, "queued", "verify", "--repair", "--since", "2026-01-01")
    assert (repaired.code, repaired.counts) == (0, {"complete": 2, "repaired": 2})
    whole = ids(faultless(home))
    assert held(phoenix.wait_for(len(whole), "queued")) == whole
    assert send(home, phoenix, "queued", "verify").counts == {"complete": 4}


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_sample_is_a_session_of_nested_traces(home, phoenix, harness):
    report = send(home, phoenix, harness, "backfill", SAMPLES / harness).json
    spans = {span["context"]["span_id"]: span for span in phoenix.wait_for(report["spans"], harness)}

    def lineage(span):
        return [*(lineage(spans[span["parent_id"]]) if span["parent_id"] else []), span["span_kind"]]

    assert ["AGENT", "LLM", "TOOL", "AGENT", "LLM", "TOOL", "AGENT", "LLM"] in map(lineage, spans.values())
    for span in spans.values():
        facts = span["attributes"]
        if span["span_kind"] == "AGENT":
            assert facts["input.value"] and facts["output.value"]
        if span["span_kind"] == "LLM":
            assert facts["llm.model_name"]
            assert facts["llm.token_count.prompt"] > 0 and facts["llm.token_count.completion"] > 0
    (session,) = phoenix.get(f"/v1/projects/{harness}/sessions")["data"]
    assert len(session["traces"]) == report["traces"]["exported"] == 3
