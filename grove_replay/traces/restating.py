"""Applies the content settings to spans that are already built: an archive's, or another program's."""

from collections.abc import Mapping
from typing import Any

from grove_replay.model import Value
from grove_replay.traces import messages
from grove_replay.traces import vocabulary as v
from grove_replay.traces.fitting import encode, fit_field, fit_text, tamed
from grove_replay.traces.text import MAX_STATUS, WITHHELD, Shaper
from grove_replay.transcripts.content import parsed

_MESSAGE_TEXTS = {v.INPUT_VALUE, v.OUTPUT_VALUE, v.SKILL_NAME}
_MESSAGE_LISTS = {v.INPUT_MESSAGES, v.OUTPUT_MESSAGES, v.SYSTEM_INSTRUCTIONS}
_SHELL_FIELDS = {v.TOOL_ARGUMENTS: "command", v.TOOL_RESULT: "content"}
CONTENT_KEYS = {*_MESSAGE_TEXTS, *_MESSAGE_LISTS, *_SHELL_FIELDS}


def restated(attributes: Mapping[str, Value], shaper: Shaper) -> dict[str, Value]:
    """The attributes withheld, masked and fitted. Doing it twice changes nothing more."""
    is_shell = attributes.get(v.TOOL_CATEGORY) == "shell"
    is_tool = attributes.get(v.OPERATION) == v.EXECUTE_TOOL
    result: dict[str, Value] = {}
    state = ""
    for key, value in attributes.items():
        key = shaper.name(key)
        if key in CONTENT_KEYS and not isinstance(value, str):
            value = encode(value).decode()
        if not isinstance(value, str):
            result[key] = shaper.labelled(key, value)
        elif key in _MESSAGE_TEXTS:
            result[key] = fit_text((shaper.tool_text if is_tool else shaper.message)(value), shaper.limit)
        elif key in _MESSAGE_LISTS:
            result[key] = _messages(value, shaper)
        elif is_shell and key in _SHELL_FIELDS:
            fields = parsed(value)
            text = fields.get(_SHELL_FIELDS[key], value) if isinstance(fields, dict) else value
            field, cut = fit_field(_SHELL_FIELDS[key], shaper.tool_text(str(text)), shaper.limit)
            result[key] = field.decode()
            if key == v.TOOL_RESULT:
                state = "redacted" if not shaper.shows_tools else "truncated" if cut else ""
        elif key == v.TOOL_ARGUMENTS:
            arguments = parsed(value)
            result[key] = shaper.arguments({"arguments": value} if arguments is None else arguments)
        elif key == v.TOOL_RESULT:
            result[key] = fit_text(shaper.tool_text(value), shaper.limit)
        else:
            result[key] = shaper.labelled(key, value)
    return result | v.with_metadata({v.SHELL_RESULT: state}) if state else result


def restated_error(message: str, attributes: Mapping[str, Value], shaper: Shaper) -> str:
    """A failed span's status message, which can quote a result or a reply."""
    if (code := attributes.get(v.SHELL_EXIT_CODE)) and isinstance(code, int):
        return f"Exit code {code}"
    if attributes.get(v.OPERATION) == v.EXECUTE_TOOL:
        return fit_text(shaper.tool_text(message), MAX_STATUS) if shaper.shows_tools else "The call failed"
    return fit_text(shaper.message(message), MAX_STATUS)


def _messages(text: str, shaper: Shaper) -> str:
    listed = parsed(text)
    if isinstance(listed, dict):
        listed = [listed]
    elif not isinstance(listed, list):
        # A list that a sender cut short is no longer JSON, and can hold tool results.
        text = shaper.tool_text(text) if text.startswith(("[", "{")) else text
        listed = [{"role": "user", "parts": [{"type": "text", "content": text}]}]
    shaped = [_message(item, shaper) for item in listed]
    # A cut sorts the keys, and a second pass must not put them back.
    is_as_given = len(text) <= shaper.limit and encode(shaped).decode() == text
    return text if is_as_given else messages.refit(shaped, shaper.limit).decode()


def _message(message: Any, shaper: Shaper) -> dict[str, Any]:
    if not isinstance(message, dict) or not isinstance(message.get("parts"), list):
        return _part(message, shaper, "")  # system instructions are bare parts
    kept = {key: shaper.name(str(message[key])) for key in ("role", "finish_reason") if key in message}
    return kept | {"parts": [_part(part, shaper, kept.get("role", "")) for part in message["parts"]]}


def _part(part: Any, shaper: Shaper, role: str) -> dict[str, Any]:
    if not isinstance(part, dict):
        part = {"type": "text", "content": part}
    kept: dict[str, Any] = {
        key: shaper.name(str(part[key])) for key in ("type", "id", "name", "role") if key in part
    }
    if part.get("type") == "blob":
        return {"type": "text", "content": "[binary data]"}
    is_spoken = kept.get("role", role) != "tool" and kept.get("type", "text") in ("text", "reasoning")
    for key, value in part.items():
        if key in kept:
            continue
        # Each vendor has its own keys for a call and its result, so all but plain speech counts as those.
        is_speech = is_spoken and key in ("content", "text") and isinstance(value, str)
        if not (shaper.shows_messages if is_speech else shaper.shows_tools):
            kept[shaper.name(key)] = WITHHELD
        else:
            kept[shaper.name(key)] = (
                shaper.message(value) if isinstance(value, str) else shaper.value(tamed(value))
            )
    return kept
