"""Completes Claude Code's spans from their notes, when they are the ones to carry text and tokens."""

from grove_replay.gateway import arrivals, claude, shapes
from grove_replay.gateway.arrivals import Arrival, Attributes, Note, count_at, text_at
from grove_replay.gateway.shapes import Json
from grove_replay.model import Reply, Shell, ToolCall, Usage
from grove_replay.traces import messages
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fitting import fit_text
from grove_replay.traces.text import PREVIEW, WITHHELD
from grove_replay.transcripts.claude.inputs import classify
from grove_replay.transcripts.claude.tools import SHELL_TOOLS
from grove_replay.transcripts.content import parsed, string

TRACE_NAME = f"{v.INVOKE_AGENT} {claude.HARNESS}"

# Any other request is the CLI's own, such as the one for a session's title.
_CONVERSATION_SOURCES = ("repl_main_thread", "sdk", "agent")
_TOKEN_KEYS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")


class Notebook:
    """A trace's notes."""

    def __init__(self, notes: list[Note]) -> None:
        self._by_id = {(note.kind, note.id): note for note in notes}
        self._by_span: dict[tuple[str, str], list[Note]] = {}
        self._calls: dict[str, list[Note]] = {}
        for note in sorted(notes, key=lambda note: note.end):
            self._by_span.setdefault((note.kind, note.under), []).append(note)
        for note in self._by_id.values():
            if note.kind == claude.DECISION:
                self._calls.setdefault(text_at(note.facts, "request_id"), []).append(note)

    def facts(self, kind: str, id: str) -> Attributes:
        note = self._by_id.get((kind, id)) if id else None
        return note.facts if note else {}

    def under(self, kind: str, span_id: str) -> list[Note]:
        return self._by_span.get((kind, span_id), [])

    def calls_of(self, request: str) -> list[Note]:
        return self._calls.get(request, []) if request else []

    def is_conversation(self, request: str) -> bool:
        source = text_at(self.facts(claude.USAGE, request), "query_source")
        return not source or source.startswith(_CONVERSATION_SOURCES)

    def answer(self, span_id: str) -> str:
        """The text of the last reply in a turn, or in a sub-agent's run."""
        requests = [note.id for note in self.under(claude.USAGE, span_id) if self.is_conversation(note.id)]
        return text_at(self.facts(claude.RESPONSE, requests[-1]), "text") if requests else ""

    def prompt(self, span_id: str) -> str:
        return "\n\n".join(text_at(note.facts, "text") for note in self.under(claude.PROMPT, span_id)[:1])


def complete(span: Arrival, notebook: Notebook) -> None:
    sort = span.attributes.get(claude.SORT)
    if sort == claude.TURN:
        _turn(span, notebook)
    elif sort == claude.REQUEST:
        _request(span, notebook)
    elif sort == claude.TOOL:
        _tool(span, notebook)
    else:
        span.name = claude.plain_name(span.name.removeprefix(claude.PREFIX))
        span.attributes.pop(v.TOOL_CALL_ID, None)  # or a backend would show a second tool call
        shapes.make_plain(span)


def _turn(span: Arrival, notebook: Notebook) -> None:
    attributes = span.attributes
    asked = text_at(attributes, v.INPUT_VALUE) or notebook.prompt(span.span_id)
    requests = [
        note for note in notebook.under(claude.REQUEST, span.span_id) if notebook.is_conversation(note.id)
    ]
    if requests and "error" in requests[-1].facts and span.error is None:
        span.error = requests[-1].facts["error"]
    ending = "Ended with no recorded answer" if requests else "Ended before any reply"
    answered = notebook.answer(span.span_id) or (ending if span.error is None else "Failed")
    shapes.make_agent(span, claude.HARNESS, asked or "A prompt whose text is not recorded", answered)
    attributes[v.PROVIDER] = claude.PROVIDER
    if asked and asked != WITHHELD:
        is_report = classify(asked, None, injected=False, in_agent=False) == "notification"
        attributes |= v.with_metadata({v.TURN_TRIGGER: "notification" if is_report else "human"})


def _request(span: Arrival, notebook: Notebook) -> None:
    attributes = span.attributes
    id = text_at(attributes, "request_id")
    tokens, counts = None, [count_at(attributes, key) for key in _TOKEN_KEYS]
    if any(count is not None for count in counts):
        fresh, output, read, written = (count or 0 for count in counts)
        for_an_hour = count_at(notebook.facts(claude.USAGE, id), "cache_creation_1h_tokens")
        tokens = Usage(fresh, output, read, written, for_an_hour and min(for_an_hour, written))
    model = text_at(attributes, v.REQUEST_MODEL, "model").removesuffix("[1m]")
    stop = text_at(attributes, "stop_reason")
    reply = Reply(id, "", model, span.start, span.end, [], stop_reason=stop)
    reply.calls = [ToolCall("", "", None, span.end)] if stop == "tool_use" else []
    reason = messages.finish_reason(reply) if span.error is None else "error"
    for key in (*_TOKEN_KEYS, "model", "canonical_model", "gen_ai.system", "cost_usd"):
        attributes.pop(key, None)
    shapes.make_chat(span, claude.PROVIDER, model, reason, tokens)
    if (wait := count_at(attributes, "ttft_ms")) is not None:
        attributes[arrivals.FIRST_CHUNK_SECONDS] = wait / 1000
    if not notebook.is_conversation(id):
        attributes[v.AGENT_HOUSEKEEPING] = True
    elif inputs := _news(span, notebook):
        attributes[v.INPUT_MESSAGES] = shapes.as_json(inputs)
    text = text_at(notebook.facts(claude.RESPONSE, id), "text")
    parts = [shapes.text_part(text)] if text else []
    parts += [_call_part(call, notebook) for call in notebook.calls_of(id)]
    if parts:
        attributes[v.OUTPUT_MESSAGES] = shapes.as_json([shapes.said("assistant", parts, reason)])


def _news(request: Arrival, notebook: Notebook) -> list[Json]:
    """What the model read that the request before it had not."""
    earlier = [
        note.start
        for note in notebook.under(claude.REQUEST, request.parent_id)
        if note.start < request.start and notebook.is_conversation(note.id)
    ]
    if not earlier:
        prompt = notebook.prompt(request.parent_id)
        return [shapes.said("user", [shapes.text_part(prompt)])] if prompt else []
    since = max(earlier)
    calls = {
        note.id: note
        for note in notebook.under(claude.TOOL, request.parent_id)
        if since < note.start < request.start
    }
    return [
        shapes.said("tool", [{"type": "tool_call_response", "id": id, "response": _preview(call, notebook)}])
        for id, call in calls.items()
    ]


def _preview(call: Note, notebook: Notebook) -> str:
    result = text_at(call.facts, v.TOOL_RESULT)
    if text_at(call.facts, "tool_name") in SHELL_TOOLS:
        result = string(parsed(result), "content") or result
    span_id = call.facts["span_id"]
    result = result or _report(span_id, call.end, notebook) or _failure(span_id, call.id, notebook) or ""
    return fit_text(result, PREVIEW) or "[not recorded]"


def _call_part(call: Note, notebook: Notebook) -> Json:
    text = text_at(notebook.facts(claude.RESULT, call.id), "arguments") or text_at(call.facts, "arguments")
    arguments = parsed(text or "{}") if len(text) <= PREVIEW else fit_text(text, PREVIEW)
    return {
        "type": "tool_call",
        "id": call.id,
        "name": text_at(call.facts, "tool_name"),
        "arguments": arguments,
    }


def _tool(span: Arrival, notebook: Notebook) -> None:
    attributes = span.attributes
    id, name = text_at(attributes, "tool_use_id"), text_at(attributes, "tool_name")
    arguments = text_at(notebook.facts(claude.RESULT, id), "arguments")
    if span.error is None:
        span.error = _failure(span.span_id, id, notebook)
    result, shell = attributes.get(v.TOOL_RESULT), None
    if name in SHELL_TOOLS:
        given = parsed(arguments)
        command = string(parsed(text_at(attributes, v.TOOL_ARGUMENTS)), "command") or string(given, "command")
        shell = Shell(
            command or WITHHELD, background=isinstance(given, dict) and given.get("run_in_background") is True
        )
        shell.truncated = attributes.get(v.SHELL_RESULT) == "truncated"
        result = result and string(parsed(result), "content")
    else:
        result = result or _report(span.span_id, span.end, notebook) or None
        if arguments:
            attributes[v.TOOL_ARGUMENTS] = arguments
    shapes.make_tool(span, name, result, shell)


def _report(call: str, end: int, notebook: Notebook) -> str:
    """A sub-agent's answer, if the call that started it waited for one."""
    for execution in notebook.under(claude.EXECUTION, call):
        run = execution.facts["span_id"]
        if all(request.end <= end for request in notebook.under(claude.USAGE, run)):
            return notebook.answer(run)
    return ""


def _failure(call: str, id: str, notebook: Notebook) -> str | None:
    """A call's own span never says that it failed."""
    result = notebook.facts(claude.RESULT, id)
    failures = [note.facts for note in notebook.under(claude.EXECUTION, call) if "error" in note.facts]
    if result.get("success") == "false" or failures:
        return (
            text_at(result, "error") or text_at(failures[0] if failures else {}, "error") or "The call failed"
        )
    decisions = [
        notebook.facts(claude.DECISION, id),
        *(note.facts for note in notebook.under(claude.PERMISSION, call)),
    ]
    return "Permission was refused" if any(facts.get("decision") == "reject" for facts in decisions) else None
