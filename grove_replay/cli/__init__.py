"""The command line: options in, words and exit codes out. A command imports its work only when it runs."""

import gc
import io
import signal
import sys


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
    from grove_replay.cli import outcome
    from grove_replay.cli.app import build_app

    try:
        build_app(only="".join(sys.argv[1:2]))()
    except SystemExit as ending:
        if ending.code == outcome.WRONG_USAGE and "--json" in sys.argv and not outcome.printed_json:
            from grove_replay.cli.send import print_usage_failure

            print_usage_failure()
        raise
    finally:
        gc.freeze()  # spares the interpreter a last sweep of memory that is about to be released
