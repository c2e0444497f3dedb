"""A hook prints nothing, so its last failure waits here for `status` until a hook succeeds."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from grove_replay import files
from grove_replay.model import Problem

_FILE_NAME = "hook-failure.txt"


def record(state_dir: Path, session: str, reason: str) -> None:
    when = datetime.now().strftime("%Y-%m-%d %H:%M")
    text = f"{session}\nthe hook failed at {when}: {reason}"
    with suppress(OSError):  # there is nowhere else to say it
        files.replace(state_dir / _FILE_NAME, text.encode(errors="replace"))


def clear(state_dir: Path) -> None:
    (state_dir / _FILE_NAME).unlink(missing_ok=True)


def recall(state_dir: Path) -> list[Problem]:
    try:
        session, _, message = (state_dir / _FILE_NAME).read_text("utf-8", "replace").partition("\n")
    except OSError:
        return []
    return [Problem(session, None, message)]
