"""The attributes that all spans of one sort have in common, made once for each sort."""

from functools import lru_cache

from grove_replay.model import Attachment, Outcome, Shared, Shell, ToolCall, Trigger, Value
from grove_replay.traces import vocabulary as v

_cached = lru_cache(maxsize=4096)


def shared(attributes: dict[str, Value | None]) -> Shared:
    """Leaves out what is not known, and adds the metadata projections."""
    return Shared(
        v.with_metadata({key: value for key, value in attributes.items() if value not in (None, "")})
    )


@_cached
def agent(
    provider: str,
    attachment: Attachment | None,
    trigger: Trigger | None,
    outcome: Outcome,
    housekeeping: bool,
) -> Shared:
    """`trigger` is None on all but a trace's root."""
    return shared(
        {
            v.OPERATION: v.INVOKE_AGENT,
            v.OBSERVATION_TYPE: "agent",
            v.PROVIDER: provider,
            v.AGENT_ATTACHMENT: attachment,
            v.AGENT_HOUSEKEEPING: housekeeping or None,
            v.TURN_TRIGGER: trigger,
            v.TURN_OUTCOME: trigger and outcome,
            v.ERROR_TYPE: "api_error" if outcome == "failed" else None,
        }
    )


@_cached
def chat(provider: str, model: str, finish_reason: str, timed: bool) -> Shared:
    return shared(
        {
            v.OPERATION: v.CHAT,
            v.OBSERVATION_TYPE: "generation",
            v.PROVIDER: provider,
            v.REQUEST_MODEL: model,
            v.RESPONSE_MODEL: model,
            v.FINISH_REASONS: [finish_reason],
            v.REPLY_TIMED: timed or None,
        }
    )


@_cached
def tool(name: str, failed: bool, nested: bool) -> Shared:
    return shared(_tool(name, failed, nested))


def shell_call(name: str, call: ToolCall, shell: Shell, nested: bool, *, shown: bool, cut: bool) -> Shared:
    if call.result is None:
        result = "pending"
    elif not shown:
        result = "redacted"
    elif cut or shell.truncated:
        result = "truncated"
    else:
        result = "empty" if not call.result or call.result.isspace() else "captured"
    return _shell(name, call.failed, nested, result, shell.exit_code, shell.background)


@_cached
def _shell(
    name: str, failed: bool, nested: bool, result: str, exit_code: int | None, background: bool
) -> Shared:
    if exit_code is not None:
        outcome = "failed" if exit_code else "succeeded"
    elif failed:
        outcome = "failed"
    else:  # a missing error flag proves nothing
        outcome = "pending" if result == "pending" or background else "unknown"
    return shared(
        {
            **_tool(name, failed, nested),
            v.TOOL_CATEGORY: "shell",
            v.SHELL_RESULT: result,
            v.SHELL_OUTCOME: outcome,
            v.SHELL_EXIT_CODE: exit_code,
            v.SHELL_BACKGROUND: background,
            v.SHELL_ERROR: failed or None,
        }
    )


def _tool(name: str, failed: bool, nested: bool) -> dict[str, Value | None]:
    return {
        v.OPERATION: v.EXECUTE_TOOL,
        v.OBSERVATION_TYPE: "tool",
        v.TOOL_NAME: name,
        v.TOOL_NESTED: nested or None,
        v.ERROR_TYPE: "tool_error" if failed else None,
    }
