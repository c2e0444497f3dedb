"""A span's texts under headings, out of the JSON that its attributes hold."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from grove_replay.model import Span, Value
from grove_replay.traces import vocabulary as v
from grove_replay.transcripts.content import parsed

Form = Literal["prose", "code", "error"]

# The attributes that passages stand for.
TEXT_KEYS = {
    *(v.INPUT_VALUE, v.OUTPUT_VALUE, v.INPUT_MESSAGES, v.OUTPUT_MESSAGES),
    *(v.SYSTEM_INSTRUCTIONS, v.TOOL_ARGUMENTS, v.TOOL_RESULT),
}
_HEADINGS = {"user": "User", "system": "System", "assistant": "Reply", "tool": "Tool result"}


class Passage(NamedTuple):
    heading: str
    text: str
    form: Form
    repeats: bool = False  # a span nearby has the same text, and more of it


def passages_of(span: Span, facts: Mapping[str, Value]) -> list[Passage]:
    if facts.get(v.OPERATION) == v.EXECUTE_TOOL:
        found = [*_arguments(facts), *_result(facts)]
    elif v.INPUT_VALUE in facts or v.OUTPUT_VALUE in facts:
        headings = {v.INPUT_VALUE: "Prompt", v.OUTPUT_VALUE: "Answer"}
        found = [Passage(name, str(facts[key]), "prose") for key, name in headings.items() if key in facts]
    else:
        found = list(_messages(facts))
    if (
        span.error
        and not facts.get(v.SHELL_EXIT_CODE)
        and not any(span.error[:80] in it.text for it in found)
    ):
        found.insert(0, Passage("Error", span.error, "error"))
    for event in span.events:
        if late := event.attributes.get(v.TOOL_RESULT):
            found.append(Passage("Late result", str(late), "code"))
    return found


def parts_of(messages: Value | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each part of a GenAI message list, with its message's role. System instructions are bare parts."""
    listed = parsed(messages) if isinstance(messages, str) else None
    for message in listed if isinstance(listed, list) else ():
        if isinstance(message, dict):
            parts = message.get("parts")
            for part in parts if isinstance(parts, list) else [message]:
                if isinstance(part, dict):
                    yield str(message.get("role", "system")), part


def _arguments(facts: Mapping[str, Value]) -> Iterator[Passage]:
    """A passage for each argument, so that a file or a patch keeps its lines."""
    text = str(facts.get(v.TOOL_ARGUMENTS, ""))
    arguments = parsed(text)
    if isinstance(arguments, dict):
        for name, value in arguments.items():
            yield Passage(name.replace("_", " ").capitalize(), _plain(value), "code")
    elif text:
        yield Passage("Arguments", arguments if isinstance(arguments, str) else text, "code")


def _result(facts: Mapping[str, Value]) -> Iterator[Passage]:
    if v.TOOL_RESULT in facts:
        text = str(facts[v.TOOL_RESULT])
        fields = parsed(text) if facts.get(v.TOOL_CATEGORY) == "shell" else None
        if isinstance(fields, dict):
            yield Passage("Output", _plain(fields.get("content", fields)), "code")
        else:
            yield Passage("Result", text, "code")


def _messages(facts: Mapping[str, Value]) -> Iterator[Passage]:
    """What a model wrote comes first, since that is what its span is about."""
    from_transcript = facts.get(v.SOURCE) == v.FROM_TRANSCRIPT
    for key in (v.OUTPUT_MESSAGES, v.INPUT_MESSAGES, v.SYSTEM_INSTRUCTIONS):
        earlier = key != v.OUTPUT_MESSAGES
        for role, part in parts_of(facts.get(key)):
            kind = part.get("type")
            if kind == "tool_call":
                heading = f"{'Earlier call to' if earlier else 'Calls'} {part.get('name', 'a tool')}"
                yield Passage(heading, _plain(part.get("arguments", "")), "code", from_transcript)
            elif kind == "tool_call_response":
                repeats = from_transcript and bool(part.get("id"))
                yield Passage("Tool result", _plain(part.get("response", "")), "code", repeats)
            elif content := part.get("content", part):
                heading = "Reasoning" if kind == "reasoning" else _HEADINGS.get(role, role)
                if earlier and role == "assistant":
                    heading = f"Earlier {heading.lower()}"
                yield Passage(heading, _plain(content), "prose")


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value)).decode()
