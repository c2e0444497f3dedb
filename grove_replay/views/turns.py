"""What there is to count in a turn, taken from its runs or from its spans with the same result."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from grove_replay.model import Reply, Span, ToolCall, Trace, Usage, Value
from grove_replay.traces import vocabulary as v
from grove_replay.traces.builder import Builder, agent_name
from grove_replay.traces.fleet import Tree
from grove_replay.traces.places import locate
from grove_replay.transcripts.content import parsed

MODEL_CALLS = (v.CHAT, "embeddings")


class Charge(Struct, frozen=True, gc=False):
    """One model call. `input` leaves out the cache, and the last two counts are parts of earlier ones."""

    time: int
    id: str
    provider: str
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    reasoning: int

    @property
    def read(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Call(Struct, gc=False):
    time: int
    tool: str
    model: str
    duration: int | None  # None if no result was recorded
    failed: bool


class Work(Struct, gc=False):
    """One agent's part in a turn."""

    agent: str
    is_sub_agent: bool
    charges: list[Charge] = []
    calls: list[Call] = []
    costs: list[float | None] = []  # of each charge, once the ledger has priced them


class Turn(Struct, gc=False, kw_only=True):
    """Its names and its prompt are not masked yet."""

    trace_id: str
    harness: str
    session: str
    project: str
    start: int
    end: int
    cwd: str
    repo: str
    visited: set[str] = set()  # every directory that it worked in
    prompt: str
    by_person: bool  # False if an agent or a notification asked
    works: list[Work]
    is_open: bool = False
    is_archived: bool = False
    is_native: bool = False
    counts: bool = True  # False if it is no turn, or a second record of one that a transcript has
    families: tuple[str, ...] = ()  # the keys of those whose files hold it
    source: Tree | Trace | None = None

    def charges(self) -> list[Charge]:
        return [charge for work in self.works for charge in work.charges]

    def trace(self, builder: Builder) -> Trace:
        assert self.source, "it was read only to be counted"
        return builder.build(self.source) if isinstance(self.source, Tree) else builder.restate(self.source)


def of_tree(tree: Tree) -> Turn:
    works = []
    for member in tree.members:
        run, work = member.run, Work(agent_name(member), member.depth > 0)
        works.append(work)
        for reply in run.replies:
            work.charges.append(_charge_for(reply, run.thread.provider))
            for call in _with_nested(reply.calls):
                took = None if call.result is None else max((call.end or run.end) - call.start, 0)
                work.calls.append(Call(call.start, call.name, reply.model, took, call.failed))
    root, (start, end) = tree.root, tree.bounds()
    return Turn(
        trace_id=tree.trace_id,
        harness=root.thread.harness,
        session=root.origin or root.thread.session,
        project=locate(root.thread.cwd, root.thread.repo)[0],
        start=start,
        end=max(start, end),
        cwd=root.thread.cwd,
        repo=root.thread.repo,
        prompt="\n\n".join(root.prompts),
        by_person=root.trigger == "human" and not root.thread.depth,
        works=works,
        is_open=bool(tree.waits_for),
        source=tree,
    )


def _charge_for(reply: Reply, provider: str) -> Charge:
    used = reply.usage or Usage()
    return Charge(
        time=max(reply.start, reply.end),
        id=reply.response_id,
        provider=provider,
        model=reply.model,
        input=used.input,
        output=used.output,
        cache_read=used.cache_read,
        cache_write=used.cache_write,
        cache_write_1h=used.cache_write_1h or 0,
        reasoning=used.reasoning,
    )


def _with_nested(calls: list[ToolCall]) -> Iterator[ToolCall]:
    for call in calls:
        yield call
        if call.nested:
            yield from _with_nested(call.nested)


def of_trace(trace: Trace) -> Turn:
    top = trace.spans[0].attributes
    is_native = top.get(v.SOURCE) != v.FROM_TRANSCRIPT
    works: dict[tuple[str, bool], Work] = {}
    # What a span does not say of its agent and its model, it takes from its parent.
    inherited: dict[str, tuple[str, bool, str]] = {}
    for span in trace.spans:
        facts = span.attributes
        agent, is_sub_agent, model = inherited.get(span.parent_id, (trace.harness, False, ""))
        agent = str(facts.get(v.AGENT_NAME, agent))
        is_sub_agent = bool(facts.get(v.AGENT_DEPTH, is_sub_agent))
        work = works.setdefault((agent, is_sub_agent), Work(agent, is_sub_agent))
        if charge := charge_of(span, facts):
            work.charges.append(charge)
            model = charge.model
        elif facts.get(v.OPERATION) == v.EXECUTE_TOOL:
            took = span.end - span.start if is_native or v.TOOL_RESULT in facts else None
            tool = str(facts.get(v.TOOL_NAME, span.name))
            work.calls.append(Call(span.start, tool, model, took, span.error is not None))
        inherited[span.span_id] = agent, is_sub_agent, model
    # A turn's root covers its runs. With another program's trace there may be no root.
    bounding = trace.spans if is_native else trace.spans[:1]
    return Turn(
        trace_id=trace.trace_id,
        harness=trace.harness,
        session=trace.session,
        project=str(top.get(v.PROJECT, "")),
        start=min(span.start for span in bounding),
        end=max(span.end for span in bounding),
        cwd=str(top.get(v.WORKTREE, "")),
        repo=str(top.get(v.REPO, "")),
        prompt=str(top.get(v.INPUT_VALUE, "")),
        by_person=top.get(v.TURN_TRIGGER, "human") == "human" and not top.get(v.AGENT_DEPTH),
        works=list(works.values()),
        is_archived=True,
        is_native=is_native,
        counts=not is_native or any(span.attributes.get(v.OPERATION) for span in trace.spans),
        source=trace,
    )


def charge_of(span: Span, facts: Mapping[str, Value]) -> Charge | None:
    """None unless the span is a model call: other spans only repeat what is under them."""
    if facts.get(v.OPERATION) not in MODEL_CALLS:
        return None
    read = _count(facts.get(v.CACHE_READ_TOKENS))
    written = _count(facts.get(v.CACHE_CREATION_TOKENS, facts.get(v.CACHE_WRITE_TOKENS)))
    buckets = parsed(str(facts.get(v.USAGE_DETAILS, "{}"))) if written else None
    return Charge(
        time=span.end,
        id=str(facts.get(v.RESPONSE_ID, "")),
        provider=str(facts.get(v.PROVIDER, "")),
        model=model_of(facts),
        input=max(_count(facts.get(v.INPUT_TOKENS)) - read - written, 0),
        output=_count(facts.get(v.OUTPUT_TOKENS)),
        cache_read=read,
        cache_write=written,
        cache_write_1h=_count(buckets.get("input_cache_creation_1h")) if isinstance(buckets, dict) else 0,
        reasoning=_count(facts.get(v.REASONING_TOKENS)),
    )


def model_of(facts: Mapping[str, Value]) -> str:
    return str(facts.get(v.RESPONSE_MODEL) or facts.get(v.REQUEST_MODEL, ""))


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**63 else 0
