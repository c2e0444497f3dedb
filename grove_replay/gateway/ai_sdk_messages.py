"""The AI SDK's prompts and replies as GenAI messages."""

from typing import Any

from grove_replay.gateway.arrivals import Attributes, text_at
from grove_replay.gateway.shapes import Json, as_text, said, text_part
from grove_replay.traces import vocabulary as v
from grove_replay.transcripts.content import parsed, string


def inputs(span: Attributes) -> list[Json]:
    listed = parsed(text_at(span, v.INPUT_MESSAGES, "ai.prompt.messages"))
    if isinstance(prompt := parsed(text_at(span, "ai.prompt")), dict) and not listed:
        listed = prompt.get("messages") or prompt.get("prompt")
    if isinstance(listed, str):
        return [said("user", [text_part(listed)])]
    messages = []
    for message in _objects(listed):
        role, parts = string(message, "role"), _parts(message.get("parts", message.get("content")))
        # One message for each result: Phoenix and Langfuse both garble several in one.
        messages += [said(role, [part]) for part in parts] if role == "tool" else [said(role, parts)]
    return messages


def output_parts(span: Attributes) -> list[Json]:
    if messages := _objects(parsed(text_at(span, v.OUTPUT_MESSAGES))):
        return [part for message in messages for part in _parts(message.get("parts"))]
    texts = {
        "reasoning": text_at(span, "ai.response.reasoning"),
        "text": text_at(span, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"),
    }
    calls = _objects(parsed(text_at(span, "ai.response.toolCalls", "ai.result.toolCalls")))
    return [text_part(text, kind) for kind, text in texts.items() if text] + [_call(call) for call in calls]


def text_of(parts: list[Json]) -> str:
    return "\n\n".join(string(part, "content") for part in parts if part.get("type") == "text").strip()


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _parts(content: Any) -> list[Json]:
    return [text_part(content)] if isinstance(content, str) else [_part(part) for part in _objects(content)]


def _part(part: Json) -> Json:
    kind = string(part, "type")
    if kind in ("text", "reasoning"):
        return text_part(string(part, "text", "content"), kind)
    if kind == "tool-call":
        return _call(part)
    if kind == "tool-result":
        result = part.get("output", part.get("result"))
        if "output" in part and isinstance(result, dict) and "value" in result:
            result = result["value"]
        return {"type": "tool_call_response", "id": string(part, "toolCallId"), "response": as_text(result)}
    return text_part(f"[{kind}]") if kind in ("image", "file", "blob") else part


def _call(call: Json) -> Json:
    arguments = call.get("input", call.get("args"))
    return {
        "type": "tool_call",
        "id": string(call, "toolCallId"),
        "name": string(call, "toolName"),
        "arguments": (parsed(arguments) or arguments) if isinstance(arguments, str) else arguments,
    }
