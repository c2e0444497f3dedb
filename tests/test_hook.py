"""`hook` delivers a turn in the background, and is never the agent's problem."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import claude
from support.backend import Reply
from support.home import PROGRAM, finish
from support.waiting import background_processes, eventually

from grove_replay.backfill.following import WAIT_OTHERWISE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the background sender through /proc")

RECORDINGS = Path(__file__).parent / "recordings"


@pytest.fixture(autouse=True)
def _no_sender_outlives_its_test(home):
    yield
    for id in background_processes(home):
        with suppress(ProcessLookupError):
            os.kill(id, signal.SIGKILL)


@pytest.fixture
def configured(home, backend):
    home.configure(f'endpoint = "{backend.url}"\npatience = 1')


def hook(home, payload, *options, **env):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    done = subprocess.run(
        [PROGRAM, "hook", *options],
        input=text,
        env=home.environment(**env),
        cwd=home.path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def stop(session):
    return {"hook_event_name": "Stop", "session_id": session.id, "transcript_path": str(session.path)}


def settle(home):
    eventually(lambda: not background_processes(home))


def failures(home):
    return [problem["message"] for problem in home.call("status", "--json").json["problems"]]


def recorded_payloads():
    for name in ("hooks", "v2.1.76-hooks"):
        for event in ("Stop", "SubagentStop", "SessionEnd"):
            file = min((RECORDINGS / "claude" / name).glob(f"hooks/*-{event}.stdin.json"))
            yield pytest.param(
                f"claude/{name}", event, json.loads(file.read_text()), id=f"claude/{name}/{event}"
            )
    for name in ("hooks", "v0.130-hooks"):
        seen = map(json.loads, (RECORDINGS / "codex" / name / "hooks/seen.jsonl").read_text().splitlines())
        first = {call["event"]: call["payload"] for call in reversed(list(seen))}
        for event in sorted(first.keys() & {"Stop", "Interrupt", "SessionEnd", "notify"}):
            yield pytest.param(f"codex/{name}", event, first[event], id=f"codex/{name}/{event}")


@pytest.mark.parametrize(("recording", "event", "payload"), list(recorded_payloads()))
def test_a_recorded_payload_sends_its_session(home, backend, configured, recording, event, payload):
    shutil.copytree(RECORDINGS / recording, home.path / f".{recording.partition('/')[0]}")
    text = json.dumps(payload).replace("/home/dev/.", f"{home.path}/.")
    hook(home, *(("", text) if event == "notify" else (text,)))
    truth = json.loads((RECORDINGS / recording / "truth.json").read_text())
    eventually(lambda: sum(span.operation == "chat" for span in backend.spans()) == truth["generations"])


def test_it_waits_for_a_last_reply_that_is_not_on_disk_yet(home, backend, configured):
    session = claude.session(home.claude, start=time.time() - 60)
    session.turn(answer="The first.")
    session.user("And now?")
    hook(home, stop(session))
    eventually(backend.roots)
    session.say("The second.")
    settle(home)
    assert [root["output.value"] for root in backend.roots()] == ["The first.", "The second."]


def test_it_returns_while_the_backend_has_yet_to_answer(home, backend):
    home.configure(f'endpoint = "{backend.url}"')
    released = threading.Event()
    backend.answer = lambda request: backend.keep(request) if released.wait(120) else Reply(500)
    session = claude.session(home.claude)
    session.turn()
    hook(home, stop(session))
    assert not backend.kept
    released.set()
    assert len(eventually(backend.spans)) == 4


def test_hooks_and_backfills_together_double_no_span(home, backend, configured):
    session = claude.session(home.claude)
    backfills = []
    for _ in range(4):
        session.turn()
        hook(home, stop(session))
        backfills.append(home.start("backfill", "--quiet"))
    assert [finish(process).code for process in backfills] == [0] * 4
    settle(home)
    ids = [span.id for span in backend.spans()]
    assert len(ids) == len(set(ids)) == 16


def test_a_failure_shows_in_status_until_a_hook_succeeds(home, backend, configured):
    session = claude.session(home.claude)
    session.turn()
    backend.answer = lambda request: Reply(401)
    hook(home, stop(session))
    settle(home)
    assert "401" in failures(home)[0]
    backend.answer = backend.keep
    hook(home, stop(session))
    settle(home)
    assert (failures(home), len(backend.spans())) == ([], 4)


@pytest.mark.parametrize(
    ("payload", "options", "reason"),
    [
        ("", [], "payload"),
        ("[1, 2", [], "payload"),
        ('{"transcript_path": 7}', [], "payload"),
        ('{"session_id": "feed"}', [], "No file or session"),
        ('{"session_id": "feed"}', ["--no-such-option"], "options"),
    ],
)
def test_a_bad_call_still_exits_0_in_silence(home, payload, options, reason):
    hook(home, payload, *options)
    settle(home)
    assert reason in failures(home)[0]


def test_a_session_that_never_began_is_no_failure(home):
    hook(home, {"hook_event_name": "SessionEnd", "transcript_path": str(home.claude / "projects/-a/b.jsonl")})
    settle(home)
    assert failures(home) == []


def test_it_never_follows_the_agents_otel_variables(home, backend):
    session = claude.session(home.claude)
    session.turn()
    hook(home, stop(session), OTEL_EXPORTER_OTLP_ENDPOINT=backend.url)
    settle(home)
    assert (backend.requests, len(list(home.archive.glob("*.jsonl")))) == ([], 1)


def test_it_leaves_an_excluded_project_home(home, backend):
    home.configure(f'endpoint = "{backend.url}"\nexclude = ["/work/bakery"]')
    session = claude.session(home.claude)
    session.turn()
    hook(home, stop(session))
    settle(home)
    assert (backend.requests, failures(home)) == ([], [])


def test_it_runs_no_code_from_the_agents_directory(home, backend, configured):
    (home.path / "typer.py").write_text("raise SystemExit")
    session = claude.session(home.claude)
    session.turn()
    hook(home, stop(session))
    assert len(eventually(backend.spans)) == 4


def test_a_misspelt_subcommand_is_refused(home):
    result = home.run("hook", "uninstal")
    assert result.code == 2
    assert "uninstall" in result.err


def test_a_session_named_by_its_id_is_watched_too(home, backend, configured):
    session = claude.session(home.claude, start=time.time() - 60)
    session.turn()
    session.user("And now?")
    hook(home, {"thread-id": session.id})
    eventually(backend.roots)
    session.say("The second.")
    settle(home)
    assert len(backend.roots()) == 2


def test_a_turn_that_ends_during_a_slow_delivery_is_sent(home, backend):
    home.configure(f'endpoint = "{backend.url}"')
    session = claude.session(home.claude, start=time.time() - 60)
    session.turn()

    def slowly(request):
        if not backend.kept:
            session.turn()
            time.sleep(WAIT_OTHERWISE)
        return backend.keep(request)

    backend.answer = slowly
    hook(home, stop(session))
    eventually(lambda: len(backend.roots()) == 2)
