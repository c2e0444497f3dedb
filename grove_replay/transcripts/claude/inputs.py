"""Tells a person's prompt from the many other things that Claude Code writes as `user` records."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from grove_replay.transcripts.claude.records import Block, Origin
from grove_replay.transcripts.content import between, text_of

Kind = Literal["prompt", "notification", "interrupt", "command", "command_output", "context"]

_REPORTS = ("<task-notification>", "<teammate-message", "Another Claude session sent a message:")
_COMMANDS = ("<command-name>", "<bash-input>")
_COMMAND_OUTPUT = ("<local-command-stdout>", "<local-command-stderr>", "<bash-stdout>", "<bash-stderr>")


class Notice(NamedTuple):
    """Background work reports."""

    task: str
    call_id: str = ""
    stopped: bool = False
    exit_code: int | None = None


def text_in(content: str | list[Block]) -> str:
    if isinstance(content, str):
        return content
    return text_of(
        [
            block.text if block.type == "text" else {"type": block.type}
            for block in content
            if block.type in ("text", "image", "document")
        ]
    )


def classify(text: str, origin: Origin | None, *, injected: bool, in_agent: bool) -> Kind:
    source = origin.kind if origin else ""
    if source == "task-notification" or (injected and text.startswith("[SYSTEM NOTIFICATION")):
        return "notification"
    if in_agent and (source == "coordinator" or text.startswith(_REPORTS[1:])):
        return "prompt"
    if injected:
        return "context"
    if text.startswith("[Request interrupted by user"):
        return "interrupt"
    if text.startswith(_COMMANDS):
        return "command"
    if text.startswith(_COMMAND_OUTPUT):
        return "command_output"
    if source == "human" or not (source or text.startswith(_REPORTS)):
        return "prompt"
    return "notification"


def slash_command(text: str) -> str:
    """The name of the command that this prompt runs, if it runs one."""
    is_command = text.startswith(("<command-message>", "<command-name>"))
    return between(text, "command-name").strip().removeprefix("/") if is_command else ""


def as_typed(text: str) -> str:
    """A command as the person typed it, without the CLI's markup."""
    if name := slash_command(text):
        return f"/{name} {between(text, 'command-args')}".strip()
    if text.startswith("<bash-input>"):
        return f"! {between(text, 'bash-input')}"
    return text


def notices(text: str) -> Iterator[Notice]:
    for part in text.split("<task-notification>")[1:]:
        header = part.partition("<result>")[0]
        status = between(header, "status")
        if status in ("", "running"):  # a monitor's event: the task goes on
            continue
        code = re.search(r"exit code (-?\d{1,10})\)?$", between(header, "summary"))
        task, call_id = between(header, "task-id"), between(header, "tool-use-id")
        yield Notice(task, call_id, status != "completed", int(code[1]) if code else None)
    for name in re.findall(r'<teammate-message teammate_id="([^"]{1,200})"', text):
        yield Notice(name)
