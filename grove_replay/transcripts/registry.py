"""The harnesses that grove-replay reads."""

from grove_replay.transcripts import claude, codex
from grove_replay.transcripts.harness import Harness

HARNESSES: dict[str, Harness] = {claude.NAME: claude, codex.NAME: codex}
