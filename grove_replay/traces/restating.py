"""Applies the content settings to spans that are already built: an archive's, or another program's."""

from collections.abc import Mapping
from typing import Any

from grove_replay.model import Value
from grove_replay.traces import messages
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fitting import fit_field, fit_text
from grove_replay.traces.text import MAX_STATUS, WITHHELD, Shaper
from grove_replay.transcripts.content import parsed

_MESSAGE_TEXTS = {v.INPUT_VALUE, v.OUTPUT_VALUE, v.SKILL_NAME}
_MESSAGE_LISTS = {v.INPUT_MESSAGES, v.OUTPUT_MESSAGES, v.SYSTEM_INSTRUCTIONS}
_SHELL_FIELDS = {v.TOOL_ARGUMENTS: "command", v.TOOL_RESULT: "content"}
# Their values are ids, counts or grove-replay's own words, and there are a great many of them.
_PLAIN = {v.OPERATION, v.OBSERVATION_TYPE, v.TOOL_CALL_ID, v.RESPONSE_ID, v.USAGE_DETAILS}


def restated(attributes: Mapping[str, Value], shaper: Shaper) -> dict[str, Value]:
    """The attributes withheld, masked and fitted. Doing it twice changes nothing more."""
    is_shell = attributes.get(v.TOOL_CATEGORY) == "shell"
    is_tool = attributes.get(v.OPERATION) == v.EXECUTE_TOOL
    result: dict[str, Value] = {}
    state = ""
    for key, value in attributes.items():
        if not isinstance(value, str):
            is_list = not isinstance(value, int | float)
            result[key] = [_other(key, item, shaper) for item in value] if is_list else value  # type: ignore[union-attr]
        elif key in _PLAIN:
            result[key] = value
        elif key in _MESSAGE_TEXTS:
            result[key] = fit_text((shaper.tool_text if is_tool else shaper.message)(value), shaper.limit)
        elif key in _MESSAGE_LISTS:
            result[key] = _messages(value, shaper)
        elif is_shell and key in _SHELL_FIELDS:
            fields = parsed(value)
            text = fields.get(_SHELL_FIELDS[key], value) if isinstance(fields, dict) else value
            result[key], cut = fit_field(_SHELL_FIELDS[key], shaper.tool_text(str(text)), shaper.limit)
            if key == v.TOOL_RESULT:
                state = "redacted" if not shaper.shows_tools else "truncated" if cut else ""
        elif key == v.TOOL_ARGUMENTS:
            arguments = parsed(value)
            result[key] = shaper.arguments({"arguments": value} if arguments is None else arguments)
        elif key == v.TOOL_RESULT:
            result[key] = fit_text(shaper.tool_text(value), shaper.limit)
        else:
            result[key] = _other(key, value, shaper)
    return result | v.with_metadata({v.SHELL_RESULT: state}) if state else result


def restated_error(message: str, attributes: Mapping[str, Value], shaper: Shaper) -> str:
    """A failed span's status message, which can quote a result or a reply."""
    if code := attributes.get(v.SHELL_EXIT_CODE):
        return f"Exit code {code}"
    if attributes.get(v.OPERATION) == v.EXECUTE_TOOL:
        return fit_text(shaper.tool_text(message), MAX_STATUS) if shaper.shows_tools else "The call failed"
    return fit_text(shaper.message(message), MAX_STATUS)


def _other(key: str, value: str, shaper: Shaper) -> str:
    """Metadata, which is masked whatever the policy. Its key can say that it is a secret."""
    return shaper.labelled(key, value) if isinstance(value, str) else value


def _messages(text: str, shaper: Shaper) -> str:
    listed = parsed(text)
    if not isinstance(listed, list):
        listed = [{"role": "user", "parts": [{"type": "text", "content": text}]}]
    return messages.refit([_message(item, shaper) for item in listed], shaper.limit)


def _message(message: Any, shaper: Shaper) -> dict[str, Any]:
    if not isinstance(message, dict) or not isinstance(message.get("parts"), list):
        return _part(message, shaper)  # system instructions are bare parts
    kept = {key: shaper.name(str(message[key])) for key in ("role", "finish_reason") if key in message}
    return kept | {"parts": [_part(part, shaper) for part in message["parts"]]}


def _part(part: Any, shaper: Shaper) -> dict[str, Any]:
    if not isinstance(part, dict):
        part = {"type": "text", "content": part}
    kept: dict[str, Any] = {
        key: shaper.name(str(part[key])) for key in ("type", "id", "name", "role") if key in part
    }
    if part.get("type") == "blob":
        return {"type": "text", "content": "[binary data]"}
    for key, value in part.items():
        if key in kept:
            continue
        of_a_tool = key in ("arguments", "response") or part.get("role") == "tool"
        if not (shaper.shows_tools if of_a_tool else shaper.shows_messages):
            kept[shaper.name(key)] = WITHHELD
        else:
            kept[shaper.name(key)] = shaper.message(value) if isinstance(value, str) else shaper.value(value)
    return kept
