"""What Claude Code's calls and results say about shell commands and sub-agents."""

import re

from grove_replay.model import Launch, Shell, ToolCall
from grove_replay.transcripts.claude.records import Block, Record, result_facts
from grove_replay.transcripts.content import string

SHELL_TOOLS = {"Bash", "PowerShell"}
SPAWN_TOOLS = {"Agent", "Task"}
TASK_TOOLS = {"TaskOutput", "AgentOutputTool", "TaskStop", "KillShell"}
NO_OUTPUT = "(Bash completed with no output)"

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
_BACKGROUND = re.compile(r"Command (?:running in|was manually) background[^\n]{0,40}? ID: (\w+)")
_AGENT_ID = re.compile(r"^agentId: ([\w-]+)", re.MULTILINE)


def new_call(block: Block, time: int) -> ToolCall:
    name, arguments = block.name, block.input
    call = ToolCall(block.id, name, arguments, time)
    if name in SHELL_TOOLS:
        call.shell = Shell(string(arguments, "command"))
    elif name in SPAWN_TOOLS:
        resumed = string(arguments, "resume")
        kind, prompt = string(arguments, "subagent_type"), string(arguments, "prompt")
        call.launch = Launch("resume" if resumed else "spawn", resumed, prompt, kind)
    return call


def exit_code(block: Block, text: str) -> int | None:
    """Only an error's first line is the CLI's own; a command's output can imitate it."""
    match = _EXIT_CODE.match(text) if block.is_error else None
    return int(match[1]) if match else None


def read_shell_result(call: ToolCall, shell: Shell, record: Record, text: str) -> str:
    """Complete a shell call. Returns the id of its background task, if it goes on as one."""
    if text == NO_OUTPUT:
        call.result = ""
    shell.truncated = text.startswith("<persisted-output>")
    if not text.startswith("Command "):
        return ""
    if record.tool_use_result:
        task = _text(result_facts(record).background_task_id)
    else:
        task = match[1] if (match := _BACKGROUND.match(text)) else ""
    shell.background = bool(task)
    return task


def read_launch_result(call: ToolCall, record: Record, text: str) -> str:
    """Complete a call that may have set agents to work. Returns the name of the report to wait for."""
    launch = call.launch
    if not launch and (call.failed or call.name not in ("Skill", "Workflow", "SendMessage")):
        return ""
    facts = result_facts(record)
    agent = _text(facts.agent_id)
    if call.name == "SendMessage":
        if resumed := _text(facts.resumed_agent_id) or _resumed_in(text):
            call.launch = Launch("resume", resumed)
        elif facts.success is not False:
            call.launch = Launch("message", string(call.arguments, "to", "recipient"))
        return resumed
    if call.name == "Workflow":
        if not _text(facts.run_id):
            return ""
        launch = Launch("group", facts.run_id, task=_text(facts.task_id))
    elif not launch:
        if not agent:
            return ""
        launch = Launch("spawn", agent, agent_name=string(call.arguments, "skill"))
    elif facts.status == "teammate_spawned" or text.startswith("Spawned successfully"):
        launch.task = _text(facts.name) or string(call.arguments, "name")
        launch.target = agent or launch.task
    else:
        launch.target = agent or launch.target or "".join(_AGENT_ID.findall(text)[-1:])
    call.launch = launch
    in_background = launch.task or facts.status == "async_launched" or text.startswith("Async agent launched")
    launch.finished = not in_background
    return (launch.task or launch.target) if in_background else ""


def ended_task(call: ToolCall, record: Record) -> tuple[str, bool]:
    """The background task that this call saw end, if any, and whether it was cut short."""
    task = string(call.arguments, "task_id", "agentId", "shell_id")
    if call.failed:
        return "", False
    if call.name in ("TaskStop", "KillShell"):
        return task, True
    status = string(result_facts(record).task, "status")
    return (task if status in ("completed", "failed", "killed") else ""), status != "completed"


def _resumed_in(text: str) -> str:
    """A sub-agent's file has no `toolUseResult`, but the result's text repeats it."""
    match = re.search(r'"resumedAgentId":\s*"([\w-]+)"', text)
    return match[1] if match else ""


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
