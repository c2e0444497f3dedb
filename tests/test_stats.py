import csv
import io
import os
import shutil
from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import foreign
from support.claude import LONG_AGO, USAGE, session
from support.home import DAY, SAMPLES
from support.scenes import SECRET, busy_session, hostile_session, say_as

from grove_replay.backfill.spread import SPREAD_ABOVE
from grove_replay.views import prices
from grove_replay.views.turns import Charge

GROUPINGS = ["day", "project", "model", "session", "agent", "tool"]
# A reply of the test sessions, at Sonnet 4.5's $3, $15, $0.30 and $3.75 for a million tokens.
REPLY_COST = (7 * 3 + 40 * 15 + 900 * 0.3 + 120 * 3.75) / 1e6


def stats(home, *args, **env):
    result = home.call("stats", "--json", *args, **env)
    assert result.code == 0, result.err
    return result.json


def column(report, name):
    return {row["key"]: row[name] for row in report["rows"]}


def test_totals(home):
    busy_session(home.claude)
    assert stats(home)["total"] == {
        "key": "total",
        "turns": 3,
        "open_turns": 0,
        "replies": 12,
        "tokens": {"input": 84, "output": 480, "cache_read": 10800, "cache_creation": 1440},
        "cache_hit_rate": round(900 / 1027, 4),
        "cost": pytest.approx(12 * REPLY_COST),
        "unpriced_tokens": 0,
        "unpriced_models": [],
        "sub_agent_token_share": round(5 / 12, 4),
        "sub_agent_cost": pytest.approx(5 * REPLY_COST),
        "tool_calls": 6,
        "tool_failures": 2,
        "tool_seconds": 11.5,
        "tool_seconds_median": 0.5,
        "tool_seconds_p95": 5.0,
    }


@pytest.mark.parametrize(
    ("by", "figure", "expected"),
    [
        ("day", "turns", {"2026-03-02": 3, "2026-03-04": 1}),
        ("project", "replies", {"bakery": 12, "mill": 1}),
        ("model", "turns", {"claude-sonnet-4-5": 3, "claude-haiku-4-5": 1}),
        ("agent", "replies", {"claude": 8, "Explore": 4, "Sweeper": 1}),
        ("tool", "tool_failures", {"Agent": 0, "Grep": 1, "Bash": 1, "Read": 0}),
    ],
)
def test_rows(home, by, figure, expected):
    busy_session(home.claude)
    other = session(home.claude, 1, start=LONG_AGO + 2 * DAY, cwd="/work/mill")
    other.user("Hello")
    say_as(other, "claude-haiku-4-5")
    assert list(column(stats(home, "--by", by), figure).items()) == list(expected.items())


@pytest.mark.parametrize("by", GROUPINGS)
def test_an_archive_gives_the_same_figures_as_its_transcripts(home, by):
    shutil.copytree(SAMPLES, home.claude / "projects")
    before = stats(home, "--by", by)
    assert sum(column(before, "tool_calls").values()) == before["total"]["tool_calls"] > 0
    sent = home.call("backfill", "--json", "--jobs", 1, "--include-open").counts["exported"]
    assert before["total"]["turns"] == sent
    assert stats(home, "--by", by) == before
    shutil.rmtree(home.claude)
    after = stats(home, "--by", by)
    assert (after["rows"], after["total"]) == (before["rows"], before["total"])


@pytest.mark.parametrize("survivor", ["sub-agents", "a fork"])
def test_what_outlives_a_cleaned_transcript_is_not_counted_beside_its_archive(home, survivor):
    chat = busy_session(home.claude)
    before = stats(home)["total"]
    home.call("backfill", "--jobs", 1)
    if survivor == "a fork":
        fork = session(home.claude, 1)
        fork.path.write_text(chat.path.read_text().replace(chat.id, fork.id))
    chat.path.unlink()
    assert stats(home)["total"] == before


@pytest.mark.parametrize("padding", [0, 5000])
def test_a_copy_that_no_head_reveals_counts_once_under_the_older_session(home, padding):
    older = session(home.claude, 1)
    newer = session(home.claude, 2, start=LONG_AGO + 60, cwd="/work/mill")
    older.turn()
    newer.turn(output="x" * padding)
    start, older.clock.now = older.path.stat().st_size, LONG_AGO + 120
    older.turn(output="x" * 1000)
    older.turn()
    copied = b"".join(older.path.read_bytes()[start:].splitlines(keepends=True)[:4])
    with newer.path.open("ab") as file:
        file.write(copied.replace(older.id.encode(), newer.id.encode()))
    assert column(stats(home, "--by", "session"), "replies") == {older.id: 6, newer.id: 2}


def test_a_reply_is_on_its_own_local_day(home):
    chat = session(home.claude, start=datetime(2026, 3, 2, 18, 14, 58, 600_000, tzinfo=UTC).timestamp())
    chat.turn()
    report = home.run("stats", "--json", TZ="NPT-5:45").json
    assert column(report, "replies") == {"2026-03-02": 1, "2026-03-03": 1}
    assert column(report, "turns") == {"2026-03-02": 1, "2026-03-03": 0}


@pytest.mark.parametrize(
    ("args", "projects"),
    [
        (["--since", "2d"], {"mill"}),
        (["--until", "2026-03-03"], {"bakery"}),
        (["--project", "mill"], {"mill"}),
    ],
)
def test_choosing_turns(home, args, projects):
    session(home.claude).turn()
    session(home.claude, 1, start=LONG_AGO + 5 * DAY, cwd="/work/mill").turn()
    assert set(column(stats(home, "--by", "project", *args, now=LONG_AGO + 6 * DAY), "turns")) == projects


def test_an_open_turn_is_counted_and_said_to_be_open(home):
    chat = session(home.claude)
    chat.user("Wait")
    chat.use("Bash", command="sleep 1000")
    total = stats(home, now=LONG_AGO + 60)["total"]
    assert (total["open_turns"], total["tool_calls"], total["tool_seconds_median"]) == (1, 1, None)
    assert "Includes 1 open turn." in home.call("stats", now=LONG_AGO + 60).out


def test_an_unknown_model_is_unpriced_not_free(home):
    chat = session(home.claude)
    chat.turn()
    chat.user("And you?")
    say_as(chat, "house-blend-1")
    report = stats(home, "--by", "model")
    assert column(report, "cost") == {
        "claude-sonnet-4-5": pytest.approx(2 * REPLY_COST),
        "house-blend-1": None,
    }
    assert (report["total"]["unpriced_models"], report["total"]["unpriced_tokens"]) == (
        ["house-blend-1"],
        1067,
    )
    lines = home.call("stats", "--by", "model").out.splitlines()
    assert " unpriced " in lines[2] and "$0.01+" in lines[3]
    assert lines[-1] == "No price is known for house-blend-1: 1.1k tokens are unpriced."


@pytest.mark.parametrize(
    ("model", "month", "usage", "dollars"),
    [
        ("claude-opus-4-6", 2, {"input_tokens": 300_000}, 3.0),
        ("claude-opus-4-6", 9, {"input_tokens": 300_000}, 1.5),
        ("claude-sonnet-4-5", 3, {"input_tokens": 200_000}, 0.6),
        ("claude-sonnet-4-5", 3, {"input_tokens": 200_001}, 1.200006),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", 3, {"output_tokens": 100_000}, 1.5),
        (
            "claude-sonnet-4-5",
            3,
            {
                "cache_creation_input_tokens": 100_000,
                "cache_creation": {"ephemeral_5m_input_tokens": 40_000, "ephemeral_1h_input_tokens": 60_000},
            },
            0.04 * 3.75 + 0.06 * 6,
        ),
    ],
)
def test_each_reply_has_the_price_of_its_date_its_context_and_its_cache(home, model, month, usage, dollars):
    chat = session(home.claude, start=datetime(2026, month, 20, tzinfo=UTC).timestamp())
    for _ in range(2):
        chat.user("Go")
        say_as(chat, model, dict.fromkeys(USAGE, 0) | usage)
    home.call("backfill", "--jobs", 1)
    for place in (home.claude, home.archive):
        assert stats(home, place)["total"]["cost"] == pytest.approx(2 * dollars)


COUNTS = st.integers(0, 3) | st.integers(0, 150_000)


@given(
    st.sampled_from(["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.4", "gemini-2.5-pro", "deepseek-chat"]),
    st.integers(1_735_000_000, 1_800_000_000),
    st.tuples(*[COUNTS] * 6),
)
def test_rates_agree_with_the_library(model, second, counts):
    fresh, read, brief, long, said, thought = counts
    usage = genai_prices.Usage(
        input_tokens=fresh + read + brief + long,
        cache_read_tokens=read,
        cache_write_tokens=brief + long,
        cache_write_1h_tokens=long,
        output_tokens=said + thought,
        output_reasoning_tokens=thought,
    )
    expected = genai_prices.calc_price(
        usage, model, genai_request_timestamp=datetime.fromtimestamp(second, UTC)
    )
    charge = Charge(second * 10**9, "", "", model, fresh, said + thought, read, brief + long, long, thought)
    assert prices.cost(charge) == pytest.approx(float(expected.total_price), rel=1e-9)


def test_a_foreign_trace_in_pieces_counts_each_token_once(home):
    chat = foreign.model_call(2, 1, 100)
    root = foreign.model_call(1, 0, 130, operation="invoke_agent")
    embedding = foreign.model_call(
        3, 1, 30, operation="embeddings", model="text-embedding-3-small", session=""
    )
    foreign.store(
        home.archive / "otlp-app-1.jsonl", [chat], [foreign.tool_call(4, 1, "lookup"), chat], [root]
    )
    foreign.store(home.archive / "otlp-app-2026-03-02.jsonl", [embedding])
    report = stats(home, "--by", "session")
    assert column(report, "turns") == {"app-1": 1}
    assert (report["total"]["tokens"]["input"], report["total"]["tool_calls"]) == (130, 1)


@pytest.mark.parametrize(
    ("tokens", "at", "counted"), [(0, 0, False), (0, 500, False), (50, 1, False), (50, 500, True)]
)
def test_native_spans_count_only_for_what_the_transcript_lacks(home, tokens, at, counted):
    chat = session(home.claude)
    chat.turn()
    where = {"session": chat.id, "at": at}
    spans = [
        foreign.span(1, **where),
        foreign.tool_call(2, 1, "Bash", **where),
        foreign.model_call(3, 1, tokens, **where),
    ]
    foreign.store(home.archive / f"claude-{chat.id}.jsonl", spans)
    total = stats(home)["total"]
    assert (total["turns"], total["tool_calls"], total["tokens"]["input"]) == (
        (2, 2, 64) if counted else (1, 1, 14)
    )


def test_a_context_span_is_no_turn(home):
    foreign.store(home.archive / "claude-app-1.jsonl", [foreign.span(1, **{"grove.source": "context"})])
    assert stats(home)["total"]["turns"] == 0


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "＝1", "x;=1", 'x",=1'])
def test_no_csv_cell_is_a_formula(home, name):
    chat = session(home.claude)
    chat.user("Go")
    say_as(chat, name)
    text = home.call("stats", "--csv", "--by", "model").out
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["output_tokens"], row["cost"], row["model"][-1]) == ("40", "", name[-1])
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line]
        assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


@pytest.mark.parametrize("by", ["project", "model", "agent", "tool"])
@pytest.mark.parametrize("form", [[], ["--csv"], ["--json"]])
def test_names_are_masked_and_cannot_drive_the_terminal(home, by, form):
    hostile_session(home.claude, f"name\x1b]0;x\x07 {SECRET}")
    out = home.call("stats", "--by", by, *form).out
    assert "name" in out and SECRET[4:14] not in out and "\x1b" not in out and "\x07" not in out


def test_workers_give_the_same_figures(home):
    for seed in range(6):
        session(home.claude, seed).turn(output="x" * (SPREAD_ABOVE // 5))
    total = home.run("stats", "--json").json["total"]
    assert (total["turns"], total["cost"]) == (6, pytest.approx(12 * REPLY_COST))


def test_a_bad_line_is_named_and_costs_nothing_else(home):
    chat = session(home.claude)
    chat.turn()
    with chat.path.open("a") as file:
        file.write("{broken\n")
    chat.turn()
    result = home.call("stats", "--json")
    assert (result.code, result.json["total"]["turns"], result.json["problems"][0]["line"]) == (0, 2, 5)
    assert f"{chat.path}:5" in result.err


@pytest.mark.parametrize(
    "args",
    [["--csv"], ["--since", "soon"], ["--since", "1d", "--until", "2d"], ["nowhere"], ["--by", "colour"]],
)
def test_wrong_usage_exits_2_with_json(home, args):
    result = home.run("stats", "--json", *args)
    assert result.code == 2 and result.json["errors"] and result.err


@pytest.mark.parametrize("width", [60, 80])
@pytest.mark.parametrize("by", GROUPINGS)
def test_the_table_fits_the_screen(home, by, width):
    chat = busy_session(home.claude, cwd="/work/" + "long-name-" * 5)
    chat.user("Again.")
    say_as(chat, "a-model-with-no-price-and-a-very-long-name-20260101")
    out = home.call("stats", "--by", by, COLUMNS=width).out
    assert max(map(len, out.splitlines())) <= width
    assert ("Calls" if by == "tool" else "Cost") in out.splitlines()[0]
    assert stats(home, "--by", by, COLUMNS=width) == stats(home, "--by", by)


@pytest.mark.parametrize("project", ["mill", "/clients", "/clients/mill/"])
def test_a_project_is_a_name_or_a_directory(home, project):
    home.configure('exclude = ["/clients"]')
    session(home.claude).turn(), session(home.claude, 1, cwd="/clients/mill").turn()
    assert column(stats(home, "--by", "project", "--project", project), "turns") == {"mill": 1}


@pytest.mark.parametrize("command", ["show", "view", "stats"])
@pytest.mark.parametrize(
    ("option", "hint"),
    [
        ("--since 7d", "The latest turn ended 2026-03-02 09:00."),
        ("--until 2020-01-01", "The first turn began 2026-03-02 09:00."),
        ("--project bakry", "Known projects: bakery."),
        ("--since 7d --project bakery", "The latest turn ended 2026-03-02 09:00."),
    ],
)
def test_a_filter_that_leaves_nothing_is_named(home, command, option, hint):
    chat = session(home.claude)
    chat.turn()
    os.utime(chat.path, (LONG_AGO + 60, LONG_AGO + 60))
    err = home.call(command, *option.split(), now=LONG_AGO + 30 * DAY).err
    assert f"No turns match {option}.\n{hint}" in err


def test_empty_folders_are_named_despite_a_filter(home):
    assert "No turns found. Looked in" in home.call("stats", "--since", "7d").err
