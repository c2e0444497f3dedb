"""The Python API: read transcripts into traces, and send traces through any OpenTelemetry exporter."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from grove_replay.errors import ExportError, GroveError, UsageError
from grove_replay.model import Problem, Span, SpanEvent, Trace, Value
from grove_replay.settings.model import DEFAULT_MAX_TEXT, Content, ContentSettings, Labels
from grove_replay.sources import Source
from grove_replay.traces.builder import Builder
from grove_replay.traces.copies import NothingSent
from grove_replay.transcripts import discovery

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter

__all__ = [
    "ExportError",
    "GroveError",
    "Problem",
    "Span",
    "SpanEvent",
    "Trace",
    "TranscriptWarning",
    "UsageError",
    "export",
    "read",
]


class TranscriptWarning(UserWarning):
    """A line was skipped, or a file could not be read."""


def read(
    path: str | os.PathLike[str],
    *,
    content: Content = "all",
    max_text: int = DEFAULT_MAX_TEXT,
    redact: bool = True,
    redact_patterns: Sequence[str] = (),
    redact_allow: Sequence[str] = (),
    include_open: bool = False,
    user: str = "",
    tags: Sequence[str] = (),
    attributes: Mapping[str, str] | None = None,
    on_problem: Callable[[Problem], None] | None = None,
) -> Iterator[Trace]:
    """The traces of the session that a transcript belongs to, or of every session in a folder or archive.

    Traces are made as they are asked for. Those that can still change are left out, unless
    `include_open` is set. Neither the checkpoints nor the config file play any part. Each damaged
    line goes to `on_problem`, or else becomes a `TranscriptWarning`.
    """
    if any(isinstance(given, str) for given in (redact_patterns, redact_allow, tags)):
        raise UsageError("`redact_patterns`, `redact_allow` and `tags` each take a list of strings.")
    text = ContentSettings(
        content=content,
        max_text=max_text,
        redact=redact,
        patterns=tuple(redact_patterns),
        allow=tuple(redact_allow),
    )
    builder = Builder(text, Labels(user=user, tags=tuple(tags), attributes=dict(attributes or {})))
    found = discovery.at_paths([Path(path).expanduser()], {})
    return _traces(found, builder, include_open, on_problem or _warn)


def _traces(
    found: discovery.Discovery, builder: Builder, include_open: bool, on_problem: Callable[[Problem], None]
) -> Iterator[Trace]:
    now = time.time_ns()
    given: set[str] = set()  # a copy whose start hides its origin is in a family of its own
    for problem in found.problems:
        on_problem(problem)
    for family in sorted(found.families, key=lambda family: family.key):
        source = Source(family, builder, NothingSent(), now)
        for candidate in source:
            is_new = not (candidate.inherited or candidate.key in given)
            if is_new and (include_open or not candidate.waits_for):
                given.add(candidate.key)
                yield candidate.build()
        for problem in source.problems:
            if not problem.fatal or problem not in found.problems:
                on_problem(problem)


def _warn(problem: Problem) -> None:
    warnings.warn(str(problem), TranscriptWarning, stacklevel=3)


def export(
    traces: Iterable[Trace], exporter: "SpanExporter", *, resource: Mapping[str, Value] | None = None
) -> int:
    """Give the traces' spans to an exporter in batches, and return how many there were.

    Raises `ExportError` at the first batch that the exporter does not take. Nothing is checkpointed,
    and the exporter is flushed but not shut down.
    """
    from grove_replay.delivery import sdk

    return sdk.export(traces, exporter, resource or {})
