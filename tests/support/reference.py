"""Makes the command reference from the commands themselves. Run it to rewrite the page."""

import inspect
from pathlib import Path

import typer.main

from grove_replay.cli.app import COMMANDS, build_app

PAGE = Path(__file__).resolve().parents[2] / "docs/commands.md"
OPENING = """# Commands

This page is made from the program's own help. `grove-replay --install-completion` sets up shell
completion, and `--version` prints the version. [Configuration](configuration.md) has the variables and the
config file, and [Checkpoints](checkpoints.md) the report and the exit codes.
"""
# Listed once, at the end.
SHARED = ("Destination", "Content", "Labels")


def root():
    return typer.main.get_command(build_app())


def commands():
    for name in COMMANDS:
        command = root().commands[name]
        yield name, command
        for inner, subcommand in getattr(command, "commands", {}).items():
            if not subcommand.hidden:
                yield f"{name} {inner}", subcommand


def described(parameter):
    default = getattr(parameter.default, "value", parameter.default)
    if default is None or isinstance(default, bool) or default in ("", [], ()):
        return parameter.help
    return f"{parameter.help} The default is `{default}`."


def table(parameters):
    rows = ["| | |", "|---|---|"]
    for parameter in parameters:
        if parameter.param_type_name == "argument":
            name = parameter.metavar or parameter.name.upper()
        else:
            choices = "|".join(getattr(parameter.type, "choices", ()))
            value = "" if parameter.is_flag else choices or parameter.metavar or parameter.name.upper()
            name = f"{', '.join(parameter.opts)} {value}".strip()
        cells = (cell.replace("|", "\\|") for cell in (f"`{name}`", described(parameter)))
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def page():
    sections, shared = [OPENING.strip()], {}
    for name, command in commands():
        sections += [f"## `{name}`", inspect.cleandoc(command.help)]
        common = [option for option in command.params if getattr(option, "rich_help_panel", None) in SHARED]
        shared |= {option.opts[0]: option for option in common if option.opts[0] not in shared}
        if own := [parameter for parameter in command.params if parameter not in common]:
            sections.append(table(own))
        if common:
            names = ", ".join(f"`{option.opts[0]}`" for option in common)
            sections.append(f"[Shared options](#shared-options): {names}.")
    return "\n\n".join([*sections, "## Shared options", table(shared.values())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
