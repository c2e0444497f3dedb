"""Replay Claude Code and Codex transcripts into OpenTelemetry traces."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grove_replay.api import (
        ExportError,
        GroveError,
        Problem,
        Span,
        SpanEvent,
        Trace,
        TranscriptWarning,
        UsageError,
        export,
        read,
    )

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

if not TYPE_CHECKING:

    def __getattr__(name):
        # The command line starts through this module, and should not pay for the API.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from grove_replay import api

        return getattr(api, name)
