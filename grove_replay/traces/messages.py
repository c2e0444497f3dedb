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


def prompt(role: str, text: str, limit: int) -> bytes:
    return _fit_messages([{"role": role, "parts": [{"type": "text", "content": text}]}], limit)


def answer(text: str, reason: str, limit: int) -> bytes:
    return reply_output([{"type": "text", "content": text}], reason, limit)


def call_part(id: str, name: str, arguments: str, shaper: Shaper) -> Json:
    preview: object = WITHHELD
    if shaper.shows_tools:
        preview = orjson.Fragment(arguments) if len(arguments) <= PREVIEW else fit_text(arguments, PREVIEW)
    return {"type": "tool_call", "id": id, "name": name, "arguments": preview}


def result_part(id: str, result: str) -> Json:
    return {"type": "tool_call_response", "id": id, "response": fit_text(result, PREVIEW)}


def reply_input(inputs: list[Message], results: dict[str, Json], shaper: Shaper) -> bytes:
    """`results` has the parts for the run's own calls, which saves masking them again."""
    messages: list[Json] = []
    for message in inputs:
        if message.role != "tool":
            part = {"type": "text", "content": shaper.message(message.text)}
        elif message.call_id in results:
            part = results.pop(message.call_id)
        else:  # with no id, the output of a command that the person ran
            part = result_part(identifier(message.call_id), shaper.tool_text(message.text))
        # One message for each result: Phoenix and Langfuse both garble several in one.
        messages.append({"role": message.role, "parts": [part]})
    return _fit_messages(messages, shaper.limit)


def refit(messages: list[Json], limit: int) -> bytes:
    """Messages that were built before, or by another program."""
    if len(messages) == 1 and "finish_reason" in messages[0] and "parts" in messages[0]:
        return reply_output(messages[0]["parts"], messages[0]["finish_reason"], limit)
    return _fit_messages(messages, limit)


def _fit_messages(messages: list[Json], limit: int) -> bytes:
    encoded = orjson.dumps(messages)
    if len(encoded) <= limit:
        return encoded
    count = len(messages)
    fitted = fit_json(messages, limit)
    while not fitted:
        count = min(count * 3 // 4, limit // _SMALLEST)
        fitted = fit_json([*messages[:count], {"role": "system", "parts": [_CUT_PART]}], limit)
    return fitted.encode()


def reply_output(parts: list[Json], reason: str, limit: int) -> bytes:
    # Without `finish_reason`, Phoenix shows no output messages.
    message = {"role": "assistant", "parts": parts, "finish_reason": reason}
    encoded = orjson.dumps([message])
    if len(encoded) <= limit:
        return encoded
    if len(encoded.decode()) > limit:
        _shed_arguments(parts)
    count = len(parts)
    while not (fitted := fit_json([message], limit)):
        count = min(count * 3 // 4, limit // _SMALLEST)
        message["parts"] = [*parts[:count], _CUT_PART]
    return fitted.encode()


def _shed_arguments(parts: list[Json]) -> None:
    """They are the one thing in a reply that another span holds too."""
    for part in parts:
        if "arguments" in part:
            part["arguments"] = CUT
