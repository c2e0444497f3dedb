"""Reading Claude Code's transcripts."""

import json

import pytest
from support import claude
from support.claude import LONG_AGO, USAGE
from support.home import DAY
from support.replay import recorded, replay, send

SOON = LONG_AGO + 600


@pytest.fixture
def main(home):
    return claude.session(home.claude)


def text(words):
    return {"type": "text", "text": words}


def bash(id, command="ls"):
    return {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}


def notice(task, summary="done", status="completed"):
    facts = f"<task-id>{task}</task-id>\n<status>{status}</status>\n<summary>{summary}</summary>"
    return f"<task-notification>\n{facts}\n</task-notification>"


def queue(main, operation, **fields):
    """Queue records have no uuid, and these all fall in one millisecond."""
    record = {"type": "queue-operation", "operation": operation, "sessionId": main.id, **fields}
    with main.path.open("a") as file:
        file.write(json.dumps(record | {"timestamp": "2026-03-02T09:00:01.000Z"}) + "\n")


def test_ids_never_change(home, backend):
    """A changed id would send every trace that users have sent once more."""
    spans = recorded(home, backend, "claude/subagent")
    assert spans.roots[0].trace == "e390f2bfe5f99dea693682861986e6bd"
    assert [span.id for span in spans] == [
        "3670d08a48515fcc",
        "358314e2aee66850",
        "cfed72b9be5d3b62",
        "8c0c550602e9ab57",
        "f055ab4352ee0d88",
        "392129124293f1bf",
        "b739575d1a74882a",
        "d82bc036792a50cc",
        "22efc30d4435dea0",
        "cf464e87b7707eeb",
        "deaf915a4e513c8b",
        "92a25bf808b3ac60",
    ]


def test_a_split_reply_is_one_with_the_last_lines_usage(home, backend, main):
    main.user("Look around")
    line = {"id": "msg_1", "requestId": "req_1"}
    main.reply(text("Looking."), bash("a"), stop=None, usage=USAGE | {"output_tokens": 2}, **line)
    main.result("a", "one")
    main.reply(bash("b"), stop="tool_use", usage=USAGE | {"output_tokens": 90}, **line)
    main.result("b", "two")
    main.say("Done.")
    spans = replay(home, backend)
    assert spans.replies.each("gen_ai.usage.output_tokens") == [90, 40]
    assert [call.parent for call in spans.calls] == [spans.replies[0].id] * 2


def test_a_gateways_message_ids_merge_lines_but_never_sessions(home, backend):
    for seed in (1, 2):
        main = claude.session(home.claude, seed)
        main.user("Hello")
        main.reply({"type": "thinking", "thinking": "Hm"}, text("Hi"), id="chatcmpl-1", requestId=None)
    spans = replay(home, backend)
    assert (len(spans.roots), spans.replies.each("gen_ai.usage.output_tokens")) == (2, [40, 40])


def test_a_gateways_repeated_call_ids_lose_no_call(home, backend, main):
    main.user("Look around")
    for output in ("one", "two"):
        main.reply(bash("call_0"), stop="tool_use")
        main.result("call_0", output)
    main.say("Done.")
    results = [call.json("gen_ai.tool.call.result")["content"] for call in replay(home, backend).calls]
    assert results == ["one", "two"]


def test_a_compaction_is_an_event_and_its_repeats_are_ignored(home, backend, main):
    main.turn("First")
    history = main.path.read_bytes()
    main.user("Second")
    main.result(main.use("Read", file_path="a"), "text")
    main.record("system", subtype="compact_boundary", compactMetadata={"trigger": "auto", "preTokens": 9000})
    main.user("This session is being continued.", isCompactSummary=True)
    main.path.write_bytes(main.path.read_bytes() + history)
    main.say("Done.")
    spans = replay(home, backend)
    assert (spans.roots.each("input.value"), len(spans.replies)) == (["First", "Second"], 4)
    facts = {"grove.compaction.trigger": "auto", "grove.compaction.tokens_before": 9000}
    assert spans.roots[1].events == [("grove.compaction", facts)]


@pytest.mark.parametrize(
    "content",
    [
        "<command-name>/model</command-name>",
        "<local-command-stdout>Set model</local-command-stdout>",
        "<bash-input>ls</bash-input>",
        "<bash-stdout>a.py</bash-stdout>",
        "[Request interrupted by user]",
        notice("b1"),
    ],
)
def test_what_reaches_no_model_is_no_turn(home, backend, main, content):
    main.turn("First")
    main.user(content)
    main.turn("Second")
    main.user(content)
    assert replay(home, backend).roots.each("input.value") == ["First", "Second"]


@pytest.mark.parametrize(
    ("content", "flags", "trigger"),
    [
        (notice("b1"), {}, "notification"),
        ("Another Claude session sent a message: hi", {}, "notification"),
        ("Stop hook feedback: run the tests", {"isMeta": True}, "continuation"),
        ("<bash-input>ls</bash-input>", {}, "human"),
        ("<task-notification> is a tag, right?", {"origin": {"kind": "human"}}, "human"),
    ],
)
def test_work_after_a_turn_is_a_trace_that_says_what_set_it_off(home, backend, main, content, flags, trigger):
    main.turn()
    main.user(content, **flags)
    main.say("Noted.")
    root = replay(home, backend).roots[1]
    assert root["grove.turn.trigger"] == trigger
    assert root.json("gen_ai.input.messages")[0]["role"] == ("user" if trigger == "human" else "system")


def test_a_slash_command_shows_as_typed_with_its_skill(home, backend, main):
    tags = "<command-message>lint</command-message><command-name>/lint</command-name>"
    main.user(f"{tags}<command-args>src</command-args>")
    main.user("Lint the folder.", isMeta=True)
    main.say("Clean.")
    (root,) = replay(home, backend).roots
    assert (root["input.value"], root.events) == (
        "/lint src",
        [("grove.skill", {"grove.skill.name": "lint"})],
    )


@pytest.mark.parametrize(
    ("steps", "joined"),
    [
        ("+one - @one", ["one"]),
        ("+one -", ["one"]),
        ("+one +two - -", ["one", "two"]),
        ("+report +one -", ["one"]),
        ("+one +/clear -", ["one"]),
        ("+leftover +one -", ["one"]),
        ("+one +two -two", ["two"]),
        ("+one ! +two -", ["two"]),
    ],
)
def test_text_typed_during_a_call_joins_the_turn(home, backend, main, steps, joined):
    """`+` enqueues, `-` removes, `!` takes all back, and `@` is the attachment of newer versions."""
    main.user("Build it")
    call = main.use("Bash", command="make")
    for sign, word in ((step[0], step[1:]) for step in steps.split()):
        if sign == "@":
            main.record("attachment", attachment={"type": "queued_command", "prompt": word})
        else:
            content = {"content": notice("b1") if word == "report" else word} if word else {}
            queue(main, {"+": "enqueue", "-": "remove", "!": "popAll"}[sign], **content)
    main.result(call, "built")
    main.say("Built.")
    assert replay(home, backend).roots.each("input.value") == ["\n\n".join(["Build it", *joined])]


@pytest.mark.parametrize(
    "links", [("a", "a", "a", "a"), ("d", "a", "b", "c"), ("b", "c", "d", None), (None, "gone", None, "gone")]
)
def test_a_broken_parent_chain_loses_nothing(home, backend, main, links):
    a, b, c, d = ({"uuid": id, "parentUuid": parent} for id, parent in zip("abcd", links, strict=True))
    main.user("Look", **a)
    main.reply(bash("x"), stop="tool_use", **b)
    main.result("x", "seen", **c)
    main.say("Done.", **d)
    spans = replay(home, backend)
    assert (len(spans), spans.roots.each("output.value")) == (4, ["Done."])


def test_a_first_reply_waits_for_its_prompt_below(home, backend, main):
    main.clock.now += 5
    main.say("Hi.", parentUuid="prompt")
    assert not replay(home, backend, now=SOON)
    main.clock.now -= 5
    main.user("Hello", uuid="prompt", parentUuid=None)
    (root,) = replay(home, backend, now=SOON).roots
    assert (root["input.value"], root["output.value"]) == ("Hello", "Hi.")


def test_usage_includes_the_cache_and_keeps_its_lifetimes_apart(home, backend, main):
    main.user("Hello")
    split = {"ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 100}
    main.say("Hi.", usage=USAGE | {"cache_creation": split})
    (reply,) = replay(home, backend).replies
    details = reply.json("langfuse.observation.usage_details")
    assert reply["gen_ai.usage.input_tokens"] == 7 + 900 + 120
    assert (details["input_cache_creation_5m"], details["input_cache_creation_1h"]) == (20, 100)


@pytest.mark.parametrize(
    ("output", "error", "expected"),
    [
        ("fine", False, ("captured", "unknown", None)),
        ("Exit code 7", False, ("captured", "unknown", None)),
        ("Exit code 3\nboom", True, ("captured", "failed", 3)),
        ("Permission denied by the user", True, ("captured", "failed", None)),
        ("(Bash completed with no output)", False, ("empty", "unknown", None)),
        ("<persisted-output>\nToo large", False, ("truncated", "unknown", None)),
        ("Command running in background with ID: b1. Output", False, ("captured", "pending", None)),
        (None, False, ("pending", "pending", None)),
    ],
)
def test_a_shell_call_says_only_what_is_recorded(home, backend, main, output, error, expected):
    main.user("Run it")
    id = main.use("Bash", command="make", description="Build")
    if output:
        main.result(id, output, error)
    (call,) = replay(home, backend).calls
    assert call.json("gen_ai.tool.call.arguments") == {"command": "make"}
    assert tuple(call.get(f"grove.shell.{key}") for key in ("result", "outcome", "exit_code")) == expected
    assert call.get("grove.shell.error") == (error or None)


@pytest.mark.parametrize("tool", ["BashOutput", "mcp__box__Bash"])
def test_only_its_exact_name_makes_a_shell_call(home, backend, main, tool):
    main.user("Run it")
    main.result(main.use(tool, command="make"), "ok")
    assert replay(home, backend).calls.each("grove.tool.category") == [None]


def test_a_late_exit_code_is_an_event_where_it_arrives(home, backend, main):
    main.user("Start the build")
    id = main.use("Bash", command="make", run_in_background=True)
    main.result(id, "Command running in background with ID: b1", toolUseResult={"backgroundTaskId": "b1"})
    main.say("Started.")
    assert replay(home, backend, now=SOON).calls.each("grove.shell.background") == [True]
    main.user(notice("b1", 'Background command "make" failed with exit code 2', "failed"))
    main.say("It failed.")
    (root,) = replay(home, backend, now=SOON).roots
    assert root.events == [
        ("grove.tool.late_result", {"gen_ai.tool.call.id": id, "grove.shell.exit_code": 2})
    ]


def test_a_result_after_a_day_of_silence_changes_no_sent_turn(home, backend, main):
    main.user("Deploy")
    id = main.use("Bash", command="deploy")
    assert not replay(home, backend, now=LONG_AGO + DAY - 60)
    first = replay(home, backend, now=LONG_AGO + DAY + 60)
    assert first.roots.each("grove.turn.outcome") == ["unfinished"]
    assert first.call(id).end == first.roots[0].end == int((LONG_AGO + 1) * 1e9)
    main.clock.now += 2 * DAY
    main.result(id, "deployed")
    main.say("Done.")
    (root,) = replay(home, backend).roots
    facts = {"gen_ai.tool.call.id": id, "gen_ai.tool.call.result": "deployed"}
    assert (root["grove.turn.trigger"], root.events) == ("continuation", [("grove.tool.late_result", facts)])


@pytest.mark.parametrize(
    ("block", "stop", "ends"),
    [
        (text("Done."), "end_turn", True),
        (text("Done."), "refusal", True),
        (text("Done."), "max_tokens", False),
        (text("Done."), None, False),
        ({"type": "thinking", "thinking": "Hm"}, "end_turn", False),
        (bash("a"), "end_turn", False),
    ],
)
def test_only_a_final_answer_ends_a_turn_at_once(home, backend, main, block, stop, ends):
    main.user("Hello")
    main.reply(block, stop=stop)
    assert send(home, backend, now=SOON)[0].counts == {"exported" if ends else "pending": 1}


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("tty-interrupt", "interrupted"), ("api-error-400", "failed"), ("killed-mid-tool", "unfinished")],
)
def test_a_turn_says_how_it_ended(home, backend, name, outcome):
    assert outcome in recorded(home, backend, f"claude/{name}").roots.each("grove.turn.outcome")


def test_a_reply_has_width_only_where_its_request_is_recorded(home, backend, main):
    main.user("Hello")
    main.result(main.use("Read", file_path="a"), "text")
    main.record("api-request", id="r1")
    main.say("Hi.", requestRef="r1")
    found = [
        (reply.end - reply.start, reply.get("grove.reply.timed")) for reply in replay(home, backend).replies
    ]
    assert found == [(0, None), (500_000_000, True)]


def test_an_image_becomes_a_placeholder(home, backend, main):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 500}}
    main.user([text("What is this?"), image])
    main.result(main.use("Read", file_path="a.png"), [image])
    spans = replay(home, backend)
    assert spans.roots.each("input.value") == ["What is this?\n[image]"]
    assert spans.calls.each("gen_ai.tool.call.result") == ["[image]"]


@pytest.mark.parametrize(
    ("cwd", "project", "worktree"),
    [
        ("/work/my-corner-shop", "my-corner-shop", "/work/my-corner-shop"),
        ("C:\\Users\\zoë\\café", "café", "C:\\Users\\zoë\\café"),
        ("/work/shop/.claude/worktrees/fix/src", "shop", "/work/shop/.claude/worktrees/fix"),
        ("D:\\shop\\.worktrees\\fix", "shop", "D:\\shop\\.worktrees\\fix"),
    ],
)
def test_the_project_comes_from_the_records(home, backend, main, cwd, project, worktree):
    main.fields["cwd"] = cwd
    main.turn()
    (root,) = replay(home, backend).roots
    assert (root["grove.project"], root["grove.worktree"]) == (project, worktree)
