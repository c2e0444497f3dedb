"""The packages depend one way, and the common paths stay light."""

import ast
import re
import subprocess
import sys

import pytest
from support import claude
from support.home import PROGRAM, REPOSITORY

PACKAGE = REPOSITORY / "grove_replay"


def layers():
    """The parts in the order of the table that documents them."""
    table = (REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8").split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return [*(name for row in rows for name in re.findall(r"`(\w+)/?`", row)), "__init__", "__main__"]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "grove_replay")


def test_each_part_imports_only_those_above_it():
    order = layers()
    upward = [
        (str(path.relative_to(PACKAGE)), part)
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
        if order.index(part) > order.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert len(order) > 10
    assert upward == []


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (
            ["backfill", "--quiet"],
            {"rich", "re2", "orjson", "http", "multiprocessing", "pydantic", "opentelemetry", "aiohttp"},
        ),
        (["hook", "{}"], {"typer", "msgspec", "sqlite3"}),
    ],
)
def test_a_run_with_nothing_to_do_imports_nothing_heavy(home, command, unwanted):
    claude.session(home.claude).turn()
    home.run("backfill")
    traced = [sys.executable, "-X", "importtime", PROGRAM, *command]
    log = subprocess.run(traced, env=home.environment(), capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", log))
    assert "grove_replay" in imported
    assert imported & unwanted == set()
