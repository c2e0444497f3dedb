"""Prose that breaks between words."""

import shutil
import textwrap


def screen_width() -> int | None:
    """None if the output goes to a file or a pipe, which gets whole lines."""
    return shutil.get_terminal_size((0, 0)).columns or None


def wrapped(text: str) -> str:
    if not (width := screen_width()):
        return text
    return "\n".join(
        textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n")
    )
