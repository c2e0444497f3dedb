"""Claude Code's own spans and log events, as they arrive.

What one span needs is spread over its children, its siblings and log events, all in other requests. So
each leaves a note, and a span that needs notes waits for them before it is completed.
"""

from grove_replay.gateway import arrivals, shapes
from grove_replay.gateway.arrivals import Arrival, Attributes, LogEvent, Note, count_at, text_at
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fitting import fit_text
from grove_replay.traces.restating import restated
from grove_replay.traces.text import PREVIEW, Shaper
from grove_replay.transcripts.claude.tools import SHELL_TOOLS

HARNESS, PROVIDER = "claude", "anthropic"
PREFIX = "claude_code."
TURN, REQUEST, TOOL = "interaction", "llm_request", "tool"
PERMISSION, EXECUTION = "tool.blocked_on_user", "tool.execution"
PROMPT, USAGE, RESPONSE = "user_prompt", "api_request", "assistant_response"
DECISION, RESULT = "tool_decision", "tool_result"
SORT = "span.type"

# It exports log events every 5 seconds unless told otherwise.
WAIT_FOR_EVENTS = 7.0
# Children end first, so they are at worst in a request that is on its way at the same time.
WAIT_FOR_CHILDREN = 1.0

_LEFT_OUT = "<REDACTED>"
_OUTPUT_EVENT = "tool.output"
_PLAIN_NAMES = {REQUEST: "model request", PERMISSION: "permission", EXECUTION: "execution"}
_TIMING_KEYS = (
    *(SORT, "duration_ms", "ttft_ms", "first_content_ms", "attempt", "success", "status_code", "speed"),
    *("decision", "source", "error_class", "tool_name", "tool_use_id", "request_id", "agent_id"),
    *("query_source_safe", "interaction.sequence", "session.id"),
)
_SPAN_FACTS = ("tool_name", "ttft_ms", "decision")
_EVENT_FACTS = ("tool_name", "request_id", "query_source", "cache_creation_1h_tokens", "success", "decision")


def recognises(span: Arrival) -> bool:
    return span.name.startswith(PREFIX)


def ends_turn(span: Arrival) -> bool:
    return span.attributes.get(SORT) == TURN


def session_of(attributes: Attributes) -> str:
    """In a sub-agent, `gen_ai.conversation.id` is the agent's id and not the session's."""
    return text_at(attributes, "session.id")


def plain_name(sort: str) -> str:
    return _PLAIN_NAMES.get(sort, sort)


def _notable(events: list[arrivals.Event]) -> list[arrivals.Event]:
    """A result has an attribute of its own, and every request has a first attempt."""
    return [event for event in events if event.name != _OUTPUT_EVENT and event.attributes != {"attempt": 1}]


def strip_to_timing(span: Arrival) -> None:
    given = span.attributes
    attributes = span.attributes = {key: given[key] for key in _TIMING_KEYS if key in given}
    sort = attributes[SORT] = span.name.removeprefix(PREFIX)
    attributes[v.TIMING_ONLY] = True
    if model := text_at(given, "model"):
        attributes[arrivals.TIMED_MODEL] = model
    span.name = f"tool {text_at(given, 'tool_name')}".strip() if sort == TOOL else plain_name(sort)
    span.events = [arrivals.Event(event.name, event.time, {}) for event in _notable(span.events)]
    span.links = []
    shapes.make_plain(span)


def move_text(span: Arrival) -> None:
    """Puts its text under the keys that the content policy knows."""
    attributes = span.attributes
    attributes[SORT] = span.name.removeprefix(PREFIX)
    attributes.pop(v.CONVERSATION_ID, None)
    outputs = [event.attributes for event in span.events if event.name == _OUTPUT_EVENT]
    span.events = _notable(span.events)
    if (prompt := attributes.pop("user_prompt", "")) and prompt != _LEFT_OUT:
        attributes |= {v.OPERATION: v.INVOKE_AGENT, v.INPUT_VALUE: prompt}
    if error := text_at(attributes, "error"):
        span.error = span.error or error
        del attributes["error"]
    if attributes[SORT] == REQUEST:
        attributes[v.OPERATION] = v.CHAT
    elif attributes[SORT] == TOOL:
        attributes[v.OPERATION] = v.EXECUTE_TOOL
        output = outputs[-1] if outputs else {}
        result = next((output[key] for key in ("output", "content", "diff") if key in output), None)
        if text_at(attributes, "tool_name") in SHELL_TOOLS:
            attributes[v.TOOL_CATEGORY] = "shell"
            if command := text_at(attributes, "full_command") or text_at(output, "bash_command"):
                attributes[v.TOOL_ARGUMENTS] = shapes.as_json({"command": command})
            attributes.pop("full_command", None)
            result = None if result is None else shapes.as_json({"content": shapes.as_text(result)})
        if result is not None:
            attributes[v.TOOL_RESULT] = shapes.as_text(result)


def note_of_span(span: Arrival) -> Note:
    """Of a span that has been screened."""
    attributes = span.attributes
    facts = {key: attributes[key] for key in (*_SPAN_FACTS, "tool_use_id") if key in attributes}
    facts["span_id"] = span.span_id
    if span.error is not None:
        facts["error"] = span.error
    if v.TOOL_RESULT in attributes:
        facts[v.TOOL_RESULT] = fit_text(attributes[v.TOOL_RESULT], PREVIEW)
    id = text_at(attributes, "request_id" if attributes.get(SORT) == REQUEST else "tool_use_id")
    return Note(text_at(attributes, SORT), id, span.parent_id, span.start, span.end, facts)


def note_of_event(record: LogEvent, shaper: Shaper) -> Note | None:
    """Its text is withheld and masked here, before it is stored."""
    kind, time, given = record.event.name.removeprefix(PREFIX), record.event.time, record.event.attributes
    if not record.event.name.startswith(PREFIX) or kind not in (PROMPT, USAGE, RESPONSE, DECISION, RESULT):
        return None
    facts: Attributes = {
        key: count if (count := count_at(given, key)) is not None else shaper.name(shapes.as_text(given[key]))
        for key in _EVENT_FACTS
        if key in given
    }
    if (text := text_at(given, "prompt", "response")) and text != _LEFT_OUT:
        facts["text"] = fit_text(shaper.message(text), shaper.limit)
    if arguments := text_at(given, "tool_input", "tool_parameters"):
        facts["arguments"] = restated({v.TOOL_ARGUMENTS: arguments}, shaper)[v.TOOL_ARGUMENTS]
    if error := text_at(given, "error"):
        facts["error"] = fit_text(shaper.tool_text(error), shaper.limit)
    id = shaper.name(text_at(given, "tool_use_id", "request_id"))
    return Note(kind, id, record.span_id, time, time, facts)
