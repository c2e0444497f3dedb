"""A workspace's facts: on turns, in context spans, and in the environment of an agent."""

import json
import signal
import sys
from urllib.parse import unquote

import pytest
from support import claude
from support.claude import LONG_AGO
from support.home import finish

HOUR = 3600
KEYS = ("grove.workspace.id", "grove.title", "grove.ticket.ids", "grove.phase")


@pytest.fixture
def session(home):
    return claude.session(home.claude, cwd=str(home.path / "app"))


def state(home, *options, at=LONG_AGO - HOUR):
    result = home.call("context", *options, now=at)
    assert result.code == 0, result.err


def of_source(backend, source):
    return sorted(
        (span for span in backend.spans() if span["grove.source"] == source), key=lambda span: span.start
    )


def test_context_keeps_what_is_left_out_and_clears_what_is_empty(home):
    state(home, "--title", "Rounding", "--ticket", "B-2,A-1", "--phase", "plan", "--todos", "3/7")
    state(home, "--phase", "", "--status", "Green")
    shown = home.call("context", "--json").json
    facts = {key: shown[key] for key in ("title", "tickets", "phase", "status", "todos")}
    assert facts == {
        "title": "Rounding",
        "tickets": ["A-1", "B-2"],
        "phase": "",
        "status": "Green",
        "todos": [3, 7],
    }
    assert "A-1, B-2" in home.call("context").out


@pytest.mark.parametrize(
    "options", [("--todos", "7/3"), ("--todos", "some"), ("--dir", "nowhere"), ("--title", "x" * 30_000)]
)
def test_a_wrong_fact_is_refused(home, options):
    assert home.call("context", *options).code == 2
    assert home.call("context", "--json").json["id"] is None


def test_a_turn_has_the_facts_of_its_start_so_a_change_degrades_nothing(home, backend, session):
    session.turn()
    state(home, "--title", "Rounding", "--ticket", "A-1", "--phase", "plan", at=LONG_AGO + HOUR)
    session.clock.now = LONG_AGO + 2 * HOUR
    session.turn()
    home.backfill(backend)
    state(home, "--phase", "build", at=LONG_AGO + 2 * HOUR + 1)
    session.turn()
    assert home.backfill(backend).counts == {"exported": 2, "unchanged": 3}
    spans = of_source(backend, "transcript")
    assert [span.get("grove.phase") for span in spans] == [None] * 4 + ["plan"] * 4 + ["build"] * 4
    assert spans[-1]["grove.ticket.ids"] == ["A-1"]
    assert spans[-1]["langfuse.trace.tags"] == [
        "agent:claude",
        "branch:main",
        "grove",
        "project:app",
        "ticket:A-1",
    ]


def test_the_innermost_workspace_counts_and_a_neighbour_does_not(home, backend, session):
    for name, title in (("", "Outer"), ("app", "Inner"), ("ap", "Neighbour")):
        (home.path / name).mkdir(exist_ok=True)
        state(home, "--dir", home.path / name, "--title", title)
    session.turn()
    home.backfill(backend)
    assert {span["grove.title"] for span in of_source(backend, "transcript")} == {"Inner"}


def test_each_change_is_one_span_in_the_sessions_one_context_trace(home, backend, session):
    session.turn()
    state(home, "--title", "Rounding", "--description", "Cents are lost.", "--ticket", "A-1")
    home.backfill(backend)
    for minute in (1, 2):  # the second time restates the first
        state(home, "--phase", "build", "--status", "Red", "--todos", "3/7", at=LONG_AGO + 60 * minute)
    home.backfill(backend)
    assert home.backfill(backend).counts == {"unchanged": 3}
    first, second = of_source(backend, "context")
    assert (second.trace, second.parent, second.end) == (first.trace, first.id, second.start)
    assert first["input.value"] == second["input.value"] == "Rounding\n\nCents are lost.\n\nTickets: A-1"
    assert (first["output.value"], second["output.value"]) == (
        "No report yet",
        "Status: Red\nPhase: build\nTo-dos: 3 of 7 done",
    )
    assert second["gen_ai.conversation.id"] == session.id


def test_a_change_in_the_window_brings_its_older_root(home, backend, session):
    session.turn()
    state(home, "--title", "Rounding")
    state(home, "--phase", "build", at=LONG_AGO + 9 * 86_400)
    home.backfill(backend, "--since", "2026-03-08")
    root, change = of_source(backend, "context")
    assert change.parent == root.id


def test_each_session_has_a_context_trace_of_its_own(home, backend, session):
    session.turn()
    claude.session(home.claude, seed=1, cwd=str(home.path)).turn()
    claude.session(home.claude, seed=2, cwd="/elsewhere").turn()
    state(home, "--title", "Rounding")
    home.backfill(backend)
    assert len({span.trace for span in of_source(backend, "context")}) == 2


def test_a_context_span_has_not_one_word_of_the_transcript(home, backend, session):
    texts = {"prompt": "quince", "command": "medlar", "output": "damson", "answer": "greengage"}
    session.turn(**texts)
    state(home, "--title", "Rounding")
    home.backfill(backend)
    assert [text for text in texts.values() if text in repr(of_source(backend, "transcript"))] == list(
        texts.values()
    )
    (span,) = of_source(backend, "context")
    assert [text for text in texts.values() if text in repr(span)] == []


def test_a_workspace_with_no_facts_has_no_context_trace(home, backend, session):
    session.turn()
    state(home, "--title", "")
    assert home.backfill(backend).counts == {"exported": 1}


def test_context_spans_pass_through_the_archive_once(home, backend, session):
    session.turn()
    for hour, phase in enumerate(["plan", "build"]):
        state(home, "--phase", phase, at=LONG_AGO + hour * HOUR)
        home.call("backfill")
    assert home.backfill(backend, home.archive).counts == {"exported": 3}
    assert home.backfill(backend).counts == {"unchanged": 3}
    assert [span["grove.phase"] for span in of_source(backend, "context")] == ["plan", "build"]


def test_a_secret_in_a_fact_is_masked(home, backend, session):
    session.turn()
    token = "ghp_" + "aB3dE6gH9jK2" * 3
    state(home, "--title", f"Rotate {token}", "--status", f"Used {token}")
    home.backfill(backend)
    assert token not in repr(backend.spans())
    assert backend.spans()[0]["grove.title"] == "Rotate [REDACTED:github-token]"


def test_a_line_cut_short_by_a_crash_costs_only_itself(home):
    state(home, "--title", "Rounding")
    with (home.archive.parent / "workspaces.jsonl").open("a") as history:
        history.write('\n{"directory": "/wo')
    state(home, "--phase", "plan")
    shown = home.call("context", "--json").json
    assert (shown["title"], shown["phase"]) == ("Rounding", "plan")


def test_run_and_replay_spell_every_workspace_key_alike(home, backend):
    show = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    options = ["--title", "Tax, 100% = é", "--ticket", "A-1", "--ticket", "B-2", "--phase", "plan"]
    result = home.run(
        "run", *options, "--", *show, now=LONG_AGO - HOUR, OTEL_RESOURCE_ATTRIBUTES="team=a,grove.phase=old"
    )
    pairs = [pair.split("=") for pair in json.loads(result.out)["OTEL_RESOURCE_ATTRIBUTES"].split(",")]
    launched = {key: unquote(value) for key, value in pairs}
    assert (launched.pop("team"), len(pairs)) == ("a", len(launched) + 1)
    claude.session(home.claude, cwd=str(home.path)).turn()
    home.backfill(backend)
    span = of_source(backend, "transcript")[0]
    ours = {key: span[key] for key in (*KEYS, "grove.worktree")}
    assert launched == ours | {"grove.ticket.ids": ",".join(ours["grove.ticket.ids"])}


def test_run_passes_on_the_exit_code_and_the_arguments(home):
    result = home.run("run", "--", "sh", "-c", 'echo "$1"; exit 42', "sh", "--json")
    assert (result.code, result.out) == (42, "--json\n")


def test_run_passes_on_signals(home):
    process = home.start(
        "run", "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    )
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGTERM)
    assert finish(process).code == 9


def test_run_names_a_command_that_does_not_exist(home):
    result = home.run("run", "--", "no-such-agent")
    assert (result.code, "no-such-agent" in result.err) == (127, True)


def test_run_native_starts_nothing_unless_the_gateway_is_there(home, backend):
    result = home.run("run", "--native", "--port", backend.url.rpartition(":")[2], "--", "echo", "started")
    assert (result.code, result.out) == (2, "")
    assert "serve" in result.err


def test_facts_are_masked_before_they_are_stored_or_shown(home):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    result = home.call("context", "--description", f"use {secret}", "--ticket", secret)
    stored = (home.archive.parent / "workspaces.jsonl").read_text()
    for text in (result.out, stored):
        assert "use [REDACTED:" in text and secret not in text


def test_all_that_follows_the_agents_name_is_the_agents(home):
    script = "import sys; print(*sys.argv[1:])"
    result = home.run("run", "--title", "Mine", sys.executable, "-c", script, "-n", "--title", "x")
    assert (result.code, result.out) == (0, "-n --title x\n")
