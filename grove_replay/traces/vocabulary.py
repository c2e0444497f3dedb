"""Every attribute key that grove-replay writes, and the projections that are derived from them."""

from collections.abc import Iterable, Mapping

from grove_replay.model import Value

# Goes up whenever the same transcript and settings give different spans.
SPAN_FORMAT = 2

# OpenTelemetry semantic conventions
OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
CONVERSATION_ID = "gen_ai.conversation.id"
AGENT_ID = "gen_ai.agent.id"
AGENT_NAME = "gen_ai.agent.name"
REQUEST_MODEL = "gen_ai.request.model"
RESPONSE_MODEL = "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
FINISH_REASONS = "gen_ai.response.finish_reasons"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_CREATION_TOKENS = "gen_ai.usage.cache_creation.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_write.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
TOOL_NAME = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
ERROR_TYPE = "error.type"
USER_ID = "user.id"
SERVICE_NAME = "service.name"

INVOKE_AGENT = "invoke_agent"
CHAT = "chat"
EXECUTE_TOOL = "execute_tool"
EMBEDDINGS = "embeddings"

FROM_TRANSCRIPT = "transcript"
FROM_CONTEXT = "context"
FROM_NATIVE = "native_otlp"

# OpenInference, which Phoenix reads
INPUT_VALUE = "input.value"
OUTPUT_VALUE = "output.value"

# Langfuse
SESSION_ID = "langfuse.session.id"
TRACE_NAME = "langfuse.trace.name"
TRACE_TAGS = "langfuse.trace.tags"
OBSERVATION_TYPE = "langfuse.observation.type"
USAGE_DETAILS = "langfuse.observation.usage_details"
METADATA_PREFIX = "langfuse.observation.metadata."

# grove-replay's own
SOURCE = "grove.source"
PROJECT = "grove.project"
WORKTREE = "grove.worktree"
BRANCH = "grove.branch"
REPO = "grove.repo"
WORKSPACE_ID = "grove.workspace.id"
TITLE = "grove.title"
TICKET_IDS = "grove.ticket.ids"
PHASE = "grove.phase"
AGENT_KIND = "grove.agent.kind"
AGENT_VERSION = "grove.agent.version"
AGENT_DEPTH = "grove.agent.depth"
AGENT_ATTACHMENT = "grove.agent.attachment"
AGENT_HOUSEKEEPING = "grove.agent.housekeeping"
TURN_TRIGGER = "grove.turn.trigger"
TURN_OUTCOME = "grove.turn.outcome"
REPLY_TIMED = "grove.reply.timed"
TOOL_CATEGORY = "grove.tool.category"
TOOL_NESTED = "grove.tool.nested"
SHELL_RESULT = "grove.shell.result"
SHELL_OUTCOME = "grove.shell.outcome"
SHELL_EXIT_CODE = "grove.shell.exit_code"
SHELL_BACKGROUND = "grove.shell.background"
SHELL_ERROR = "grove.shell.error"
TIMING_ONLY = "grove.native.timing"

# Span events and their attributes
COMPACTION_EVENT = "grove.compaction"
COMPACTION_TRIGGER = "grove.compaction.trigger"
COMPACTION_TOKENS_BEFORE = "grove.compaction.tokens_before"
COMPACTION_TOKENS_AFTER = "grove.compaction.tokens_after"
SKILL_EVENT = "grove.skill"
SKILL_NAME = "grove.skill.name"
LATE_RESULT_EVENT = "grove.tool.late_result"

_KEYS = {value for name, value in globals().items() if name.isupper() and type(value) is str and "." in value}
# Langfuse can filter only on metadata, so the keys that a rule would use are repeated there.
_FILTERABLE = {
    *(PROJECT, BRANCH, SOURCE, AGENT_KIND, AGENT_DEPTH, AGENT_ATTACHMENT, TURN_TRIGGER, TURN_OUTCOME),
    *(
        TOOL_CATEGORY,
        SHELL_RESULT,
        SHELL_OUTCOME,
        SHELL_EXIT_CODE,
        SHELL_BACKGROUND,
        SHELL_ERROR,
        REPLY_TIMED,
    ),
}
_TAGGED = {AGENT_KIND: "agent", PROJECT: "project", BRANCH: "branch"}


def with_metadata(attributes: dict[str, Value]) -> dict[str, Value]:
    return attributes | {
        METADATA_PREFIX + key.replace(".", "_"): value
        for key, value in attributes.items()
        if key in _FILTERABLE
    }


def tags(attributes: Mapping[str, Value], own: Iterable[str]) -> list[str]:
    derived = (f"{prefix}:{attributes[key]}" for key, prefix in _TAGGED.items() if key in attributes)
    tickets = attributes.get(TICKET_IDS)
    ticketed = [f"ticket:{ticket}" for ticket in tickets] if isinstance(tickets, list) else []
    return sorted({"grove", *derived, *ticketed, *own})


def is_reserved(key: str) -> bool:
    """Whether grove-replay writes this key itself, so that a user's attribute may not."""
    return key in _KEYS or key.startswith(f"{METADATA_PREFIX}grove_")
