"""Cuts the records of one Codex thread into runs."""

from xxhash import xxh3_64_hexdigest

from grove_replay.model import Event, Message, Outcome, Report, Run, Thread
from grove_replay.transcripts.codex.calls import CallReader
from grove_replay.transcripts.codex.records import CALLS, OUTPUTS, Item
from grove_replay.transcripts.codex.tools import is_uuid
from grove_replay.transcripts.content import between, parsed, string, text_of

_CALL_ENDS = {
    *("exec_command_end", "patch_apply_end", "mcp_tool_call_end"),
    *("CommandExecution", "FileChange", "McpToolCall"),
}


def prompt_text(event: Item) -> str:
    """The text of a `user_message` event or a `UserMessage` item."""
    if isinstance(event.content, list):
        return text_of([part for part in event.content if string(part, "type") not in ("skill", "mention")])
    images = [
        image for group in (event.images, event.local_images) if isinstance(group, list) for image in group
    ]
    return text_of([text_of(parsed(bytes(event.message))), *["[image]"] * len(images)])


class ThreadReader(CallReader):
    def __init__(
        self, thread: Thread, started: int, reports: dict[str, Report], forked_from: str = ""
    ) -> None:
        super().__init__(thread, started, forked_from or thread.id, reports)
        self._forked_from = forked_from
        self.skipping = False  # inside the history that a forked agent was handed
        self._review: Run | None = None
        self._review_over = False
        self._model_before = ""

    def feed(self, kind: str, payload: Item) -> None:
        if kind == "event_msg":
            self._event(payload, payload.item or payload)
        elif kind == "session_meta":
            if self._forked_from and payload.id and payload.id != self.thread.id and not self.uses:
                self.lineage = payload.id
        elif self.skipping:
            return
        elif kind == "response_item":
            self.item(payload)
        elif kind == "token_usage_record":
            self.usage_record(payload)
        elif kind == "turn_context":
            self.end_reply()
            self.model = payload.model or self.model
            if isinstance(payload.cwd, str):
                self.cwd = payload.cwd
                if self.run and not self.run.replies:
                    self.begin_in(self.run, payload.cwd)
        elif kind == "compacted":
            self._compacted(payload)

    def close(self, time: int = 0) -> None:
        super().close(time)
        self._review = None

    def _event(self, event: Item, item: Item) -> None:
        kind = item.type
        if kind == "token_count":
            if self.skipping or self._review:
                self.remember_count(event.info)
            else:
                self.token_count(event.info)
        elif kind in ("task_started", "turn_started"):
            self._turn_started(event)
        elif self.skipping:
            return
        elif kind in _CALL_ENDS:
            if not self._review:
                self.call_ended(event, item)
        elif kind in ("user_message", "UserMessage"):
            if not self._review or self._review_over:
                self.prompt(prompt_text(item))
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            self._turn_ended(event)
        elif kind in ("sub_agent_activity", "SubAgentActivity"):
            self.agent_activity(item)
        elif kind == "web_search_end":
            self.search_id = event.call_id or ""
        elif kind in ("entered_review_mode", "EnteredReviewMode"):
            self._review_started(event, item)
        elif kind in ("exited_review_mode", "ExitedReviewMode"):
            self._review_over = True

    def _turn_started(self, event: Item) -> None:
        turn_id = event.turn_id or ""
        # Where a migration invented the id, the prompt opens the turn.
        if not turn_id or turn_id.startswith("rollout-"):
            return
        if self._review and not self._review.child_run and not self._review_over:
            self._review.child_run = turn_id  # the reviewer's own marker, copied here
            return
        # UUIDv7s sort by time, so a turn from before the fork has a lower id than the fork.
        inherited = bool(self._forked_from) and is_uuid(turn_id) and turn_id < self.thread.id
        self.skipping = inherited and bool(self.thread.depth)
        if self.skipping or (self.run and turn_id == self.turn_id):
            return
        id = turn_id if is_uuid(turn_id) else self.unique(f"{self.thread.id}/{turn_id}")
        run = self.open(id, "agent" if self.thread.depth else "continuation", tentative=True)
        self.turn_id, self._model_before = turn_id, self.model
        run.origin = self._forked_from if inherited else ""
        if self.thread.depth and event.turn_attribution:
            run.parent_run = event.turn_attribution.parent_turn_id or ""

    def _turn_ended(self, event: Item) -> None:
        run, turn_id = self.run, event.turn_id or ""
        aborted = event.type == "turn_aborted"
        if not run or (turn_id and self.turn_id and turn_id != self.turn_id and not self._review):
            return
        # A migration's `task_complete` has the next prompt's time, and knows nothing of the outcome.
        if aborted or not turn_id.startswith("rollout-"):
            run.error = string(event.error, "message")
            run.tentative = run.tentative and not run.error
            run.marker = "interrupted" if aborted else self._outcome(run, event)
            self.extend()
        self.close()

    def _outcome(self, run: Run, event: Item) -> Outcome:
        # Before `error` came, with `root_turn_id`, a failure showed only as a missing answer.
        unanswered = not event.last_agent_message and not event.root_turn_id and run.outcome == "unfinished"
        return "failed" if run.error or (unanswered and not self._review) else "completed"

    def _review_started(self, event: Item, item: Item) -> None:
        turn_id = event.turn_id if event.turn_id and is_uuid(event.turn_id) else ""
        id = turn_id or self.unique(f"{self.thread.id}@{self.now}")
        self._review = self.open(id, "human", f"/review {item.user_facing_hint or ''}".strip())
        self._review_over = False
        self.turn_id = turn_id

    def prompt(self, text: str) -> None:
        run = self.run
        self.end_reply()
        if run and self.turn_id and not self._review:
            if run.prompts:
                self.join(run, Message("user", text))
                return
            run.prompts.append(text)
            self.extend()
            if self._model_before not in ("", self.model):
                # A change of model first compacts with the old one, whatever the usage record says.
                for reply in run.replies:
                    reply.model = self._model_before
        else:
            run = self.open(self.unique(f"{self.thread.id}@{self.now}"), "human", text)
            self.turn_id = ""
            run.key = self._content_key(text)
        run.trigger = "agent" if self.thread.depth else "human"
        run.tentative = False
        self.hear(Message("user", text))

    def _content_key(self, prompt: str) -> str:
        """What a turn without an id has in common with its restamped copy."""
        total = self.last_count.total_token_usage if self.last_count else None
        so_far = total.input_tokens if total else 0
        return self.unique(f"{self.lineage}/{so_far}/{xxh3_64_hexdigest(prompt.encode())}")

    def item(self, item: Item) -> None:
        kind = item.type
        if kind in CALLS:
            self.call(item)
        elif kind in OUTPUTS:
            self.output(item)
        elif kind == "reasoning":
            reply = self.current_reply()
            if text := text_of(item.summary) or text_of(item.content):
                reply.parts.append(Message("reasoning", text))
        elif kind == "agent_message":
            self._mail(item.author, text_of(item.content))
        elif kind == "message" and item.role == "assistant":
            self._assistant_text(text_of(item.content))
        elif kind == "message" and item.role == "user":
            self._injected(text_of(item.content))

    def _assistant_text(self, text: str) -> None:
        if self._review and self._review_over and not self._review.answer:  # rendered by the CLI
            self._review.answer = text
            self.extend()
        elif text.startswith('{"author":') and string(mail := parsed(text), "recipient"):
            self._mail(mail["author"], string(mail, "content"))
        else:
            self.current_reply().parts.append(Message("text", text))

    def _mail(self, author: object, text: str) -> None:
        self.end_reply()
        run = self.run
        if isinstance(author, str) and text.startswith(
            ("Message Type: FINAL_ANSWER", "<subagent_notification>")
        ):
            self.heard_from(author)
        if run and not run.prompts and not run.replies:
            run.prompts.append(text)
            run.trigger = "agent" if self.thread.depth else "notification"
            run.tentative = not self.thread.depth
            self.hear(Message("user" if self.thread.depth else "system", text))
        elif run:
            self.join(run, Message("system", text))
        else:
            self.hear(Message("system", text))

    def _injected(self, text: str) -> None:
        """A `user` item. A person's words come again as an event, so only the CLI's own are read here."""
        if text.startswith("<subagent_notification>"):
            self.note_reports(between(text, "subagent_notification"))
        elif text.startswith("<skill>"):
            self.note(Event("skill", self.now, between(text, "name")))
        elif text.startswith("<codex_internal_context"):
            if self.run and not self.run.prompts and not self.run.replies:
                self.run.prompts.append(text)
        elif text.startswith("<user_shell_command>"):
            self.hear(Message("tool", text))
            return
        elif not text.startswith("<hook_prompt"):
            return
        self.hear(Message("system", text))

    def _compacted(self, payload: Item) -> None:
        self.end_reply()
        event = Event("compaction", self.now)
        if self.run and self.run.replies:
            reply = self.run.replies[-1]
            if reply.usage:
                event.tokens_before = reply.usage.input + reply.usage.cache_read + reply.usage.cache_write
            if not reply.parts and not reply.calls:  # before 0.177 the summary is written only here
                reply.parts.append(Message("text", text_of(parsed(bytes(payload.message))) or "[encrypted]"))
        self.note(event)
