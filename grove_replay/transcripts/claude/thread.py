"""Cuts the records of one Claude Code thread into runs."""

from grove_replay.model import Event, Message, Outcome, Reply, Report, Run, Thread, Usage
from grove_replay.transcripts.claude import inputs, tools
from grove_replay.transcripts.claude.inbox import Inbox
from grove_replay.transcripts.claude.records import ApiMessage, Block, Origin, Record, Tokens
from grove_replay.transcripts.content import string, text_of
from grove_replay.transcripts.recorder import Recorder

# After these the CLI asks the model again without being told to.
_NOT_FINAL = {"", "max_tokens", "tool_use", "pause_turn"}


class ThreadReader(Recorder):
    def __init__(self, thread: Thread, started: int, reports: dict[str, Report], call_id: str = "") -> None:
        super().__init__(thread, started)
        self.call_id = call_id  # the call that starts the next run, where the files name it
        self._reports = reports
        self._seen: set[int] = set()
        self._replies: dict[str, tuple[Reply, str | None]] = {}
        self._last_message = ""
        self._answered = False  # the last reply is an end marker, unless more of it follows
        self._has_text = self._has_calls = False
        self._awaited: set[str] = set()
        self._shell_tasks: dict[str, str] = {}
        self._request = ("", 0)
        self._inbox = Inbox()
        self._first_run = True
        self._lacks_prompt = False
        self._in_forked_context = False

    def feed(self, record: Record) -> None:
        kind = record.type
        if kind == "assistant" or kind == "user":
            if record.message and self._is_new(record):
                self.cwd = record.cwd or self.cwd
                self.branch = record.git_branch or ""
                self.version = record.version or self.version
                if kind == "user":
                    self._user(record, record.message)
                else:
                    self._assistant(record, record.message)
        elif kind == "attachment":
            attached = record.attachment
            if attached and attached.type == "queued_command" and self._is_new(record):
                del self._inbox.taken[-1:]
                notifies = attached.command_mode == "task-notification"
                origin = Origin("task-notification") if notifies else attached.origin
                self._queued(record, text_of(attached.prompt), origin)
        elif kind == "system":
            self._system(record)
        elif kind == "api-request":
            self._request = (record.id, self.now)
        elif kind == "queue-operation":
            self._queue_operation(record)
        elif kind == "fork-context-ref":
            self._in_forked_context = True

    def end_of_file(self, torn: bool) -> None:
        if not torn:
            self._settle()

    def close(self, time: int = 0) -> None:
        if self.run and not self.run.tentative:
            self._first_run = False
            self.call_id = ""
        super().close(time)
        self._replies = {}
        self._awaited = set()
        self._inbox.taken = []
        self._answered = self._lacks_prompt = False

    def _is_new(self, record: Record) -> bool:
        """Resuming an agent, and compacting, can write earlier records again."""
        mark = hash(record.uuid)
        if mark in self._seen and record.uuid:
            return False
        self._seen.add(mark)
        return True

    def _start(self, record: Record, kind: inputs.Kind, text: str) -> Run:
        id = record.original_uuid or f"{self.thread.id}@{self.now}"
        if self.thread.depth:
            asked = kind == "prompt" or self._first_run
            run = self.open(id, "agent" if asked else "continuation", text, tentative=kind != "prompt")
            run.call_id = self.call_id
            if text == "Warmup":
                self.thread.housekeeping = True
        elif kind == "prompt" or kind == "command":
            run = self.open(id, "human", text, tentative=kind == "command")
        else:
            run = self.open(
                id, "notification" if kind == "notification" else "continuation", text, tentative=True
            )
        self._note_origin(run, record)
        return run

    def _note_origin(self, run: Run, record: Record) -> None:
        origin = record.original_session
        run.origin = origin if origin != self.thread.session and not self.thread.depth else ""

    def _settle(self) -> None:
        """No more of the last reply is coming."""
        if self._answered and not self._lacks_prompt:
            self._reach_marker("completed")

    def _reach_marker(self, outcome: Outcome) -> None:
        self._answered = False
        if self.run:
            self.run.marker = outcome
            if not self._awaited:
                self.close(self.run.end)

    def _system(self, record: Record) -> None:
        self._settle()
        if record.subtype == "compact_boundary" and self._is_new(record):
            event = Event("compaction", self.now)
            if facts := record.compact_metadata:
                event.name, event.tokens_before, event.tokens_after = (
                    facts.trigger,
                    facts.pre_tokens,
                    facts.post_tokens,
                )
            self.note(event)
        elif record.subtype == "local_command" and isinstance(record.content, str):
            self._forget_local_command(record.content)

    def _forget_local_command(self, text: str) -> None:
        """Some commands are first written as a plain prompt, and only then turn out to be local."""
        run, name = self.run, inputs.slash_command(text)
        if run and name and not run.replies and run.prompts and run.prompts[0].split()[:1] == [f"/{name}"]:
            run.tentative = True

    def _queue_operation(self, record: Record) -> None:
        if record.operation == "enqueue":
            self._inbox.enqueue(text_of(record.content))
        elif record.operation == "dequeue":
            self._inbox.dequeue()
        elif record.operation == "popAll":
            self._inbox.clear()
        elif record.operation == "remove":
            working = bool(self.run and not self._answered and not self.run.marker)
            self._inbox.remove(text_of(record.content), into_run=working and not record.reason)

    def _queued(self, record: Record, text: str, origin: Origin | None) -> None:
        self._settle()
        kind = inputs.classify(text, origin, injected=False, in_agent=bool(self.thread.depth))
        if kind == "prompt" and self.run and not self.run.marker and not self.run.tentative:
            self.join(self.run, Message("user", inputs.as_typed(text)))
        elif text:
            self._input(record, kind, text)

    def _user(self, record: Record, message: ApiMessage) -> None:
        self._settle()
        content = message.content
        injected = record.is_meta or record.is_compact_summary
        if self._in_forked_context:
            self._in_forked_context = False
        elif not isinstance(content, str):
            results = [block for block in content if block.type == "tool_result"]
            for block in results:
                self._result(record, block)
            if len(results) == len(content):
                return
            injected = injected or bool(results)
        text = inputs.text_in(content)
        kind = inputs.classify(text, record.origin, injected=injected, in_agent=bool(self.thread.depth))
        if not injected:
            self._inbox.shown(text)
        self._input(record, kind, text)

    def _input(self, record: Record, kind: inputs.Kind, text: str) -> None:
        if kind == "prompt":
            self._prompt(record, text)
        elif kind == "notification":
            self._notification(record, text)
        elif kind == "interrupt":
            if self.run and not self.run.tentative:
                self.extend()
                self._reach_marker("interrupted")
        elif kind == "command":
            self._forget_local_command(text)
            if not self.run or self.run.tentative:
                self._start(record, kind, inputs.as_typed(text))
            self.hear(Message("user", inputs.as_typed(text)))
        elif kind == "command_output":
            self.hear(Message("tool", text))
        elif not text.startswith(("<local-command-caveat>", "Caveat: The messages below")):
            if not self.run or self._idle_agent() or (self.run.tentative and record.is_compact_summary):
                self._start(record, kind, text)
            self.hear(Message("system", text))

    def _idle_agent(self) -> bool:
        """An agent that answered without a `stop_reason` may have been taken as finished by its caller."""
        run = self.run
        if not self.thread.depth or not run or not run.replies:
            return False
        return not (self._has_calls or self._awaited or run.replies[-1].stop_reason)

    def _prompt(self, record: Record, text: str) -> None:
        typed = inputs.as_typed(text)
        run = self.run
        if run and self._lacks_prompt and (self.now <= run.start or record.parent_uuid is None):
            run.id, run.trigger, run.prompts = record.original_uuid or run.id, "human", [typed]
            run.start = min(run.start, self.now)
            run.replies[0].inputs.append(Message("user", typed))
            self._lacks_prompt = False
        else:
            self._start(record, "prompt", typed)
            self.hear(Message("user", typed))
        self._last_message = self._last_message if self._replies else ""
        if skill := inputs.slash_command(text):
            self.note(Event("skill", self.now, skill))

    def _notification(self, record: Record, text: str) -> None:
        run = self.run
        if not run or (run.tentative and run.trigger != "notification") or self._idle_agent():
            self._start(record, "notification", text)
            self.hear(Message("system", text))
        else:
            self.join(run, Message("system", text))
        for notice in inputs.notices(text):
            call_id = self._shell_tasks.pop(notice.task, "")
            if notice.exit_code is not None and (call_id or notice.call_id):
                self.add_exit_code(call_id or notice.call_id, notice.exit_code)
            self._heard_from(notice.task, notice.stopped)

    def _heard_from(self, task: str, stopped: bool) -> None:
        self._awaited.discard(task)
        self._reports[task] = Report(self.now, stopped)

    def _result(self, record: Record, block: Block) -> None:
        if record.tool_call_ended == "end_unknown":
            # Made up on resuming a killed session: the call never returned, and its agent is dead.
            if (lost := self.calls.get(block.tool_use_id)) and lost.launch:
                lost.launch.finished = True
            return
        text = text_of(block.content)
        call = self.add_result(block.tool_use_id, text, tools.exit_code(block, text))
        if not call:
            return
        call.failed = bool(block.is_error)
        if call.shell:
            if task := tools.read_shell_result(call, call.shell, record, text):
                self._shell_tasks[task] = call.id
        elif call.name in tools.TASK_TOOLS:
            task, stopped = tools.ended_task(call, record)
            if task:
                self._heard_from(task, stopped)
        elif task := tools.read_launch_result(call, record, text):
            self._awaited.add(task)

    def _assistant(self, record: Record, message: ApiMessage) -> None:
        if self._in_forked_context:  # a copy of the line that spawned this agent
            return
        if message.model == "<synthetic>":
            if record.is_api_error_message:
                self._api_error(record, inputs.text_in(message.content))
            return
        id = message.id or record.uuid
        cut_short = id.startswith("msg_cut_")
        if cut_short:
            id = id.removeprefix("msg_cut_")
            id = id if id in self._replies or id == self._last_message else f"msg_{id}"
            self._settle()  # it is written well after the finished blocks, which may be sent by then
        reply, request = self._replies.get(id) or (None, None)
        if not reply or (request and record.request_id and request != record.request_id):
            if id == self._last_message and not self._replies:  # the rest of a reply whose run has ended
                return
            reply = self._new_reply(record, message, id)
        reply.end = self.now if reply.timed and self.now > reply.end else reply.end
        if message.usage and not (cut_short and reply.usage):
            reply.usage = _usage(message.usage)
        reply.stop_reason = message.stop_reason or reply.stop_reason
        content = message.content
        for block in [Block("text", content)] if isinstance(content, str) else content:
            self._block(reply, block)
        self.extend()
        self._answered = self._has_text and not self._has_calls and reply.stop_reason not in _NOT_FINAL

    def _new_reply(self, record: Record, message: ApiMessage, id: str) -> Reply:
        self._settle()
        if self._inbox.taken:
            for text in self._inbox.drain():
                self._queued(record, text, None)
        run = self.run
        if not run:
            run = self._start(record, "context", "")
            self._lacks_prompt = self._first_run and not self.thread.depth
        if not run.replies:
            self._note_origin(run, record)
        # Copies keep a reply's id and time. Behind a gateway, which gives no request id, ids repeat.
        key = f"{id}@{self.now}" if record.request_id else record.original_uuid
        reply = self.add_reply(run, id, key, message.model)
        reply.response_id = id
        request, sent = self._request
        if request and request == record.request_ref and sent <= self.now:
            reply.start, reply.timed = sent, True
        self._replies[id] = (reply, record.request_id)
        self._last_message = id
        self._has_text = self._has_calls = False
        return reply

    def _block(self, reply: Reply, block: Block) -> None:
        kind = block.type
        if kind == "text":
            if block.text.strip():
                self._has_text = True
                reply.parts.append(Message("text", block.text))
        elif kind == "thinking":
            if block.thinking:
                reply.parts.append(Message("reasoning", block.thinking))
        elif kind.endswith("tool_use"):
            self._has_calls = self._has_calls or kind == "tool_use"
            self.add_call(reply, tools.new_call(block, self.now))
            if block.name == "Skill":
                self.note(Event("skill", self.now, string(block.input, "skill", "command"), block.id))
        elif kind.endswith("_tool_result") and (call := self.calls.get(block.tool_use_id)):
            call.result, call.end = text_of(block.content), self.now
            call.failed = bool(block.is_error) or string(block.content, "type").endswith("_error")

    def _api_error(self, record: Record, text: str) -> None:
        self._settle()
        run = self.run or self._start(record, "context", "")
        run.tentative = False
        run.error = text
        self.extend()
        self._reach_marker("failed")


def _usage(tokens: Tokens) -> Usage:
    written = tokens.cache_creation_input_tokens or 0
    lifetimes, details = tokens.cache_creation, tokens.output_tokens_details
    return Usage(
        tokens.input_tokens,
        tokens.output_tokens,
        tokens.cache_read_input_tokens or 0,
        written,
        min(lifetimes.ephemeral_1h_input_tokens, written) if lifetimes else None,
        details.thinking_tokens if details else 0,
    )
