"""An empty home directory, and the command line run inside it with cron's bare environment."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import time_machine
from typer.testing import CliRunner

from grove_replay.cli.app import build_app

DAY = 86_400
REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLES = REPOSITORY / "sample_transcripts"
PROGRAM = shutil.which("grove-replay", path=str(Path(sys.executable).parent))


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def counts(self):
        """The report's trace counts, less those that are 0."""
        return {status: count for status, count in self.json["traces"].items() if count}


class Home:
    """In each way of running, `now` sets the wall clock and other keywords are environment variables."""

    def __init__(self, path):
        self.path = Path(path).resolve()
        self.path.mkdir(parents=True, exist_ok=True)
        self.claude = self.path / ".claude"
        self.codex = self.path / ".codex"
        self.state = self.path / ".local/state/grove-replay"
        self.archive = self.path / ".local/share/grove-replay/archive"
        self.config = self.path / ".config/grove-replay/config.toml"

    def configure(self, toml):
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(toml, encoding="utf-8")

    def environment(self, **extra):
        return {"HOME": str(self.path), "PATH": os.defpath, "TZ": "UTC"} | {
            k: str(v) for k, v in extra.items()
        }

    def start(self, *args, now=None, stdin=subprocess.DEVNULL, **env):
        """The installed program, in a process group of its own."""
        if now is not None:
            env |= {"PYTHONPATH": Path(__file__).parent / "clock", "TEST_CLOCK": now}
        return subprocess.Popen(
            [PROGRAM, *map(str, args)],
            env=self.environment(**env),
            cwd=self.path,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def run(self, *args, now=None, **env):
        return finish(self.start(*args, now=now, **env))

    def call(self, *args, now=None, **env):
        """The same command line inside this process, which is quick enough for property tests."""
        clock = nullcontext() if now is None else time_machine.travel(float(now))
        with mock.patch.dict(os.environ, self.environment(**env), clear=True), chdir(self.path), clock:
            result = CliRunner().invoke(build_app(only=args[0]), list(map(str, args)), catch_exceptions=False)
        return Result(result.exit_code, result.stdout, result.stderr)

    def backfill(self, backend, *args, now=None, **env):
        return self.call("backfill", "--endpoint", backend.url, "--json", "--jobs", 1, *args, now=now, **env)


def finish(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return Result(process.returncode, out, err)
