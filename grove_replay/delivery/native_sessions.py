"""The sessions whose text and tokens the gateway sends, which replay must therefore leave alone."""

import os
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from grove_replay.settings import Settings


def claim(settings: Settings, session: str) -> None:
    folder = _folder(settings)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / mark_of(session)).touch(mode=0o600)


def claimed(settings: Settings) -> set[str]:
    """The mark of each such session, for this destination."""
    try:
        return set(os.listdir(_folder(settings)))
    except FileNotFoundError:
        return set()


def mark_of(session: str) -> str:
    return xxh3_64_hexdigest(session.encode(errors="replace"))


def _folder(settings: Settings) -> Path:
    return settings.state_dir / f"native-sessions-{mark_of(settings.target.name)}"
