"""Recognises a file of grove-replay's own archive, which can stand in for a session's transcripts."""

import re
from itertools import chain

from grove_replay.transcripts.content import parsed
from grove_replay.transcripts.harness import PEEK_BUFFER, Head
from grove_replay.transcripts.jsonl import MAX_LINE_BYTES, open_transcript

# Attributes of a line's scope, which hold its trace's provenance.
DIRECTORIES = "grove.archive.directories"
MEMBERS = "grove.archive.members"
OPENING = "grove.archive.opening"
COPIED_FROM = "grove.archive.copied_from"

_START = b'"resourceSpans"'
# The gateway's lines and context lines can come before a session's first turn.
_LINES_SEARCHED = 100


def peek(path: str) -> Head | None:
    with open_transcript(path, PEEK_BUFFER) as file:
        start = file.read(64)
        if _START not in start:
            return None
        line = start + file.readline(MAX_LINE_BYTES)
        lines = chain([line], (file.readline(MAX_LINE_BYTES) for _ in range(_LINES_SEARCHED)))
        turn = next((it for it in lines if f'"{MEMBERS}"'.encode() in it), b"")
    harness, session = (
        _text(line, "grove.agent.kind") or "otlp",
        _text(line, "gen_ai.conversation.id") or path,
    )
    cwd, repo = _text(line, "grove.worktree"), _text(line, "grove.repo")
    head = Head(harness, session, session, cwd=cwd, repo=repo, archived=True)
    head.opening, head.copied_from = _text(turn, OPENING), _text(turn, COPIED_FROM)
    return head


def _text(line: bytes, key: str) -> str:
    """A string attribute's first value, without the cost of parsing a whole trace."""
    pattern = (
        rb'"%b",\s*"value":\s*\{\s*"stringValue":\s*("(?:[^"\\]|\\.){0,1000}")' % re.escape(key).encode()
    )
    match = re.search(pattern, line)
    return (parsed(match[1]) or "") if match else ""
