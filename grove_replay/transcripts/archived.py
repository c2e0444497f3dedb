"""Recognises a file of grove-replay's own archive, which can stand in for a session's transcripts."""

import re

from grove_replay.transcripts.content import parsed
from grove_replay.transcripts.harness import PEEK_BUFFER, Head
from grove_replay.transcripts.jsonl import MAX_LINE_BYTES, open_transcript

_OPENING = b'"resourceSpans"'


def peek(path: str) -> Head | None:
    with open_transcript(path, PEEK_BUFFER) as file:
        start = file.read(64)
        if _OPENING not in start:
            return None
        line = start + file.readline(MAX_LINE_BYTES)
    harness, session = (
        _text(line, "grove.agent.kind") or "otlp",
        _text(line, "gen_ai.conversation.id") or path,
    )
    cwd, repo = _text(line, "grove.worktree"), _text(line, "grove.repo")
    return Head(harness, session, session, cwd=cwd, repo=repo, archived=True)


def _text(line: bytes, key: str) -> str:
    """A string attribute's first value, without the cost of parsing a whole trace."""
    pattern = (
        rb'"%b",\s*"value":\s*\{\s*"stringValue":\s*("(?:[^"\\]|\\.){0,1000}")' % re.escape(key).encode()
    )
    match = re.search(pattern, line)
    return (parsed(match[1]) or "") if match else ""
