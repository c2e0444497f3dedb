"""What Codex's calls and outputs say about shell commands and sub-agents."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from grove_replay.model import Launch, Shell, ToolCall
from grove_replay.transcripts.codex.records import Item
from grove_replay.transcripts.content import parsed, string, text_of

SHELL_TOOLS = {"shell", "shell_command", "exec_command", "write_stdin", "local_shell", "container.exec"}
CELL_TOOL = "exec"

_SHELLS = {"sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell", "cmd"}
_SCRIPT_FLAGS = {"-c", "-lc", "-command", "/c"}
_HEADERS = ("Chunk ID: ", "Wall time: ", "Exit code: ", "Command: ")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\w+)$", re.MULTILINE)
_TRUNCATED = ("Total output lines: ", "Warning: truncated output")
# Outputs have no error flag, only these openings.
_FAILURES = (
    *("aborted", "exec_command failed", "write_stdin failed", "unsupported call:", "unsupported custom tool"),
    *("failed to parse function arguments", "failed in sandbox", "execution error", "exec command rejected"),
    *("apply_patch verification failed", "patch rejected", "Script failed"),
)


class Output(Struct, gc=False):
    text: str
    exit_code: int | None = None
    process: str = ""  # the session that the command goes on in
    truncated: bool = False
    failed: bool = False


def new_call(item: Item, id: str, time: int, own_path: str) -> ToolCall:
    name = item.name or item.type.removesuffix("_call")
    arguments = item.arguments if item.action is None else item.action
    if item.type == "custom_tool_call":
        arguments = {"input": item.input}
    elif isinstance(arguments, str):
        arguments = value if isinstance(value := parsed(arguments), dict) else {"arguments": arguments}
    if item.namespace and item.namespace.startswith("mcp__"):
        name = f"{item.namespace.removesuffix('__')}__{name.removeprefix('_')}"
    call = ToolCall(id, name, arguments, time)
    if name in SHELL_TOOLS:
        given = arguments.get("command") if isinstance(arguments, dict) else None
        call.shell = Shell(command_line(given) or string(arguments, "cmd", "chars", "arguments"))
        return call
    message = string(arguments, "message")
    if message.startswith("gAAAAA"):
        message, call.arguments = "", arguments | {"message": "[encrypted]"}
    if name in ("spawn_agent", "send_input", "followup_task"):
        target = string(arguments, "target", "id")
        if name == "followup_task" and not target.startswith("/") and not is_uuid(target):
            target = f"{own_path}/{target}"
        call.launch = Launch("spawn", prompt=message) if name == "spawn_agent" else Launch("resume", target)
    return call


def nested_call(item: Item, id: str, start: int, end: int) -> ToolCall:
    """A call made inside a code-mode cell, which only its display event records."""
    call = ToolCall(id, "apply_patch", None, start, end, failed=has_failed(item))
    if item.command is not None:
        call.name, call.shell = "exec_command", Shell(command_line(item.command), item.exit_code)
        call.result = text_of(parsed(bytes(item.aggregated_output)))
    elif item.changes:
        call.arguments = {"changes": parsed(bytes(item.changes))}
        call.result = text_of(parsed(bytes(item.stdout)))
    else:
        about = item.invocation or {"server": item.server, "tool": item.tool, "arguments": item.arguments}
        call.name = f"mcp__{string(about, 'server')}__{string(about, 'tool')}"
        call.arguments = about.get("arguments") if isinstance(about, dict) else None
        result = _mcp_result(item)
        call.result = text_of(result.get("content", result) if isinstance(result, dict) else result)
    return call


def directory_of(item: Item) -> str:
    """Where a display event's command ran. Later versions write it as a URL."""
    place = item.cwd if isinstance(item.cwd, str) else ""
    return re.sub(r"^file://(?:/(?=\w:))?", "", unquote(place)) if place.startswith("file://") else place


def has_failed(item: Item) -> bool:
    """Whether a display event says that its call failed."""
    result = _mcp_result(item)
    flagged = isinstance(result, dict) and (result.get("isError") is True or "Err" in result)
    return flagged or bool(item.exit_code) or item.status in ("failed", "declined")


def _mcp_result(item: Item) -> Any:
    return item.result.get("Ok", item.result) if isinstance(item.result, dict) else item.result


def command_line(command: Any) -> str:
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    argv = [str(word) for word in command]
    # PureWindowsPath takes either separator.
    if (
        len(argv) > 2
        and argv[-2].lower() in _SCRIPT_FLAGS
        and PureWindowsPath(argv[0]).stem.lower() in _SHELLS
    ):
        return argv[-1]
    return shlex.join(argv)


def read_output(item: Item, call: ToolCall | None) -> Output:
    """An output without the header that Codex puts on a command's or a patch's."""
    text = text_of(item.tools if item.output is None else item.output)
    if call and not call.shell and call.name != "apply_patch":
        return Output(text, failed=text.startswith(_FAILURES))
    if text.startswith(_HEADERS):
        # 0.118 echoes the command first, and it can hold any line.
        start = text.find("\nChunk ID: ") + 1 if text.startswith("Command: ") else 0
        header, found, body = text[start:].partition("\nOutput:")
        if found:
            code, running = _EXIT_CODE.search(header), _RUNNING.search(header)
            body = body.removeprefix("\n")
            cut = body.startswith(_TRUNCATED) or _TRUNCATED[0] in header
            return Output(body, int(code[1]) if code else None, running[1] if running else "", cut)
    elif text.startswith("{") and isinstance(value := parsed(text), dict):
        facts = value.get("metadata")
        if isinstance(facts, dict):
            body = string(value, "output")
            return Output(body, exit_code(facts.get("exit_code")), truncated=body.startswith(_TRUNCATED))
    return Output(text, failed=text.startswith(_FAILURES) or text.partition("\n")[2].startswith("aborted"))


def exit_code(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**63 else None


def read_launch_output(call: ToolCall, launch: Launch, text: str) -> None:
    value = parsed(text)
    if text and not isinstance(value, dict):  # an error, so no agent got any work
        call.launch, call.failed = None, True
    elif launch.kind == "spawn":
        launch.target = launch.target or string(value, "agent_id", "task_name")


def finished_agents(value: Any) -> Iterator[str]:
    """The agents that the output of a wait, or a notification, says are done."""
    status = value.get("status") if isinstance(value, dict) else None
    if agent := string(value, "agent_path", "agent_id"):
        yield agent
    elif isinstance(status, dict):
        yield from (agent for agent, state in status.items() if isinstance(state, dict))


def is_uuid(text: str) -> bool:
    return len(text) == 36 and text[8] == text[13] == text[18] == "-"
