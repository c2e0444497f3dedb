"""Context spans: each change of a workspace's facts, with no word from any transcript."""

from grove_replay.model import Span, Trace, Value
from grove_replay.traces import ids, traits
from grove_replay.traces import vocabulary as v
from grove_replay.traces.identity import Identities, Owner, Setting
from grove_replay.traces.text import Shaper
from grove_replay.transcripts.harness import Head
from grove_replay.workspace import Facts, Revision

NAME = "workspace context"

_TRAITS = traits.shared({v.OBSERVATION_TYPE: "event"})


def instalment(
    head: Head, revision: Revision, first: Revision, identities: Identities, shaper: Shaper
) -> Trace:
    """One revision's span. The `first` revision's is the root, so that the trace has just one."""
    trace_id = ids.trace_id(head.harness, f"context/{head.session}")
    setting = Setting(
        v.FROM_CONTEXT, NAME, head.harness, head.session, head.cwd, head.repo, workspace=revision
    )
    own: dict[str, Value] = {
        v.INPUT_VALUE: shaper.fact(_brief(revision.facts)),
        v.OUTPUT_VALUE: shaper.fact(_report(revision.facts)),
    }
    parent = "" if revision is first else _span_id(trace_id, first)
    identity, labels = identities.of(setting, Owner(head.session, head.harness, 0))
    span = Span(
        NAME,
        _span_id(trace_id, revision),
        parent,
        revision.time,
        revision.time,
        own,
        _TRAITS,
        identity,
        labels,
    )
    return Trace(trace_id, head.harness, head.session, [span], partial=True)


def _span_id(trace_id: str, revision: Revision) -> str:
    return ids.span_id(trace_id, f"revision/{revision.workspace_id}/{revision.time}")


def _brief(facts: Facts) -> str:
    tickets = f"Tickets: {', '.join(facts.tickets)}" if facts.tickets else ""
    return "\n\n".join(filter(None, (facts.title, facts.description, tickets))) or "No brief is set"


def _report(facts: Facts) -> str:
    todos = f"{facts.todos[0]} of {facts.todos[1]} done" if facts.todos else ""
    lines = {"Status": facts.status, "Phase": facts.phase, "To-dos": todos}
    return "\n".join(f"{name}: {text}" for name, text in lines.items() if text) or "No report yet"
