"""Forks, resumes and moves copy history. Each reply is sent once, under the session where it happened."""

import json
import shutil

import pytest
from support import claude, codex
from support.claude import LONG_AGO
from support.replay import AFTER_THE_RECORDINGS, RECORDINGS, Spans, afresh, replay, send

SESSION = "gen_ai.conversation.id"


def records(conversation):
    return [json.loads(line) for line in conversation.path.read_bytes().splitlines()]


def fork(home, original, seed, lines=slice(None), **changes):
    """A copy that nothing marks, unless `changes` does. Its first timed record is the fork's own."""
    copy = claude.session(home.claude, seed, start=original.clock.now + 10)
    start = {"type": "queue-operation", "operation": "dequeue", "timestamp": copy.clock.tick()}
    copied = [record for record in records(original) if "uuid" in record][lines]
    written = [record | {"sessionId": copy.id} | changes for record in (start, *copied)]
    copy.path.write_text("".join(f"{json.dumps(record)}\n" for record in written))
    copy.record("attachment", parentUuid=copied[-1]["uuid"])
    return copy


def turns(spans):
    return [(root["input.value"], root[SESSION]) for root in spans.roots]


@pytest.fixture
def original(home):
    main = claude.session(home.claude)
    main.turn("First")
    main.turn("Second")
    return main


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("changes", [{}, {"requestId": "req_new"}])
def test_a_copied_turn_is_inherited(home, backend, original, seed, changes):
    copy = fork(home, original, seed, **changes)
    copy.turn("Third")
    result, spans = send(home, backend)
    assert turns(spans) == [("First", original.id), ("Second", original.id), ("Third", copy.id)]
    assert result.counts == {"exported": 3, "inherited": 2}


def test_of_two_equally_old_files_the_lower_id_is_the_original(home, backend, original):
    twin = claude.session(home.claude, 1)
    twin.path.write_text(original.path.read_text().replace(original.id, twin.id))
    assert set(replay(home, backend).each(SESSION)) == {min(original.id, twin.id)}


def test_naming_only_the_copy_sends_only_its_own_turns(home, backend, original):
    copy = fork(home, original, 1)
    copy.turn("Third")
    assert turns(replay(home, backend, copy.path)) == [("Third", copy.id)]


def test_a_copy_is_sent_when_its_original_is_gone(home, backend, original):
    copies = [fork(home, original, seed) for seed in (1, 2)]
    original.path.unlink()
    owner = min(copy.id for copy in copies)
    assert turns(replay(home, backend)) == [("First", owner), ("Second", owner)]


def test_a_marked_copy_is_sent_under_its_gone_original(home, backend, original):
    copy = fork(home, original, 1, requestSessionId=original.id)
    copy.turn("Third")
    original.path.unlink()
    assert turns(replay(home, backend)) == [
        ("First", original.id),
        ("Second", original.id),
        ("Third", copy.id),
    ]


@pytest.mark.parametrize("lines", [slice(None), slice(4, None), slice(5, None), slice(6)])
@pytest.mark.parametrize("original_is", ["on disk", "sent and gone"])
def test_a_copy_of_any_stretch_adds_only_its_own_turn(home, backend, original, lines, original_is):
    if original_is == "sent and gone":
        replay(home, backend)
    copy = fork(home, original, 1, lines)
    copy.turn("Third")
    if original_is == "sent and gone":
        original.path.unlink()
    replay(home, backend)
    spans = Spans(backend.spans())
    assert (spans.roots.each("input.value"), len(spans.replies)) == (["First", "Second", "Third"], 6)


def test_a_copy_of_a_copy_from_mid_history_is_known_too(home, backend, original):
    copy = fork(home, original, 1, slice(4, None))
    copy.turn("Third")
    for seed in (2, 3, 4):
        fork(home, copy, seed, slice(4, None))
    assert replay(home, backend).roots.each("input.value") == ["First", "Second", "Third"]


def test_what_was_sent_first_stays_the_original(home, backend, original):
    fork(home, original, 1)
    kept = original.path.read_bytes()
    original.path.unlink()
    assert len(replay(home, backend).roots) == 2
    original.path.write_bytes(kept)
    result, spans = send(home, backend)
    assert (spans, result.counts) == ([], {"unchanged": 2, "inherited": 2})


def test_a_turn_that_goes_on_in_a_fork_adds_only_the_new_replies(home, backend, original):
    copy = fork(home, original, 1, slice(7))
    copy.say("Another ending.")
    spans = replay(home, backend)
    assert spans.roots.each("grove.turn.trigger") == ["human", "human", "continuation"]
    assert spans.replies.each(SESSION) == [original.id] * 4 + [copy.id]


def test_a_side_question_adds_only_its_own_reply(home, backend, original):
    aside = original.agent()
    copied = [record | aside.fields | {"requestId": "req_new"} for record in records(original)]
    aside.path.write_text("".join(f"{json.dumps(record)}\n" for record in copied))
    aside.user("By the way?")
    aside.say("Yes.")
    spans = replay(home, backend)
    assert (spans.roots.each("input.value"), len(spans.replies)) == (["First", "Second", "By the way?"], 5)


def test_a_stale_copy_of_a_childs_rollout_changes_nothing(home, backend, tmp_path):
    main = codex.session(home.codex)
    main.start("Delegate")
    agent = main.spawn("Count")
    agent.finish("Three.")
    main.output(main.use("send_input", target=agent.id), "{}")
    agent.start("Recount", parent=main)
    stale = agent.path.read_bytes()
    agent.finish("Four.")
    main.finish("Four.")
    expected = afresh(tmp_path / "other", home.codex)
    (home.codex / "archived_sessions").mkdir()
    (home.codex / "archived_sessions" / agent.path.name).write_bytes(stale)
    assert replay(home, backend) == expected


@pytest.mark.parametrize("name", ["fork-legacy", "v0.130-fork", "v0.98-fork"])
@pytest.mark.parametrize("first", [0, 1], ids=["original first", "fork first"])
def test_a_codex_fork_and_its_original_need_never_be_on_disk_together(home, backend, name, first):
    recording = RECORDINGS / "codex" / name
    truth, files = json.loads((recording / "truth.json").read_bytes()), sorted(recording.rglob("rollout-*"))
    for file in (files[first], files[1 - first]):
        shutil.rmtree(home.codex, ignore_errors=True)
        (home.codex / "sessions").mkdir(parents=True)
        shutil.copy(file, home.codex / "sessions")
        replay(home, backend, now=AFTER_THE_RECORDINGS)
    output = Spans(backend.spans()).replies.each("gen_ai.usage.output_tokens")
    assert (len(output), sum(output)) == (truth["generations"], truth["tokens"]["output"])


def test_any_number_of_workers_sends_the_same(home, backend, tmp_path):
    for seed in range(0, 40, 2):
        main = claude.session(home.claude, seed, start=LONG_AGO + seed * 100)
        main.turn(output="ok " * 200_000)
        fork(home, main, seed + 1).turn()
    expected = afresh(tmp_path / "other", home.claude)
    assert home.run("backfill", "--endpoint", backend.url, "--jobs", 3).code == 0
    assert (len(expected.roots), Spans(backend.spans()).in_order()) == (40, expected.in_order())
