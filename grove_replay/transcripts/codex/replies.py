"""Groups Codex's items into replies, each with its usage, whose place differs between versions."""

from collections import Counter

from grove_replay.model import Reply, Run, Thread, Usage
from grove_replay.transcripts.codex.records import Item, TokenInfo, Tokens
from grove_replay.transcripts.recorder import Recorder


class ReplyReader(Recorder):
    def __init__(self, thread: Thread, started: int, lineage: str) -> None:
        super().__init__(thread, started)
        self.model = ""
        self.turn_id = ""  # empty in a turn from before turns had ids
        self.lineage = lineage  # the thread whose history this file starts with
        self.last_count: TokenInfo | None = None
        self._growing: Reply | None = None
        self._last_record: Tokens | None = None
        self._turn_has_records = False
        self.uses: Counter[str] = Counter()

    def unique(self, name: str) -> str:
        """A fork restamps its copies with one time, and a person can type the same thing twice."""
        self.uses[name] += 1
        return name if self.uses[name] == 1 else f"{name}#{self.uses[name]}"

    def close(self, time: int = 0) -> None:
        super().close(time)
        self._growing = None
        self._turn_has_records = False

    def end_reply(self) -> None:
        self._growing = None

    def current_reply(self) -> Reply:
        """The reply that the current item is part of."""
        if not self._growing:
            run = self.run or self.open(f"{self.thread.id}@{self.now}", "continuation")
            self._growing = self.add_reply(run, str(len(run.replies)), "", self.model)
        self.extend()
        return self._growing

    def usage_record(self, record: Item) -> None:
        if record.usage:
            self._last_record = record.usage
            reply = self._charge(record.usage, _unmetered(self.run))
            reply.id = reply.response_id = record.response_id or reply.id
            reply.model = record.model or reply.model
            self._turn_has_records = True
            self.end_reply()

    def token_count(self, info: TokenInfo | None) -> None:
        """Most of these repeat the one before, or are estimates, or twins of a usage record."""
        previous = self.last_count
        tokens = self.remember_count(info)
        waiting = _unmetered(self.run)
        # With no history in the file, a fork's first count can still be its parent's last.
        parents = info and not previous and not waiting and tokens != info.total_token_usage
        if not tokens or parents or self._turn_has_records or tokens == self._last_record or not self.run:
            self.end_reply()
            return
        reply = self._charge(tokens, waiting)
        if not self.turn_id:  # a fork's copies are restamped, and nothing else identifies them
            total = info.total_token_usage if info else None
            reply.key = reply.key or f"{self.lineage}/{_signature(tokens)}/{_signature(total)}"
        if waiting:  # otherwise its items come next, as in 0.58
            self.end_reply()

    def remember_count(self, info: TokenInfo | None) -> Tokens | None:
        """The usage in a `token_count`, if it is news."""
        tokens = info.last_token_usage if info else None
        if not tokens or not tokens.input_tokens or info == self.last_count:
            return None
        self.last_count = info
        return tokens

    def _charge(self, tokens: Tokens, reply: Reply | None) -> Reply:
        if not reply:
            self.end_reply()
            reply = self.current_reply()
        cached = tokens.cached_input_tokens + tokens.cache_write_input_tokens
        reply.usage = Usage(
            input=max(tokens.input_tokens - cached, 0),
            output=tokens.output_tokens,
            cache_read=tokens.cached_input_tokens,
            cache_write=tokens.cache_write_input_tokens,
            reasoning=min(tokens.reasoning_output_tokens, tokens.output_tokens),
        )
        return reply


def _unmetered(run: Run | None) -> Reply | None:
    return run.replies[-1] if run and run.replies and not run.replies[-1].usage else None


def _signature(tokens: Tokens | None) -> str:
    return f"{tokens.input_tokens}.{tokens.cached_input_tokens}.{tokens.output_tokens}" if tokens else ""
