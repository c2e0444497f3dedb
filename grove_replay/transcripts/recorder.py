"""The part of cutting a thread into runs that is the same for every harness."""

import os

from grove_replay.model import SILENCE, Event, Message, Reply, Run, Thread, ToolCall, Trigger


class Recorder:
    """Collects one thread's runs. A reader says what each record means; ended runs gather in `finished`."""

    def __init__(self, thread: Thread, started: int) -> None:
        self.thread = thread
        self.finished: list[Run] = []
        self.run: Run | None = None
        self.calls: dict[str, ToolCall] = {}
        self.now = started or 1
        self.cwd = thread.cwd
        self.branch = ""
        self.version = ""
        self._last_sign_of_life = 0
        self._unread: list[Message] = []
        self._early_events: list[Event] = []
        # Text that outlives its run takes the run's directories along, so that `exclude` still binds it.
        self._carried: tuple[str, ...] = ()
        self._unanswered: dict[str, tuple[str, ...]] = {}  # the same for results that are yet to come

    def tick(self, time: int) -> None:
        """Move on to a record written at `time`, or at no known time if that is 0."""
        if time:
            self.now = time
            if (pause := time - self._last_sign_of_life) > 0:
                if pause > SILENCE:
                    self.check_silence(time)
                self._last_sign_of_life = time

    def check_silence(self, now: int) -> None:
        if self.run and now - self._last_sign_of_life > SILENCE:
            self.close(self._last_sign_of_life + SILENCE)

    def open(self, id: str, trigger: Trigger, prompt: str = "", *, tentative: bool = False) -> Run:
        self.close()
        now = self._last_sign_of_life = self.now
        run = self.run = Run(id, self.thread, trigger, now, now, (self.cwd,), self.branch, self.version)
        run.tentative = tentative
        run.events, self._early_events = self._early_events, []
        self._touch(*self._carried)
        if prompt:
            run.prompts.append(prompt)
        return run

    def close(self, time: int = 0) -> None:
        run, self.run = self.run, None
        if not run:
            return
        for call in self.calls.values():
            if call.result is None:
                self._unanswered[call.id] = run.directories
        self.calls = {}
        self._carried = run.directories if self._unread or (run.tentative and run.events) else ()
        if run.tentative:
            self._early_events = run.events
        else:
            run.closed_at = max(time or self.now, run.end)
            self.finished.append(run)

    def finish(self, now: int) -> list[Run]:
        """The runs that are left at the end of the file, the last of them perhaps still open."""
        self.check_silence(now)
        return [*self.finished, self.run] if self.run else self.finished

    def extend(self) -> None:
        """The current record is part of the open run."""
        if run := self.run:
            if self.now > run.end:
                run.end = self.now
            if self.cwd != run.directories[-1] and self.cwd not in run.directories:
                run.directories += (self.cwd,)

    def begin_in(self, run: Run, directory: str) -> None:
        """The run opened before its directory was recorded."""
        run.directories = tuple(dict.fromkeys((directory, *self._carried)))

    def visit(self, directory: str) -> None:
        """A call ran there, though the thread's own directory stays as it is."""
        if directory.startswith("~/"):
            directory = os.path.expanduser(directory)
        is_absolute = directory.startswith(("/", "\\")) or directory[1:2] == ":"
        place = directory if is_absolute else f"{self.cwd}/{directory}"
        if directory and self.run:
            self._touch(place)

    def _touch(self, *places: str) -> None:
        """The open run, or else the next one, has text from these directories."""
        for place in places:
            if self.run and place not in self.run.directories:
                self.run.directories += (place,)
            elif not self.run and place not in self._carried:
                self._carried += (place,)

    def hear(self, message: Message) -> None:
        """The next reply will have read this."""
        self._unread.append(message)
        self._touch(self.cwd)

    def join(self, run: Run, message: Message) -> None:
        """Input arrives while the run is at work."""
        if message.role == "user":
            run.prompts.append(message.text)
        if self.thread.depth:
            run.joined_at += (self.now,)
        self.hear(message)
        self.extend()

    def note(self, event: Event) -> None:
        """An event between runs goes to the next one, since nothing may change a run that has ended."""
        (self.run.events if self.run else self._early_events).append(event)

    def add_reply(self, run: Run, id: str, key: str, model: str) -> Reply:
        reply = Reply(id, key, model, self.now, self.now, self._unread)
        self._unread = []
        run.replies.append(reply)
        run.tentative = False
        run.marker = None
        return reply

    def add_call(self, reply: Reply, call: ToolCall) -> None:
        """Some gateways number each reply's calls from 0, so an id is free again once it is answered."""
        known = self.calls.get(call.id)
        if not known or (known.result is not None and not any(known is own for own in reply.calls)):
            self.calls[call.id] = call
            reply.calls.append(call)

    def add_result(self, call_id: str, text: str, exit_code: int | None = None) -> ToolCall | None:
        """Give a call its result, and return it; a call of an earlier run gets an event instead."""
        call = self.calls.get(call_id)
        if call and call.result is not None:
            return None
        self._unread.append(Message("tool", text, call_id))
        if not call:
            self._touch(self.cwd, *self._unanswered.pop(call_id, ()))
            self.note(Event("late_result", self.now, call_id=call_id, text=text, exit_code=exit_code))
            return None
        call.result = text
        call.end = call.end or self.now
        if exit_code is not None:
            self.add_exit_code(call_id, exit_code)
        self.extend()
        return call

    def add_exit_code(self, call_id: str, exit_code: int) -> None:
        call = self.calls.get(call_id)
        if not call:
            self.note(Event("late_result", self.now, call_id=call_id, exit_code=exit_code))
            return
        call.failed = call.failed or exit_code != 0
        if call.shell:
            call.shell.exit_code = exit_code
