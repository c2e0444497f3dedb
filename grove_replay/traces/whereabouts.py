"""Where the work of a span was done, when there is no transcript to ask."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from grove_replay.traces import vocabulary as v

# Stands for a directory that is not known, which no `include` covers and any `exclude` may.
ANYWHERE = "*"

_KEYS = (v.WORKTREE, "process.working_directory", "cwd")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")


def named_in(*holders: Mapping[str, Any]) -> list[str]:
    """The absolute directories in the attributes of a resource and of spans, in that order."""
    found = (holder.get(key) for holder in holders for key in _KEYS)
    return list(dict.fromkeys(text for text in found if isinstance(text, str) and _ABSOLUTE.match(text)))


def for_filter(stored: Iterable[str]) -> list[str]:
    """Stored directories as `include` and `exclude` must see them: a mask can hide an excluded name."""
    places = list(stored)
    return [*places, ANYWHERE] if not places or any("[REDACTED:" in place for place in places) else places
