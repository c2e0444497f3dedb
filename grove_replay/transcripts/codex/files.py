"""Codex's rollouts: whose each one is, and its runs."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from grove_replay.model import Problem, Run, Thread
from grove_replay.transcripts.codex import NAME
from grove_replay.transcripts.codex.records import BARE_FORMAT, ENVELOPES, FORMAT, Item
from grove_replay.transcripts.codex.thread import ThreadReader, prompt_text
from grove_replay.transcripts.content import between, string, text_of
from grove_replay.transcripts.harness import PEEK_BUFFER, PEEK_RECORDS, Head, Reading
from grove_replay.transcripts.jsonl import Records, nanos

PROVIDER = "openai"

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Two thirds of a forked agent's file is its parent's history.
_MATTERS_IN_INHERITED_HISTORY = (b'"token_count"', b'_started"')
# A thread that has yet to take a turn holds a few settings. Any turn is longer than this.
_RECORDS_OF_AN_IDLE_THREAD = 4
_HOUSEKEEPING = {"compact", "memory_consolidation"}
# 0.29 has no events, so there a prompt is any `user` item that is not one of these.
_INJECTED = ("<user_instructions>", "<environment_context>", "# AGENTS.md instructions")


def peek(path: str) -> Head | None:
    head: Head | None = None
    for record in islice(Records(path, FORMAT, None, PEEK_BUFFER), PEEK_RECORDS):
        payload = record.payload
        if not payload or record.type not in ENVELOPES:
            continue
        if not head:
            head = _head(path, payload if record.type == "session_meta" else Item())
            head.started = nanos(record.timestamp)
            if not head.is_agent or head.parent:
                break
        # In 0.130 a reviewer shares only a turn id with its parent, and a guardian names it in its prompt.
        elif payload.type == "task_started":
            head.clue = payload.turn_id or ""
        elif (item := payload.item or payload).type in ("user_message", "UserMessage"):
            if named := re.search(rf"Reviewed Codex session id: ({_UUID})", prompt_text(item)):
                head.parent, head.clue = named[1], ""
            break
    return head or _peek_bare(path)


def _head(path: str, meta: Item) -> Head:
    thread = meta.id or _id_in_name(path)
    kind = _agent_source(meta)
    spawn = kind.get("thread_spawn") if isinstance(kind, dict) else None
    head = Head(NAME, thread, thread, kind is not None, cwd=meta.cwd if isinstance(meta.cwd, str) else "")
    head.repo = string(meta.git, "repository_url")
    if head.is_agent:
        head.session = meta.session_id or thread
        head.parent = meta.parent_thread_id or string(spawn, "parent_thread_id")
    else:
        head.copied_from = meta.forked_from_id or ""
    return head


def _agent_source(meta: Item) -> object:
    return meta.source.get("subagent") if isinstance(meta.source, dict) else None


def _id_in_name(path: str) -> str:
    name = Path(path).name
    return match[0] if (match := re.search(_UUID, name)) else name.partition(".")[0]


def _peek_bare(path: str) -> Head | None:
    head = Head(NAME)
    familiar = False
    for record in islice(Records(path, BARE_FORMAT, None, PEEK_BUFFER), 8):
        if record.id and record.timestamp and not record.type and not head.thread:
            head.thread, head.started = record.id, nanos(record.timestamp)
        familiar = familiar or record.record_type == "state"
        if record.role == "user":
            head.cwd = head.cwd or between(text_of(record.content), "cwd")
    head.session = head.thread = head.thread or _id_in_name(path)
    head.opening = head.thread
    return head if familiar else None


def read(path: str, head: Head, reading: Reading) -> Iterator[Run]:
    thread = Thread(NAME, PROVIDER, reading.session, head.thread, NAME, int(head.is_agent), head.cwd)
    # Only a rollout without envelopes has an `opening`.
    return (_read_bare if head.opening else _read_enveloped)(path, head, thread, reading)


def _read_enveloped(path: str, head: Head, thread: Thread, reading: Reading) -> Iterator[Run]:
    reader: ThreadReader | None = None
    own_history_start = 0
    records = Records(path, FORMAT, reading.problems)
    strange, familiar = 0, False
    for record in records:
        payload = record.payload
        if not familiar and record.type != "session_meta":
            familiar = bool(payload and record.type in ENVELOPES and payload.type in FORMAT.types)
            strange += 1
        if not payload:
            continue
        if not reader:
            meta = payload if record.type == "session_meta" else Item()
            reader = ThreadReader(thread, head.started, reading.reports, meta.forked_from_id or "")
            _describe(reader, meta)
            own_history_start = meta.subagent_history_start_ordinal or 0
        if own_history_start and (record.ordinal or own_history_start) < own_history_start:
            reader.remember_count(payload.info)
            continue
        reader.tick(nanos(record.timestamp))
        reader.feed(record.type, payload)
        records.only = _MATTERS_IN_INHERITED_HISTORY if reader.skipping else None
        if reader.finished:
            yield from reader.finished
            reader.finished = []
    if not familiar and strange > _RECORDS_OF_AN_IDLE_THREAD:
        reading.problems.append(
            Problem(path, None, "skipped: no turn in it has a form that this release knows")
        )
    if reader:
        yield from reader.finish(reading.now)


def _describe(reader: ThreadReader, meta: Item) -> None:
    thread = reader.thread
    reader.version = meta.cli_version or ""
    reader.branch = string(meta.git, "branch")
    thread.repo = string(meta.git, "repository_url")
    kind = _agent_source(meta)
    if isinstance(kind, dict) and isinstance(spawn := kind.get("thread_spawn"), dict):
        thread.alias = string(spawn, "agent_path")
        thread.name = (
            string(spawn, "agent_role") or thread.alias.rpartition("/")[2] or string(spawn, "agent_nickname")
        )
        depth = spawn.get("depth")
        thread.depth = depth if type(depth) is int and 0 < depth < 100_000 else 1
    elif kind is not None:
        thread.name = kind if isinstance(kind, str) else string(kind, "other")
        thread.housekeeping = thread.name in _HOUSEKEEPING


def _read_bare(path: str, head: Head, thread: Thread, reading: Reading) -> Iterator[Run]:
    records = Records(path, BARE_FORMAT, reading.problems)
    reader = ThreadReader(thread, head.started, reading.reports)
    for record in records:
        if record.record_type:
            reader.end_reply()
        elif not record.type:
            _describe(reader, record)
        elif record.role != "user":
            reader.item(record)
        elif not (text := text_of(record.content)).startswith(_INJECTED):
            reader.prompt(text)
        yield from reader.finished
        reader.finished = []
    # Its lines have no times, so only the file's says how long it has been silent.
    yield from reader.finish(reader.now + reading.now - records.modified())
