"""What can go wrong. Only the command layer turns these into words and exit codes.

GroveError
├─ UsageError       an option, a setting or a path is wrong
├─ StoreError       the checkpoint store cannot be used
├─ BackendError     the destination cannot be reached, or says no
└─ ExportError      an SDK exporter reported a failure
"""


class GroveError(Exception):
    """The base of every error that grove-replay raises on purpose."""


class UsageError(GroveError):
    """An option, a setting or a path is wrong."""


class StoreError(GroveError):
    """The checkpoint store cannot be read or written."""


class BackendError(GroveError):
    """The destination cannot be reached, or says no."""


class ExportError(GroveError):
    """An SDK exporter reported a failure."""
