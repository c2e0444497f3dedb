"""History that was collected in an archive goes to a backend as if from its transcripts."""

import shutil

import pytest
from support import claude, foreign
from support.backend import Backend
from support.delivery import turns
from support.gateway import pairs, serving, span
from support.home import SAMPLES


def by_id(backend):
    return sorted(backend.spans(), key=lambda span: span.id)


@pytest.fixture
def archived(home):
    assert home.call("backfill", SAMPLES).code == 0


@pytest.mark.parametrize("options", [(), ("--content", "messages", "--user", "ada", "--tag", "old")])
def test_it_gives_the_spans_that_the_transcripts_give(home, backend, archived, options):
    home.backfill(backend, home.archive, *options)
    with Backend() as direct:
        home.backfill(direct, SAMPLES, *options)
    assert len(direct.spans()) > 20
    assert by_id(backend) == by_id(direct)


@pytest.mark.parametrize("archive_first", [True, False])
def test_it_shares_checkpoints_with_the_transcripts(home, backend, archived, archive_first):
    first, second = (home.archive, SAMPLES) if archive_first else (SAMPLES, home.archive)
    exported = home.backfill(backend, first).counts["exported"]
    assert home.backfill(backend, second).counts == {"unchanged": exported}


def test_a_trace_in_both_is_sent_once(home, backend, archived):
    home.backfill(backend, home.archive, SAMPLES)
    ids = [span.id for span in backend.spans()]
    assert len(ids) == len(set(ids)) > 20


def test_the_window_and_the_exclusions_hold(home, backend):
    for seed, (cwd, day) in enumerate([("/work/a", 0), ("/work/a", 5), ("/work/private", 5)]):
        claude.session(home.claude, seed, claude.LONG_AGO + day * 86_400, cwd).turn(prompt=f"{cwd} {day}")
    home.call("backfill")
    shutil.rmtree(home.claude)
    home.configure('exclude = ["/work/private"]')
    home.backfill(backend, home.archive, "--since", "2026-03-04")
    assert [root["input.value"] for root in backend.roots()] == ["/work/a 5"]


def test_a_damaged_line_is_named_and_costs_only_itself(home, backend):
    session = claude.session(home.claude)
    for _ in range(3):
        session.turn()
    home.call("backfill")
    (file,) = home.archive.iterdir()
    first, second, third = file.read_bytes().splitlines()
    file.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([first, second[:500], b"", third]))
    report = home.backfill(backend, home.archive).json
    assert (report["traces"]["exported"], [problem["line"] for problem in report["problems"]]) == (2, [2])


def sent_bytes(backend):
    return b"".join(request.payload for request in backend.kept)


@pytest.mark.parametrize("policy", ["messages", "none"])
def test_the_policy_binds_foreign_spans(home, backend, policy):
    events = [{"name": "the tool said celsius again", "attributes": pairs({"exception.message": "celsius"})}]
    facts = {"llm.prompts": ["celsius"], "note": "celsius", "input.value": '[{"content": "celsius"}]'}
    with serving(home) as gateway:
        gateway.send(
            span("it is 4 celsius now", facts, events=events, status={"code": 2, "message": "celsius"})
        )
    assert home.backfill(backend, home.archive, "--content", policy).counts == {"exported": 1}
    assert b"celsius" not in sent_bytes(backend)


def test_context_is_sent_once_and_as_it_was_first_made(home, backend):
    home.call("context", "--title", "Rounding", now=claude.LONG_AGO - 60)
    claude.session(home.claude, cwd=str(home.path)).turn()
    home.call("backfill")
    home.backfill(backend, home.archive, "--content", "none")
    with Backend() as both:
        assert home.backfill(both, home.archive, home.claude, "--content", "none").counts == {"exported": 2}
    assert by_id(backend) == by_id(both)
    assert b"grove.archive" not in sent_bytes(backend) + sent_bytes(both)


@pytest.mark.parametrize("visited", ["/work/private/x", "/work/ghp_" + "a1B2c3D4e5F6" * 3])
def test_a_step_into_an_excluded_directory_keeps_the_turn_home(home, backend, visited):
    session = claude.session(home.claude)
    session.turn(prompt="stays out")
    session.user("steps in")
    call = session.use("Bash", command="cd")
    session.fields["cwd"] = visited
    session.result(call, "ok")
    session.say("done")
    home.call("backfill")
    home.configure(f'exclude = ["{visited}"]')
    home.backfill(backend, home.archive)
    assert [root["input.value"] for root in backend.roots()] == ["stays out"]
    assert not [file for file in home.archive.iterdir() if b"ghp_" in file.read_bytes()]


def test_a_foreign_span_leaves_only_from_a_known_directory(home, backend):
    with serving(home, "--content", "none") as gateway:
        for directory in ("/work/shop", "/work/private", "."):
            gateway.send(span(directory), resource={"process.working_directory": directory})
    home.configure('exclude = ["/work/private"]')
    home.backfill(backend, home.archive)
    assert [span.name for span in backend.spans()] == ["/work/shop"]


@pytest.mark.parametrize("together", [True, False])
def test_a_copy_of_an_archived_turn_is_not_sent_again(home, backend, together):
    original = claude.session(home.claude)
    original.user("go")
    original.result(original.use("Bash", command="ls"), "x")
    start = original.path.read_text()
    original.say("done")
    home.call("backfill")
    fork = claude.session(home.claude, 1, claude.LONG_AGO + 100)
    fork.path.write_text(start.replace(original.id, fork.id))
    fork.say("another ending")
    with Backend() as direct:
        home.backfill(direct)
    original.path.unlink()
    for sources in [(home.archive, home.claude)] if together else [(home.archive,), (home.claude,)]:
        home.backfill(backend, *sources)
    assert b"another ending" in sent_bytes(backend)
    assert by_id(backend) == by_id(direct)


def test_a_sub_agent_that_outlasts_its_transcript_is_not_sent_again(home, backend):
    session = claude.session(home.claude)
    session.user("go")
    call = session.use("Agent", prompt="dig", subagent_type="Explore")
    agent = session.agent(toolUseId=call, agentType="Explore")
    agent.user("dig")
    agent.say("found")
    session.result(call, "found", toolUseResult={"agentId": agent.id, "status": "completed"})
    session.say("done")
    home.call("backfill")
    session.path.unlink()
    assert home.backfill(backend, home.archive, home.claude).counts == {"exported": 1, "inherited": 1}


@pytest.mark.parametrize("time", [2**63, str(2**63)])
def test_an_impossible_time_is_named_and_costs_only_its_span(home, backend, time):
    first, second, third = (foreign.span(number, trace=f"{number:032x}") for number in (1, 2, 3))
    foreign.store(home.archive / "app.jsonl", [first], [second | {"endTimeUnixNano": time}], [third])
    report = home.backfill(backend, home.archive).json
    assert (report["traces"]["exported"], {problem["line"] for problem in report["problems"]}) == (2, {2})


def test_a_plain_file_is_no_archive(home):
    claude.session(home.claude).turn()
    (home.path / "notes").touch()
    result = home.call("backfill", "--out", "notes")
    assert result.code and "is not a folder" in result.out + result.err


def test_a_turn_that_went_out_as_part_of_a_resume_is_not_sent_again(home, backend):
    original = claude.session(home.claude)
    original.user("Go.")
    opening = len(original.path.read_text())
    original.result(original.use("Bash", command="ls"), "loaves")
    original.say("Done.")
    home.call("backfill")
    resumed = claude.session(home.claude, 1, claude.LONG_AGO + 100)
    resumed.path.write_text(original.path.read_text()[opening:].replace(original.id, resumed.id))
    original.path.unlink()
    home.backfill(backend)
    assert home.backfill(backend, home.archive).counts == {"inherited": 1}
    assert sum(span.operation == "chat" for span in backend.spans()) == 2


def test_an_id_is_found_in_the_archive_once_its_transcript_is_gone(home, backend):
    gone, _ = turns(home, 2), turns(home, seed=1)
    home.call("backfill")
    gone.path.unlink()
    assert home.call("session", gone.id[:8], "--endpoint", backend.url, "--json").counts == {"exported": 2}
    assert home.call("stats", gone.id[:8], "--json").json["total"]["turns"] == 2
