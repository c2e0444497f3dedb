"""The page's HTML: a frame made of `assets/`, and an element for each block of data."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

# One module is made of these, in this order.
_SCRIPTS = ("format", "dom", "data", "filter", "overview", "sidebar", "waterfall", "detail", "main")


def frame() -> tuple[bytes, bytes]:
    """What stands before the data and after it. Its policy lets only its own script and style run."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    before, after = _asset("page.html").split("$blocks")
    parts = {"style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    return Template(before).substitute(parts).encode(), Template(after).substitute(parts).encode()


def element(name: str, block: object) -> bytes:
    """A block of data as JSON, which the page's script finds by its name."""
    # Without a `<`, nothing can end a script element or change how it is parsed.
    inert = msgspec.json.encode(block).replace(b"<", b"\\u003c")
    return b'<script type="application/json" id="%b">%b</script>\n' % (name.encode(), inert)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
