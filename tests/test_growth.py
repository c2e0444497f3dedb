"""Backfills at any moments while transcripts grow send, in sum, the spans of one backfill at the end."""

import json

from hypothesis import given
from hypothesis import strategies as st
from support import claude, codex
from support.backend import Backend
from support.claude import LONG_AGO
from support.home import DAY, Home
from support.replay import Spans, afresh, replay

STEPS = ("prompt", "shell", "answer", "steer", "interrupt", "agent", "launch", "unnamed", "work", "report")


def write_claude(folder, steps):
    main = claude.session(folder)
    main.user("Begin")
    launched, done = [], []
    for step in steps:
        if step == "prompt":
            main.user("Next")
        elif step == "shell":
            main.result(main.use("Bash", command="ls"), "ok")
        elif step == "answer":
            main.reply({"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Done."})
        elif step == "steer":
            main.record("attachment", attachment={"type": "queued_command", "prompt": "Also this"})
        elif step == "interrupt":
            main.user("[Request interrupted by user]")
        elif step == "unnamed":
            main.agent().turn()
        elif step == "agent":
            call = main.use("Agent", prompt="Count")
            main.agent().turn("Count")
            main.result(call, "Twelve.")
        elif step == "launch":
            call = main.use("Agent", prompt="Watch")
            launched.append(main.agent(toolUseId=call))
            main.result(call, "Async agent launched", toolUseResult={"agentId": launched[-1].id})
        elif step == "work" and launched:
            done.append(launched.pop(0))
            done[-1].turn("Watch")
        elif step == "report" and done:
            facts = f"<task-id>{done.pop().id}</task-id><status>completed</status>"
            main.user(f"<task-notification>{facts}</task-notification>")


def write_codex(folder, steps):
    main = codex.session(folder)
    main.start("Begin")
    working, launched = True, []
    for step in steps:
        if step in ("work", "report"):
            if launched:
                launched.pop(0).finish("Three.")
        elif step == "prompt" or not working:
            main.start("Next")
            working = True
        elif step == "shell":
            main.shell("ls")
        elif step == "steer":
            main.user("Also this")
        elif step == "answer":
            main.finish("Done.")
            working = False
        elif step == "interrupt":
            main.event("turn_aborted", turn_id=main.turn_id)
            working = False
        elif step == "unnamed":
            main.child({"other": "guardian"}).turn()
        else:
            launched.append(main.spawn("Count"))


def take_lines(folder):
    """Every line in the order in which it was written. The files are removed."""
    lines = []
    for path in folder.rglob("*.jsonl"):
        lines += [(path, line) for line in path.read_bytes().splitlines(keepends=True)]
        path.unlink()
    return sorted(lines, key=lambda pair: json.loads(pair[1])["timestamp"])


@given(
    write=st.sampled_from([write_claude, write_codex]),
    steps=st.lists(st.sampled_from(STEPS), min_size=3, max_size=14),
    cuts=st.lists(st.tuples(st.integers(0, 999), st.just(0) | st.integers(0, 999)), min_size=2, max_size=6),
)
def test_backfills_at_any_bytes_add_up_to_one(tmp_path_factory, write, steps, cuts):
    folder = tmp_path_factory.mktemp("growth")
    transcripts, home = folder / "cli", Home(folder / "home")
    write(transcripts, steps)
    expected = afresh(folder / "other", transcripts, now=LONG_AGO + 2 * DAY)
    lines = take_lines(transcripts)
    stops = {line % len(lines): byte for line, byte in cuts}
    with Backend() as backend:
        for number, (path, line) in enumerate(lines):
            with path.open("ab", buffering=0) as file:
                cut = stops.get(number, 0) % len(line)
                file.write(line[:cut])
                if number in stops:
                    replay(home, backend, transcripts, now=LONG_AGO + 3600)
                file.write(line[cut:])
        replay(home, backend, transcripts, now=LONG_AGO + 2 * DAY)
    assert Spans(backend.spans()).in_order() == expected.in_order()
