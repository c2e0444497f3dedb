"""A reply's tokens in the two conventions that backends read."""

from grove_replay.model import Usage, Value
from grove_replay.traces import vocabulary as v


def attributes(usage: Usage, provider: str) -> dict[str, Value]:
    """The GenAI counts nest, so input includes the cache. Langfuse's buckets must not overlap."""
    counts: dict[str, Value] = {
        v.INPUT_TOKENS: usage.input + usage.cache_read + usage.cache_write,
        v.OUTPUT_TOKENS: usage.output,
        v.CACHE_READ_TOKENS: usage.cache_read,
        v.CACHE_CREATION_TOKENS: usage.cache_write,
        v.CACHE_WRITE_TOKENS: usage.cache_write,
    }
    output, more = usage.output, ""
    if usage.reasoning:
        counts[v.REASONING_TOKENS] = usage.reasoning
        if provider == "openai":  # Langfuse has no price for this bucket on other models
            output, more = output - usage.reasoning, f',"output_reasoning_tokens":{usage.reasoning}'
    if usage.cache_write_1h is not None:
        brief = usage.cache_write - usage.cache_write_1h
        more += f',"input_cache_creation_5m":{brief},"input_cache_creation_1h":{usage.cache_write_1h}'
    elif usage.cache_write:
        more += f',"input_cache_creation":{usage.cache_write}'
    counts[v.USAGE_DETAILS] = (
        f'{{"input":{usage.input},"output":{output},"input_cached_tokens":{usage.cache_read}{more}}}'
    )
    return counts
