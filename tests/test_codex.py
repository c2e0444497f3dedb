"""Reading Codex's rollouts."""

import json

import pytest
from support import codex
from support.claude import LONG_AGO
from support.codex import USAGE
from support.replay import recorded, replay, send

SOON = LONG_AGO + 600


@pytest.fixture
def main(home):
    return codex.session(home.codex)


def assistant(main, text):
    main.item("message", role="assistant", content=[{"type": "output_text", "text": text}])


def token_count(main, replies):
    """What versions without usage records write after so many equal replies."""
    total = {key: count * replies for key, count in USAGE.items()}
    main.event("token_count", info={"total_token_usage": total, "last_token_usage": USAGE})


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("shell", "2a7f43c7039e32a4cef547d2b656e10e 8b3fbb252bd54694 618783f41215aa5d dd7c419157068152"),
        (
            "v0.130-shell",
            "e5c67979bd353dadafb4da748de28e35 76e823537ee33a99 ac3c811660c3f21d 40f5ee9f66b02d9f",
        ),
        (
            "v0.58-shell",
            "b5f55c9aa35d3e10f0e8af65f78e47b6 d6889c7fc6f5bae7 85e2cab83e741890 55bc82fa67b05d31",
        ),
        (
            "v0.29-shell",
            "9d9118e79d10db396a850278081db733 b7ed416f73de2ef6 d2d6fe87b2b88a15 951b202ee8e1458f",
        ),
    ],
)
def test_ids_never_change(home, backend, name, ids):
    """The first trace, its root, its first reply and its first call, in each era of ids."""
    spans = recorded(home, backend, f"codex/{name}")
    assert " ".join([spans[0].trace, spans[0].id, spans.replies[0].id, spans.calls[0].id]) == ids


def test_a_reply_counts_once_however_often_its_usage_is_written(home, backend, main):
    main.start("Hello")
    main.shell("ls")
    main.count()
    main.finish("Hi.")
    main.start("Again")
    main.count()
    main.finish("Hi.")
    assert replay(home, backend).replies.each("gen_ai.usage.output_tokens") == [40, 40, 40]


def test_two_replies_of_equal_size_are_two(home, backend, main):
    for replies in (1, 2):
        main.start("Hello")
        assistant(main, "Hi.")
        token_count(main, replies)
        token_count(main, replies)
        main.finish()
    assert replay(home, backend).replies.each("gen_ai.usage.output_tokens") == [40, 40]


def test_cached_and_reasoning_tokens_are_parts_and_not_extras(home, backend, main):
    main.turn()
    reply = replay(home, backend).replies[0]
    assert (reply["gen_ai.usage.input_tokens"], reply["gen_ai.usage.output_tokens"]) == (1000, 40)
    buckets = {"input": 100, "input_cached_tokens": 900, "output": 30, "output_reasoning_tokens": 10}
    assert reply.json("langfuse.observation.usage_details") == buckets


def test_only_a_prompt_event_is_a_persons_prompt(home, backend, main):
    main.start()
    for text in ("<environment_context>x</environment_context>", "Injected with no tag"):
        main.item("message", role="user", content=[{"type": "input_text", "text": text}])
    main.user("<skill> is a tag, right?")
    main.shell("ls")
    main.user("And be brief")
    main.finish("Yes.")
    assert replay(home, backend).roots.each("input.value") == ["<skill> is a tag, right?\n\nAnd be brief"]


def old_output(code):
    return json.dumps({"output": "hi\n", "metadata": {"exit_code": code}})


@pytest.mark.parametrize(
    ("tool", "arguments", "output", "command", "code"),
    [
        ("shell", {"command": ["bash", "-lc", "echo hi"]}, old_output(0), "echo hi", 0),
        ("shell", {"command": ["echo", "a b"]}, old_output(2), "echo 'a b'", 2),
        ("shell", {"command": ["C:\\bin\\pwsh.exe", "-Command", "dir"]}, old_output(0), "dir", 0),
        ("shell_command", {"command": "ls"}, "Exit code: 1\nWall time: 0 seconds\nOutput:\nhi\n", "ls", 1),
        ("exec_command", {"cmd": "ls"}, "Chunk ID: 1\nProcess exited with code -1\nOutput:\nhi\n", "ls", -1),
        ("write_stdin", {"chars": "y"}, "Chunk ID: 1\nProcess exited with code 0\nOutput:\nhi\n", "y", 0),
    ],
)
def test_every_shell_tool_gives_the_same_shape(home, backend, main, tool, arguments, output, command, code):
    main.start("Run it")
    main.output(main.use(tool, **arguments), output)
    (call,) = replay(home, backend).calls
    assert call.json("gen_ai.tool.call.arguments") == {"command": command}
    assert call.json("gen_ai.tool.call.result") == {"content": "hi\n"}
    assert (call["grove.shell.exit_code"], call["grove.shell.outcome"]) == (
        code,
        "failed" if code else "succeeded",
    )


def test_output_cannot_pose_as_the_header(home, backend, main):
    main.start("Run it")
    output = "Chunk ID: 1\nProcess running with session ID 7\nOutput:\nProcess exited with code 9\n"
    main.output(main.use("exec_command", cmd="serve"), output)
    (call,) = replay(home, backend).calls
    assert (call.get("grove.shell.exit_code"), call["grove.shell.background"]) == (None, True)


def test_a_polled_exit_code_is_its_commands_too(home, backend, main):
    main.start("Run it")
    main.output(
        main.use("exec_command", cmd="make"), "Chunk ID: 1\nProcess running with session ID 7\nOutput:\n"
    )
    main.output(main.use("write_stdin", session_id=7), "Chunk ID: 2\nProcess exited with code 4\nOutput:\n")
    assert replay(home, backend).calls.each("grove.shell.exit_code") == [4, 4]


def test_an_exit_between_turns_is_an_event_on_the_next(home, backend, main):
    main.start("Run it")
    id = main.use("exec_command", cmd="make")
    main.output(id, "Chunk ID: 1\nProcess running with session ID 7\nOutput:\n")
    main.finish("Started.")
    assert replay(home, backend, now=SOON).calls.each("grove.shell.outcome") == ["pending"]
    main.display("CommandExecution", id=id, exit_code=3)
    main.turn()
    (root,) = replay(home, backend, now=SOON).roots
    assert root.events == [
        ("grove.tool.late_result", {"gen_ai.tool.call.id": id, "grove.shell.exit_code": 3})
    ]


def test_a_patch_keeps_its_input_and_is_no_shell_call(home, backend):
    patch = recorded(home, backend, "codex/apply-patch").calls[0]
    assert patch.json("gen_ai.tool.call.arguments")["input"].startswith("*** Begin Patch")
    assert (patch.name, patch.get("grove.tool.category")) == ("execute_tool apply_patch", None)


def test_commands_in_a_cell_are_its_children(home, backend):
    spans = recorded(home, backend, "codex/code-mode")
    nested = [call for call in spans.calls if call.get("grove.tool.nested")]
    assert nested and {spans.above(call).name for call in nested} == {"execute_tool exec"}


def test_repeated_call_ids_lose_nothing_in_turns_without_ids(home, backend, main):
    for number in (1, 2):
        main.event("user_message", message=f"Prompt {number}")
        main.item("function_call", name="shell", arguments="{}", call_id="call_0")
        token_count(main, number)
        main.item("function_call_output", call_id="call_0", output="ok")
    assert len(replay(home, backend).calls) == 2


def test_a_turn_waits_for_its_end_marker(home, backend, main):
    main.start("Hello")
    main.say("Hi.")
    assert send(home, backend, now=SOON)[0].counts == {"pending": 1}
    main.finish()
    assert replay(home, backend, now=SOON).roots.each("output.value") == ["Hi."]


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("interrupt", "interrupted"),
        ("v0.98-interrupt", "interrupted"),
        ("api-error", "failed"),
        ("v0.130-api-error", "failed"),
        ("killed-then-resumed", "unfinished"),
    ],
)
def test_a_turn_says_how_it_ended(home, backend, name, outcome):
    assert outcome in recorded(home, backend, f"codex/{name}").roots.each("grove.turn.outcome")


def test_a_goals_turns_are_continuations(home, backend):
    assert (
        recorded(home, backend, "codex/goal-set-by-user").roots.each("grove.turn.trigger")
        == ["continuation"] * 2
    )


@pytest.mark.parametrize("name", ["compact-auto", "compact-manual", "v0.58-compact-auto"])
def test_a_compaction_is_an_event(home, backend, name):
    roots = recorded(home, backend, f"codex/{name}").roots
    assert [event for root in roots for event, _ in root.events] == ["grove.compaction"]


def test_a_killed_turn_takes_no_agent_from_the_file_that_follows_a_rollback(home, backend, main):
    main.start("Killed")
    main.use("exec_command", cmd="sleep 99")
    sequel = codex.Rollout(home.codex, main.clock, "sequel", id=main.id, session_id=main.id)
    sequel.id = main.id
    sequel.start("Delegate")
    sequel.spawn("Count").finish("Three.")
    sequel.finish("Three.")
    spans = replay(home, backend, now=SOON)
    assert spans.roots.each("grove.turn.outcome") == ["unfinished", "completed"]
    assert [spans.root_of(agent)["input.value"] for agent in spans.agents] == ["Delegate"]


def test_the_repository_names_the_project_and_loses_its_credentials(home, backend):
    git = {"repository_url": "https://dev:pass@word@example.com/dev/shop.git?token=1"}
    codex.session(home.codex, cwd="/tmp/checkout", git=git).turn()
    (root,) = replay(home, backend).roots
    assert (root["grove.project"], root["grove.repo"]) == ("shop", "https://example.com/dev/shop.git")


@pytest.mark.parametrize("tool", ["spawn_agent", "send_message", "followup_task"])
def test_an_encrypted_message_to_an_agent_is_not_sent(home, backend, main, tool):
    main.start("Tell the baker.")
    main.output(main.use(tool, message="gAAAAABvcGFxdWU"), "")
    main.finish("Told.")
    (call,) = replay(home, backend).calls
    assert json.loads(call["gen_ai.tool.call.arguments"]) == {"message": "[encrypted]"}
