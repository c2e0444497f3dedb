"""Puts the page's files and its data together."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.resources import files
from string import Template

# One module is made of these, in this order.
_SCRIPTS = ("format", "dom", "data", "filter", "overview", "sidebar", "waterfall", "detail", "main")

Block = tuple[str, bytes]  # a name, and JSON


def document(blocks: Iterable[Block]) -> Iterator[bytes]:
    """The page, with a block of JSON under each name. Its policy lets only its own script and style run."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    before, after = _asset("page.html").split("$blocks")
    parts = {"style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    yield Template(before).substitute(parts).encode()
    for name, json in blocks:
        # Without a `<`, nothing can end a script element or change how it is parsed.
        inert = json.replace(b"<", b"\\u003c")
        yield b'<script type="application/json" id="%b">%b</script>\n' % (name.encode(), inert)
    yield Template(after).substitute(parts).encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
