"""Codex's own spans, which trace its internals. Its text and tokens always come from replay."""

from grove_replay.gateway import shapes
from grove_replay.gateway.arrivals import Arrival
from grove_replay.traces import vocabulary as v
from grove_replay.views.words import duration

HARNESS = "codex"

_COUNTED, _UNCOUNTED = "gen_ai.usage.", "codex.usage."


def recognises(span: Arrival) -> bool:
    return span.scope.startswith(("codex_", "codex-"))


def adapt(span: Arrival) -> None:
    span.attributes = {key.replace(_COUNTED, _UNCOUNTED): value for key, value in span.attributes.items()}
    shapes.make_plain(span)
    if not span.parent_id:
        span.attributes.setdefault(v.INPUT_VALUE, f"Timing of {span.name} inside Codex")
        span.attributes.setdefault(v.OUTPUT_VALUE, duration(span.end - span.start))
