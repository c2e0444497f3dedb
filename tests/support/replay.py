"""Replays transcripts, and finds one's way around the spans."""

from pathlib import Path

from support.backend import Backend
from support.home import Home

RECORDINGS = Path(__file__).resolve().parents[1] / "recordings"
# More than a day after the last recording was made.
AFTER_THE_RECORDINGS = 4_000_000_000


class Spans(list):
    """Spans in the order in which they were sent."""

    def _doing(self, operation):
        return Spans(span for span in self if span.operation == operation)

    @property
    def roots(self):
        return Spans(sorted((span for span in self if not span.parent), key=lambda span: span.start))

    @property
    def replies(self):
        return self._doing("chat")

    @property
    def calls(self):
        return self._doing("execute_tool")

    @property
    def agents(self):
        return Spans(span for span in self._doing("invoke_agent") if span["grove.agent.depth"])

    def each(self, key):
        return [span.get(key) for span in self]

    def call(self, id):
        (span,) = (span for span in self.calls if span["gen_ai.tool.call.id"] == id)
        return span

    def agent(self, id):
        """The runs of one sub-agent."""
        return Spans(span for span in self.agents if span["gen_ai.agent.id"] == id)

    def above(self, span):
        (parent,) = (other for other in self if (other.trace, other.id) == (span.trace, span.parent))
        return parent

    def root_of(self, span):
        (root,) = (root for root in self.roots if root.trace == span.trace)
        return root

    def in_order(self):
        return sorted(self, key=lambda span: (span.trace, span.id))

    def check_shape(self):
        """Each trace is one whole tree, and no span was sent twice."""
        assert len({span.id for span in self}) == len(self)
        seen = set()
        for span in self:
            assert not span.parent or (span.trace, span.parent) in seen
            assert 0 < span.start <= span.end
            seen.add((span.trace, span.id))
        assert sorted(root.trace for root in self.roots) == sorted({span.trace for span in self})


def send(home, backend, *args, **options):
    """One backfill. Returns its result and the spans that it added."""
    before = len(backend.spans())
    result = home.backfill(backend, *args, **options)
    swallowed = [problem for problem in result.json["problems"] if "cannot be replayed" in problem["message"]]
    assert not swallowed
    spans = Spans(backend.spans()[before:])
    spans.check_shape()
    return result, spans


def replay(home, backend, *args, **options):
    """The spans of a backfill that meets no problem."""
    result, spans = send(home, backend, *args, **options)
    assert (result.code, result.json["problems"]) == (0, [])
    assert "degraded" not in result.counts
    return spans


def afresh(folder, *args, **options):
    """`replay`, with no checkpoint and no backend that was used before."""
    with Backend() as backend:
        return replay(Home(folder), backend, *args, **options)


def transcript_folders(recording):
    names = ("projects", "sessions", "archived_sessions")
    return [recording / name for name in names if (recording / name).is_dir()]


def recorded(home, backend, name):
    """The spans of a recording such as `claude/bash`."""
    return replay(home, backend, *transcript_folders(RECORDINGS / name), now=AFTER_THE_RECORDINGS)
