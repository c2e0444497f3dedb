"""Damage costs only the damaged record, and the report says where it is."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import claude, codex
from support.backend import Backend
from support.home import Home
from support.replay import AFTER_THE_RECORDINGS, RECORDINGS, Spans, afresh, replay, send, transcript_folders


@pytest.fixture(params=[claude, codex], ids=["claude", "codex"])
def main(request, home):
    return request.param.session(home.claude if request.param is claude else home.codex)


@pytest.fixture
def clean(main, tmp_path):
    """The spans of two turns, before any damage."""
    main.turn("First")
    main.turn("Second")
    return afresh(tmp_path / "clean", main.path)


def lines_of(main):
    return main.path.read_bytes().splitlines(keepends=True)


def places(result):
    return [(problem["path"], problem["line"]) for problem in result.json["problems"]]


def respelled(data, **options):
    return b"".join(json.dumps(json.loads(line), **options).encode() + b"\n" for line in data.splitlines())


HARMLESS = {
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n\n"),
    "no last newline": lambda data: data.rstrip(),
    "NUL padding": lambda data: data.replace(b"\n", b"\n\0\0\0"),
    "glued records": lambda data: data.replace(b"\n", b"", 3),
    "doubled lines": lambda data: b"".join(line * 2 for line in data.splitlines(keepends=True)),
    "sorted keys and spaces": lambda data: respelled(data, sort_keys=True),
    "future fields": lambda data: data.replace(b'{"', b'{"hologram":[{"x":null}],"'),
    "future records": lambda data: data.replace(b"\n", b'\n{"type":"dream","message":7,"payload":[1]}\n'),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_harmless_change_gives_the_same_spans_quietly(home, backend, main, clean, change):
    main.path.write_bytes(HARMLESS[change](main.path.read_bytes()))
    assert replay(home, backend) == clean


@pytest.mark.parametrize(
    "junk",
    [
        b'{"type":"user","message":{"content":"cut he\n',
        b'{"type":"user","mess',
        b"\xff\xfe\x01\n",
        b"[1]\n",
        b"[" * 50_000 + b"\n",
    ],
    ids=["cut line", "torn with the next glued on", "binary", "no object", "deep"],
)
def test_a_damaged_line_is_named_and_costs_nothing_else(home, backend, main, clean, junk):
    lines = lines_of(main)
    main.path.write_bytes(b"".join([*lines[:4], junk, *lines[4:]]))
    result, spans = send(home, backend)
    assert (result.code, places(result), spans) == (0, [(str(main.path), 5)], clean)
    assert home.backfill(backend, "--strict").code == 3


def test_a_half_written_last_line_is_no_damage(home, backend, main, clean):
    main.path.write_bytes(main.path.read_bytes() + b'{"type":"us')
    assert replay(home, backend) == clean


def test_a_field_of_the_wrong_type_costs_only_itself(home, backend, main, clean):
    main.path.write_bytes(main.path.read_bytes().replace(b'"output_tokens":40', b'"output_tokens":"many"', 1))
    result, spans = send(home, backend)
    (problem,) = result.json["problems"]
    assert "output_tokens" in problem["message"] and problem["line"]
    assert [span.id for span in spans] == [span.id for span in clean]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\u2028\u2029\u0085".encode(), "\u2028\u2029\u0085"),
        (b"\\ud83d", "\ufffd"),
        (b"\\u0000", "\ufffd"),
        (b"\xff", "\ufffd"),
        ("é漢🥐".encode(), "é漢🥐"),
    ],
)
def test_odd_characters_cost_no_record(home, backend, main, written, shown):
    main.turn("a@@b", output="c@@d")
    main.path.write_bytes(main.path.read_bytes().replace(b"@@", written))
    spans = replay(home, backend)
    assert spans.roots.each("input.value") == [f"a{shown}b"]
    assert spans.calls[0].json("gen_ai.tool.call.result") == {"content": f"c{shown}d"}


@pytest.mark.parametrize("written", [b"\xff", b"\\ud83d"])
def test_an_odd_character_costs_no_prompt_in_a_legacy_rollout(home, backend, written):
    main = codex.session(home.codex)
    main.event("user_message", message="a@@b")
    main.path.write_bytes(main.path.read_bytes().replace(b"@@", written))
    assert replay(home, backend).roots.each("input.value") == ["a\ufffdb"]


def test_a_conversation_in_an_unknown_form_is_reported(home, backend, main, clean):
    data = main.path.read_bytes()
    for kind in (
        b"user",
        b"assistant",
        b"event_msg",
        b"response_item",
        b"turn_context",
        b"token_usage_record",
    ):
        data = data.replace(b'"type":"%b"' % kind, b'"type":"%b_v9"' % kind)
    main.path.write_bytes(data)
    result, spans = send(home, backend)
    assert (places(result), spans) == ([(str(main.path), None)], [])


def test_an_unreadable_file_stops_no_other(home, backend, main, clean):
    broken = main.path.with_name("broken.jsonl.zst")
    broken.write_bytes(b"not zstd at all")
    result, spans = send(home, backend)
    assert (result.code, places(result), spans) == (1, [(str(broken), None)], clean)


OF_SEVERAL_FILES = [
    *("claude/subagent", "claude/subagent-async", "claude/subagents-nested", "claude/workflow"),
    *("claude/v2.0.77-subagent", "claude/v2.1.76-subagent", "codex/subagent-v1", "codex/subagent-v2"),
    *("codex/subagent-v1-nested", "codex/v0.130-subagent-v2", "codex/v0.98-subagent-v1", "codex/review"),
    *("claude/tty-branch", "codex/fork-legacy", "codex/subagent-v2-nested", "codex/v0.130-review"),
    "claude/tty-skill-forked-slash",
]


@pytest.mark.parametrize("name", OF_SEVERAL_FILES)
def test_a_file_that_is_unreadable_for_a_while_changes_no_span(tmp_path, name):
    paths, files = copy_of(name, tmp_path / "transcripts")
    clean = afresh(tmp_path / "clean", *paths, now=AFTER_THE_RECORDINGS).in_order()
    for number, file in enumerate(file for file in files if file.name != "journal.jsonl"):
        home, aside = Home(tmp_path / f"home{number}"), file.rename(tmp_path / "aside")
        file.symlink_to(file)  # no user can open a loop, not even root
        with Backend() as backend:
            assert send(home, backend, *paths, now=AFTER_THE_RECORDINGS)[0].code == 1
            aside.replace(file)
            replay(home, backend, *paths, now=AFTER_THE_RECORDINGS)
            assert Spans(backend.spans()).in_order() == clean, file.name


def test_a_session_that_waits_for_a_file_names_it_and_fails(home, backend):
    main = claude.session(home.claude)
    main.user("Look around.")
    call, agent = main.use("Agent", prompt="Look."), main.agent()
    agent.path.symlink_to(agent.path)
    main.result(call, "Seen.", toolUseResult={"agentId": agent.id, "status": "completed"})
    main.say("Done.")
    for command in (["session", main.path], ["session", main.id], ["backfill"]):
        result = home.call(*command, "--endpoint", backend.url, "--json")
        assert (result.code, result.counts, places(result)) == (1, {"pending": 1}, [(str(agent.path), None)])


def test_no_turn_waits_for_a_file_that_cannot_be_its_own(home, backend):
    refused, killed = claude.session(home.claude), claude.session(home.claude, seed=1, cwd="/work/mill")
    refused.user("Look around.")
    refused.result(refused.use("Agent", prompt="Look."), "Agent type not found", error=True)
    refused.say("I cannot.")
    killed.user("Look again.")
    killed.use("Agent", prompt="Look.")
    killed.path.with_name("broken.jsonl.zst").write_bytes(b"not zstd at all")
    loop = codex.session(home.codex).path.with_name("rollout-loop.jsonl")
    loop.symlink_to(loop)
    assert home.backfill(backend).counts == {"exported": 2}


def test_a_link_that_loops_hides_no_file_beside_it(home, backend, main, clean):
    for number in range(20):
        (link := main.path.with_name(f"loop{number}")).symlink_to(link)
    assert replay(home, backend) == clean


MUTATED = [
    *("claude/subagent-resumed", "claude/tty-subagent-fork", "claude/v1.0.128-subagent", "claude/workflow"),
    *("claude/v2.1.76-subagent", "claude/tty-queued-message", "claude/tty-branch", "claude/bash-background"),
    *("codex/subagent-v2-forked", "codex/code-mode", "codex/v0.130-review", "codex/v0.29-shell", "codex/mcp"),
    *("codex/v0.98-subagent-v1", "codex/v0.58-compact-auto", "codex/v0.130-subagent-v2", "codex/fork-legacy"),
]
BULK = ("api-request-", "attachment", "world_state")
scalars = st.one_of(
    st.sampled_from(
        [None, True, 0, -1, 2**53, 2**63, -(10**40), 1.5, float("nan"), "", "\ud800", "\0", "{}"]
    ),
    st.sampled_from(
        ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "2262-04-11T23:00:00Z", "1970-01-01"]
    ),
    st.text(max_size=8),
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner)
    ),
    max_leaves=3,
)


def slots_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from slots_in(item)


def survives(folder, paths):
    with Backend() as backend:
        result, _ = send(Home(folder / "home"), backend, *paths, "--include-open", now=AFTER_THE_RECORDINGS)
    assert result.code == 0 and "failed" not in result.counts


def copy_of(name, folder):
    copies = [shutil.copytree(part, folder / part.name) for part in transcript_folders(RECORDINGS / name)]
    return copies, sorted(folder.rglob("*.jsonl"))


@given(st.sampled_from(MUTATED), st.lists(values, min_size=1, max_size=5), st.randoms(use_true_random=True))
def test_mutated_records_never_crash_a_reader(tmp_path_factory, name, junk, random):
    """A field is removed, gets junk, or gets another field's value, which crosses ids and types."""
    folder = tmp_path_factory.mktemp("mutated")
    paths, files = copy_of(name, folder)
    for file in files:
        records = [json.loads(line) for line in file.read_bytes().splitlines()]
        slots = [
            slot
            for record in records
            if not record.get("type", "").startswith(BULK)
            for slot in slots_in(record)
        ]
        own = [json.dumps(holder[key]) for holder, key in slots]
        for holder, key in random.sample(slots, min(len(slots), random.choice([1, 10, 100]))):
            holder[key] = random.choice([random.choice(junk), json.loads(random.choice(own))])
            if isinstance(holder, dict) and random.random() < 0.3:
                del holder[key]
        if random.random() < 0.2:
            random.shuffle(records)
        file.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    survives(folder, paths)


splices = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3000), st.binary(max_size=40)), max_size=20)


@given(st.sampled_from(MUTATED), splices)
def test_arbitrary_bytes_never_crash_a_reader(tmp_path_factory, name, splices):
    folder = tmp_path_factory.mktemp("spliced")
    paths, files = copy_of(name, folder)
    for file in files:
        data = bytearray(file.read_bytes())
        for share, length, junk in splices:
            start = int(share * len(data))
            data[start : start + length] = junk
        file.write_bytes(data)
    survives(folder, paths)
