"""The values of `--since` and `--until`."""

import re
from datetime import date, datetime, time, timedelta

from grove_replay.errors import UsageError
from grove_replay.model import FOREVER, SECOND

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_time(text: str, option: str, now: int) -> int:
    """A span back from now, a local date or an ISO time. For `--until`, a date stands for its last moment."""
    text = text.strip()
    try:
        if match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
            moment = now - round(float(match[1]) * _UNITS[match[2]] * SECOND)
        elif len(text) <= len("2027-01-31") and option == "--until":
            moment = _nanos(datetime.combine(date.fromisoformat(text) + timedelta(days=1), time())) - 1
        else:
            moment = _nanos(datetime.fromisoformat(text))
    except (ValueError, OverflowError, OSError) as error:
        examples = "90m, 7d, 2027-01-31 or 2027-01-31T09:00"
        raise UsageError(f"{option} takes a time such as {examples}, not {text!r}.") from error
    return min(max(moment, 0), FOREVER)


def _nanos(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
