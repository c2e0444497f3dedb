import os
import shutil

import pytest
from support import codex, foreign
from support.claude import LONG_AGO, session
from support.gateway import serving
from support.home import DAY
from support.scenes import SECRET, busy_session, hostile_session


def titles(result):
    """The first word of each line under a turn."""
    return [
        line.strip("│├└ ").split()[0] for line in result.out.splitlines() if line.startswith(tuple("│├└ "))
    ]


def test_the_tree(home):
    chat = busy_session(home.claude)
    assert home.run("show", chat.id[:4], COLUMNS=90).out == TREE.format(id=chat.id[:13])


TREE = """\
Session {id}  claude 2.1.200 · bakery main            time     in    out     cost
#1 2026-03-02 09:00 Why is the build red?                      2.5s   3.1k    120   <$0.01
├ claude-sonnet-4-5                                                   1.0k     40   <$0.01
│ └ Bash make check ✗ exit 2                                  500ms
├ claude-sonnet-4-5                                                   1.0k     40   <$0.01
│ └ Read oven.py                                              500ms
└ claude-sonnet-4-5 The oven never preheats.                          1.0k     40   <$0.01

#2 2026-03-02 09:00 Look at both shelves.                      6.5s   7.2k    280    $0.01
├ claude-sonnet-4-5                                                   1.0k     40   <$0.01
│ └ Agent top                                                  4.5s
│   └ agent Explore Search the top                             3.0s   2.1k     80   <$0.01
│     ├ claude-sonnet-4-5                                             1.0k     40   <$0.01
│     │ └ Grep top flour                                      500ms
│     └ claude-sonnet-4-5 Rye.                                        1.0k     40   <$0.01
├ claude-sonnet-4-5                                                   1.0k     40   <$0.01
│ └ Agent bottom                                               5.0s
│   └ agent Explore Search the bottom                          3.5s   2.1k     80   <$0.01
│     ├ claude-sonnet-4-5                                             1.0k     40   <$0.01
│     │ └ Grep bottom flour ✗ failed                          500ms
│     └ claude-sonnet-4-5 Rye.                                        1.0k     40   <$0.01
└ claude-sonnet-4-5 Both have rye.                                    1.0k     40   <$0.01

#3 2026-03-02 09:00 Tidy up.                                   1.5s   2.1k     80   <$0.01
├ agent Sweeper Sweep the floor by turn window                500ms   1.0k     40   <$0.01
│ └ claude-sonnet-4-5 Swept.                                          1.0k     40   <$0.01
└ claude-sonnet-4-5 Tidy.                                             1.0k     40   <$0.01

In the session: 3 turns · 6 tool calls (2 failed) · 12.3k tokens in, 480 out · $0.02
"""


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--turn", 3], ["agent", "claude-sonnet-4-5", "claude-sonnet-4-5"]),
        (["--turn", -1, "--depth", 1], ["agent", "claude-sonnet-4-5"]),
        (["--depth", 0], []),
        (["--turn", 2, "--errors"], ["claude-sonnet-4-5", "Agent", "agent", "claude-sonnet-4-5", "Grep"]),
    ],
)
def test_narrowing(home, args, expected):
    result = home.call("show", busy_session(home.claude).id, *args)
    assert (result.code, titles(result)) == (0, expected)


def test_full_prints_each_text_whole_and_once(home):
    out = home.call("show", busy_session(home.claude).id, "--turn", 1, "--full").out
    assert "│       line one\n│       PREHEAT = False\n" in out
    assert out.count("the oven is cold") == 1


def test_json_has_the_spans_that_export_sends(home):
    chat = busy_session(home.claude)
    (shown,) = home.call("show", chat.id, "--json").json["sessions"]
    assert home.call("backfill", "--json", "--jobs", 1).json["spans"] == 24
    archive = next(home.archive.iterdir()).read_text()
    spans = [span for turn in shown["turns"] for span in turn["spans"]]
    assert len(spans) == 24 and all(f'"spanId":"{span["span_id"]}"' in archive for span in spans)
    assert sum(span["cost"] or 0 for span in spans) == pytest.approx(shown["total"]["cost"])


@pytest.mark.parametrize("config", ["", 'out = "kept"'])
def test_the_archive_outlives_the_transcripts(home, config):
    home.configure(config)
    chat = busy_session(home.claude)
    commands = [("show",), ("show", chat.id, "--full")]
    before = [home.call(*command).out for command in commands]
    home.call("backfill", "--jobs", 1)
    assert [home.call(*command).out for command in commands] == before
    shutil.rmtree(home.claude)
    assert [home.call(*command).out for command in commands] == before


def test_an_open_turn_is_marked(home):
    chat = session(home.claude)
    chat.user("Wait")
    chat.use("Bash", command="sleep 1000")
    assert "Wait open" in home.call("show", chat.id, now=LONG_AGO + 60).out
    assert "(open) Wait" in home.call("show", now=LONG_AGO + 60).out
    assert "Wait unfinished" in home.call("show", chat.id, now=LONG_AGO + 2 * DAY).out


@pytest.mark.parametrize("source", ["transcripts", "copied transcripts", "archive"])
def test_the_list_has_the_latest_sessions_first(home, source):
    chats = [session(home.claude, day, start=LONG_AGO + day * DAY) for day in range(12)]
    for day, chat in enumerate(chats):
        chat.turn(prompt=f"Day {day}")
    expected = ["Day 11", "Day 10", "Day 9"]
    if source != "copied transcripts":
        chats[0].clock.now += 20 * DAY
        chats[0].turn(prompt="Back again")
        expected = ["Day 0", "Day 11", "Day 10"]
    for chat in chats:
        written = (
            LONG_AGO * 2 - chat.clock.now + 99 * DAY if source == "copied transcripts" else chat.clock.now
        )
        os.utime(chat.path, (written, written))
    if source == "archive":
        home.call("backfill", "--jobs", 1)
        shutil.rmtree(home.claude)
    listed = home.call("show", "--limit", 3, "--json").json["sessions"]
    assert [each["first_prompt"] for each in listed] == expected


def test_the_list_reads_no_more_sessions_than_it_needs(home):
    old = session(home.claude)
    old.turn()
    with old.path.open("a") as file:
        file.write("{broken\n")
    os.utime(old.path, (LONG_AGO, LONG_AGO))
    session(home.claude, 1, start=LONG_AGO + DAY).turn()
    assert [len(home.call("show", "--limit", limit, "--json").json["problems"]) for limit in (1, 2)] == [0, 1]


def test_the_list_looks_past_sessions_with_no_turn(home):
    chat = session(home.claude)
    chat.turn()
    os.utime(chat.path, (LONG_AGO, LONG_AGO))
    for seed in range(1, 5):
        session(home.claude, seed, start=LONG_AGO + DAY).user("<command-name>/clear</command-name>")
    assert [each["id"] for each in home.call("show", "--limit", 1, "--json").json["sessions"]] == [chat.id]


def test_a_folder_is_listed_unless_it_holds_one_session(home):
    folder = home.path / "elsewhere"
    session(folder).turn()
    assert "└ Bash make check" in home.call("show", folder).out
    session(folder, 1).turn()
    assert home.call("show", folder).out.count("Is the build green?") == 2


@pytest.mark.parametrize("args", [[], ["ID"], ["ID", "--full"], ["ID", "--json"]])
def test_text_is_masked_and_cannot_drive_the_terminal(home, args):
    chat = hostile_session(home.claude, f"[bold]text[/] \x1b]0;x\x07\x1b[2J {SECRET}")
    out = home.call("show", *[chat.id if arg == "ID" else arg for arg in args]).out
    assert "[bold]text[/]" in out and SECRET[4:14] not in out and "\x1b" not in out and "\x07" not in out


@pytest.mark.parametrize("args", [[], ["ID", "--full"]])
def test_an_unmasked_archive_is_shown_masked(home, args):
    chat = session(home.claude)
    chat.turn(prompt=f"Use {SECRET}", output=SECRET)
    home.call("backfill", "--no-redact", "--jobs", 1)
    chat.path.unlink()
    args = [chat.id if arg == "ID" else arg for arg in args]
    assert SECRET in home.call("show", *args, "--no-redact").out
    assert SECRET[4:14] not in home.call("show", *args).out


def test_a_foreign_trace_is_put_together(home):
    tool = foreign.tool_call(3, 2, "lookup", at=1, error="No such bread")
    foreign.store(home.archive / "otlp-app-1.jsonl", [tool], [foreign.model_call(2, 1, 100), tool])
    foreign.store(
        home.archive / "otlp-app-2026-03-02.jsonl", [foreign.span(4, 2, name="GET", at=2, session="")]
    )
    result = home.call("show", "app-1")
    assert "#1 gpt-5.4 parent missing" in result.out and titles(result) == ["lookup", "GET"]
    foreign.store(
        home.archive / "ai-sdk-app-1.jsonl", [foreign.span(1, name="order", **{"grove.agent.kind": "ai-sdk"})]
    )
    result = home.call("show", "app-1")
    assert "order native" in result.out and titles(result) == ["gpt-5.4", "lookup", "GET"]


def test_the_gateways_timings_are_shown_beside_the_turns_and_not_counted(home):
    with serving(home) as gateway:
        gateway.replay("claude-tty-async/*")
    (listed,) = home.call("show", "--json").json["sessions"]
    chat = session(home.claude)
    chat.fields["sessionId"] = listed["id"]
    chat.path = chat.path.with_stem(listed["id"])
    chat.turn()
    out = home.call("show", listed["id"]).out
    assert out.count("native (not counted)") == 4
    assert "In the session: 1 turn · 1 tool call · 2.1k tokens in" in out


def test_spans_that_name_no_session_go_by_their_file(home):
    foreign.store(home.archive / "otlp-app-2026-03-02.jsonl", [foreign.span(1, name="order", session="")])
    (listed,) = home.call("show", "--json").json["sessions"]
    assert listed["id"] == "otlp-app-2026-03-02" and "order native" in home.call("show", listed["id"]).out


@pytest.mark.parametrize("command", [["show"], ["show", "ID"], ["stats"], ["view", "-o", "../page.html"]])
@pytest.mark.parametrize(
    ("config", "env"),
    [
        ("", {}),
        ("", {"GROVE_REPLAY_ENDPOINT": "", "GROVE_REPLAY_LANGFUSE": "1"}),
        ("", {"OTEL_EXPORTER_OTLP_ENDPOINT": "nonsense"}),
        ('endpoint = "nonsense"\n[langfuse]\npublic_key = "half"', {}),
    ],
)
def test_looking_writes_nothing_and_needs_no_destination(home, command, config, env):
    chat = session(home.claude)
    chat.turn()
    home.configure(config)
    before = set(home.path.rglob("*"))
    result = home.call(*[chat.id if arg == "ID" else arg for arg in command], **env)
    assert (result.code, result.err) == (0, "") and result.out
    assert set(home.path.rglob("*")) == before


def test_a_damaged_store_stops_nothing(home):
    session(home.claude).turn()
    home.state.mkdir(parents=True)
    (home.state / "checkpoints.sqlite3").write_text("not a database" * 100)
    assert "Is the build green?" in home.call("show").out


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nothing"], "No file or session is called 'nothing'"),
        (["logs/nothing.jsonl"], "logs/nothing.jsonl does not exist"),
        (["app"], "2 sessions start with 'app'"),
        (["app-1", "--turn", 2], "There is no turn 2: the session has 1 turn."),
        (["app-1", "--turn", 0], "There is no turn 0"),
        (["--full"], "are for one session"),
    ],
)
def test_wrong_usage(home, args, message):
    for name, trace in (("app-1", "1" * 32), ("app-12", "2" * 32)):
        span = foreign.span(1, session=name, trace=trace, **{"gen_ai.operation.name": "invoke_agent"})
        foreign.store(home.archive / f"otlp-{name}.jsonl", [span])
    result = home.call("show", *args)
    assert result.code == 2 and message in result.err


def test_with_no_session_it_says_where_it_looked(home):
    result = home.call("show")
    assert (result.code, result.out) == (0, "") and str(home.archive) in result.err


@pytest.mark.parametrize("width", [40, 50, 80])
def test_the_list_and_the_last_line_fit_the_screen(home, width):
    chat = session(home.claude, cwd="/work/" + "long-name-" * 5)
    chat.turn("Why " * 40)
    for args in ([], [chat.id]):
        out = home.call("show", *args, COLUMNS=width).out
        assert ("In the session" if args else "Why") in out
        assert max(map(len, out.splitlines())) <= width


def test_filters_choose_sessions_and_turns(home):
    chat = session(home.claude)
    chat.turn("First")
    chat.clock.now += 2 * DAY
    chat.turn("Second")
    session(home.claude, 1, start=LONG_AGO + 2 * DAY, cwd="/work/mill").turn()
    filters = ["--since", "2026-03-03", "--project", "bakery", "--json"]
    (listed,) = home.call("show", *filters).json["sessions"]
    assert (listed["id"], listed["first_prompt"], listed["total"]["turns"]) == (chat.id, "First", 1)
    (shown,) = home.call("show", chat.id, *filters).json["sessions"]
    assert [turn["number"] for turn in shown["turns"]] == [2]


def test_a_session_with_only_an_agent_has_its_prompt(home):
    agent = session(home.claude).agent(agentType="Sweeper")
    agent.turn("Sweep the floor")
    assert "Sweep the floor" in home.call("show").out


@pytest.mark.parametrize(
    ("code", "label"),
    [
        ('const r = await tools.exec_command({"cmd":"echo \\"hi\\"","workdir":"/w"});', 'echo "hi"'),
        (
            "await tools.exec_command({\n  workdir: '/w',\n  cmd: `ls`}); tools.write_stdin({})",
            "ls · write_stdin",
        ),
        ("text(1 + 1)", "text(1 + 1)"),
    ],
)
def test_a_code_cell_shows_its_commands(home, code, label):
    chat = codex.session(home.codex)
    chat.start("Look around")
    chat.item("custom_tool_call", name="exec", call_id="c", input=code)
    chat.charge()
    chat.output("c", "ok", type="custom_tool_call_output")
    chat.finish("Done.")
    assert f"└ exec {label}  " in home.call("show", chat.path).out


def test_a_message_has_one_heading(home):
    chat = session(home.claude)
    chat.turn()
    assert "│ User:\n" in home.call("show", chat.id, "--full").out


def test_the_first_prompt_is_the_first_with_any_text(home):
    chat = session(home.claude)
    chat.turn(prompt=" \n")
    chat.turn(prompt="Knead.")
    assert home.call("show", "--json").json["sessions"][0]["first_prompt"] == "Knead."


@pytest.mark.parametrize(
    "context",
    [
        "<ide_opened_file>The user opened oven.py</ide_opened_file>\n<ide_selection>x</ide_selection>\n",
        "# Context from my IDE setup:\n\n## Active file: oven.py\n\n## My request for Codex:\n",
    ],
)
def test_a_title_is_what_was_typed_and_not_what_the_editor_added(home, context):
    chat = session(home.claude)
    chat.turn(prompt=f"{context}Knead.")
    assert home.call("show", "--json").json["sessions"][0]["first_prompt"] == "Knead."
    assert "oven.py" not in home.call("show", chat.id).out
    assert "oven.py" in home.call("show", chat.id, "--full").out
