"""What `setup` asks on a terminal. An answer that cannot work is asked for again."""

from pathlib import Path

import typer

from grove_replay.cli.guards import agrees_to
from grove_replay.cli.outcome import say
from grove_replay.errors import UsageError
from grove_replay.settings import Options, Settings
from grove_replay.settings.config import Config
from grove_replay.settings.target import LANGFUSE_CLOUD, choose, default_archive

_MENU = """\
  langfuse  Langfuse, in the cloud or your own
  otlp      Phoenix, a collector or any other OTLP/HTTP backend
  archive   local files"""
_CHOICES = {
    "langfuse": ("langfuse",),
    "otlp": ("otlp", "phoenix", "collector"),
    "archive": ("archive", "local", "files"),
}


def ask_destination(options: Options, env: dict[str, str], settings: Settings) -> None:
    if settings.target.from_otel_variables and agrees_to(settings.target):
        return
    choice = _ask_kind("langfuse" if settings.has_langfuse_keys else "archive")
    if choice == "langfuse":
        options.langfuse = True
        host = env.get("LANGFUSE_BASE_URL") or env.get("LANGFUSE_HOST") or LANGFUSE_CLOUD
        env["LANGFUSE_BASE_URL"] = _ask_url("Langfuse URL", host)
        env["LANGFUSE_PUBLIC_KEY"] = env.get("LANGFUSE_PUBLIC_KEY") or typer.prompt("Public key")
        env["LANGFUSE_SECRET_KEY"] = env.get("LANGFUSE_SECRET_KEY") or typer.prompt(
            "Secret key", hide_input=True
        )
    elif choice == "otlp":
        options.endpoint = _ask_url("OTLP/HTTP endpoint", "http://localhost:6006")
        options.headers = [*options.headers, *_ask_header(options.endpoint)]
    else:
        options.out = typer.prompt("Archive folder", str(default_archive()))


def _ask_kind(default: str) -> str:
    say(_MENU)
    while True:
        words = typer.prompt("Send traces to", default).lower().split()
        meant = [kind for kind, names in _CHOICES.items() if any(word in names for word in words)]
        if len(meant) == 1:
            return meant[0]
        say("Answer langfuse, otlp or archive.")


def _ask_url(question: str, default: str) -> str:
    while not _is_sound(Options(endpoint=(url := str(typer.prompt(question, default))))):
        say("Give a whole URL, which starts with http:// or https://.")
    return url


def _ask_header(endpoint: str) -> list[str]:
    question = "A header as NAME=VALUE, if it needs one"
    while header := typer.prompt(question, "", hide_input=True, show_default=False):
        if _is_sound(Options(endpoint=endpoint, headers=[header])):
            return [header]
        say("That is not NAME=VALUE in printable ASCII. Press Enter for no header.")
    return []


def _is_sound(options: Options) -> bool:
    try:
        choose(options, {}, Config(), Path())
    except UsageError:
        return False
    return True
