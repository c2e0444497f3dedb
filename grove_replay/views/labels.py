"""The line that stands for a span, in the tree and on the page. Any attribute can be missing."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from grove_replay.model import Span, SpanEvent, Value
from grove_replay.traces import vocabulary as v
from grove_replay.transcripts.codex.tools import CELL_TOOL
from grove_replay.transcripts.content import parsed
from grove_replay.views.outline import Node
from grove_replay.views.passages import parts_of
from grove_replay.views.turns import MODEL_CALLS, model_of
from grove_replay.views.words import compact, local_time, one_line, without_editor_context

Kind = Literal["turn", "agent", "reply", "tool", "other"]

# The argument that says most about a call, by preference.
_TELLING = (
    "command",
    "description",
    "file_path",
    "pattern",
    "path",
    "query",
    "url",
    "skill",
    "task_name",
    "message",
)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
# A Codex code-mode cell is JavaScript: a tool's name, and the command if its arguments have one as a literal.
_CELL_CALL = re.compile(
    r"""\btools\.(\w+)\((?:\s*\{[^{}]{0,400}?\b(?:cmd|command)["']?\s*:\s*(["'`])((?:\\.|(?!\2)[^\\])*))?""",
    re.DOTALL,
)
_ATTACHMENTS = {"turn_window": "by turn window", "none": "outside any turn"}
_EVENTS = {v.COMPACTION_EVENT: "compacted", v.SKILL_EVENT: "skill", v.LATE_RESULT_EVENT: "late result"}


class Label(Struct, gc=False):
    """Each text is one line, and safe for a terminal."""

    kind: Kind
    title: str
    text: str
    notes: list[str]
    failure: str


def label_of(node: Node, facts: Mapping[str, Value]) -> Label:
    span, operation = node.span, facts.get(v.OPERATION)
    kind: Kind
    notes = []
    if operation in MODEL_CALLS:
        kind, title, text = "reply", model_of(facts) or span.name or "reply", _said(facts, v.OUTPUT_MESSAGES)
    elif operation == v.EXECUTE_TOOL:
        kind, title, text = "tool", str(facts.get(v.TOOL_NAME, span.name)), _gist(facts)
        if facts.get(v.SHELL_OUTCOME) == "pending":
            notes.append("in background" if facts.get(v.SHELL_BACKGROUND) else "no result")
    else:
        text = str(facts.get(v.INPUT_VALUE) or _said(facts, v.INPUT_MESSAGES))
        if operation == v.INVOKE_AGENT and (facts.get(v.AGENT_DEPTH) or span.parent_id):
            name = facts.get(v.AGENT_NAME, "")
            kind, title = "agent", "agent" if name == "agent" else f"agent {name}"
            notes.append(_ATTACHMENTS.get(str(facts.get(v.AGENT_ATTACHMENT)), ""))
        elif span.parent_id:
            kind, title = "other", span.name or "span"
        else:
            kind, title, text = "turn", local_time(span.start), without_editor_context(text) or span.name
            trigger = str(facts.get(v.TURN_TRIGGER, ""))
            if trigger != "human":
                notes.append(trigger)
            if facts.get(v.SOURCE) == v.FROM_NATIVE:
                notes.append("native")
    if span.parent_id and not node.depth:
        notes.append("parent missing")
    if (outcome := facts.get(v.TURN_OUTCOME)) in ("interrupted", "unfinished"):
        notes.append(str(outcome))
    shown = [one_line(note, 40) for note in notes if note]
    return Label(kind, one_line(title), one_line(text), shown, _failure(span, facts))


def event_label(event: SpanEvent) -> str:
    facts = event.attributes
    words = [_EVENTS.get(event.name, event.name)]
    words += [str(facts[key]) for key in (v.SKILL_NAME, v.COMPACTION_TRIGGER) if key in facts]
    if isinstance(tokens := facts.get(v.COMPACTION_TOKENS_BEFORE), int):
        words.append(f"at {compact(tokens)} tokens")
    if v.SHELL_EXIT_CODE in facts:
        words.append(f"exit {facts[v.SHELL_EXIT_CODE]}")
    return one_line(" ".join(words))


def _failure(span: Span, facts: Mapping[str, Value]) -> str:
    if span.error is None:
        return ""
    code = facts.get(v.SHELL_EXIT_CODE)
    return one_line(f"exit {code}", 20) if code else "failed"


def _said(facts: Mapping[str, Value], key: str) -> str:
    parts = parts_of(facts.get(key))
    return " ".join(str(part.get("content", "")) for _, part in parts if part.get("type") == "text")


def _gist(facts: Mapping[str, Value]) -> str:
    arguments = parsed(str(facts.get(v.TOOL_ARGUMENTS, "")))
    values = (
        (*map(arguments.get, _TELLING), *arguments.values()) if isinstance(arguments, dict) else [arguments]
    )
    text = next((value for value in values if value and isinstance(value, str)), "")
    if facts.get(v.TOOL_NAME) == CELL_TOOL and (calls := _CELL_CALL.findall(text)):
        return " · ".join(_unescaped(command) or tool for tool, _, command in calls)
    paths = _PATCHED_FILE.findall(text) if text.startswith("*** Begin Patch") else []
    # The end of a path says the most, and is what a narrow line would lose.
    inside = f"{facts[v.WORKTREE]}/" if v.WORKTREE in facts else ""
    return " ".join(path.removeprefix(inside) for path in paths or [text])


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], literal)
