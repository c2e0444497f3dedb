"""Numbers, times and untrusted text as a person reads them."""

import re
from datetime import datetime

from grove_replay.model import SECOND

# Control characters, which can drive a terminal, marks that reorder text, and unencodable ones.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_COLOURS = "\x1b\\[[0-9;]{0,40}m"
_EDITOR_CONTEXT = (
    r"(?s)(?:<(ide_\w+)>.*?</\1>\s*)++"
    r"|\s*# (?:Context from my IDE|Files mentioned by the user).*?\n## My request(?: for Codex)?:\s*"
)
_PLAIN = b"\t\n" + bytes(range(0x20, 0x7F))


def harmless(text: str) -> str:
    """Text that a terminal can only show."""
    # Nearly all text is that already, and a look at its few other characters says so sooner than a search.
    others = text.encode(errors="surrogatepass").translate(None, _PLAIN).decode(errors="surrogatepass")
    return text if others.isprintable() else re.sub(_UNSAFE, "\ufffd", re.sub(_COLOURS, "", text))


def without_editor_context(prompt: str) -> str:
    """What an editor puts before a prompt about its open files would fill a title."""
    context = re.match(_EDITOR_CONTEXT, prompt)
    return (context and prompt[context.end() :]) or prompt


def one_line(text: str, limit: int = 400) -> str:
    return harmless(" ".join(text[:limit].split()))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def compact(number: int) -> str:
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if number >= size * 0.9995:
            scaled = number / size
            return f"{scaled:.1f}{unit}" if scaled < 99.95 else f"{scaled:.0f}{unit}"
    return str(number)


def duration(nanoseconds: int) -> str:
    seconds = nanoseconds / SECOND
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def local_time(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds // SECOND).strftime("%Y-%m-%d %H:%M")


def iso_time(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds // SECOND).astimezone().isoformat()


def dollars(amount: float | None, incomplete: bool = False) -> str:
    """`incomplete` says that some tokens have no price, which must not look like being free."""
    if amount is None or (incomplete and not amount):
        return "unpriced"
    if not amount:  # no tokens were recorded
        return "-"
    text = "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
    return f"{text}+" if incomplete else text


def short_id(session: str) -> str:
    """Enough of a UUID to name it: Codex's begin with the time. Any other id stays whole."""
    return session[:13] if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", session) else session
