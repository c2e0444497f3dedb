"""Times every command and the Python API beside a baseline. Linux or macOS; it sends only to loopback."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import inputs
from measuring import Case, compare, measure
from support import claude
from support.backend import Backend, Reply
from support.home import PROGRAM, SAMPLES, Home
from support.waiting import eventually

PARSE = """
import glob, sys, orjson
for name in glob.iglob(sys.argv[1] + "/**/*.jsonl", recursive=True):
    with open(name, "rb") as file:
        for line in file:
            try: orjson.loads(line)
            except orjson.JSONDecodeError: pass
"""
READ = "import sys, grove_replay\nfor trace in grove_replay.read(sys.argv[1]): pass"
EXPORT = """
import sys, grove_replay
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
grove_replay.export(grove_replay.read(sys.argv[1]), OTLPSpanExporter(sys.argv[2] + "/v1/traces"))
"""
SHOWCASE = SAMPLES / "claude/showcase.jsonl"


class Drain(Backend):
    """Accepts everything after `delay` seconds, and keeps nothing."""

    def __init__(self, delay=0.0):
        super().__init__()
        self.delay = delay
        self.last_request = 0.0

    def answer(self, request):
        self.requests.clear()
        self.last_request = time.perf_counter()
        time.sleep(self.delay)
        return Reply()


def python(name, code, *arguments):
    return Case(name, [sys.executable, "-c", code, *arguments])


def command(name, *arguments, **options):
    return Case(name, [PROGRAM, *arguments], **options)


def first(home, name, *arguments):
    """A command that finds no checkpoints and no archive."""
    return command(name, *arguments, before=lambda: shutil.rmtree(home.path / ".local", ignore_errors=True))


def parse(folder):
    return python("baseline: orjson.loads on every line", PARSE, folder)


def size(folder):
    return f"{sum(path.stat().st_size for path in folder.rglob('*.jsonl')) / 1e6:.0f} MB"


def history(home, backend, options):
    folder = options.folder or home.claude
    if not options.folder:
        inputs.history(folder, sessions=150, turns=5, calls=10, output_size=5000)
    home.configure(f"folders = [{json.dumps(str(folder.resolve()))}]")
    send = ("backfill", "--endpoint", backend.url)
    with Drain(delay=0.2) as slow:
        compare(
            f"A history of {size(folder)}",
            home,
            options.rounds,
            parse(folder.resolve()),
            first(home, "backfill to a backend", *send),
            first(home, "  without masking", *send, "--no-redact"),
            first(home, "  that takes 200 ms a request", "backfill", "--endpoint", slow.url),
            first(home, "stats", "stats"),
            first(home, "show, the list", "show"),
            first(home, "view", "view", "--since", "2000-01-01", "-o", "page.html"),
            first(home, "backfill to the archive", "backfill"),
            command("  again, with nothing new", "backfill"),
            command("status", "status"),
            command("verify", "verify"),
            command("backfill from the archive to a backend", *send, home.archive),
            python("grove_replay.read", READ, folder.resolve()),
            python("grove_replay.export, by the SDK's exporter", EXPORT, folder.resolve(), backend.url),
        )


def small(home, backend, options):
    compare(
        "One short session",
        home,
        options.rounds * 2,
        Case("baseline: python -S -c pass", [sys.executable, "-S", "-c", "pass"]),
        first(home, "session", "session", SHOWCASE, "--endpoint", backend.url),
        command("show", "show", SHOWCASE),
        command("view", "view", SHOWCASE, "-o", "page.html"),
        command("stats", "stats", SHOWCASE),
        command("context", "context", "--title", "Benchmark"),
        command("run -- true", "run", "--", "true"),
        command("setup", "setup", "--endpoint", backend.url),
        python("grove_replay.read", READ, SHOWCASE),
    )
    session, waits, arrivals = claude.session(home.claude), [], []
    for _ in range(options.rounds):
        session.turn()
        began = time.perf_counter()
        waits.append(measure(home, [PROGRAM, "hook"], json.dumps({"transcript_path": str(session.path)}))[0])
        eventually(lambda began=began: backend.last_request > began)
        arrivals.append(backend.last_request - began)
        time.sleep(2)  # until its sender has stopped watching
    print(
        f"  hook: at worst the agent waits {max(waits):.3f} s, and the turn arrives in {max(arrivals):.2f} s"
    )


def idle(home, backend, options):
    inputs.history(home.claude, sessions=5000, turns=1, calls=1, output_size=200)
    send = ("backfill", "--endpoint", backend.url)
    measure(home, [PROGRAM, *send])
    baseline = Case("baseline: python -S -c pass", [sys.executable, "-S", "-c", "pass"])
    cases = command("backfill with nothing new", *send), command("show, the list", "show")
    compare("5,000 sessions, all sent", home, options.rounds * 2, baseline, *cases)


def gateway(home, backend, options):
    from gateway_load import spans_per_second

    print(f"\nserve holds {spans_per_second(5):,.0f} spans a second")


def large(home, backend, options):
    shapes = {
        "One session": {"sessions": 1, "turns": 4000, "calls": 5, "output_size": 22_000},
        "One session with 10,000 sub-agents": {
            "sessions": 1,
            "turns": 10_000,
            "calls": 2,
            "output_size": 22_000,
            "agents": True,
        },
    }
    send = ("backfill", "--endpoint", backend.url)
    for title, shape in shapes.items():
        inputs.history(home.claude, **shape)
        cases = (
            parse(home.claude),
            first(home, "backfill", *send),
            command("  again, with nothing new", *send),
        )
        compare(f"{title}, {size(home.claude)}", home, 1, *cases)
        shutil.rmtree(home.claude)


def scale(home, backend, options):
    cases = []
    for count in (5000, 50_000):
        folder = home.path / str(count)
        inputs.history(folder, sessions=count, turns=1, calls=2, output_size=3800)
        cases.append(
            first(home, f"{count:,} sessions, {size(folder)}", "backfill", folder, "--endpoint", backend.url)
        )
    compare("Ten times the history", home, 3, *cases)


GROUPS = {group.__name__: group for group in (history, small, idle, gateway, large, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="transcripts to use as the history")
    parser.add_argument("--only", action="append", choices=GROUPS, help="`large` and `scale` write 1 GB")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for name in options.only or GROUPS:
        with tempfile.TemporaryDirectory() as folder, Drain() as backend:
            GROUPS[name](Home(folder), backend, options)


if __name__ == "__main__":
    main()
