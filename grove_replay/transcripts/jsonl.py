"""Streams the records of a JSON Lines file, and saves what it can of damaged lines."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import IO, Annotated, Any, Generic, TypeVar

import msgspec

from grove_replay.model import FOREVER, SECOND, Problem

T = TypeVar("T")

Timestamp = Annotated[datetime, msgspec.Meta(tz=True)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]

MAX_LINE_BYTES = 256 * 2**20
# Lines are long, and the default buffer makes reading them three times slower.
STREAM_BUFFER = 2**18
# Bounds the work on one hopeless line, which would otherwise be quadratic.
MAX_REPAIRS = 100
# Past this many problems in one file, more say nothing new.
MAX_DAMAGE = 500

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def nanos(moment: datetime | None) -> int:
    """A record's time, or 0 if it has none that a span could carry."""
    if moment is None:
        return 0
    age = moment - _EPOCH
    time = (age.days * 86_400 + age.seconds) * SECOND + age.microseconds * 1000
    return time if 0 < time < FOREVER else 0


def open_transcript(path: str, buffer: int = STREAM_BUFFER) -> IO[bytes]:
    if not path.endswith(".zst"):
        return open(path, "rb", buffering=buffer)
    import io

    return io.BufferedReader(_zstd().open(path), buffer)


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def read_errors() -> tuple[type[Exception], ...]:
    """What reading a transcript can raise. Ask only in `except`, since the answer costs an import."""
    return OSError, EOFError, _zstd().ZstdError


class Format(Generic[T]):
    """A harness's records.

    `types` are the values of `type` keys, at any depth, that its reader uses: a surprise anywhere
    else is a later CLI's business and no damage. `is_record` tells a record from a part of one.
    A line that equals the one before is passed over, unless `repeats_count`.
    """

    def __init__(
        self,
        record: type[T],
        types: set[str],
        is_record: Callable[[dict[str, Any]], bool],
        *,
        repeats_count: bool = False,
    ) -> None:
        self.repeats_count = repeats_count
        self.decode = msgspec.json.Decoder(record).decode
        self.types = types
        self.is_record = is_record


class Records(Generic[T]):
    """The records of one file. After the last, `torn` says whether a half-written line follows.

    With no list for `problems` it is a look at the file's start, which gives up on a file of garbage.
    """

    def __init__(
        self, path: str, format: Format[T], problems: list[Problem] | None, buffer: int = STREAM_BUFFER
    ) -> None:
        self.path = path
        self.torn = False
        # While this is set, lines that hold neither text are passed over undecoded.
        self.only: tuple[bytes, bytes] | None = None
        self._format = format
        self._problems = problems
        self._buffer = buffer
        self._damage = 0

    def __iter__(self) -> Iterator[T]:
        decode = self._format.decode
        skips_repeats = not self._format.repeats_count
        previous = b""
        with open_transcript(self.path, self._buffer) as file:
            next_line = partial(file.readline, MAX_LINE_BYTES)
            for number, line in enumerate(iter(next_line, b""), 1):
                if line == previous or ((only := self.only) and only[0] not in line and only[1] not in line):
                    continue
                if skips_repeats:
                    previous = line
                try:
                    record = decode(line)
                except _UNDECODABLE:
                    previous = b""
                    if self._problems is None and self._damage > MAX_DAMAGE:
                        return
                    if len(line) < MAX_LINE_BYTES or line.endswith(b"\n"):
                        yield from self._salvage(line, number)
                        continue
                    self._report(number, f"skipped: the line is longer than {MAX_LINE_BYTES // 2**20} MiB")
                    line = b""
                    while (rest := file.readline(STREAM_BUFFER)) and not rest.endswith(b"\n"):
                        pass
                else:
                    yield record

    def modified(self) -> int:
        return os.stat(self.path).st_mtime_ns

    def _report(self, number: int, message: str) -> None:
        self._damage += 1
        if self._problems is not None and self._damage <= MAX_DAMAGE + 1:
            too_many = f"more than {MAX_DAMAGE} problems: those from here on are not listed"
            self._problems.append(
                Problem(self.path, number, too_many if self._damage > MAX_DAMAGE else message)
            )

    def _salvage(self, line: bytes, number: int) -> Iterator[T]:
        """Every whole record on a line that is not simply one good record."""
        import json

        scan = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode
        text = line.decode("utf-8-sig", "replace")
        position, failures, damage = 0, 0, ""
        while failures < MAX_REPAIRS:
            start = re.compile(r'\{\s*"' if damage else r"[^\s\0\ufeff]").search(text, position)
            if not start:
                break
            try:
                value, position = scan(text, start.start())
            except (ValueError, RecursionError) as error:
                cause = (
                    error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "too big"
                )
                damage = damage or f"skipped: not valid JSON ({cause[0].lower()}{cause[1:]})"
                position, failures = start.start() + 1, failures + 1
                continue
            if not isinstance(value, dict):
                damage = damage or "skipped: not a JSON object"
            elif (not damage or self._format.is_record(value)) and (record := self._convert(value, number)):
                yield record
        if damage and line.endswith(b"\n"):
            self._report(number, damage)
        elif damage:
            self.torn = True

    def _convert(self, value: dict[str, Any], number: int) -> T | None:
        """The record less any fields of the wrong type, with unencodable characters replaced."""
        import json

        for _ in range(MAX_REPAIRS):
            try:
                text = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False))
                return self._format.decode(text)
            except msgspec.ValidationError as error:
                cause, _, place = str(error).rpartition(" - at `$")
                if not self._drop(value, place.rstrip("`"), cause, number):
                    break
            except _UNDECODABLE:
                break
        self._report(number, "skipped: the record is malformed")
        return None

    def _drop(self, record: dict[str, Any], place: str, cause: str, number: int) -> bool:
        """Remove the field at a path such as `.message.content[0].id`."""
        steps = [name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", place)]
        holder: Any = record
        expected = True
        try:
            for depth, step in enumerate(steps, 1):
                kind = holder.get("type") if isinstance(holder, dict) else None
                expected = expected and (not isinstance(kind, str) or kind in self._format.types)
                if depth == len(steps):
                    if holder.pop(step) is not None and expected:
                        self._report(number, f"ignored the field {place[1:]}: {cause}")
                    return True
                holder = holder[step]
        except (LookupError, TypeError, AttributeError):
            pass
        return False
