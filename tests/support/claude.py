"""Writes Claude Code transcripts, record by record."""

import json
import random
import uuid
from datetime import UTC, datetime

# Long past, so that a turn which never ends has been silent for more than a day.
LONG_AGO = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
MODEL = "claude-sonnet-4-5"
USAGE = {
    "input_tokens": 7,
    "output_tokens": 40,
    "cache_read_input_tokens": 900,
    "cache_creation_input_tokens": 120,
}


class Clock:
    def __init__(self, now=LONG_AGO):
        self.now = now

    def tick(self):
        self.now += 0.5
        return datetime.fromtimestamp(self.now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Conversation:
    """A session, or one of its agents. `fields` go on every record; a method's keywords go on one."""

    def __init__(self, path, clock, seed, **fields):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.clock, self.fields = path, clock, fields
        self.id = fields.get("agentId") or fields["sessionId"]
        self._random = random.Random(seed)
        self._parent = None

    def token(self, prefix):
        return f"{prefix}{self._random.getrandbits(80):020x}"

    def record(self, kind, **fields):
        id = str(uuid.UUID(int=self._random.getrandbits(128)))
        links = {"parentUuid": self._parent, "uuid": id, "timestamp": self.clock.tick()}
        record = {"type": kind, **links, **self.fields, **fields}
        self._parent = id
        with self.path.open("ab") as file:
            file.write(json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n")
        return record

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks, stop="end_turn", id=None, usage=USAGE, **fields):
        """One reply, with a line for each block."""
        message = {"id": id or self.token("msg_"), "role": "assistant", "model": MODEL, "stop_reason": stop}
        fields = {"requestId": self.token("req_")} | fields
        for block in blocks:
            self.record("assistant", message=message | {"content": [block], "usage": usage}, **fields)

    def say(self, text, **options):
        self.reply({"type": "text", "text": text}, **options)

    def use(self, tool, **arguments):
        """A reply that makes one call. Returns the call's id."""
        id = self.token("toolu_")
        self.reply({"type": "tool_use", "id": id, "name": tool, "input": arguments}, stop="tool_use")
        return id

    def result(self, call, content, error=False, **fields):
        self.user(
            [{"type": "tool_result", "tool_use_id": call, "content": content, "is_error": error}], **fields
        )

    def turn(self, prompt="Is the build green?", command="make check", output="ok", answer="It is."):
        """A whole turn of four spans."""
        self.user(prompt)
        self.result(self.use("Bash", command=command), output)
        self.say(answer)

    def agent(self, **sidecar):
        """A sub-agent of this session, with this sidecar, or none if it is empty."""
        id = self.token("a")
        folder = self.path.parent if "agentId" in self.fields else self.path.with_suffix("") / "subagents"
        fields = self.fields | {"agentId": id, "isSidechain": True}
        agent = Conversation(folder / f"agent-{id}.jsonl", self.clock, id, **fields)
        if sidecar:
            agent.path.with_suffix(".meta.json").write_text(json.dumps(sidecar))
        return agent


def session(claude_dir, seed=0, start=LONG_AGO, cwd="/work/bakery"):
    id = str(uuid.UUID(int=random.Random(f"session {seed}").getrandbits(128), version=4))
    path = claude_dir / "projects" / cwd.replace("/", "-") / f"{id}.jsonl"
    fields = {"sessionId": id, "isSidechain": False, "cwd": cwd, "gitBranch": "main", "version": "2.1.200"}
    return Conversation(path, Clock(start), id, **fields)
