"""A run can die, or meet another, at any moment."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.backend import Reply
from support.delivery import faultless, ids, large_turn, prompts, turns
from support.home import PROGRAM, finish
from support.waiting import eventually

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


class Gate:
    """Holds a backend's answers back until it is opened."""

    def __init__(self, backend):
        self.reached, self.opened = threading.Event(), threading.Event()
        self._backend, backend.answer = backend, self._answer

    def _answer(self, request):
        self.reached.set()
        assert self.opened.wait(120)
        return self._backend.keep(request)


def start(home, backend, *args):
    return home.start("backfill", "--endpoint", backend.url, "--json", *args)


@pytest.mark.parametrize("stored", [False, True])
def test_a_kill_in_mid_request_loses_nothing(home, backend, stored):
    turns(home, 3)

    def answer(request):
        if stored:
            backend.keep(request)
        os.killpg(process.pid, signal.SIGKILL)
        return Reply(None)

    backend.answer = answer
    process = start(home, backend)
    assert finish(process).code == -signal.SIGKILL
    backend.answer = backend.keep
    assert home.backfill(backend).counts == {"exported": 3}
    assert ids(backend.spans()) == sorted(ids(faultless(home)) * (2 if stored else 1))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_with_a_report_and_the_next_run_goes_on(home, backend, number):
    turns(home, 2), turns(home, seed=1)
    backend.answer = lambda _: Reply(503, headers={"Retry-After": 100})
    process = start(home, backend, "--jobs", 2)
    eventually(lambda: backend.requests)
    os.killpg(process.pid, number)
    result = finish(process)
    assert result.code == 130
    assert "Interrupted" in result.json["errors"][-1]
    backend.answer = backend.keep
    assert home.backfill(backend).counts == {"exported": 3}


@pytest.fixture
def busy_workers(home, backend):
    """A run whose two workers have more to hand over than it will take until the gate opens."""
    if sys.platform != "linux":
        pytest.skip("finds the workers in /proc")
    for seed in range(12):
        large_turn(turns(home, 0, seed), calls=140)
    gate = Gate(backend)
    process = start(home, backend, "--jobs", 2)
    try:
        assert gate.reached.wait(120)
        parents = {int(path.name): _stat(path.name)[1:2] for path in Path("/proc").glob("[0-9]*")}
        yield process, [pid for pid, parent in parents.items() if parent == [str(process.pid)]], gate
    finally:
        gate.opened.set()
        process.kill()


def _stat(pid):
    """A process's state, its parent and so on."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def test_a_dead_worker_fails_the_run_and_loses_nothing(home, backend, busy_workers):
    process, workers, gate = busy_workers
    for worker in workers:
        os.kill(worker, signal.SIGKILL)
    gate.opened.set()
    result = finish(process)
    assert result.code == 1
    assert "worker process died" in result.err
    assert home.backfill(backend).code == 0
    assert set(ids(backend.spans())) == set(ids(faultless(home)))


def test_workers_do_not_outlive_a_killed_run(busy_workers):
    process, workers, _ = busy_workers
    assert len(workers) == 2
    process.kill()
    finish(process)
    eventually(lambda: all(_stat(worker)[:1] in ([], ["Z"]) for worker in workers))


def test_a_second_backfill_leaves_and_a_session_waits(home, backend):
    session = turns(home, 2)
    gate = Gate(backend)
    first = start(home, backend)
    assert gate.reached.wait(120)
    waiting = [
        home.start("session", session.path, "--endpoint", backend.url, "--json"),
        start(home, backend, "--include-open"),
    ]
    second = home.run("backfill", "--endpoint", backend.url)
    assert (second.code, [process.poll() for process in waiting]) == (0, [None, None])
    assert "Another run is at work" in second.out
    assert home.call("backfill", "--json").counts == {"exported": 2}, "another destination is free"
    gate.opened.set()
    assert [finish(process).counts for process in (first, *waiting)] == [{"exported": 2}] + [
        {"unchanged": 2}
    ] * 2
    assert prompts(backend) == ["turn 0.0", "turn 0.1"]


def test_first_runs_that_race_send_once(home, backend):
    turns(home, 5)
    results = [finish(process) for process in [start(home, backend) for _ in range(4)]]
    assert [result.code for result in results] == [0] * 4
    assert ids(backend.spans()) == ids(faultless(home))


def test_a_run_without_standard_output_still_succeeds(home, backend):
    turns(home, 2)
    command = ["sh", "-c", '"$@" >&-', "sh", PROGRAM, "backfill", "--json", "--endpoint", backend.url]
    result = subprocess.run(command, env=home.environment(), capture_output=True)
    assert (result.returncode, result.stderr, len(backend.roots())) == (0, b"", 2)


def test_an_interrupt_during_start_up_is_quiet(home):
    (home.path / "typer.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    result = home.run("backfill", PYTHONPATH=home.path)
    assert (result.code, result.err) == (130, "")
