"""What happened in a session, in no vendor's terms, and the traces that are made of it.

Every time is a count of nanoseconds since the epoch.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

SECOND = 1_000_000_000
FOREVER = 2**63 - 1
# A thread that writes nothing for this long has stopped, and a sub-agent this late is not coming.
SILENCE = 24 * 3600 * SECOND

Trigger = Literal["human", "notification", "continuation", "agent"]
Outcome = Literal["completed", "interrupted", "failed", "unfinished"]
Attachment = Literal["spawn_tool", "turn_window", "none"]
Value = str | bool | int | float | Sequence[str]


class Problem(Struct, frozen=True):
    """Something wrong with a transcript. `fatal` means that the file could not be read."""

    path: str
    line: int | None
    message: str
    fatal: bool = False

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.message}"


class Usage(Struct, gc=False):
    """Tokens of one reply. `input` leaves out the cache; `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int | None = None  # the part of `cache_write` kept for an hour, where recorded
    reasoning: int = 0


class Message(Struct, gc=False):
    """Text that a model read or wrote. `system` is what the harness put in on its own."""

    role: Literal["user", "system", "tool", "text", "reasoning"]
    text: str
    call_id: str = ""


class Shell(Struct, gc=False):
    """What a shell call has beyond any other call."""

    command: str
    exit_code: int | None = None
    background: bool = False
    truncated: bool = False


class Launch(Struct, gc=False):
    """A call's request for sub-agent work."""

    kind: Literal["spawn", "resume", "message", "group"]
    target: str = ""  # an agent's id or alias, or the id of a group of agents
    prompt: str = ""
    agent_name: str = ""
    task: str = ""  # what the report will call this work, if not `target`
    finished: bool = False  # the call's own result was the final one


class ToolCall(Struct, gc=False):
    id: str
    name: str
    arguments: Any
    start: int
    end: int = 0
    result: str | None = None
    failed: bool = False
    shell: Shell | None = None
    launch: Launch | None = None
    nested: "list[ToolCall] | None" = None


class Reply(Struct, gc=False):
    id: str
    key: str  # the same in every copy of this reply; empty if its run's key speaks for it
    model: str
    start: int
    end: int
    inputs: list[Message]  # what is new since the reply before
    parts: list[Message] = []
    calls: list[ToolCall] = []
    usage: Usage | None = None
    response_id: str = ""
    stop_reason: str = ""
    timed: bool = False


class Event(Struct, gc=False):
    kind: Literal["compaction", "skill", "late_result"]
    time: int
    name: str = ""  # a skill's name, or what set off a compaction
    call_id: str = ""
    text: str | None = None
    exit_code: int | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None


class Report(Struct, gc=False):
    """A caller heard back from a background agent. `stopped` means that it was cut short."""

    time: int
    stopped: bool = False


class Thread(Struct, gc=False):
    """One conversation: a session's main thread (depth 0) or a sub-agent."""

    harness: str
    provider: str
    session: str
    id: str
    name: str = ""
    depth: int = 0
    cwd: str = ""
    repo: str = ""
    alias: str = ""  # another name by which calls address this agent
    group: str = ""
    housekeeping: bool = False
    stand_in: bool = False  # pieced together from copies in its caller's file


class Run(Struct, gc=False):
    """A stretch of one thread's work, from an input to the reply that ends it."""

    id: str
    thread: Thread
    trigger: Trigger
    start: int
    end: int
    directories: tuple[str, ...] = ()  # every working directory that it recorded, the first one first
    branch: str = ""
    version: str = ""
    prompts: list[str] = []
    replies: list[Reply] = []
    events: list[Event] = []
    answer: str = ""  # an answer that is in no reply, such as a review's findings
    error: str = ""
    marker: Outcome | None = None
    closed_at: int = FOREVER  # when the run was known to be over
    tentative: bool = False  # no person asked and no model has answered: it may come to nothing
    key: str = ""  # the same in every copy of this run, if `id` is not
    origin: str = ""  # the session that this run is marked as copied from
    call_id: str = ""  # the call that started this sub-agent run, where its own files say so
    parent_run: str = ""  # the run that this sub-agent run says it works for
    child_run: str = ""  # the sub-agent run that this run says does its work
    joined_at: tuple[int, ...] = ()  # when further input joined this run

    @property
    def ended(self) -> bool:
        return self.closed_at != FOREVER

    @property
    def outcome(self) -> Outcome:
        if self.marker:
            return self.marker
        answered = self.answer or (self.replies and not self.replies[-1].calls)
        return "completed" if answered else "unfinished"

    def calls(self) -> Iterator[ToolCall]:
        for reply in self.replies:
            yield from reply.calls


class Shared(Struct, frozen=True, eq=False):
    """Attributes that many spans have in common. Encoders do the work for each instance once."""

    attributes: dict[str, Value]


class SpanEvent(Struct, gc=False):
    name: str
    time: int
    attributes: dict[str, Value]


class Span(Struct, gc=False):
    """One span. Ids are lower-case hex, and `parent_id` is empty on the root."""

    name: str
    span_id: str
    parent_id: str
    start: int
    end: int
    own: dict[str, Value]
    traits: Shared  # what spans of this sort say
    identity: Shared  # whose span it is
    labels: Shared  # what the user added, which is no part of the fingerprint
    client: bool = False
    error: str | None = None
    events: Sequence[SpanEvent] = ()
    # More of its own attributes: long JSON, left in the UTF-8 that it was made in and is sent in.
    payloads: Sequence[tuple[str, bytes]] = ()

    @property
    def unshared(self) -> dict[str, Value]:
        return self.own | {key: payload.decode() for key, payload in self.payloads}

    @property
    def attributes(self) -> dict[str, Value]:
        return {
            **self.unshared,
            **self.traits.attributes,
            **self.identity.attributes,
            **self.labels.attributes,
        }


class Provenance(Struct, frozen=True):
    """What an archive keeps beside a trace's spans, so that it can stand in for their source."""

    directories: Sequence[str] = ()  # masked; those that the spans do not name
    members: Sequence[tuple[str, list[str]]] = ()  # each run's thread, and what a copy of it is known by
    opening: str = ""  # this and the next are how the session's copies are found
    copied_from: str = ""


class Trace(Struct, gc=False):
    """A turn with all the sub-agent work under it. The root is first, and parents precede children."""

    trace_id: str
    harness: str
    session: str
    spans: list[Span]
    ready: bool = True  # False while the transcripts can still change it
    partial: bool = False  # one instalment of a trace that goes on growing
    provenance: Provenance = Provenance()

    @property
    def key(self) -> str:
        """What its checkpoint is called. The trace id is always its start."""
        return f"{self.trace_id}/{self.spans[0].span_id}" if self.partial else self.trace_id
