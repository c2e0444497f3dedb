"""Writes Codex rollouts as 0.177 does, record by record."""

import json
import random
import uuid
from datetime import UTC, datetime

from support.claude import LONG_AGO, Clock

MODEL = "gpt-5.4"
USAGE = {"input_tokens": 1000, "cached_input_tokens": 900, "output_tokens": 40, "reasoning_output_tokens": 10}


class Rollout:
    """One thread. `meta` adds to its `session_meta`."""

    def __init__(self, codex_dir, clock, seed, model=MODEL, cwd="/work/bakery", **meta):
        self.codex_dir, self.clock, self.model, self.cwd = codex_dir, clock, model, cwd
        self._random = random.Random(f"rollout {seed}")
        self._ordinal = 0
        self._total = dict.fromkeys(USAGE, 0)
        self.id = self.uuid7()
        self.turn_id = self._root_turn = None
        started = datetime.fromtimestamp(clock.now, UTC)
        name = f"sessions/{started:%Y/%m/%d}/rollout-{started:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        self.path = codex_dir / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.meta = {"session_id": self.id, "id": self.id, "cwd": cwd, "originator": "codex-tui"}
        self.meta |= {"cli_version": "0.177.4", "source": "cli", "model_provider": "openai"}
        self.meta |= {"history_mode": "paginated", "git": {"branch": "main"}, **meta}
        self.record("session_meta", **self.meta)

    def token(self, prefix):
        return f"{prefix}{self._random.getrandbits(96):024x}"

    def uuid7(self):
        bits = self.milliseconds() << 80 | 0x7 << 76 | 0b10 << 62 | self._random.getrandbits(62)
        return str(uuid.UUID(int=bits))

    def milliseconds(self):
        return round(self.clock.now * 1000)

    def record(self, envelope, /, **payload):
        record = {"timestamp": self.clock.tick(), "ordinal": self._ordinal, "type": envelope}
        self._ordinal += 1
        line = json.dumps(record | {"payload": payload}, ensure_ascii=False, separators=(",", ":"))
        with self.path.open("ab") as file:
            file.write(line.encode() + b"\n")

    def event(self, type, /, **fields):
        self.record("event_msg", type=type, **fields)

    def item(self, type, /, **fields):
        self.record("response_item", type=type, **fields)

    def display(self, type, /, since=None, turn_id=None, **fields):
        where = {"thread_id": self.id, "turn_id": turn_id or self.turn_id}
        times = {"started_at_ms": since or self.milliseconds(), "completed_at_ms": self.milliseconds()}
        self.event("item_completed", **where, item={"type": type, "id": self.uuid7(), **fields}, **times)

    def start(self, prompt=None, parent=None):
        """Open a turn, on behalf of `parent`'s current one if this is an agent."""
        self.turn_id = self.uuid7()
        self._root_turn = parent._root_turn if parent else self.turn_id
        ids = {"turn_id": self.turn_id, "root_turn_id": self._root_turn}
        attribution = ids | {"parent_turn_id": parent and parent.turn_id}
        self.event("task_started", turn_attribution=attribution, **ids)
        self.record("turn_context", **ids, cwd=self.cwd, model=self.model, approval_policy="on-request")
        if prompt is not None:
            self.user(prompt)

    def user(self, text):
        self.item("message", role="user", content=[{"type": "input_text", "text": text}])
        self.display("UserMessage", content=[{"type": "text", "text": text}])

    def charge(self, usage=USAGE):
        """End a reply."""
        self._last, self._total = usage, {key: self._total[key] + usage[key] for key in USAGE}
        ids = {"thread_id": self.id, "turn_id": self.turn_id, "response_id": self.token("resp_")}
        self.record("token_usage_record", **ids, model=self.model, usage=usage)

    def count(self):
        self.event("token_count", info={"total_token_usage": self._total, "last_token_usage": self._last})

    def call(self, name, /, **arguments):
        """One call of a reply that `charge` will end. Returns the call's id."""
        id = self.token("call_")
        self.item(
            "function_call", id=self.token("fc_"), name=name, arguments=json.dumps(arguments), call_id=id
        )
        return id

    def use(self, name, /, **arguments):
        id = self.call(name, **arguments)
        self.charge()
        return id

    def output(self, call, output, type="function_call_output"):
        self.item(type, call_id=call, output=output)
        self.count()

    def shell(self, command, output="ok", code=0, seconds=0):
        id = self.use("exec_command", cmd=command)
        since = self.milliseconds()
        self.clock.now += seconds
        ran = {"command": ["/bin/bash", "-lc", command], "status": "failed" if code else "completed"}
        self.display("CommandExecution", since, id=id, **ran, aggregated_output=output, exit_code=code)
        header = f"Chunk ID: {id[-6:]}\nWall time: {seconds:.4f} seconds\nProcess exited with code {code}"
        self.output(id, f"{header}\nOutput:\n{output}")
        return id

    def say(self, text):
        id = self.token("msg_")
        self.display("AgentMessage", id=id, content=[{"type": "Text", "text": text}], phase="final_answer")
        content = [{"type": "output_text", "text": text}]
        self.item("message", id=id, role="assistant", content=content, phase="final_answer")
        self.charge()
        self.count()

    def finish(self, answer=None):
        if answer:
            self.say(answer)
        self.event(
            "task_complete", root_turn_id=self._root_turn, turn_id=self.turn_id, last_agent_message=answer
        )

    def turn(self, prompt="Is the build green?", command="make check", output="ok", answer="It is."):
        """A whole turn of four spans."""
        self.start(prompt)
        self.shell(command, output)
        self.finish(answer)

    def child(self, kind, model=None):
        """The file of a sub-agent whose `source.subagent` is `kind`."""
        family = {"session_id": self.meta["session_id"], "parent_thread_id": self.id, "git": self.meta["git"]}
        seed, model = self.token(""), model or self.model
        return type(self)(
            self.codex_dir, self.clock, seed, model, self.cwd, source={"subagent": kind}, **family
        )

    def spawn(self, task, role=None, model=None):
        """Spawn a sub-agent, and return it with its first turn open."""
        call = self.use("spawn_agent", message=task)
        source = self.meta["source"]
        depth = 1 if isinstance(source, str) else source["subagent"]["thread_spawn"]["depth"] + 1
        agent = self.child(
            {"thread_spawn": {"parent_thread_id": self.id, "depth": depth, "agent_role": role}}, model
        )
        self.output(call, json.dumps({"agent_id": agent.id}))
        agent.start(task, parent=self)
        return agent

    def heard(self, wait, agent, answer):
        """The output of a `wait_agent` call."""
        self.output(wait, json.dumps({"status": {agent.id: {"completed": answer}}, "timed_out": False}))


def session(codex_dir, seed=0, start=LONG_AGO, **options):
    return Rollout(codex_dir, Clock(start), seed, **options)
