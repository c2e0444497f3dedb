"""How another program starts this one."""

import sys
from pathlib import Path


def program() -> list[str]:
    """By absolute path, since neither cron nor an agent need have it on theirs."""
    script = Path(sys.argv[0])
    if script.stem == "grove-replay":
        return [str(script.absolute())]
    return [sys.executable, "-P", "-m", "grove_replay"]
