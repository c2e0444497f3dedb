"""The attributes that say whose a span is. Every span gets them from here."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from grove_replay.errors import UsageError
from grove_replay.model import Shared, Value
from grove_replay.settings import Labels
from grove_replay.traces import places, traits
from grove_replay.traces import vocabulary as v
from grove_replay.traces.text import Shaper, identifier
from grove_replay.workspace import Revision


class Setting(NamedTuple):
    """What all the spans of a trace have in common."""

    source: str
    trace_name: str
    harness: str
    session: str
    cwd: str
    repo: str = ""
    branch: str = ""
    version: str = ""
    workspace: Revision | None = None


class Owner(NamedTuple):
    id: str
    name: str
    depth: int


def workspace_attributes(revision: Revision, shown: Callable[[str], str]) -> dict[str, Value]:
    """A workspace's identity, the same on spans and in the environment of an agent that `run` starts."""
    facts = revision.facts
    known: dict[str, Value] = {
        v.WORKSPACE_ID: revision.workspace_id,
        v.TITLE: shown(facts.title),
        v.TICKET_IDS: [shown(ticket) for ticket in facts.tickets],
        v.PHASE: shown(facts.phase),
    }
    return {key: value for key, value in known.items() if value}


class Identities:
    def __init__(self, shaper: Shaper, labels: Labels) -> None:
        if reserved := sorted(filter(v.is_reserved, labels.attributes)):
            raise UsageError(
                f"grove-replay sets {', '.join(reserved)} itself. Choose another attribute name."
            )
        self._shaper = shaper
        self._labels = labels
        self.of = lru_cache(maxsize=64)(self._make)

    def relabel(self, attributes: dict[str, Value]) -> None:
        """Add today's labels to a span that was built before, keeping the tags that it has."""
        tags = attributes.get(v.TRACE_TAGS)
        attributes |= self.labels(attributes, map(str, tags) if isinstance(tags, list) else ())

    def labels(self, identity: dict[str, Value], more_tags: Iterable[str] = ()) -> dict[str, Value]:
        """The tags, and what the user adds."""
        labels: dict[str, Value] = {v.TRACE_TAGS: v.tags(identity, (*self._labels.tags, *more_tags))}
        if self._labels.user:
            labels[v.USER_ID] = self._labels.user
        return labels | self._labels.attributes

    def _make(self, setting: Setting, owner: Owner) -> tuple[Shared, Shared]:
        """A span's `identity` and `labels`."""
        name = self._shaper.name
        project, worktree, repo = places.locate(setting.cwd, setting.repo)
        identity = traits.shared(
            {
                v.SESSION_ID: identifier(setting.session),
                v.CONVERSATION_ID: identifier(setting.session),
                v.TRACE_NAME: name(setting.trace_name),
                v.SOURCE: setting.source,
                v.AGENT_KIND: setting.harness,
                v.AGENT_VERSION: name(setting.version),
                v.PROJECT: name(project),
                v.WORKTREE: name(worktree),
                v.BRANCH: name(setting.branch),
                v.REPO: name(repo),
                **(workspace_attributes(setting.workspace, name) if setting.workspace else {}),
                v.AGENT_ID: identifier(owner.id),
                v.AGENT_NAME: name(owner.name),
                v.AGENT_DEPTH: owner.depth,
            }
        )
        return identity, Shared(self.labels(identity.attributes))
