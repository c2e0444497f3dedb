"""The AI SDK's token counts, whose spelling and meaning change with its version and its provider."""

from typing import Any

from grove_replay.gateway.arrivals import Attributes, count_at, text_at
from grove_replay.model import Usage
from grove_replay.traces import vocabulary as v
from grove_replay.transcripts.content import parsed

_INPUT = ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens")
_INPUT_DETAILS = "ai.usage.inputTokenDetails."
# Before version 6 the SDK hands on each provider's own input count, and theirs leave out the cache.
_CACHE_APART = ("anthropic", "amazon-bedrock", "bedrock")


def is_usage_key(key: str) -> bool:
    return key.startswith(("ai.usage.", "gen_ai.usage."))


def usage_of(span: Attributes, provider: str) -> Usage | None:
    facts = _provider_facts(span) | span
    whole = count_at(facts, *_INPUT, v.INPUT_TOKENS, "gen_ai.usage.prompt_tokens")
    output = count_at(
        facts,
        *("ai.usage.outputTokens", "ai.usage.completionTokens"),
        *(v.OUTPUT_TOKENS, "gen_ai.usage.completion_tokens"),
    )
    if whole is None and output is None:
        return None

    def part(*keys: str) -> int:
        return count_at(facts, *keys) or 0

    whole, output = whole or 0, output or 0
    read = part(
        *(f"{_INPUT_DETAILS}cacheReadTokens", v.CACHE_READ_TOKENS, "ai.usage.cachedInputTokens"),
        *("cacheReadInputTokens", "cache_read_input_tokens", "cachedPromptTokens"),
    )
    written = part(
        *(f"{_INPUT_DETAILS}cacheWriteTokens", v.CACHE_CREATION_TOKENS, v.CACHE_WRITE_TOKENS),
        *("cacheCreationInputTokens", "cache_creation_input_tokens", "cacheWriteInputTokens"),
    )
    reasoning = part(
        *("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
        *(v.REASONING_TOKENS, "reasoningTokens"),
    )
    is_early = count_at(span, *_INPUT) is not None and not any(key.startswith(_INPUT_DETAILS) for key in span)
    # Anthropic's raw count, where it is there, settles it.
    is_apart = is_early and provider in _CACHE_APART and count_at(facts, "input_tokens") in (None, whole)
    fresh = whole if is_apart or read + written > whole else whole - read - written
    # Some providers count reasoning beside the output, which shows in the total.
    if reasoning > output or (reasoning and part("ai.usage.totalTokens") == whole + output + reasoning):
        output += reasoning
    return Usage(fresh, output, read, written, reasoning=reasoning)


def _provider_facts(span: Attributes) -> dict[str, Any]:
    """What each provider says for itself, flattened."""
    metadata = parsed(text_at(span, "ai.response.providerMetadata"))
    facts: dict[str, Any] = {}
    for own in metadata.values() if isinstance(metadata, dict) else ():
        if isinstance(own, dict):
            facts |= own | (raw if isinstance(raw := own.get("usage"), dict) else {})
    return facts
