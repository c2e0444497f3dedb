"""What an agent waits for when it calls `hook`: reading the payload and starting the sender.

It imports next to nothing, prints nothing and never fails, since an exit code of 2 would block the agent.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress

_NOT_A_CALL = {"--help", "-h", "--version"}
# Claude Code's and Codex's hooks name a path; Codex's `notify` has only an id.
_SESSION_KEYS = ("transcript_path", "session_id", "thread-id")


def is_call(arguments: list[str]) -> bool:
    """Whether an agent, not a person, gave `hook` these arguments."""
    first = "".join(arguments[:1])
    if first.isalpha() or first in _NOT_A_CALL:  # a word is a subcommand, even if it is misspelt
        return False
    return _has_payload(arguments) or not (sys.stdin and sys.stdin.isatty())


def _has_payload(arguments: list[str]) -> bool:
    return bool(arguments) and arguments[-1].startswith("{")


def hand_over(options: list[str]) -> None:
    session = ""
    with suppress(Exception):  # the sender then reports that it was given no session
        payload = json.loads(options.pop() if _has_payload(options) else sys.stdin.buffer.read())
        session = next(payload[key] for key in _SESSION_KEYS if payload.get(key)).replace("\0", "")
    with suppress(OSError):
        # -P keeps the agent's directory, which can hold anyone's code, off the import path.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, session, *options],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _send_in_background(session: str, *options: str) -> None:
    from grove_replay.backfill import hook_failure
    from grove_replay.cli.app import build_app
    from grove_replay.errors import GroveError
    from grove_replay.settings.config import state_dir

    state = state_dir(os.environ)
    try:
        build_app(only="hook")(["hook", "send", *options, "--", session], standalone_mode=False)
    except Exception as error:
        # Typer's own messages can quote an option's value, which may be a credential.
        reason = (
            str(error) if isinstance(error, GroveError) else f"{type(error).__name__}. Check its options."
        )
        hook_failure.record(state, session or "hook", reason)
    else:
        hook_failure.clear(state)


if __name__ == "__main__":
    _send_in_background(*sys.argv[1:])
