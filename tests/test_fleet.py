"""Where sub-agents are placed, and when their trace is ready."""

import json
import os
import random
import time
from contextlib import contextmanager
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import claude, codex
from support.backend import Backend
from support.claude import LONG_AGO
from support.home import DAY, Home
from support.replay import replay, send

import grove_replay

SOON = LONG_AGO + 600
ATTACHMENT = "grove.agent.attachment"


@pytest.fixture
def main(home):
    return claude.session(home.claude)


def work(agent, prompt="Count the loaves", answer="Twelve."):
    agent.user(prompt)
    agent.say(answer)
    return agent


def in_background(main):
    """A turn that answers while the agent that it launched has yet to write."""
    main.user("Count in the background")
    call = main.use("Agent", prompt="Count the loaves")
    agent = main.agent(toolUseId=call)
    main.result(call, "Async agent launched", toolUseResult={"status": "async_launched", "agentId": agent.id})
    main.say("It is counting.")
    return call, agent


def report(main, agent):
    main.user(
        f"<task-notification><task-id>{agent.id}</task-id><status>completed</status></task-notification>"
    )


@pytest.mark.parametrize("link", ["sidecar", "result", "result text", "progress", "prompt", "part of prompt"])
def test_any_one_link_names_the_call(home, backend, main, link):
    main.user("Delegate")
    call = main.use("Agent", prompt="Count the loaves", subagent_type="Explore")
    agent = main.agent(**{"toolUseId": call} if link == "sidecar" else {})
    work(
        agent,
        {"prompt": "Count the loaves", "part of prompt": "<task>Count the loaves</task>"}.get(link, "?"),
    )
    if link == "progress":
        main.record("progress", parentToolUseID=call, data={"type": "agent_progress", "agentId": agent.id})
    facts = {"toolUseResult": {"agentId": agent.id}} if link == "result" else {}
    main.result(call, f"Twelve.\nagentId: {agent.id}" if link == "result text" else "Twelve.", **facts)
    main.say("Twelve.")
    spans = replay(home, backend, now=SOON)
    (run,) = spans.agents
    assert (run.parent, run[ATTACHMENT], run.name) == (
        spans.call(call).id,
        "spawn_tool",
        "invoke_agent Explore",
    )
    assert set(spans.each("gen_ai.conversation.id")) == {main.id}


def test_a_prompt_that_fits_two_calls_names_neither(home, backend, main):
    main.user("Delegate twice")
    calls = [main.use("Agent", prompt="Count the loaves") for _ in range(2)]
    for _ in calls:
        work(main.agent())
    for call in calls:
        main.result(call, "Twelve.")
    main.say("Twelve.")
    assert replay(home, backend).agents.each(ATTACHMENT) == ["turn_window"] * 2


def test_equal_prompts_in_sequence_each_find_their_call(home, backend, main):
    main.user("Delegate twice")
    expected = {}
    for _ in range(2):
        call = main.use("Agent", prompt="Count the loaves")
        expected[work(main.agent()).id] = call
        main.result(call, "Twelve.")
    spans = replay(home, backend)
    assert {
        run["gen_ai.agent.id"]: spans.above(run)["gen_ai.tool.call.id"] for run in spans.agents
    } == expected


def test_a_later_turns_prompt_changes_no_earlier_match(home, backend, main):
    for prompt in ("<task>Count the loaves</task>", "Count the loaves"):
        main.user("Delegate")
        call = main.use("Agent", prompt="Count the loaves")
        work(main.agent(), prompt)
        main.result(call, "Twelve.")
        main.say("Twelve.")
        assert replay(home, backend, now=SOON).agents.each(ATTACHMENT) == ["spawn_tool"]


def test_an_agent_with_no_call_goes_by_the_turns_own_bounds(home, backend, main):
    before = work(main.agent())
    main.user("Go")
    inside = main.agent()
    inside.user("Watch the oven")
    main.say("Going.")
    after = work(main.agent())
    inside.say("It is hot.")
    spans = replay(home, backend)
    assert [spans.agent(agent.id)[0][ATTACHMENT] for agent in (before, inside, after)] == [
        "none",
        "turn_window",
        "none",
    ]
    assert spans.roots.each("grove.turn.trigger") == ["agent", "human", "agent"]
    assert spans.roots[1].end == spans.agent(inside.id)[0].end > spans.agent(after.id)[0].start


def test_an_agent_with_no_call_waits_for_an_open_turn(home, backend, main):
    main.user("Go")
    work(main.agent())
    assert not replay(home, backend, now=SOON)
    main.say("Gone.")
    assert replay(home, backend, now=SOON).agents.each(ATTACHMENT) == ["turn_window"]


def test_an_agent_whose_session_is_gone_is_sent_after_a_day(home, backend, main):
    work(main.agent(toolUseId="toolu_gone"))
    assert send(home, backend, now=SOON)[0].counts == {"pending": 1}
    (root,) = replay(home, backend, now=SOON + DAY).roots
    assert (root[ATTACHMENT], root["gen_ai.conversation.id"]) == ("none", main.id)


def test_a_sent_agent_is_not_sent_again_when_its_session_goes(home, backend, main):
    _, agent = in_background(main)
    work(agent)
    assert replay(home, backend).agents
    main.path.unlink()
    assert not replay(home, backend)


def test_an_agent_that_turns_up_after_its_turn_was_sent_is_not_lost(home, backend, main):
    _, agent = in_background(main)
    assert not replay(home, backend).agents
    work(agent)
    assert replay(home, backend).roots.each(ATTACHMENT) == ["none"]


@pytest.mark.parametrize(
    "folder", ["-work-bakery/{}/subagents/workflows/run1", "-work-bakery--worktree/{}/subagents"]
)
@pytest.mark.parametrize("by_path", [False, True])
def test_agents_are_found_in_any_folder_of_any_project(home, backend, main, folder, by_path):
    main.user("Go")
    agent = work(main.agent())
    main.say("Gone.")
    target = home.claude / "projects" / folder.format(main.id)
    target.mkdir(parents=True)
    agent.path.rename(target / agent.path.name)
    spans = replay(home, backend, *[main.path] * by_path)
    assert (len(spans.roots), spans.agents.each("gen_ai.agent.id")) == (1, [agent.id])


def test_a_turn_stays_open_until_its_background_agent_is_answered(home, backend, main):
    call, agent = in_background(main)
    for step in (lambda: work(agent), lambda: report(main, agent), lambda: main.say("There are twelve.")):
        assert send(home, backend, now=SOON)[0].counts == {"pending": 1}
        step()
    spans = replay(home, backend, now=SOON)
    assert spans.roots.each("output.value") == ["There are twelve."]
    assert spans.agents[0].parent == spans.call(call).id


def test_a_background_agent_that_outlives_its_turn_stays_in_it(home, backend, main):
    _, agent = in_background(main)
    main.turn("Meanwhile")
    assert replay(home, backend, now=SOON).roots.each("input.value") == ["Meanwhile"]
    work(agent)
    spans = replay(home, backend, now=SOON)
    assert spans.roots[0].end == spans.agents[0].end
    assert spans.replies.each("gen_ai.usage.output_tokens") == [40] * 3


def test_input_that_an_agent_never_answers_is_no_run(home, backend, main):
    main.user("Delegate")
    call = main.use("Agent", prompt="Count the loaves")
    agent = work(main.agent(toolUseId=call))
    agent.user("A reminder", isMeta=True)
    main.result(call, "Twelve.")
    main.say("Twelve.")
    assert len(replay(home, backend, now=SOON).agents) == 1
    main.turn()
    assert not replay(home, backend).agents


def test_an_agent_that_goes_on_after_its_result_is_waited_for(home, backend, main):
    main.user("Delegate")
    call = main.use("Agent", prompt="Count the loaves")
    agent = work(main.agent(toolUseId=call))
    main.result(call, "Twelve.")
    agent.user("A reminder", isMeta=True)
    reading = agent.use("Read", file_path="a")
    main.say("Twelve.")
    assert not replay(home, backend, now=SOON)
    agent.result(reading, "text")
    agent.say("Thirteen.")
    assert replay(home, backend, now=SOON).agents.each("output.value") == ["Twelve.", "Thirteen."]


def test_progress_copies_stand_in_for_a_missing_file(home, backend, main):
    main.user("Delegate")
    call = main.use("Agent", prompt="Count the loaves")
    agent = work(main.agent())
    for line in agent.path.read_text().splitlines():
        copy = {"type": "agent_progress", "agentId": agent.id, "message": json.loads(line)}
        main.record("progress", parentToolUseID=call, data=copy)
    main.result(call, "Twelve.")
    agent.path.unlink()
    spans = replay(home, backend)
    assert [(run.parent, run["output.value"]) for run in spans.agents] == [(spans.call(call).id, "Twelve.")]


def test_the_clis_own_agents_are_marked(home, backend, main):
    work(main.agent(), "Warmup")
    work(main.agent())
    assert replay(home, backend).roots.each("grove.agent.housekeeping") == [True, None]


def test_a_codex_childs_later_turn_goes_to_the_call_that_asked_for_it(home, backend):
    main = codex.session(home.codex)
    main.start("Delegate")
    agent = main.spawn("Count")
    agent.finish("Three.")
    main.finish("Three.")
    assert len(replay(home, backend, now=SOON).agents) == 1
    main.start("Again")
    call = main.use("send_input", target=agent.id, message="Recount")
    main.output(call, "{}")
    main.finish("Asked.")
    assert not replay(home, backend, now=SOON)
    agent.start("Recount", parent=main)
    agent.finish("Four.")
    spans = replay(home, backend, now=SOON)
    assert [run.parent for run in spans.agents] == [spans.call(call).id]


def test_codex_children_that_name_each_other_as_parents_are_sent_once(home, backend):
    agents = [codex.session(home.codex, seed) for seed in range(3)]
    for agent, parent in zip(agents, (agents[1], agents[2], agents[1]), strict=True):
        agent.path.unlink()
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}
        agent.record("session_meta", id=agent.id, source=source)
        agent.turn()
    roots = replay(home, backend).roots
    assert sorted(roots.each("gen_ai.agent.id")) == sorted(agent.id for agent in agents)
    assert len(set(roots.each("gen_ai.conversation.id"))) == 1


def test_a_turn_that_ends_after_the_files_were_listed_waits_for_the_next_listing(home):
    """Its agent's file is not in this one."""
    main = claude.session(home.claude, start=time.time() + 60)
    main.user("Delegate")
    traces = grove_replay.read(home.claude)
    call = main.use("Agent", prompt="Count the loaves")
    work(main.agent(toolUseId=call))
    main.result(call, "Twelve.")
    main.say("Twelve.")
    assert list(traces) == []
    assert [len(trace.spans) for trace in grove_replay.read(home.claude)] == [6]


AGENTS = 5
someone = st.integers(0, AGENTS - 1)
junk = st.sampled_from([None, True, -1, 0, 10**30, 1e400, "", "unknown", [], {"a": 1}])
sidecars = st.one_of(
    st.none(),
    st.binary(max_size=20),
    st.tuples(
        st.fixed_dictionaries(
            {},
            optional={
                "toolUseId": someone.map("toolu_{}".format) | junk,
                "parentAgentId": someone.map("a{}".format) | junk,
                "spawnDepth": st.integers() | junk,
                "agentType": st.text(max_size=5) | junk,
                "name": someone.map("a{}".format) | junk,
            },
        ),
        st.sampled_from([None, None, None, -1, 20]),
    ).map(lambda pair: json.dumps(pair[0]).encode()[: pair[1]]),
)


@contextmanager
def shuffled_folders(seed):
    scandir = os.scandir

    @contextmanager
    def shuffled(path):
        with scandir(path) as entries:
            found = list(entries)
        random.Random(seed).shuffle(found)
        yield found

    with mock.patch("os.scandir", shuffled):
        yield


@given(
    sidecars=st.lists(sidecars, min_size=AGENTS, max_size=AGENTS),
    callers=st.lists(st.none() | someone, min_size=AGENTS, max_size=AGENTS),
    late=st.sets(someone),
    same_prompt=st.booleans(),
)
def test_any_sidecars_give_each_agent_one_place(tmp_path_factory, sidecars, callers, late, same_prompt):
    """Call `n` is made by the main thread or by any agent, itself included."""
    folder = tmp_path_factory.mktemp("sidecars")
    main = claude.session(folder)

    def make_calls(thread, caller):
        for number in (number for number in range(AGENTS) if callers[number] == caller):
            arguments = {"prompt": f"Task {0 if same_prompt else number}"}
            call = {"type": "tool_use", "id": f"toolu_{number}", "name": "Agent", "input": arguments}
            thread.reply(call, stop="tool_use")

    def write_agent(number):
        path = main.path.with_suffix("") / "subagents" / f"agent-a{number}.jsonl"
        fields = main.fields | {"agentId": f"a{number}", "isSidechain": True}
        agent = claude.Conversation(path, main.clock, number, **fields)
        agent.user(f"Task {0 if same_prompt else number}")
        make_calls(agent, number)
        agent.say("Done.", id=f"msg_of_{number}")
        if sidecars[number] is not None:
            path.with_suffix(".meta.json").write_bytes(sidecars[number])

    main.user("Delegate")
    make_calls(main, None)
    for number in sorted(set(range(AGENTS)) - late):
        write_agent(number)
    main.say("Done.")
    for number in sorted(late):
        write_agent(number)

    payloads = []
    for seed in (1, 2):
        with Backend() as backend, shuffled_folders(seed):
            result, spans = send(Home(folder / f"home{seed}"), backend, folder / "projects")
        payloads.append([request.payload for request in backend.kept])
        assert result.code == 0
        assert sorted(spans.agents.each("gen_ai.agent.id")) == [f"a{number}" for number in range(AGENTS)]
        assert (len(spans.calls), len(spans.replies)) == (AGENTS, 2 * AGENTS + 1)
    assert payloads[0] == payloads[1]


def call_0(main, tool):
    """Some gateways number each reply's calls from 0."""
    main.reply({"type": "tool_use", "id": "call_0", "name": tool, "input": {}}, stop="tool_use")


@pytest.mark.parametrize("status", ["completed", "async_launched"])
def test_a_repeated_call_id_names_the_call_that_was_out(home, backend, main, status):
    for turn in ("One", "Two"):
        main.user(turn)
        call_0(main, "Bash"), main.result("call_0", "ok")
        call_0(main, "Agent")
        agent = work(main.agent(toolUseId="call_0"), prompt=turn)
        main.result("call_0", "Twelve.", toolUseResult={"agentId": agent.id, "status": status})
        call_0(main, "Read"), main.result("call_0", "ok")
        main.say("Done.")
    spans = replay(home, backend)
    assert [spans.above(agent).name for agent in spans.agents] == ["execute_tool Agent"] * 2
    assert [spans.root_of(agent)["input.value"] for agent in spans.agents] == spans.agents.each("input.value")
