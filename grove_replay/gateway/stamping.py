"""Takes each span through its adapter and the content settings, and says whose it is."""

import re
import time
from collections.abc import Callable
from zlib import crc32

from grove_replay.backfill.projects import ProjectFilter
from grove_replay.gateway import ai_sdk, arrivals, claude, claude_content, claude_timing, codex
from grove_replay.gateway.arrivals import Arrival, Attributes, Instalment, Intake, LogEvent, Note, text_at
from grove_replay.gateway.screening import ArrivalScreen
from grove_replay.model import SECOND
from grove_replay.settings import Settings
from grove_replay.traces import vocabulary as v
from grove_replay.traces.identity import Identities, Owner, Setting
from grove_replay.traces.whereabouts import ANYWHERE, for_filter, named_in

OTHER_HARNESS = "otlp"

_SESSION_KEYS = (v.CONVERSATION_ID, v.SESSION_ID, "session.id", "conversation.id")
_KEPT_HOME = (
    "The config file's `include` or `exclude` keeps these spans home, or they name no directory. "
    "Start the agent with `grove-replay run --native`, or add grove.worktree to OTEL_RESOURCE_ATTRIBUTES."
)


class Stamper:
    """For one thread. Stamping a span twice leaves it as stamping it once.

    `claim` gets each session whose text and tokens the gateway sends.
    """

    def __init__(self, settings: Settings, claim: Callable[[str], None] = lambda session: None) -> None:
        self.screen = ArrivalScreen(settings.content)
        self._claim = claim
        self._lists = crc32(ascii((settings.include, settings.exclude)).encode())
        self._identities = Identities(self.screen.shaper, settings.labels)
        self._projects = ProjectFilter(settings)
        self._owns_content = settings.content_owner == "native"

    def take_spans(self, instalments: list[Instalment]) -> Intake:
        intake = Intake()
        for instalment in instalments:
            places = named_in(instalment.resource, *(span.attributes for span in instalment.spans))
            if self._may_leave(places):
                self._take(instalment, list(map(self.screen.shaper.value, places)), intake)
            else:
                intake.rejected += len(instalment.spans)
                intake.reason = _KEPT_HOME
        return intake

    def take_events(self, records: list[LogEvent]) -> Intake:
        """Log events matter only for the text that Claude Code's spans lack."""
        intake, sessions = Intake(), set()
        for record in records if self._owns_content else ():
            note = claude.note_of_event(record, self.screen.shaper)
            if note and self._may_leave(named_in(record.resource)):
                intake.notes.append((record.trace_id, note))
                sessions.add(claude.session_of(record.event.attributes))
        # The prompt's event comes long before any span, and so before a hook can replay the turn.
        for session in filter(None, sessions):
            self._claim(session)
        return intake

    def complete(self, held: list[Instalment], notes: list[Note]) -> Instalment:
        """One instalment of all the spans of a trace that have waited long enough."""
        notebook = claude_content.Notebook(notes)
        spans = {span.span_id: span for instalment in held for span in instalment.spans}
        for span in spans.values():
            if span.attributes.get(v.TIMING_ONLY):
                claude_timing.summarise(span, notes)
            else:
                claude_content.complete(span, notebook)
        whole = held[0]
        whole.spans = list(spans.values())
        whole.directories = list(dict.fromkeys(place for it in held for place in it.directories))
        whole.lists = next((it.lists for it in held if it.lists != self._lists), self._lists)
        self.rescreen(whole)
        return whole

    def rescreen(self, instalment: Instalment) -> None:
        self.screen.instalment(instalment)
        for span in instalment.spans:
            self._identities.relabel(span.attributes)

    def may_still_leave(self, queued: Instalment) -> bool:
        return queued.lists == self._lists or self._may_leave(for_filter(queued.directories))

    def _may_leave(self, directories: list[str]) -> bool:
        return self._projects.admits(directories[0] if directories else ANYWHERE, visited=lambda: directories)

    def _take(self, instalment: Instalment, directories: list[str], intake: Intake) -> None:
        resource = self.screen.attributes(instalment.resource)
        fresh = [span for span in instalment.spans if v.SOURCE not in span.attributes]
        harnesses = {span.span_id: self._adapt(span) for span in fresh}
        for span in instalment.spans:
            self.screen.arrival(span)
        # Senders put the session on only some spans of a trace.
        session = next(
            filter(None, (text_at(span.attributes, *_SESSION_KEYS) for span in instalment.spans)), ""
        )
        session = session or text_at(resource, *_SESSION_KEYS)
        waiting = []
        for span in fresh:
            self._identify(span, harnesses[span.span_id], session, resource)
            if harnesses[span.span_id] == claude.HARNESS:
                intake.notes.append((instalment.trace_id, claude.note_of_span(span)))
                if self._owns_content or claude.ends_turn(span):
                    waiting.append(span)
                else:
                    claude_timing.describe(span)
        for span in instalment.spans:
            self._identities.relabel(span.attributes)
        harness = next(
            filter(None, (text_at(span.attributes, v.AGENT_KIND) for span in instalment.spans)), ""
        )
        # It starts the name of a file.
        harness = harness if re.fullmatch(r"[a-z][a-z0-9-]{0,30}", harness) else OTHER_HARNESS

        def of(spans: list[Arrival]) -> Instalment:
            filed_under = session or _stand_in_session(resource, spans[0].start)
            return Instalment(
                instalment.trace_id,
                resource,
                spans,
                harness,
                filed_under,
                self.screen.policy,
                directories,
                self._lists,
            )

        if waiting:
            wait = claude.WAIT_FOR_EVENTS if self._owns_content else claude.WAIT_FOR_CHILDREN
            intake.held.append((of(waiting), wait))
            if self._owns_content and session:
                self._claim(session)
        held = {span.span_id for span in waiting}
        if ready := [span for span in instalment.spans if span.span_id not in held]:
            intake.ready.append(of(ready))

    def _adapt(self, span: Arrival) -> str:
        """Returns the harness, if the span is one's."""
        if claude.recognises(span):
            (claude.move_text if self._owns_content else claude.strip_to_timing)(span)
            return claude.HARNESS
        if ai_sdk.recognises(span):
            ai_sdk.adapt(span)
            return ai_sdk.HARNESS
        if codex.recognises(span):
            codex.adapt(span)
            return codex.HARNESS
        if span.scope:
            span.attributes.setdefault(arrivals.SCOPE_NAME, span.scope)
        return ""

    def _identify(self, span: Arrival, harness: str, session: str, resource: Attributes) -> None:
        attributes = span.attributes
        owner, trace_name, version = Owner("", "", 0), "", ""
        if harness == claude.HARNESS:
            agent = text_at(attributes, "agent_id")
            owner = Owner(agent, "agent", 1) if agent else Owner(session, harness, 0)
            trace_name = (claude_content if self._owns_content else claude_timing).TRACE_NAME
            version = text_at(resource, "service.version")
        worktree = text_at(resource, v.WORKTREE)
        setting = Setting(v.FROM_NATIVE, trace_name, harness, session, worktree, version=version)
        identity = self._identities.of(setting, owner)[0].attributes
        span.attributes = identity | attributes
        for key in (v.WORKSPACE_ID, v.TITLE, v.PHASE):
            if fact := text_at(resource, key):
                span.attributes[key] = fact
        # Claude Code copies the resource's attributes to its spans as they are.
        if tickets := text_at(resource, v.TICKET_IDS):
            span.attributes[v.TICKET_IDS] = [id.strip() for id in tickets.split(",") if id.strip()]


def _stand_in_session(resource: Attributes, start: int) -> str:
    """Spans with no session share an archive file by service and day."""
    service = re.sub(r"[^A-Za-z0-9_]+", "-", text_at(resource, v.SERVICE_NAME))[:60] or "unknown"
    return f"{service}-{time.strftime('%Y-%m-%d', time.gmtime(start // SECOND))}"
