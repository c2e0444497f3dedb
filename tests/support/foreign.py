"""Writes pieces of another program's traces into an archive, as the gateway does."""

import json

from support.claude import LONG_AGO

TRACE = "ab" * 16


def span(number, parent=0, *, name="step", at=0, took=1, session="app-1", error=None, trace=TRACE, **facts):
    """`facts` are attributes, and `at` is in seconds after the moment at which test sessions begin."""
    facts = {"grove.source": "native_otlp"} | ({"gen_ai.conversation.id": session} if session else {}) | facts
    start = round((LONG_AGO + at) * 1e3) * 10**6
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + round(took * 1e9)),
        "attributes": [{"key": key, "value": _any_value(value)} for key, value in facts.items()],
    } | ({"status": {"code": 2, "message": error}} if error else {})


def model_call(number, parent, tokens, *, operation="chat", model="gpt-5.4", **rest):
    facts = {
        "gen_ai.operation.name": operation,
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": tokens,
    }
    return span(number, parent, name=f"{operation} {model}", **facts, **rest)


def tool_call(number, parent, tool, **rest):
    return span(number, parent, **{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}, **rest)


def store(path, *lines):
    """Each line is a list of spans."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        for spans in lines:
            request = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
            file.write(json.dumps(request, separators=(",", ":")) + "\n")


def _any_value(value):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_any_value, value))}}
    return {kinds[type(value)]: value}
