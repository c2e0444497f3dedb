"""The Vercel AI SDK's spans, in its `ai.*` spelling and in the GenAI conventions."""

from typing import Any

from grove_replay.gateway import ai_sdk_messages as conversation
from grove_replay.gateway import arrivals, shapes
from grove_replay.gateway.ai_sdk_usage import is_usage_key, usage_of
from grove_replay.gateway.arrivals import Arrival, Attributes, count_at, text_at
from grove_replay.model import Shell
from grove_replay.traces import usage
from grove_replay.traces import vocabulary as v
from grove_replay.transcripts.codex.tools import command_line, exit_code
from grove_replay.transcripts.content import parsed, string

HARNESS = "ai-sdk"

_OPERATION_ID = "ai.operationId"
_STEP = "agent_step"
# By the last part of an operation's id.
_OPERATIONS = {
    **dict.fromkeys(("generateText", "streamText", "generateObject", "streamObject"), v.INVOKE_AGENT),
    **dict.fromkeys(("doGenerate", "doStream"), v.CHAT),
    **dict.fromkeys(("embed", "embedMany", "doEmbed"), v.EMBEDDINGS),
    "toolCall": v.EXECUTE_TOOL,
}
_SHELL_TOOLS = {"bash", "Bash", "shell", "local_shell"}
_FINISH_REASONS = {"tool-calls": "tool_call", "content-filter": "content_filter"}
_RENAMED = {
    "ai.telemetry.metadata.sessionId": v.CONVERSATION_ID,
    "ai.telemetry.metadata.userId": v.USER_ID,
    "ai.response.id": v.RESPONSE_ID,
    "ai.response.model": v.RESPONSE_MODEL,
    "ai.toolCall.name": v.TOOL_NAME,
    "ai.toolCall.id": v.TOOL_CALL_ID,
    "ai.toolCall.args": v.TOOL_ARGUMENTS,
    "ai.toolCall.input": v.TOOL_ARGUMENTS,
    "ai.toolCall.result": v.TOOL_RESULT,
    "ai.toolCall.output": v.TOOL_RESULT,
    "ai.prompt.toolChoice": "ai.settings.toolChoice",
}
# Each is said again in the one vocabulary, or is a vector. Langfuse would read some of them as well.
_REPLACED = (
    *("ai.prompt", "ai.result.", "ai.model.", "ai.value", "ai.embedding", _OPERATION_ID, "gen_ai.system"),
    *(f"ai.response.{name}" for name in ("text", "object", "reasoning", "toolCalls", "finishReason")),
    *("ai.response.providerMetadata", "operation.name", "resource.name", "ai.finishReason"),
)


def recognises(span: Arrival) -> bool:
    return bool(_operation(span))


def _operation(span: Arrival) -> str:
    if operation_id := text_at(span.attributes, _OPERATION_ID):
        return _OPERATIONS.get(operation_id.rpartition(".")[2], "")
    operation = text_at(span.attributes, v.OPERATION)
    return operation if span.scope == "gen_ai" and operation in (_STEP, *_OPERATIONS.values()) else ""


def adapt(span: Arrival) -> None:
    operation, given = _operation(span), span.attributes
    span.attributes = {
        _RENAMED.get(key, key): value
        for key, value in given.items()
        if key in _RENAMED
        or key == v.SYSTEM_INSTRUCTIONS
        or not (key.startswith(_REPLACED) or is_usage_key(key))
    }
    # `anthropic.messages` is Anthropic's Messages API.
    provider = text_at(given, v.PROVIDER) or text_at(given, "ai.model.provider").partition(".")[0]
    model = text_at(given, v.REQUEST_MODEL, "ai.model.id")
    if operation == v.CHAT:
        _chat(span, given, provider, model)
    elif operation == v.EXECUTE_TOOL:
        _tool(span)
    elif operation == v.INVOKE_AGENT:
        _agent(span, given, provider, model)
    elif operation == v.EMBEDDINGS:
        _embeddings(span, given, provider, model)
    else:
        shapes.make_plain(span)


def _chat(span: Arrival, given: Attributes, provider: str, model: str) -> None:
    reasons = given.get(v.FINISH_REASONS)
    reason = text_at(given, "ai.response.finishReason", "ai.finishReason") or (
        str(reasons[0]) if reasons and isinstance(reasons, list) else "stop"
    )
    reason = "error" if span.error is not None else _FINISH_REASONS.get(reason, reason)
    shapes.make_chat(span, provider, model, reason, usage_of(given, provider))
    attributes = span.attributes
    if asked := conversation.inputs(given):
        attributes[v.INPUT_MESSAGES] = shapes.as_json(asked)
    if parts := conversation.output_parts(given):
        attributes[v.OUTPUT_MESSAGES] = shapes.as_json([shapes.said("assistant", parts, reason)])
    if isinstance(tools := given.get("ai.prompt.tools"), list):
        attributes["gen_ai.tool.definitions"] = shapes.as_json([parsed(str(tool)) for tool in tools])
    if isinstance(wait := given.get("ai.response.msToFirstChunk"), int | float):
        attributes[arrivals.FIRST_CHUNK_SECONDS] = wait / 1000
    elif wait := given.get("gen_ai.client.operation.time_to_first_chunk"):
        attributes[arrivals.FIRST_CHUNK_SECONDS] = wait


def _agent(span: Arrival, given: Attributes, provider: str, model: str) -> None:
    """Its usage is the sum of its model calls', and stays with them."""
    name = text_at(given, v.AGENT_NAME, "ai.telemetry.functionId") or model or HARNESS
    prompts = [message["parts"] for message in conversation.inputs(given) if message["role"] == "user"]
    asked = conversation.text_of(prompts[-1] if prompts else []) or "A prompt whose text is not recorded"
    ending = "Completed with no recorded answer" if span.error is None else "Failed"
    shapes.make_agent(span, name, asked, conversation.text_of(conversation.output_parts(given)) or ending)
    if provider:
        span.attributes[v.PROVIDER] = provider
    for key in (v.REQUEST_MODEL, v.RESPONSE_MODEL):
        span.attributes.pop(key, None)


def _tool(span: Arrival) -> None:
    attributes = span.attributes
    name, shell = text_at(attributes, v.TOOL_NAME), None
    result = shapes.as_text(attributes[v.TOOL_RESULT]) if v.TOOL_RESULT in attributes else None
    arguments = parsed(text_at(attributes, v.TOOL_ARGUMENTS)) if name in _SHELL_TOOLS else None
    if isinstance(arguments, dict) and (command := _command(arguments)):
        shell, outcome = Shell(command), parsed(result or "")
        if isinstance(outcome, str):
            result = outcome
        elif isinstance(outcome, dict) and outcome.keys() & {"stdout", "stderr", "output"}:
            shell.exit_code = exit_code(outcome.get("exitCode", outcome.get("exit_code")))
            streams = (outcome.get(key) for key in ("output", "stdout", "stderr"))
            result = "\n".join(shapes.as_text(stream) for stream in streams if stream)
            if shell.exit_code:
                span.error = f"Exit code {shell.exit_code}"
    shapes.make_tool(span, name, result, shell)


def _command(arguments: dict[str, Any]) -> str:
    action = arguments.get("action")  # OpenAI's own shell tool
    command = (action if isinstance(action, dict) else arguments).get("command")
    return command_line(command) if command else string(arguments, "cmd")


def _embeddings(span: Arrival, given: Attributes, provider: str, model: str) -> None:
    """A call's span lies inside another that says the same. Only the inner one is a model call."""
    attributes = span.attributes
    values = given.get("ai.values") or ([given["ai.value"]] if "ai.value" in given else [])
    texts = (
        [shapes.as_text(parsed(str(value)) or value) for value in values] if isinstance(values, list) else []
    )
    attributes[v.INPUT_VALUE] = "\n".join(texts) or "Text that is not recorded"
    attributes[v.OUTPUT_VALUE] = f"Embedded with {model or 'a model'}" if span.error is None else "Failed"
    tokens = usage_of(given, provider)
    operation_id = text_at(given, _OPERATION_ID)
    if operation_id.endswith("doEmbed") if operation_id else count_at(given, v.INPUT_TOKENS) is not None:
        span.name, span.kind = f"{v.EMBEDDINGS} {model}".strip(), arrivals.CLIENT
        known = {v.OPERATION: v.EMBEDDINGS, v.PROVIDER: provider, v.REQUEST_MODEL: model}
        attributes |= {key: value for key, value in known.items() if value} | {
            v.OBSERVATION_TYPE: "embedding"
        }
        attributes |= usage.attributes(tokens, provider) if tokens else {}
    else:
        span.name = f"embed {text_at(given, 'ai.telemetry.functionId') or model}".strip()
        for key in (v.OPERATION, v.REQUEST_MODEL):
            attributes.pop(key, None)
        shapes.make_plain(span)
