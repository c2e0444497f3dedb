"""Where transcripts are looked for, and what stands for a session."""

import shutil
import sys

import pytest
from support import claude, codex
from support.replay import replay, send

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def prompts(spans):
    return sorted(spans.roots.each("input.value"))


def compress(path):
    packed = path.with_name(f"{path.name}.zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    return packed


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({}, [".claude", ".codex", ".config/claude"]),
        ({"CLAUDE_CONFIG_DIR": "", "CODEX_HOME": ""}, [".claude", ".codex", ".config/claude"]),
        ({"CLAUDE_CONFIG_DIR": "~/a"}, [".codex", "a"]),
        ({"CLAUDE_CONFIG_DIR": "~/a, ~/b,~/missing,,~/a"}, [".codex", "a", "b"]),
        ({"CODEX_HOME": "~/c,~/d"}, [".claude", ".config/claude", "c", "d"]),
    ],
)
def test_the_clis_homes_are_searched(home, backend, variables, found):
    for seed, folder in enumerate((".claude", ".config/claude", "a", "b")):
        claude.session(home.path / folder, seed).turn(folder)
    for seed, folder in enumerate((".codex", "c", "d")):
        codex.session(home.path / folder, seed).turn(folder)
    assert prompts(replay(home, backend, **variables)) == found


def test_finding_nothing_says_where_it_looked(home):
    result = home.call("backfill", "--out", "traces", CODEX_HOME=home.path / "elsewhere", COLUMNS=500)
    assert result.code == 0
    for folder in (".claude/projects", ".config/claude/projects", "elsewhere/sessions"):
        assert folder in result.out + result.err


@pytest.mark.parametrize("move", ["archived", "compressed"])
@pytest.mark.parametrize("keeps_both", [False, True])
def test_a_moved_rollout_is_the_same_session(home, backend, move, keeps_both):
    main = codex.session(home.codex)
    main.turn("First")
    assert prompts(replay(home, backend)) == ["First"]
    stale = main.path.read_bytes()
    main.turn("Second")
    if move == "archived":
        (home.codex / "archived_sessions").mkdir()
        shutil.copy(main.path, home.codex / "archived_sessions")
    else:
        compress(main.path)
    main.path.unlink()
    if keeps_both:
        main.path.write_bytes(stale)
    assert prompts(replay(home, backend)) == ["Second"]


@pytest.mark.parametrize("name", ["notes.jsonl", "rollout-1.jsonl", "claude-1.jsonl", "export.txt"])
@pytest.mark.parametrize("harness", [claude, codex])
def test_the_content_tells_the_harness(home, backend, tmp_path, harness, name):
    main = harness.session(tmp_path / "cli")
    main.turn()
    (root,) = replay(home, backend, shutil.move(main.path, home.path / name)).roots
    assert (f"support.{root['grove.agent.kind']}", root["gen_ai.conversation.id"]) == (
        harness.__name__,
        main.id,
    )


@pytest.mark.parametrize(
    "name", ["transcript", "folder", "agent", "sidecar", "id", "prefix", "agent id", "relative path"]
)
def test_session_takes_anything_that_stands_for_one(home, backend, name):
    claude.session(home.claude, 1).turn("Another session")
    main = claude.session(home.claude)
    main.user("Wanted")
    agent = main.agent(agentType="Explore")
    agent.turn()
    main.say("Done.")
    names = {
        "transcript": main.path,
        "folder": main.path.with_suffix(""),
        "agent": agent.path,
        "sidecar": agent.path.with_suffix(".meta.json"),
        "id": main.id,
        "prefix": main.id[:6],
        "agent id": agent.id,
        "relative path": main.path.relative_to(home.path),
    }
    assert home.call("session", names[name], "--endpoint", backend.url).code == 0
    assert ([root["input.value"] for root in backend.roots()], len(backend.spans())) == (["Wanted"], 6)


def test_a_codex_child_stands_for_its_session_across_days(home, backend):
    main = codex.session(home.codex)
    main.start("Wanted")
    agent = main.spawn("Count")
    agent.finish("Three.")
    main.finish("Three.")
    (home.codex / "sessions/2026/03/03").mkdir()
    moved = shutil.move(agent.path, home.codex / "sessions/2026/03/03")
    spans = replay(home, backend, moved)
    assert (prompts(spans), len(spans.agents)) == (["Wanted"], 1)


def test_a_sessions_id_wins_over_an_agents_that_starts_alike(home, backend):
    main, other = claude.session(home.claude), claude.session(home.claude, 1)
    main.turn("Wanted")
    agent = other.agent()
    agent.turn()
    agent.path.rename(agent.path.with_name(f"agent-{main.id[:6]}0.jsonl"))
    assert home.call("session", main.id[:6], "--endpoint", backend.url).code == 0
    assert [root["input.value"] for root in backend.roots()] == ["Wanted"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("zzz", "Looked in"),
        ("", "2 sessions"),
        ("019c", "matches 2 sessions"),
        (".codex", "holds 2 sessions"),
        ("gone.jsonl", "does not exist"),
    ],
)
def test_session_refuses_what_names_no_one_session(home, backend, name, words):
    for seed in (1, 2):
        codex.session(home.codex, seed).turn()
    result = home.call("session", name, "--endpoint", backend.url, COLUMNS=500)
    assert (result.code, backend.requests) == (2, [])
    assert words in result.err


@pytest.mark.parametrize(
    "content",
    ["", "\n", '{"type":"summary","summary":"Hi"}\n', '{"type":"mode","sessionId":"s"}\n', '{"type":"us'],
)
def test_a_file_with_no_conversation_yet_is_no_problem(home, backend, content):
    claude.session(home.claude).path.write_text(content)
    assert replay(home, backend) == []


@pytest.mark.parametrize(("named", "code"), [(False, 0), (True, 1)])
def test_a_foreign_file_is_reported(home, backend, named, code):
    path = claude.session(home.claude).path
    path.write_text('{"level":"info","text":"a log"}\n')
    result, _ = send(home, backend, *[path] * named)
    assert (result.code, [problem["path"] for problem in result.json["problems"]]) == (code, [str(path)])


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_loop_of_links_ends(home, backend):
    main = claude.session(home.claude)
    main.turn()
    (main.path.parent / "loop").symlink_to(home.claude / "projects")
    assert len(replay(home, backend).roots) == 1
