"""Builds the trace of a tree of runs."""

from functools import lru_cache

from grove_replay.errors import UsageError
from grove_replay.model import Run, Shared, Trace, Value
from grove_replay.settings import ContentSettings, Labels
from grove_replay.traces import places, traits
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fleet import Member, Tree
from grove_replay.traces.spans import RunWriter
from grove_replay.traces.text import Shaper, identifier


class Builder:
    def __init__(self, content: ContentSettings, labels: Labels) -> None:
        if reserved := sorted(filter(v.is_reserved, labels.attributes)):
            raise UsageError(
                f"grove-replay sets {', '.join(reserved)} itself. Choose another attribute name."
            )
        self.shaper = Shaper(content)
        self._labels = labels
        self._common = lru_cache(maxsize=64)(self._make_common)

    def build(self, tree: Tree) -> Trace:
        root = tree.root
        session = root.origin or root.thread.session
        trace = Trace(tree.trace_id, root.thread.harness, session, [], ready=not tree.waits_for)
        taken: set[str] = set()
        writers: dict[Member, RunWriter] = {}
        for member in tree.members:
            identity, labels = self._identify(member, root, session)
            writer = RunWriter(trace, taken, member.run, self.shaper, identity, labels)
            above = writers[member.parent] if member.parent else None
            parent_id = (
                (above.call_spans[member.call.id] if member.call else above.span.span_id) if above else ""
            )
            writer.write(member, parent_id)
            writers[member] = writer
        # An agent's span covers the agents under it, which can outlive it.
        for member in reversed(tree.members):
            if member.parent:
                inner, outer = writers[member].span, writers[member.parent].span
                outer.start, outer.end = min(outer.start, inner.start), max(outer.end, inner.end)
        return trace

    def _identify(self, member: Member, root: Run, session: str) -> tuple[Shared, Shared]:
        """Identity and owner: the one place that sets them, for every span of a run."""
        thread = root.thread
        agent = member.run.thread.id if member.depth else session
        place = (thread.cwd, thread.repo, root.branch)
        root_name = thread.name or "agent"
        return self._common(
            thread.harness, root.version, session, place, root_name, agent, _agent_name(member), member.depth
        )

    def _make_common(
        self,
        harness: str,
        version: str,
        session: str,
        place: tuple[str, str, str],
        root_name: str,
        agent: str,
        agent_name: str,
        depth: int,
    ) -> tuple[Shared, Shared]:
        name = self.shaper.name
        project, worktree, repo = places.locate(place[0], place[1])
        identity = traits.shared(
            {
                v.SESSION_ID: identifier(session),
                v.CONVERSATION_ID: identifier(session),
                v.TRACE_NAME: f"{v.INVOKE_AGENT} {name(root_name)}",
                v.SOURCE: "transcript",
                v.AGENT_KIND: harness,
                v.AGENT_VERSION: name(version),
                v.PROJECT: name(project),
                v.WORKTREE: name(worktree),
                v.BRANCH: name(place[2]),
                v.REPO: name(repo),
                v.AGENT_ID: identifier(agent),
                v.AGENT_NAME: name(agent_name),
                v.AGENT_DEPTH: depth,
            }
        )
        labels: dict[str, Value] = {v.TRACE_TAGS: v.tags(identity.attributes, self._labels.tags)}
        if self._labels.user:
            labels[v.USER_ID] = self._labels.user
        return identity, Shared(labels | self._labels.attributes)


def _agent_name(member: Member) -> str:
    launch = member.call.launch if member.call else None
    return member.run.thread.name or (launch and launch.agent_name) or "agent"
