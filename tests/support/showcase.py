"""Writes the two sessions in `sample_transcripts/`: `PYTHONPATH=tests python -m support.showcase FOLDER`."""

import random
import sys
from datetime import UTC, datetime
from pathlib import Path

from support.claude import Clock, Conversation
from support.codex import Rollout

CWD = "/home/dev/bakery"
HAIKU, SONNET, OPUS = "claude-haiku-4-5", "claude-sonnet-4-6", "claude-opus-4-6"


class QuickClock(Clock):
    """Records follow each other within milliseconds. The story says where time passes."""

    def tick(self):
        self.now -= 0.488
        return super().tick()


class Claude(Conversation):
    """A conversation as 2.1.358 writes it, with timed requests and a context that grows."""

    model = OPUS
    context = 0

    def answer(self, *blocks, stop="end_turn"):
        request = self.token("")
        self.record("api-request", id=request, params={"model": self.model})
        written, output = self._random.randint(300, 1500), self._random.randint(70, 330)
        written += 0 if self.context else 11_000
        usage = {"input_tokens": self._random.randint(3, 9), "output_tokens": output}
        usage |= {"cache_read_input_tokens": self.context, "cache_creation_input_tokens": written}
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": written}
        self.context += written
        self.clock.now += 0.8 + output / (200 if self.model == HAIKU else 80)
        message = {"model": self.model, "id": self.token("msg_01"), "type": "message", "role": "assistant"}
        ids = {"requestId": self.token("req_011"), "requestRef": request}
        for block in blocks:
            whole = message | {"content": [block], "stop_reason": stop, "usage": usage}
            self.record("assistant", message=whole, **ids)

    def ask(self, prompt):
        self.clock.now += self._random.randint(25, 70)
        self.user(prompt, origin={"kind": "human"}, promptSource="typed", turnOrigin="human")

    def say(self, text):
        self.answer({"type": "text", "text": text})

    def use(self, tool, remark=None, **arguments):
        id = self.token("toolu_01")
        said = [{"type": "text", "text": remark}] if remark else []
        self.answer(*said, {"type": "tool_use", "id": id, "name": tool, "input": arguments}, stop="tool_use")
        return id

    def do(self, tool, output, remark=None, seconds=0.03, code=0, **arguments):
        call = self.use(tool, remark, **arguments)
        self.clock.now += seconds
        self.result(call, f"Exit code {code}\n{output}" if code else output, error=bool(code))

    def hire(self, model, **sidecar):
        plain = self.agent(**sidecar, model=model, finished=True)
        agent = Claude(plain.path, self.clock, plain.id, **plain.fields)
        agent.model = model
        return agent

    def delegate(self, kind, model, description, prompt):
        call = self.use("Agent", description=description, prompt=prompt, subagent_type=kind)
        nesting = (
            {"spawnDepth": 2, "parentAgentId": self.id} if "agentId" in self.fields else {"spawnDepth": 1}
        )
        agent = self.hire(model, agentType=kind, description=description, toolUseId=call, **nesting)
        agent.user(prompt)
        return call, agent

    def hear(self, call, agent, report):
        agent.say(report)
        facts = {"status": "completed", "agentId": agent.id}
        self.result(call, [{"type": "text", "text": report}], toolUseResult=facts)


def claude(folder):
    clock = QuickClock(datetime(2026, 4, 14, 9, 12, tzinfo=UTC).timestamp())
    fields = {
        "sessionId": "5f0c7a52-8d1e-4b6a-9c34-2e7b1d90a6f3",
        "isSidechain": False,
        "userType": "external",
    }
    fields |= {"entrypoint": "cli", "cwd": CWD, "gitBranch": "fix-discount-rounding", "version": "2.1.358"}
    main = Claude(folder / "showcase.jsonl", clock, "showcase", **fields)
    pricing = f"{CWD}/bakery/pricing.py"

    main.ask("The discount test fails on CI. Find out why and fix it.")
    failure = "FAILED tests/test_pricing.py::test_half_price - assert 132 == 133\n1 failed, 41 passed in 2.1s"
    main.do("Bash", failure, "I'll run the tests first.", 2.4, code=1, command="pytest -q")
    source = "1\tdef discounted(cents, percent):\n2\t    return round(cents * (1 - percent / 100))\n"
    main.do("Read", source, file_path=pricing)
    change = {"old_string": "round(cents * (1 - percent / 100))"}
    change["new_string"] = "(cents * (100 - percent) + 50) // 100"
    remark = "`round` sends halves to the even number, so 132.5 becomes 132."
    main.do("Edit", f"The file {pricing} has been updated.", remark, file_path=pricing, **change)
    main.do("Bash", "42 passed in 2.0s", seconds=2.3, command="pytest -q")
    main.say("Fixed: half cents were rounded to even. They now round up, and all 42 tests pass.")

    main.ask("Does anything else round money that way?")
    task = "Find every place that rounds an amount of money, and say which can be off by a cent."
    outer, auditor = main.delegate("general-purpose", SONNET, "Audit money rounding", task)
    hits = "bakery/invoice.py:18:    vat = round(net * VAT_RATE)"
    auditor.do("Grep", hits, pattern=r"round\(", path="bakery", output_mode="content")
    inner, scout = auditor.delegate(
        "Explore", HAIKU, "Find callers of vat_for", "List the callers of vat_for."
    )
    callers = "bakery/checkout.py:57:    total += vat_for(net)\nbakery/refunds.py:23:    vat = vat_for(net)"
    scout.do("Bash", callers, seconds=0.1, command="git grep -n 'vat_for('")
    auditor.hear(inner, scout, "Two callers: checkout.py line 57 and refunds.py line 23.")
    main.hear(outer, auditor, "One more place: vat_for in invoice.py, used by checkout and refunds.")
    main.say("One more: `vat_for` in invoice.py, so checkout and refunds can be a cent short on VAT.")

    # A forked skill that is typed as a command has no call, so only its time places it.
    main.ask("/check-diff")
    checker = main.hire(SONNET, agentType="code-reviewer", description="/check-diff", spawnDepth=1)
    checker.user("Review the uncommitted changes for mistakes.", isMeta=True)
    started = "<local-command-stdout>Running in the background as @check-diff</local-command-stdout>"
    main.record("system", subtype="local_command", content=started)
    checker.do("Bash", " bakery/pricing.py | 2 +-\n 1 file changed", seconds=0.1, command="git diff --stat")
    verdict = "The change is right for prices of zero or more. No test covers a 100% discount."
    checker.say(verdict)
    notice = f"<task-id>{checker.id}</task-id>\n<status>completed</status>\n<result>{verdict}</result>"
    main.user(f"<task-notification>\n{notice}\n</task-notification>", origin={"kind": "task-notification"})
    main.say("The review found no mistake. It suggests one more test, for a 100% discount.")


class Codex(Rollout):
    """A rollout whose replies take time and whose context grows."""

    context = 0

    def item(self, type, /, **fields):
        if type in ("function_call", "custom_tool_call") or fields.get("role") == "assistant":
            self.clock.now += self._random.randint(1500, 4500) / 1000
        super().item(type, **fields)

    def charge(self):
        sizes = random.Random(self.token(""))
        cached, output = self.context, sizes.randint(90, 420)
        self.context += sizes.randint(300, 1200) + (0 if cached else 8_000)
        usage = {"input_tokens": self.context, "cached_input_tokens": cached, "output_tokens": output}
        super().charge(usage | {"reasoning_output_tokens": output // 3})

    def patch(self, path, hunk):
        id, text = (
            self.token("call_"),
            f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}\n*** End Patch\n",
        )
        self.item("custom_tool_call", id=self.token("ctc_"), call_id=id, name="apply_patch", input=text)
        self.charge()
        done = (
            f"Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess. Updated the following files:\nM {path}\n"
        )
        self.output(id, done, "custom_tool_call_output")

    def collect(self, wait, agent, report):
        agent.finish(report)
        self.heard(wait, agent, report)


def codex(folder):
    clock = QuickClock(datetime(2026, 4, 15, 14, 5, tzinfo=UTC).timestamp())
    git = {"branch": "pickup-slots", "repository_url": "https://example.com/dev/bakery.git"}
    main = Codex(folder, clock, "showcase", cwd=CWD, git=git)

    main.start("Customers can book a pickup at closing time. Stop that.")
    failure = "FAILED tests/test_slots.py::test_last_slot - assert '18:00' == '17:45'\n1 failed, 6 passed\n"
    main.shell("pytest -q tests/test_slots.py", failure, code=1, seconds=1.2)
    main.shell("rg -n 'closes' bakery/slots.py", "12:    while slot <= shop.closes:\n", seconds=0.04)
    main.patch("bakery/slots.py", "-    while slot <= shop.closes:\n+    while slot + STEP <= shop.closes:")
    main.shell("pytest -q tests/test_slots.py", "7 passed\n", seconds=1.1)
    main.finish("The last slot is now 17:45, the last one that ends by closing time. The slot tests pass.")

    clock.now += 48
    main.start("Have an agent check whether existing bookings are affected.")
    worker = main.spawn("Count the future bookings that start at closing time.", "worker")
    outer = main.use("wait_agent", targets=[worker.id])
    explorer = worker.spawn("Which table and column hold pickup times?", "explorer", "gpt-5.4-mini")
    inner = worker.use("wait_agent", targets=[explorer.id])
    explorer.shell("rg -n pickup schema.sql", "31:  pickup_at TEXT NOT NULL  -- in orders\n", seconds=0.03)
    worker.collect(inner, explorer, "The column is orders.pickup_at, in local time.")
    query = "select count(*) from orders where pickup_at > date() and time(pickup_at) = '18:00:00'"
    worker.shell(f'sqlite3 dev.db "{query}"', "3\n", seconds=0.2)
    main.collect(outer, worker, "Three future bookings start at 18:00.")
    main.finish("Three bookings are at 18:00. They stay valid, but those customers should be told.")

    # No call starts a reviewer. The parent's file repeats the reviewer's marker.
    clock.now += 35
    turn = main.turn_id = main._root_turn = main.uuid7()
    hint = "current changes"
    main.display("EnteredReviewMode", target={"type": "uncommittedChanges"}, user_facing_hint=hint)
    reviewer = main.child("review")
    reviewer.start("Review the current code changes.", parent=main)
    main.event("task_started", turn_id=reviewer.turn_id, root_turn_id=turn)
    reviewer.shell("git diff --stat", " bakery/slots.py | 2 +-\n 1 file changed\n", seconds=0.05)
    verdict = "No findings. The new bound also holds on days with shorter hours."
    reviewer.finish(verdict)
    main.display("ExitedReviewMode", review_output={"findings": [], "overall_explanation": verdict})
    main.item("message", role="assistant", content=[{"type": "output_text", "text": verdict}])
    main.finish()


def write(folder):
    claude(folder / "claude")
    codex(folder / "codex")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
