"""The manual is true: its examples run, its links lead somewhere, and its lists are whole."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from datetime import UTC, datetime

import pytest
from support import reference
from support.home import REPOSITORY, SAMPLES

from grove_replay.settings.config import Config
from grove_replay.traces import vocabulary

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    SAMPLES / "README.md",
    *sorted(REPOSITORY.glob("docs/*.md")),
]
# These never return, or start a program that is not here. Their options are still checked.
ONLY_PARSED = {"serve", "run"}
SOON_AFTER_THE_SAMPLES = datetime(2026, 4, 17, tzinfo=UTC).timestamp()


def text_of(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def command_lines(page):
    shell = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|[ /])grove-replay (.*)", shell, re.MULTILINE)
    lines += re.findall(r"Example: `grove-replay (.*?)`", text_of(page))
    return [shlex.split(re.split(r" [|>]| &&| &$", line)[0], comments=True) for line in lines]


def with_examples(find):
    return [pytest.param(page, id=page.name) for page in PAGES if find(page)]


def on_loopback(text, backend):
    return re.sub(r"https?://[^/\s\"']+", backend.url, text)


@pytest.fixture
def furnished(home):
    """A home that has used both CLIs, with a clone's samples in it."""
    shutil.copytree(SAMPLES, home.path / SAMPLES.name)
    shutil.copytree(SAMPLES / "claude", home.claude / "projects/-home-dev-bakery")
    shutil.copytree(SAMPLES / "codex", home.codex)
    return home


@pytest.mark.parametrize("page", with_examples(command_lines))
def test_its_commands_run(page, furnished, backend):
    from support.langfuse import Langfuse

    with Langfuse() as langfuse:
        env = langfuse.variables() | {"BROWSER": "true"}
        for arguments in command_lines(page):
            arguments = [on_loopback(word, backend) for word in arguments]
            if page.name == "commands.md":  # its examples are no sequence
                for folder in (".config", ".local"):
                    shutil.rmtree(furnished.path / folder, ignore_errors=True)
            if arguments[0] in ONLY_PARSED:
                reference.root().commands[arguments[0]].make_context(arguments[0], arguments[1:])
            else:
                result = furnished.run(*arguments, now=SOON_AFTER_THE_SAMPLES, **env)
                assert result.code == 0, (arguments, result.err)


@pytest.mark.parametrize("page", with_examples(lambda page: blocks(page, "python")))
def test_its_python_runs(page, furnished, backend):
    for code in blocks(page, "python"):
        command = [sys.executable, "-c", on_loopback(code, backend)]
        assert subprocess.check_output(command, cwd=furnished.path, env=furnished.environment())


@pytest.mark.parametrize("page", with_examples(lambda page: blocks(page, "toml")))
def test_its_config_files_are_valid(page, home):
    for toml in blocks(page, "toml"):
        if "notify" not in tomllib.loads(toml):  # Codex's own file
            home.configure(toml)
            result = home.call("backfill", "--dry-run", "--out", "traces")
            assert result.code == 0, result.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    assert [
        page.name for page in REPOSITORY.glob("docs/*.md") if f"docs/{page.name}" not in text_of("README.md")
    ] == []


def test_the_readmes_tree_is_what_the_sample_gives(home):
    printed = home.run("session", SAMPLES / "claude/showcase.jsonl", COLUMNS=80).out.splitlines()
    (shown,) = blocks("README.md", "text")
    assert [line for line in shown.splitlines() if line not in printed] == []


def test_the_command_reference_is_current():
    assert text_of("docs/commands.md") == reference.page(), "run: python tests/support/reference.py"


def test_every_attribute_is_documented():
    keys = [
        value
        for name, value in vars(vocabulary).items()
        if name.isupper() and isinstance(value, str) and "." in value
    ]
    pages = text_of("docs/spans.md") + text_of("docs/gateway.md")
    assert len(keys) > 50
    assert [key for key in keys if f"`{key}" not in pages] == []


def test_every_config_key_is_documented():
    page = text_of("docs/configuration.md")
    assert [key for key in Config.__struct_fields__ if not re.search(rf"`\[?{key}\b", page)] == []
