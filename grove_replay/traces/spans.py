"""The spans of one run: the agent, its replies and their calls."""

from grove_replay.model import Event, Outcome, Reply, Run, Shared, Span, SpanEvent, ToolCall, Trace, Value
from grove_replay.traces import ids, messages, summaries, traits, usage
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fitting import fit_field, fit_text
from grove_replay.traces.fleet import Member
from grove_replay.traces.text import MAX_STATUS, Shaper, identifier


def _outcome(member: Member) -> Outcome:
    """An agent whose file has no ending is done if its caller got an answer."""
    call = member.call
    returned = call and call.launch and call.launch.finished and call.result is not None and not call.failed
    return "completed" if returned and not member.run.marker else member.run.outcome


class RunWriter:
    """Adds the spans of one run to a trace."""

    span: Span

    def __init__(
        self, trace: Trace, taken: set[str], run: Run, shaper: Shaper, identity: Shared, labels: Shared
    ) -> None:
        self._call_spans: dict[int, str] = {}  # by identity, since a gateway can repeat a call's id
        self._trace = trace
        self._taken = taken
        self._run = run
        self._shaper = shaper
        self._identity = identity
        self._labels = labels
        self._results: dict[str, messages.Json] = {}

    def span_for(self, call: ToolCall | None) -> str:
        """The id of one of the run's calls, or else of the run."""
        return self._call_spans[id(call)] if call else self.span.span_id

    def write(self, member: Member, parent_id: str) -> None:
        run, shaper, limit = self._run, self._shaper, self._shaper.limit
        outcome = _outcome(member)
        asked, answered = summaries.asked(run, shaper), summaries.answered(run, outcome, shaper)
        role = "user" if run.trigger in ("human", "agent") else "system"
        own: dict[str, Value] = {
            v.INPUT_VALUE: fit_text(asked, limit),
            v.OUTPUT_VALUE: fit_text(answered, limit),
        }
        trigger = None if member.parent else "agent" if member.depth else run.trigger
        sort = traits.agent(run.thread.provider, member.attachment, trigger, outcome, run.thread.housekeeping)
        name = f"{v.INVOKE_AGENT} {self._identity.attributes[v.AGENT_NAME]}"
        span = self.span = self._add(name, ids.run_name(run.id), parent_id, run.start, run.end, own, sort)
        span.payloads = (
            (v.INPUT_MESSAGES, messages.prompt(role, asked, limit)),
            (v.OUTPUT_MESSAGES, messages.answer(answered, "error" if outcome == "failed" else "stop", limit)),
        )
        span.error = fit_text(answered, MAX_STATUS) if outcome == "failed" else None
        span.events = [self._event(event) for event in run.events]
        for reply in run.replies:
            self._reply(reply)

    def _add(
        self, name: str, key: str, parent_id: str, start: int, end: int, own: dict[str, Value], sort: Shared
    ) -> Span:
        id = ids.span_id(self._trace.trace_id, key)
        while id in self._taken:  # a gateway gave two things one id
            id = ids.span_id(self._trace.trace_id, f"{key}/{len(self._taken)}/{id}")
        self._taken.add(id)
        span = Span(
            name, id, parent_id, start, end if end > start else start, own, sort, self._identity, self._labels
        )
        self._trace.spans.append(span)
        return span

    def _reply(self, reply: Reply) -> None:
        shaper, provider = self._shaper, self._run.thread.provider
        model, reason = shaper.name(reply.model), messages.finish_reason(reply)
        own = usage.attributes(reply.usage, provider) if reply.usage else {}
        if reply.response_id:
            own[v.RESPONSE_ID] = identifier(reply.response_id)
        heard = messages.reply_input(reply.inputs, self._results, shaper)
        name = f"{v.CHAT} {model}" if model else v.CHAT
        sort = traits.chat(provider, model, reason, reply.timed)
        span = self._add(
            name, f"reply/{self._run.id}/{reply.id}", self.span.span_id, reply.start, reply.end, own, sort
        )
        span.client = True
        parts: list[messages.Json] = []
        for part in reply.parts:
            parts.append({"type": part.role, "content": shaper.message(part.text)})
        for call in reply.calls:
            parts.append(self._call(call, span.span_id, False))
        said = messages.reply_output(parts, reason, shaper.limit)
        span.payloads = ((v.INPUT_MESSAGES, heard), (v.OUTPUT_MESSAGES, said))

    def _call(self, call: ToolCall, parent_id: str, nested: bool) -> messages.Json:
        """Returns the call as a part of its reply's message."""
        shaper, limit, shell = self._shaper, self._shaper.limit, call.shell
        call_id, name = identifier(call.id), shaper.name(call.name)
        arguments = (
            fit_field("command", shaper.tool_text(shell.command), limit)[0].decode()
            if shell
            else shaper.arguments(call.arguments)
        )
        own: dict[str, Value] = {v.TOOL_CALL_ID: call_id, v.TOOL_ARGUMENTS: arguments}
        result, payload, cut = "", b"", False
        if call.result is not None:
            result = shaper.tool_text(call.result)
            self._results[call.id] = messages.result_part(call_id, result)
            if shell:
                payload, cut = fit_field("content", result, limit)
            else:
                own[v.TOOL_RESULT] = fit_text(result, limit)
        if shell:
            sort = traits.shell_call(name, call, shell, nested, shown=shaper.shows_tools, cut=cut)
        else:
            sort = traits.tool(name, call.failed, nested)
        end = call.end or self._run.end
        span = self._add(f"{v.EXECUTE_TOOL} {name}", f"call/{call.id}", parent_id, call.start, end, own, sort)
        self._call_spans[id(call)] = span.span_id
        if payload:
            span.payloads = ((v.TOOL_RESULT, payload),)
        if call.failed:
            explained = shaper.shows_tools and fit_text(result.strip(), MAX_STATUS)
            span.error = (
                f"Exit code {shell.exit_code}"
                if shell and shell.exit_code
                else explained or "The call failed"
            )
        for inner in call.nested or ():
            self._call(inner, span.span_id, True)
        return messages.call_part(call_id, name, arguments, shaper)

    def _event(self, event: Event) -> SpanEvent:
        shaper = self._shaper
        facts: dict[str, Value | None] = {v.TOOL_CALL_ID: identifier(event.call_id)}
        if event.kind == "compaction":
            name = v.COMPACTION_EVENT
            facts[v.COMPACTION_TRIGGER] = shaper.name(event.name)
            facts[v.COMPACTION_TOKENS_BEFORE] = event.tokens_before
            facts[v.COMPACTION_TOKENS_AFTER] = event.tokens_after
        elif event.kind == "skill":
            name = v.SKILL_EVENT
            facts[v.SKILL_NAME] = shaper.name(shaper.message(event.name))
        else:
            name = v.LATE_RESULT_EVENT
            facts[v.TOOL_RESULT] = event.text and fit_text(shaper.tool_text(event.text), shaper.limit)
            facts[v.SHELL_EXIT_CODE] = event.exit_code
        return SpanEvent(
            name, event.time, {key: fact for key, fact in facts.items() if fact not in (None, "")}
        )
