"""The installed program on a pseudo-terminal, with someone to answer its questions."""

import os
import select
import subprocess

import pytest

from support.home import PROGRAM, Result


def converse(home, args, answers, **env):
    """`answers` holds pairs of a question's words and what to type. `out` is all that the screen showed."""
    ours, theirs = pytest.importorskip("pty").openpty()
    process = subprocess.Popen(
        [PROGRAM, *map(str, args)],
        env=home.environment(**env),
        cwd=home.path,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    os.close(theirs)
    screen, answered, waiting = b"", 0, list(answers)
    try:
        while chunk := _read(ours, screen):
            screen += chunk
            if waiting and waiting[0][0].encode() in screen[answered:] and screen.endswith(b": "):
                os.write(ours, waiting.pop(0)[1].encode() + b"\n")
                answered = len(screen)
        assert not waiting, screen.decode()
        return Result(process.wait(), screen.decode().replace("\r\n", "\n"), "")
    finally:
        process.kill()
        os.close(ours)


def _read(terminal, screen):
    assert select.select([terminal], [], [], 60)[0], f"it waits at: {screen.decode()}"
    try:
        return os.read(terminal, 4096)
    except OSError:  # how Linux says that the program has gone
        return b""
