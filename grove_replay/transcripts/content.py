"""Turns the content blocks of either vendor's API into plain text."""

from typing import Any

import msgspec

_IMAGES = {"image", "input_image", "local_image", "localImage"}
_BINARY = {"document", "audio", "input_audio", "input_file", "blob"}


def text_of(content: Any) -> str:
    """The text of a string, a block or a list of blocks, with placeholders for binary data."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(_block_text, content)))
    return _block_text(content)


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return "" if block is None else block if isinstance(block, str) else _json(block)
    if isinstance(text := block.get("text"), str):
        return text
    kind = str(block.get("type"))
    if kind in _IMAGES:
        return "[image]"
    if kind in _BINARY or (isinstance(inner := block.get("resource"), dict) and "blob" in inner):
        return f"[{kind.removeprefix('input_')}]"
    if kind == "encrypted_content":
        return "[encrypted]"
    return _json({key: value for key, value in block.items() if key != "encrypted_content"})


def _json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def string(mapping: Any, *keys: str) -> str:
    """The first of these keys to hold text, in a value that ought to be an object."""
    if isinstance(mapping, dict):
        for key in keys:
            if (value := mapping.get(key)) and isinstance(value, str):
                return value
    return ""


def parsed(text: str | bytes) -> Any:
    """The JSON in a string, or None if it holds none."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # A field that was kept raw can still hold bytes that are not UTF-8.
        return parsed(text.decode(errors="replace")) if isinstance(text, bytes) else None


def between(text: str, tag: str) -> str:
    """What the first `<tag>` element in the text holds."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
