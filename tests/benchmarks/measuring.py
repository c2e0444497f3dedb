"""Times programs in turns, so that a machine's slow moments fall on all of them alike."""

import subprocess
import sys
from dataclasses import dataclass, field

# A small go-between, because a child's peak memory starts out as its parent's.
_STOPWATCH = """
import os, resource, sys, time
silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
began = time.perf_counter()
_, status = os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silent), 0)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, peak)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Case:
    name: str
    command: list
    before: object = None  # called ahead of each round, untimed
    stdin: str = ""
    samples: list = field(default_factory=list)


def measure(home, command, stdin=""):
    """Seconds, CPU seconds, and the largest process's peak in MB."""
    stopwatch = [sys.executable, "-S", "-c", _STOPWATCH, *map(str, command)]
    done = subprocess.run(
        stopwatch, env=home.environment(), cwd=home.path, input=stdin, text=True, capture_output=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return tuple(map(float, done.stdout.split()))


def compare(title, home, rounds, *cases):
    """Print each case's best round, and its ratio to the first case's. Returns the seconds by name."""
    for _ in range(rounds):
        for case in cases:
            if case.before:
                case.before()
            case.samples.append(measure(home, case.command, case.stdin))
    print(f"\n{title:<54}{'seconds':>8}{'ratio':>7}{'CPU s':>8}{'peak MB':>9}")
    for case in cases:
        seconds, cpu, peak = map(min, zip(*case.samples, strict=True))
        ratio = seconds / min(cases[0].samples)[0]
        print(f"  {case.name:<52}{seconds:>8.3f}{ratio:>7.1f}{cpu:>8.2f}{peak:>9.0f}", flush=True)
    return {case.name: min(case.samples)[0] for case in cases}
