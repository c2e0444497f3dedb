"""Gives a span the name and the attributes that replay gives its sort. The text is screened afterwards."""

from typing import Any

from grove_replay.gateway import arrivals
from grove_replay.gateway.arrivals import Arrival
from grove_replay.model import Shell, ToolCall, Usage
from grove_replay.traces import fitting, traits, usage
from grove_replay.traces import vocabulary as v

Json = dict[str, Any]


def as_json(value: Any) -> str:
    return fitting.encode(value).decode()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def text_part(text: str, kind: str = "text") -> Json:
    return {"type": kind, "content": text}


def said(role: str, parts: list[Json], finish_reason: str = "") -> Json:
    return {"role": role, "parts": parts} | ({"finish_reason": finish_reason} if finish_reason else {})


def make_plain(span: Arrival) -> None:
    """A span that no backend counts or prices."""
    span.attributes |= {v.OBSERVATION_TYPE: "span", arrivals.SPAN_KIND: "CHAIN"}


def make_agent(span: Arrival, name: str, asked: str, answered: str) -> None:
    span.name = f"{v.INVOKE_AGENT} {name}"
    reason = "stop" if span.error is None else "error"
    span.attributes |= {
        v.OPERATION: v.INVOKE_AGENT,
        v.OBSERVATION_TYPE: "agent",
        v.AGENT_NAME: name,
        v.INPUT_VALUE: asked,
        v.OUTPUT_VALUE: answered,
        v.INPUT_MESSAGES: as_json([said("user", [text_part(asked)])]),
        v.OUTPUT_MESSAGES: as_json([said("assistant", [text_part(answered)], reason)]),
    }


def make_chat(span: Arrival, provider: str, model: str, reason: str, tokens: Usage | None) -> None:
    span.name, span.kind = f"{v.CHAT} {model}".strip(), arrivals.CLIENT
    answered_by = span.attributes.get(v.RESPONSE_MODEL)
    span.attributes |= traits.chat(provider, model, reason, True).attributes
    if answered_by:
        span.attributes[v.RESPONSE_MODEL] = answered_by
    if tokens:
        span.attributes |= usage.attributes(tokens, provider)


def make_tool(span: Arrival, name: str, result: str | None, shell: Shell | None) -> None:
    """`result` is None where the sender left it out. A span is sent when it ends, so none is pending."""
    span.name = f"{v.EXECUTE_TOOL} {name}".strip()
    attributes, failed = span.attributes, span.error is not None
    if result is not None:
        attributes[v.TOOL_RESULT] = as_json({"content": result}) if shell else result
    if shell:
        call = ToolCall("", name, None, span.start, result=result or "", failed=failed)
        attributes[v.TOOL_ARGUMENTS] = as_json({"command": shell.command})
        attributes |= traits.shell_call(
            name, call, shell, False, shown=result is not None, cut=False
        ).attributes
    else:
        attributes |= traits.tool(name, failed, False).attributes
