"""Exit codes, and the two streams."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from grove_replay.errors import GroveError, UsageError
from grove_replay.views.words import harmless

DONE, NOT_DELIVERED, WRONG_USAGE, NOT_EXACT, INTERRUPTED = 0, 1, 2, 3, 130
# A list is cut off here; `--json` has all of it.
MAX_LISTED = 20

printed_json = False


class Outcome:
    def __init__(self, errors: list[str]) -> None:
        self.errors = errors
        self.code = DONE

    @contextmanager
    def catching(self) -> Iterator[None]:
        """The one place where errors become exit codes."""
        try:
            yield
        except GroveError as error:
            self.errors.append(str(error))
            self.code = WRONG_USAGE if isinstance(error, UsageError) else NOT_DELIVERED
        except KeyboardInterrupt:
            self.errors.append("Interrupted. The next run goes on from here.")
            self.code = INTERRUPTED

    def print_errors(self) -> None:
        for line in abridged(list(dict.fromkeys(self.errors))):
            warn(f"Error: {line}")


def say(text: str = "") -> None:
    print(harmless(text))


def warn(text: str) -> None:
    print(harmless(text), file=sys.stderr)


def abridged(lines: Sequence[str], limit: int = MAX_LISTED) -> list[str]:
    more = len(lines) - limit
    return [*lines[:limit], f"… and {more:,} more"] if more > 0 else list(lines)


def print_json(value: Any) -> None:
    global printed_json
    printed_json = True
    try:
        encoded = msgspec.json.encode(value)
    except UnicodeEncodeError:  # a path that is not valid Unicode
        import json

        encoded = json.dumps(msgspec.to_builtins(value)).encode()
    if sys.stdout:
        sys.stdout.flush()
        sys.stdout.buffer.write(encoded + b"\n")
        sys.stdout.buffer.flush()


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
