"""What leaves the machine under each content policy, from transcripts and from an archive alike."""

import json
import re
import stat

import pytest
from support import claude

TOKEN = "ghp_" + "q7Rt2Wx9Lm4Z" * 3
MESSAGES = {
    "prompt",
    "queued",
    "meta",
    "reasoning",
    "answer",
    "report",
    "error",
    "task",
    "verdict",
    "skill",
    "summary",
}
TOOLS = {
    "command",
    "output",
    "argument",
    "result",
    "failure",
    "late",
    "typed-output",
    "nested",
    "nested-output",
}


def write_claude(home, mark):
    """A session with `mark(field)` in every kind of text."""
    session = claude.session(home.claude)
    session.user("<bash-input>ls</bash-input>")
    session.user(f"<bash-stdout>{mark('typed-output')}</bash-stdout>")
    session.user(f"<command-message>x</command-message><command-name>/{mark('skill')}</command-name>")
    session.user(mark("meta"), isMeta=True)
    session.result(session.use("Bash", command=mark("command")), f"Exit code 2\n{mark('output')}", error=True)
    session.record(
        "attachment", attachment={"type": "queued_command", "prompt": mark("queued"), "commandMode": "prompt"}
    )
    session.result(
        session.use("Edit", path=mark("argument"), **{mark("argument"): [1]}), mark("failure"), error=True
    )
    session.user(mark("summary"), isCompactSummary=True)
    call = session.use("Agent", prompt="Go.")
    agent = session.agent(toolUseId=call)
    agent.user(mark("task"))
    agent.say(mark("verdict"))
    session.result(call, [{"type": "text", "text": mark("result")}])
    session.reply(
        {"type": "thinking", "thinking": mark("reasoning")}, {"type": "text", "text": mark("answer")}
    )
    session.user(
        f"<task-notification><task-id>b</task-id><result>{mark('report')}</result></task-notification>"
    )
    session.say("Noted.")
    for quote in (
        f"<summary>Background command {mark('command')}</summary>",
        f"<event>{mark('output')}</event>",
    ):
        session.user(f"<task-notification><task-id>c</task-id>{quote}</task-notification>")
        session.say("Noted.")
    session.user(mark("prompt"))
    session.result("toolu_of_another_turn", mark("late"))
    failure = {"model": "<synthetic>", "content": [{"type": "text", "text": mark("error")}]}
    session.record("assistant", message=failure, isApiErrorMessage=True)
    return MESSAGES | TOOLS - {"nested", "nested-output"}


def write_codex(home, mark):
    def item(kind, **fields):
        return "response_item", {"type": kind, **fields}

    def event(kind, **fields):
        return "event_msg", {"type": kind, **fields}

    def said(role, text):
        return item("message", role=role, content=[{"type": "input_text", "text": text}])

    thread, first, second = (f"019c0000-000{number}-7000-8000-000000000000" for number in range(3))
    inner = {"type": "CommandExecution", "id": "exec-1", "command": [mark("nested")], "exit_code": 1}
    records = [
        ("session_meta", {"id": thread, "cwd": "/work/bakery", "source": "cli"}),
        event("task_started", turn_id=first),
        event("user_message", message=mark("prompt")),
        said("user", f"<skill><name>{mark('skill')}</name></skill>"),
        said("user", f"<user_shell_command>{mark('typed-output')}"),
        said("user", f"<hook_prompt>{mark('meta')}"),
        item("reasoning", summary=[{"type": "summary_text", "text": mark("reasoning")}]),
        item(
            "function_call", name="exec_command", call_id="a", arguments=json.dumps({"cmd": mark("command")})
        ),
        item("function_call", name="view", call_id="b", arguments="{" + mark("argument")),
        item("custom_tool_call", name="exec", call_id="c", input=mark("argument")),
        event("item_completed", item=inner | {"aggregated_output": mark("nested-output")}),
        item("function_call_output", call_id="a", output=f"Exit code: 1\nOutput:\n{mark('output')}"),
        item("function_call_output", call_id="b", output=f"unsupported call: {mark('failure')}"),
        item("custom_tool_call_output", call_id="c", output=[{"type": "input_text", "text": mark("result")}]),
        item("function_call_output", call_id="of-another-turn", output=mark("late")),
        event("user_message", message=mark("queued")),
        item("agent_message", author="/root/a", content=[{"type": "input_text", "text": mark("report")}]),
        said("assistant", mark("answer")),
        ("token_usage_record", {"response_id": "r1", "usage": {"input_tokens": 5}}),
        ("token_usage_record", {"response_id": "r2", "usage": {"input_tokens": 6}}),
        ("compacted", {"message": mark("summary")}),
        event("task_complete", turn_id=first, last_agent_message=mark("answer")),
        event("task_started", turn_id=second),
        event("task_complete", turn_id=second, error={"message": mark("error")}),
    ]
    clock, path = claude.Clock(), home.codex / f"sessions/rollout-{thread}.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(
        "".join(
            json.dumps({"timestamp": clock.tick(), "type": kind, "payload": payload}) + "\n"
            for kind, payload in records
        )
    )
    return MESSAGES - {"task", "verdict"} | TOOLS


def sent(backend):
    return b"".join(request.payload for request in backend.kept).decode(errors="replace")


@pytest.mark.parametrize("through_archive", [False, True])
@pytest.mark.parametrize("write", [write_claude, write_codex])
@pytest.mark.parametrize(
    ("policy", "allowed"), [("all", MESSAGES | TOOLS), ("messages", MESSAGES), ("none", set())]
)
def test_a_policy_sends_exactly_its_kinds_of_text(home, backend, write, policy, allowed, through_archive):
    planted = write(home, "MARK({})".format)
    archived = home.call("backfill", "--json").json["spans"]
    result = home.backfill(backend, "--content", policy, *[home.archive] * through_archive)
    assert set(re.findall(r"MARK\(([\w-]+)\)", sent(backend))) == planted & allowed
    assert result.json["spans"] == len(backend.spans()) == archived
    assert all(root["input.value"] and root["output.value"] for root in backend.roots())


@pytest.mark.parametrize("write", [write_claude, write_codex])
def test_a_secret_in_any_text_is_not_sent_stored_or_shown(home, backend, write):
    write(home, lambda field: f"{field} {TOKEN}")
    transcript = next(path for folder in (home.claude, home.codex) for path in folder.rglob("*.jsonl"))
    report = home.backfill(backend).json
    shown = home.call("session", transcript, COLUMNS=120).out
    stored = [
        path.read_bytes().decode(errors="replace")
        for path in (home.path / ".local").rglob("*")
        if path.is_file()
    ]
    assert [text for text in (sent(backend), shown, *stored) if TOKEN[4:16] in text] == []
    assert "[REDACTED:github-token]" in shown
    assert report["masked"] >= 15


def test_an_unmasked_archive_is_masked_on_its_way_out(home, backend):
    write_claude(home, lambda field: f"{field} {TOKEN}")
    home.call("backfill", "--no-redact")
    assert TOKEN in next(home.archive.iterdir()).read_text()
    home.backfill(backend, home.archive)
    assert backend.spans()
    assert TOKEN not in sent(backend)


def test_a_secret_in_a_name_is_masked(home, backend):
    session = claude.session(home.claude, cwd=f"/work/{TOKEN}")
    session.fields["gitBranch"] = TOKEN
    session.user("Go.")
    call = session.use(TOKEN)
    session.agent(toolUseId=call, agentType=TOKEN).turn()
    session.result(call, "Done.")
    session.say("Done.")
    assert home.backfill(backend, "--content", "none").counts == {"exported": 1}
    assert TOKEN not in sent(backend)


@pytest.mark.parametrize("limit", [200, 1000, 16_000])
def test_a_secret_across_a_cut_leaves_no_piece(home, backend, limit):
    session = claude.session(home.claude)
    for shift in range(0, 41, 5):
        session.turn(*[f"{'.' * shift} " + f"{TOKEN} " * 2000] * 4)
    assert home.backfill(backend, "--max-text", limit).counts == {"exported": 9}
    assert TOKEN[:6] not in sent(backend)


def test_the_key_that_it_was_given_is_masked_wherever_it_is(home, backend):
    claude.session(home.claude).turn(output="the word is plainwordsforakey, it says")
    home.backfill(backend, "--header", "x-api-key=plainwordsforakey")
    assert "the word is [REDACTED:credential], it says" in sent(backend)


def test_the_config_file_adds_patterns_and_allows_values(home, backend):
    home.configure(f"redact_patterns = ['order (\\d+)']\nredact_allow = ['{TOKEN}']")
    claude.session(home.claude).turn(prompt=f"order 1234 with {TOKEN}")
    home.backfill(backend)
    assert backend.roots()[0]["input.value"] == f"order [REDACTED:custom] with {TOKEN}"


def test_a_pattern_that_does_not_compile_sends_nothing(home, backend):
    home.configure("redact_patterns = ['(']")
    claude.session(home.claude).turn()
    result = home.backfill(backend)
    assert (result.code, backend.requests, "'('" in result.err) == (2, [], True)


def test_no_redact_sends_text_as_it_is(home, backend):
    claude.session(home.claude).turn(prompt=TOKEN)
    home.backfill(backend, "--no-redact")
    assert backend.roots()[0]["input.value"] == TOKEN


def test_withheld_output_is_redacted_not_pending(home, backend):
    claude.session(home.claude).turn()
    home.backfill(backend, "--content", "messages")
    (call,) = (span for span in backend.spans() if span.operation == "execute_tool")
    assert (call["grove.shell.result"], call.json("gen_ai.tool.call.result")) == (
        "redacted",
        {"content": "[withheld]"},
    )


def test_binary_data_and_nul_become_placeholders(home, backend):
    session = claude.session(home.claude)
    image = {"type": "image", "source": {"type": "base64", "data": "QUJD" * 900}}
    session.user([image, {"type": "text", "text": "a\0b"}])
    session.result(session.use("Write", content="\0 data:image/png;base64," + "QUJD" * 900), [image])
    session.say("Done.")
    home.backfill(backend)
    call = next(span for span in backend.spans() if span.operation == "execute_tool")
    assert (backend.roots()[0]["input.value"], call["gen_ai.tool.call.result"]) == (
        "[image]\na\ufffdb",
        "[image]",
    )
    assert call.json("gen_ai.tool.call.arguments") == {
        "content": "\ufffd data:image/png;base64,[binary data]"
    }


def test_all_that_it_writes_is_private(home):
    claude.session(home.claude).turn()
    for command in (["context", "--title", "Rounding"], ["setup"], ["backfill"]):
        assert home.run(*command).code == 0
    written = [path for path in home.path.rglob("*") if "grove-replay" in path.relative_to(home.path).parts]
    assert len(written) > 6
    assert [path for path in written if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_transcript_text_cannot_drive_the_terminal(home):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b1m\r[bold red]x[/][link=http://a]"
    session = claude.session(home.claude)
    session.fields["gitBranch"] = hostile
    session.turn(hostile, hostile, hostile, hostile)
    with session.path.open("a") as file:
        file.write(hostile + "\n")
    moved = session.path.rename(session.path.with_name("\x1b[2J.jsonl"))
    result = home.run("session", moved, COLUMNS=120)
    assert "[bold red]x[/]" in result.out
    assert "skipped" in result.err
    assert not re.search("[\x07\x1b\x9b\r]", result.out + result.err)


def test_no_path_in_a_transcript_is_read_or_written(home):
    outside = claude.session(home.path / "outside")
    outside.turn(prompt="PRIVATE")
    session = claude.session(home.claude, seed=1)
    session.fields["sessionId"] = "../../escaped"
    session.user("Go.")
    named = dict.fromkeys(
        ["persistedOutputPath", "outputFile", "transcriptDir", "agentId", "runId"], str(outside.path)
    )
    for tool in ("Bash", "Agent", "Workflow"):
        session.result(session.use(tool), f"<persisted-output>{outside.path}", toolUseResult=named)
    session.say("Done.")
    assert home.call("backfill", "--json").counts == {"exported": 1}
    (archived,) = (home.path / ".local").rglob("*.jsonl")
    assert archived.parent == home.archive
    assert "PRIVATE" not in archived.read_text()
