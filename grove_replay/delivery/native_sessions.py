"""The sessions whose text and tokens the gateway sends, which replay must therefore leave alone."""

import os
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from grove_replay.delivery.checkpoints import Checkpoints
from grove_replay.settings import Settings


def claim(folder: Path, session: str) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / mark_of(session)).touch(mode=0o600)


def claimed(settings: Settings, checkpoints: Checkpoints) -> set[str]:
    """The mark of each such session, for this destination."""
    try:
        return set(os.listdir(folder_of(settings, checkpoints)))
    except FileNotFoundError:
        return set()


def mark_of(session: str) -> str:
    return xxh3_64_hexdigest(session.encode(errors="replace"))


def folder_of(settings: Settings, checkpoints: Checkpoints) -> Path:
    return settings.state_dir / f"native-sessions-{destination_mark(checkpoints)}"


def destination_mark(checkpoints: Checkpoints) -> str:
    """Stands for a URL and a project, and stays the same if the checkpoint store is made anew."""
    rows = checkpoints.store.query("SELECT identity FROM destinations WHERE id = ?", checkpoints.id)
    return mark_of(rows[0][0] if rows else "")
