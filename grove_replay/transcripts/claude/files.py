"""Claude Code's files: whose each one is, and which threads it holds."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from grove_replay.model import Problem, Run, Thread
from grove_replay.transcripts.claude import NAME
from grove_replay.transcripts.claude.records import BOOKKEEPING, FORMAT, Progress, Record
from grove_replay.transcripts.claude.thread import ThreadReader
from grove_replay.transcripts.content import parsed, string
from grove_replay.transcripts.harness import PEEK_BUFFER, PEEK_RECORDS, Head, Reading
from grove_replay.transcripts.jsonl import Records, nanos

PROVIDER = "anthropic"
MAX_SIDECAR_BYTES = 2**20

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Records that have a place in the conversation, but can come before its first word.
_ASIDES = ("system", "attachment")
_HOUSEKEEPING = ("acompact-", "aprompt_suggestion-")


def peek(path: str) -> Head | None:
    stem = os.path.basename(path).partition(".")[0]
    head: Head | None = None
    started = 0
    above: set[str] = set()
    is_strange = False
    for number, record in enumerate(Records(path, FORMAT, None, PEEK_BUFFER)):
        started = started or nanos(record.timestamp)
        speaks = record.type in ("user", "assistant") and record.message is not None
        is_strange = is_strange or bool(record.uuid and record.type not in _ASIDES)
        if not head and (speaks or record.session_id or record.type in BOOKKEEPING):
            head = Head()
        if head and (speaks or record.type == "progress") and not head.harness:
            head = _head(stem, record)
            if not head.is_agent and (record.is_compact_summary or record.parent_uuid not in (None, *above)):
                # It starts in mid-conversation, as a copy made after a compaction does.
                head.clue = record.uuid
        if head and head.harness:
            head.started = started
            if not head.is_agent and record.original_session not in ("", head.session):
                head.copied_from, head.clue = record.original_session, ""
            if head.is_agent or record.type == "assistant" or number > PEEK_RECORDS:
                break
        elif not head and number > PEEK_RECORDS:
            break
        above.add(record.uuid)
    # A conversation in a form that this reader does not know must not pass for an empty file.
    return None if is_strange and head and not head.harness else head


def _head(stem: str, record: Record) -> Head:
    if stem.startswith("agent-") or (record.is_sidechain and record.agent_id and not _UUID.fullmatch(stem)):
        agent = stem.removeprefix("agent-") if stem.startswith("agent-") else record.agent_id
        return Head(NAME, record.session_id or agent, agent, is_agent=True, cwd=record.cwd)
    # Copied records can keep the id of the session that they came from, so the file's name is surer.
    session = stem if _UUID.fullmatch(stem) else record.session_id or stem
    return Head(NAME, session, session, cwd=record.cwd, opening=record.original_uuid)


def read(path: str, head: Head, reading: Reading) -> Iterator[Run]:
    thread = Thread(NAME, PROVIDER, reading.session, head.thread, NAME, cwd=head.cwd)
    call_id = _describe_agent(thread, Path(path), reading.problems) if head.is_agent else ""
    own = ThreadReader(thread, head.started, reading.reports, call_id)
    guests = _Guests(own, reading)
    records = Records(path, FORMAT, reading.problems)
    held: Run | None = None
    for record in records:
        own.tick(nanos(record.timestamp))
        if record.type == "progress":
            if record.data and record.data.type == "agent_progress":
                guests.feed_progress(record, record.data)
        elif record.is_sidechain and not head.is_agent:
            guests.feed_inline(record)
        else:
            own.feed(record)
        if own.finished:
            # Copies of an agent's records can be written after its turn, so each run waits for the next.
            for run in own.finished:
                if held:
                    yield from guests.leave(held.closed_at)
                    yield held
                held = run
            own.finished = []
    own.end_of_file(records.torn)
    yield from guests.finish(records.torn)
    if held:
        yield held
    yield from own.finish(reading.now)


def _describe_agent(thread: Thread, path: Path, problems: list[Problem]) -> str:
    """Fill in what the agent's sidecar and folder say. Returns the id of the call that spawned it."""
    sidecar = path.with_name(f"{path.name.partition('.')[0]}.meta.json")
    facts = None
    if sidecar.is_file():
        with sidecar.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_SIDECAR_BYTES + 1)
        if len(text) > MAX_SIDECAR_BYTES:
            problems.append(
                Problem(str(sidecar), 1, f"ignored: longer than {MAX_SIDECAR_BYTES // 2**20} MiB")
            )
        elif not isinstance(facts := parsed(text), dict) and text.strip():
            problems.append(Problem(str(sidecar), 1, "ignored: not a JSON object"))
    depth = facts.get("spawnDepth") if isinstance(facts, dict) else None
    thread.depth = depth if type(depth) is int and 0 < depth < 100_000 else 1
    thread.name = string(facts, "agentType")
    thread.alias = string(facts, "name")
    thread.group = path.parent.name if path.parent.parent.name == "workflows" else ""
    thread.housekeeping = thread.id.startswith(_HOUSEKEEPING)
    return string(facts, "toolUseId")


class _Guests:
    """Sub-agents whose records are in their caller's file: 1.0's sidechains, and `agent_progress` copies."""

    def __init__(self, host: ThreadReader, reading: Reading) -> None:
        self._host = host
        self._reading = reading
        self._present: dict[str, ThreadReader] = {}
        self._chains: dict[str, ThreadReader] = {}
        self._latest: ThreadReader | None = None

    def feed_inline(self, record: Record) -> None:
        if record.agent_id in self._reading.agents_on_disk or record.uuid in self._chains:
            return
        reader = self._present.get(record.agent_id) or self._chains.get(record.parent_uuid or "")
        if not reader and record.parent_uuid and not record.agent_id:
            reader = self._latest  # the record that linked them is lost
        reader = reader or self._arrive(record.agent_id or record.uuid)
        self._latest = self._present[reader.thread.id] = reader
        if record.uuid:
            self._chains[record.uuid] = reader
        reader.tick(nanos(record.timestamp))
        reader.feed(record)

    def feed_progress(self, record: Record, progress: Progress) -> None:
        call = self._host.calls.get(record.parent_tool_use_id)
        if call and call.launch and not call.launch.target:
            call.launch.target = progress.agent_id
        on_disk = self._reading.agents_on_disk
        if progress.agent_id in on_disk or (on_disk and not progress.agent_id):
            return
        try:
            copy = FORMAT.decode(progress.message)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return
        agent = progress.agent_id or record.parent_tool_use_id
        reader = self._present.get(agent) or self._arrive(agent)
        reader.thread.stand_in = True
        reader.tick(nanos(copy.timestamp or record.timestamp))
        reader.feed(copy)
        if reader.run:
            reader.run.call_id = reader.run.call_id or record.parent_tool_use_id

    def _arrive(self, agent: str) -> ThreadReader:
        host = self._host.thread
        thread = Thread(NAME, PROVIDER, host.session, agent, depth=host.depth + 1, cwd=host.cwd)
        reader = self._present[agent] = ThreadReader(thread, self._host.now, self._reading.reports)
        return reader

    def leave(self, time: int) -> Iterator[Run]:
        """The runs that began by `time`, when their caller's run ended. Only foreground agents are guests."""
        for agent, reader in list(self._present.items()):
            reader.end_of_file(torn=False)
            if reader.run and reader.run.start <= time:
                reader.close()
            yield from reader.finished
            reader.finished = []
            if not reader.run:
                del self._present[agent]

    def finish(self, torn: bool) -> Iterator[Run]:
        for reader in self._present.values():
            reader.end_of_file(torn)
            yield from reader.finish(self._reading.now)
