"""What a run was asked and what it answered. Where there is no text, says what happened."""

from grove_replay.model import Outcome, Run
from grove_replay.traces.text import Shaper

_UNPROMPTED = {
    "human": "A prompt with no text",
    "notification": "Background work reported",
    "continuation": "Continued with no new prompt",
    "agent": "A task whose text is not recorded",
}
_ENDINGS = {
    "completed": "Completed",
    "interrupted": "Interrupted",
    "failed": "Failed",
    "unfinished": "Unfinished",
}


def asked(run: Run, shaper: Shaper) -> str:
    text = "\n\n".join(run.prompts)
    if text and not text.isspace():
        return shaper.message(text)
    compacts = run.trigger == "continuation" and any(event.kind == "compaction" for event in run.events)
    return "Compaction of the conversation" if compacts else _UNPROMPTED[run.trigger]


def answered(run: Run, outcome: Outcome, shaper: Shaper) -> str:
    last = run.replies[-1] if run.replies else None
    text = run.answer
    if last and not text and outcome == "completed":
        text = "\n\n".join([part.text for part in last.parts if part.role == "text"])
    if text and not text.isspace():
        return shaper.message(text)
    calls = sum(len(reply.calls) for reply in run.replies)
    if calls:
        progress = f"after {calls} tool call{'s' * (calls > 1)}"
    else:
        progress = "with no answer" if last else "before any reply"
    cause = (
        f": {shaper.message(run.error)}"
        if outcome == "failed" and run.error and shaper.shows_messages
        else ""
    )
    return f"{_ENDINGS[outcome]} {progress}{cause}"
