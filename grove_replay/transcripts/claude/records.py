"""The fields of Claude Code's records that the reader uses. The decoder skips all others unparsed."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from grove_replay.transcripts.jsonl import Count, Format, Timestamp


class CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class OutputDetails(Struct, gc=False):
    thinking_tokens: Count = 0


class Tokens(Struct, gc=False):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheWrites | None = None
    output_tokens_details: OutputDetails | None = None


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class ApiMessage(Struct, gc=False):
    model: str = ""
    id: str = ""
    content: str | list[Block] = ""
    stop_reason: str | None = None
    usage: Tokens | None = None


class Origin(Struct, gc=False):
    kind: str = ""


class Fork(Struct, gc=False, rename="camel"):
    session_id: str = ""
    message_uuid: str = ""


class Attached(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: Any = None
    command_mode: str = ""
    origin: Origin | None = None


class Progress(Struct, gc=False, rename="camel"):
    type: str = ""
    agent_id: str = ""
    message: Raw = Raw()


class Compaction(Struct, gc=False, rename="camel"):
    trigger: str = ""
    pre_tokens: Count | None = None
    post_tokens: Count | None = None


class Record(Struct, gc=False, rename="camel"):
    parent_uuid: str | None = None
    is_sidechain: bool = False
    agent_id: str = ""
    message: ApiMessage | None = None
    request_id: str | None = None
    type: str = ""
    uuid: str = ""
    timestamp: Timestamp | None = None
    tool_use_result: Raw = Raw()
    cwd: str = ""
    session_id: str = ""
    version: str = ""
    git_branch: str | None = None
    subtype: str = ""
    is_meta: bool = False
    is_compact_summary: bool = False
    is_api_error_message: bool = False
    origin: Origin | None = None
    attachment: Attached | None = None
    data: Progress | None = None
    parent_tool_use_id: str = msgspec.field(default="", name="parentToolUseID")
    operation: str = ""
    reason: str = ""
    content: Any = None
    id: str = ""
    request_ref: str = ""
    request_session_id: str = ""
    forked_from: Fork | None = None
    compact_metadata: Compaction | None = None
    tool_call_ended: str = ""

    @property
    def original_uuid(self) -> str:
        return (self.forked_from and self.forked_from.message_uuid) or self.uuid

    @property
    def original_session(self) -> str:
        return (
            self.request_session_id or (self.forked_from and self.forked_from.session_id) or self.session_id
        )


class ResultFacts(Struct, gc=False, rename="camel"):
    """`toolUseResult`, whose shape is each tool's own."""

    status: Any = None
    agent_id: Any = None
    resumed_agent_id: Any = None
    run_id: Any = None
    task_id: Any = None
    name: Any = None
    task: Any = None
    success: Any = None
    background_task_id: Any = None


_decode_facts = msgspec.json.Decoder(ResultFacts).decode


def result_facts(record: Record) -> ResultFacts:
    try:
        return _decode_facts(record.tool_use_result)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return ResultFacts()


# Records that can make up a whole file without one word of conversation.
BOOKKEEPING = {"summary", "file-history-snapshot", "fork-context-ref"}

FORMAT = Format(
    Record,
    types={
        *("user", "assistant", "system", "attachment", "progress", "queue-operation", "api-request"),
        *("message", "text", "thinking", "tool_use", "tool_result", "queued_command", "agent_progress"),
    },
    is_record=lambda value: "sessionId" in value and "type" in value,
    repeats_count=True,  # two messages can leave the queue in one millisecond
)
