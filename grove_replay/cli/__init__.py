"""The command line: options in, words and exit codes out. A command imports its work only when it runs."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        from grove_replay.cli import hook_entry

        if hook_entry.is_call(sys.argv[2:]):
            hook_entry.hand_over(sys.argv[2:])
            return
    # The pipeline makes millions of objects and next to no cycles.
    gc.set_threshold(200_000, 50, 100)
    # Freeing one large block makes glibc reuse memory, where it would map each long line afresh.
    bytes(2**24)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    exit_codes: list[int] = []
    atexit.register(_leave_at_once, exit_codes)  # first, so that it runs after every library's own
    try:
        _run(exit_codes)
    except KeyboardInterrupt:  # before a command could take it
        sys.exit(128 + signal.SIGINT)


def _run(exit_codes: list[int]) -> None:
    from grove_replay.cli import outcome
    from grove_replay.cli.app import build_app

    try:
        build_app(only="".join(sys.argv[1:2]))()
    except SystemExit as ending:
        if ending.code == outcome.WRONG_USAGE and "--json" in sys.argv and not outcome.printed_json:
            from grove_replay.cli.send import print_usage_failure

            print_usage_failure()
        if isinstance(ending.code, int):
            exit_codes.append(ending.code)
        raise


def _leave_at_once(exit_codes: list[int]) -> None:
    """Spares the interpreter taking apart modules and objects whose memory is about to be released."""
    with suppress(OSError, ValueError):  # a closed stream is left to the usual ending
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(BrokenPipeError):  # `| head` has seen enough
                stream.flush()
        if exit_codes:
            os._exit(exit_codes[0])
