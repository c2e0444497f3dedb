"""Builds the trace of a tree of runs."""

from msgspec.structs import replace

from grove_replay.model import Span, Trace
from grove_replay.settings import ContentSettings, Labels
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fleet import Member, Tree
from grove_replay.traces.identity import Identities, Owner, Setting
from grove_replay.traces.restating import restated, restated_error
from grove_replay.traces.screening import Screen
from grove_replay.traces.spans import RunWriter
from grove_replay.traces.text import Shaper
from grove_replay.workspace import Workspaces


class Builder:
    def __init__(
        self, content: ContentSettings, labels: Labels, workspaces: Workspaces | None = None
    ) -> None:
        self.shaper = Shaper(content)
        self.identities = Identities(self.shaper, labels)
        self.workspaces = workspaces or Workspaces()

    def build(self, tree: Tree) -> Trace:
        root = tree.root
        thread, session = root.thread, root.origin or root.thread.session
        workspace = self.workspaces.in_force(root.directories[0] or thread.cwd, root.start)
        name = f"{v.INVOKE_AGENT} {agent_name(tree.members[0])}"
        setting = Setting(
            v.FROM_TRANSCRIPT,
            name,
            thread.harness,
            session,
            thread.cwd,
            thread.repo,
            root.branch,
            root.version,
            workspace,
        )
        trace = Trace(tree.trace_id, thread.harness, session, [], ready=not tree.waits_for)
        taken: set[str] = set()
        writers: dict[Member, RunWriter] = {}
        for member in tree.members:
            owner = Owner(member.run.thread.id if member.depth else session, agent_name(member), member.depth)
            writer = writers[member] = RunWriter(
                trace, taken, member.run, self.shaper, *self.identities.of(setting, owner)
            )
            writer.write(member, writers[member.parent].span_for(member.call) if member.parent else "")
        # An agent's span covers the agents under it, which can outlive it.
        for member in reversed(tree.members):
            if member.parent:
                inner, outer = writers[member].span, writers[member.parent].span
                outer.start, outer.end = min(outer.start, inner.start), max(outer.end, inner.end)
        return trace

    def restate(self, trace: Trace) -> Trace:
        """An archived trace under today's content settings, with today's labels added to its own."""
        directories = list(map(self.shaper.value, trace.provenance.directories))
        trace.provenance = replace(trace.provenance, directories=directories)
        for span in trace.spans:
            source = span.own.get(v.SOURCE)
            if source == v.FROM_TRANSCRIPT:
                self._restate_own(span)
            elif source == v.FROM_CONTEXT:
                self._restate_context(span)
            else:
                span.own = Screen(self.shaper).span(span, span.own)
            self.identities.relabel(span.own)
        return trace

    def _restate_own(self, span: Span) -> None:
        shaper = self.shaper
        span.own, span.name = restated(span.own, shaper), shaper.name(span.name)
        if span.error is not None:
            span.error = restated_error(span.error, span.own, shaper)
        for event in span.events:
            event.attributes = restated(event.attributes, shaper)

    def _restate_context(self, span: Span) -> None:
        texts = {key: str(span.own[key]) for key in (v.INPUT_VALUE, v.OUTPUT_VALUE) if key in span.own}
        self._restate_own(span)
        span.own |= {key: self.shaper.fact(text) for key, text in texts.items()}


def agent_name(member: Member) -> str:
    launch = member.call.launch if member.call else None
    return member.run.thread.name or (launch and launch.agent_name) or "agent"
