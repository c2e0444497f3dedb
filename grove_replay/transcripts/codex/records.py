"""The fields of Codex's records that the reader uses. The decoder skips all others unparsed."""

from typing import Any

from msgspec import Raw, Struct

from grove_replay.transcripts.jsonl import Count, Format, Timestamp


class Tokens(Struct, gc=False, frozen=True):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count = 0


class TokenInfo(Struct, gc=False, frozen=True):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Attribution(Struct, gc=False):
    parent_turn_id: str | None = None


class Item(Struct, gc=False):
    """A response item or a display event. Text that most of them only repeat stays raw until it is needed."""

    type: str = ""
    id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    call_id: str | None = None
    output: Any = None
    info: TokenInfo | None = None
    role: str = ""
    content: Any = None
    summary: Any = None
    input: Any = None
    action: Any = None
    tools: Any = None
    turn_id: str | None = None
    message: Raw = Raw()
    images: Any = None
    local_images: Any = None
    item: "Item | None" = None
    started_at_ms: Count | None = None
    completed_at_ms: Count | None = None
    # Commands, patches and MCP calls
    command: Any = None
    aggregated_output: Raw = Raw()
    exit_code: int | None = None
    source: Any = None
    status: Any = None
    changes: Raw = Raw()
    stdout: Raw = Raw()
    server: Any = None
    tool: Any = None
    invocation: Any = None
    result: Any = None
    # Turns and usage
    model: str | None = None
    cwd: Any = None
    usage: Tokens | None = None
    response_id: str | None = None
    root_turn_id: str | None = None
    turn_attribution: Attribution | None = None
    last_agent_message: str | None = None
    error: Any = None
    user_facing_hint: str | None = None
    # Other agents
    author: Any = None
    kind: Any = None
    event_id: str | None = None
    agent_thread_id: str | None = None
    # session_meta
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    cli_version: str | None = None
    git: Any = None
    subagent_history_start_ordinal: int | None = None


class Record(Struct, gc=False):
    timestamp: Timestamp | None = None
    ordinal: int | None = None
    type: str = ""
    payload: Item | None = None


class BareRecord(Item, gc=False):
    """0.29 wrote items with no envelope, under a header and between `state` lines."""

    timestamp: Timestamp | None = None
    record_type: str = ""


ENVELOPES = {"session_meta", "turn_context", "response_item", "event_msg", "compacted", "token_usage_record"}
CALLS = {"function_call", "custom_tool_call", "local_shell_call", "tool_search_call", "web_search_call"}
OUTPUTS = {"function_call_output", "custom_tool_call_output", "tool_search_output"}

_TYPES = {
    *ENVELOPES,
    *CALLS,
    *OUTPUTS,
    *("message", "reasoning", "token_count", "user_message", "item_completed", "UserMessage"),
    *("task_started", "task_complete", "turn_aborted", "CommandExecution", "exec_command_end"),
}
FORMAT = Format(Record, _TYPES, is_record=lambda value: "payload" in value and "timestamp" in value)
BARE_FORMAT = Format(BareRecord, _TYPES, is_record=lambda value: "role" in value or "call_id" in value)
