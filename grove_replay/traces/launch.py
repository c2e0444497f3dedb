"""A workspace's identity as an agent's own telemetry reads it."""

from urllib.parse import quote

from grove_replay.traces import places
from grove_replay.traces import vocabulary as v
from grove_replay.traces.identity import workspace_attributes
from grove_replay.traces.text import Shaper
from grove_replay.workspace import Revision

_OURS = {v.WORKSPACE_ID, v.TITLE, v.TICKET_IDS, v.PHASE, v.WORKTREE}


def resource_attributes(inherited: str, cwd: str, revision: Revision | None, shaper: Shaper) -> str:
    """OTEL_RESOURCE_ATTRIBUTES as it was inherited, with this workspace's identity in place of any other."""
    identity = workspace_attributes(revision, shaper.name) if revision else {}
    identity[v.WORKTREE] = shaper.name(places.locate(cwd, "")[1])
    texts = {
        key: ",".join(value) if isinstance(value, list) else str(value) for key, value in identity.items()
    }
    kept = [
        pair for pair in inherited.split(",") if pair.strip() and pair.partition("=")[0].strip() not in _OURS
    ]
    return ",".join([*kept, *(f"{key}={quote(text, safe='/')}" for key, text in texts.items())])
