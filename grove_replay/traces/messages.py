"""The GenAI message lists of a span."""

from typing import Any

import orjson

from grove_replay.model import Message, Reply
from grove_replay.traces.fitting import CUT, fit_json, fit_text
from grove_replay.traces.text import PREVIEW, WITHHELD, Shaper, identifier

Json = dict[str, Any]

_FINISH_REASONS = {
    "max_tokens": "length",
    "refusal": "content_filter",
    "model_context_window_exceeded": "length",
}
_CUT_PART = {"type": "text", "content": CUT}
# No part or message takes fewer characters, so no more than `limit // _SMALLEST` of them can fit.
_SMALLEST = 28


def finish_reason(reply: Reply) -> str:
    reason = reply.stop_reason
    return _FINISH_REASONS.get(reason) or ("tool_call" if reply.calls and reason != "end_turn" else "stop")


def prompt(role: str, text: str, limit: int) -> str:
    return _fit_messages([{"role": role, "parts": [{"type": "text", "content": text}]}], limit)


def answer(text: str, reason: str, limit: int) -> str:
    return _fit_parts([{"type": "text", "content": text}], reason, limit)


def reply_input(inputs: list[Message], results: dict[str, str], shaper: Shaper) -> str:
    """`results` has the masked text of the run's own calls, which saves masking it again."""
    messages: list[Json] = []
    for message in inputs:
        role, text, call_id = message.role, message.text, message.call_id
        if role == "tool":  # with no id, the output of a command that the person ran
            # One message for each result: Phoenix and Langfuse both garble several in one.
            shown = results.pop(call_id, None)
            preview = fit_text(shaper.tool_text(text) if shown is None else shown, PREVIEW)
            part = {"type": "tool_call_response", "id": identifier(call_id), "response": preview}
        else:
            part = {"type": "text", "content": shaper.message(text)}
        messages.append({"role": role, "parts": [part]})
    return _fit_messages(messages, shaper.limit)


def reply_output(reply: Reply, arguments: list[str], reason: str, shaper: Shaper) -> str:
    parts: list[Json] = [{"type": part.role, "content": shaper.message(part.text)} for part in reply.parts]
    for call, json in zip(reply.calls, arguments, strict=True):
        preview: object = WITHHELD
        if shaper.shows_tools:
            preview = orjson.Fragment(json) if len(json) <= PREVIEW else fit_text(json, PREVIEW)
        parts.append(
            {
                "type": "tool_call",
                "id": identifier(call.id),
                "name": shaper.name(call.name),
                "arguments": preview,
            }
        )
    return _fit_parts(parts, reason, shaper.limit)


def refit(messages: list[Json], limit: int) -> str:
    """Messages that were built before, or by another program."""
    if len(messages) == 1 and "finish_reason" in messages[0] and "parts" in messages[0]:
        return _fit_parts(messages[0]["parts"], messages[0]["finish_reason"], limit)
    return _fit_messages(messages, limit)


def _fit_messages(messages: list[Json], limit: int) -> str:
    encoded = orjson.dumps(messages)
    if len(encoded) <= limit:
        return encoded.decode()
    count = len(messages)
    fitted = fit_json(messages, limit)
    while not fitted:
        count = min(count * 3 // 4, limit // _SMALLEST)
        fitted = fit_json([*messages[:count], {"role": "system", "parts": [_CUT_PART]}], limit)
    return fitted


def _fit_parts(parts: list[Json], reason: str, limit: int) -> str:
    # Without `finish_reason`, Phoenix shows no output messages.
    message = {"role": "assistant", "parts": parts, "finish_reason": reason}
    encoded = orjson.dumps([message])
    if len(encoded) <= limit:
        return encoded.decode()
    if len(encoded.decode()) > limit:
        _shed_arguments(parts)
    count = len(parts)
    while not (fitted := fit_json([message], limit)):
        count = min(count * 3 // 4, limit // _SMALLEST)
        message["parts"] = [*parts[:count], _CUT_PART]
    return fitted


def _shed_arguments(parts: list[Json]) -> None:
    """They are the one thing in a reply that another span holds too."""
    for part in parts:
        if "arguments" in part:
            part["arguments"] = CUT
