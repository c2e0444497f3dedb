"""Worker processes give what one process gives, however they are started."""

import subprocess
import sys

import pytest
from support import claude
from support.backend import Backend
from support.home import SAMPLES

LAUNCH = """
import grove_replay.backfill.workers, grove_replay.cli
if __name__ == "__main__":
    grove_replay.backfill.workers.START_METHOD = {!r}
    grove_replay.cli.main()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_send_the_same_spans_and_respect_the_checkpoints(home, backend, method):
    sessions = [claude.session(home.claude, seed) for seed in range(12)]
    for session in sessions:
        session.turn(output="rye " * 3000)
    script = home.path / "launch.py"
    script.write_text(LAUNCH.format(method))
    command = [
        sys.executable,
        script,
        "backfill",
        home.claude,
        SAMPLES,
        "--endpoint",
        backend.url,
        "--jobs",
        "3",
    ]
    subprocess.run(command, env=home.environment(), check=True, capture_output=True)
    for session in sessions:
        session.turn()
    subprocess.run(command, env=home.environment(), check=True, capture_output=True)
    with Backend() as alone:
        home.backfill(alone, home.claude, SAMPLES)
    assert len(alone.spans()) > 96
    assert sorted(backend.spans(), key=lambda span: span.id) == sorted(
        alone.spans(), key=lambda span: span.id
    )


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("to_archive", [False, True])
def test_a_copy_that_no_head_reveals_is_still_sent_once(home, backend, jobs, to_archive):
    one, other = claude.session(home.claude, 1), claude.session(home.claude, 2, cwd="/work/other")
    one.turn(prompt="Only here.")
    other.turn(prompt="Only there.")
    before = one.path.stat().st_size
    one.turn(prompt="In both.")
    with other.path.open("ab") as file:
        file.write(one.path.read_bytes()[before:].replace(one.id.encode(), other.id.encode()))
    other.turn(prompt="After it.")
    command = ["backfill", "--json", "--jobs", jobs, *([] if to_archive else ["--endpoint", backend.url])]
    assert home.run(*command).counts == {"exported": 4, "inherited": 1}
    assert home.run(*command).counts == {"unchanged": 4, "inherited": 1}
    if to_archive:
        assert sum(len(file.read_bytes().splitlines()) for file in home.archive.iterdir()) == 4
    else:
        prompts = sorted(root["input.value"] for root in backend.roots())
        assert prompts == ["After it.", "In both.", "Only here.", "Only there."]
