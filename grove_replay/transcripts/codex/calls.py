"""Pairs Codex's calls with their outputs and with the display events that add to them."""

from grove_replay.model import FOREVER, Report, Thread, ToolCall
from grove_replay.transcripts.codex import tools
from grove_replay.transcripts.codex.records import Item
from grove_replay.transcripts.codex.replies import ReplyReader
from grove_replay.transcripts.content import parsed, string


class CallReader(ReplyReader):
    def __init__(self, thread: Thread, started: int, lineage: str, reports: dict[str, Report]) -> None:
        super().__init__(thread, started, lineage)
        self.search_id = ""
        self._reports = reports
        self._cells: list[ToolCall] = []
        self._processes: dict[str, str] = {}  # a running command's session id -> its call id
        self._exited: set[str] = set()

    def close(self, time: int = 0) -> None:
        super().close(time)
        self._cells = []

    def call(self, item: Item) -> None:
        reply = self.current_reply()
        hosted = item.type == "web_search_call"
        id = item.call_id or item.id or (hosted and self.search_id) or f"{item.type}_{len(self.calls)}"
        call = tools.new_call(item, id, self.now, self.thread.alias or "/root")
        if hosted:  # it runs inside the reply, and its result is not recorded
            call.end, self.search_id = self.now, ""
        elif not self.turn_id and not reply.key:
            reply.key = self.unique(f"{self.lineage}/{id}")
        if call.name == tools.CELL_TOOL:
            self._cells.append(call)
        if call.shell:
            self.visit(string(call.arguments, "workdir", "working_directory"))
        self.add_call(reply, call)

    def output(self, item: Item) -> None:
        if not item.call_id:  # injected context
            return
        self.end_reply()
        output = tools.read_output(item, self.calls.get(item.call_id))
        call = self.add_result(item.call_id, output.text, output.exit_code)
        if not call:
            return
        call.failed = call.failed or output.failed
        if call.shell:
            call.shell.truncated = output.truncated
            call.shell.background = bool(output.process)
            self._follow_process(call, output)
        elif call.launch:
            tools.read_launch_output(call, call.launch, output.text)
        elif call.name in ("wait", "wait_agent"):
            self.note_reports(output.text)

    def _follow_process(self, call: ToolCall, output: tools.Output) -> None:
        """The exit code that `write_stdin` sees belongs to the command that opened the session too."""
        if call.name != "write_stdin":
            if output.process:
                self._processes[output.process] = call.id
        elif output.exit_code is not None and isinstance(call.arguments, dict):
            opener = self._processes.pop(str(call.arguments.get("session_id")), "")
            if opener and opener not in self._exited:
                self.add_exit_code(opener, output.exit_code)

    def note_reports(self, text: str) -> None:
        for agent in tools.finished_agents(parsed(text)):
            self.heard_from(agent)

    def heard_from(self, agent: str) -> None:
        self._reports[agent] = Report(self.now)

    def agent_activity(self, item: Item) -> None:
        call = self.calls.get(item.event_id or item.id or "")
        if not item.agent_thread_id:
            return
        if item.kind == "completed":
            self.heard_from(item.agent_thread_id)
        elif call and call.launch:
            call.launch.target = item.agent_thread_id

    def call_ended(self, event: Item, item: Item) -> None:
        """A display event with a call's own times and outcome; `item` is the event itself in legacy files."""
        id = item.call_id or item.id or ""
        end = _nanos(event.completed_at_ms) or self.now
        start = _nanos(event.started_at_ms)
        code = item.exit_code = tools.exit_code(item.exit_code)
        if call := self.calls.get(id):
            call.failed = call.failed or tools.has_failed(item)
            if start:
                call.start, call.end = start, end
            self.extend()
        elif id.startswith("exec-") and self._cells and event.turn_id in (None, self.turn_id):
            start = start or end
            cell = next((cell for cell in reversed(self._cells) if cell.start <= start), self._cells[0])
            self.visit(tools.directory_of(item))
            cell.nested = cell.nested or []
            cell.nested.append(tools.nested_call(item, id, start, end))
            self.extend()
            return
        if code is not None and item.source != "user_shell":
            if not call:
                self._exited.add(id)
            self.add_exit_code(id, code)


def _nanos(milliseconds: int | None) -> int:
    time = (milliseconds or 0) * 1_000_000
    return time if time < FOREVER else 0
