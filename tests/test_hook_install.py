"""`hook install` and `hook uninstall` change the hook and nothing else."""

import json
import stat
import subprocess

import pytest
from support import claude
from support.home import PROGRAM
from support.waiting import eventually

OWN = {
    "model": "opus",
    "statusLine": {"command": "echo é"},
    "hooks": {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "guard"}]}],
        "Stop": [{"hooks": [{"type": "command", "command": "say done; grove-replay hook"}]}],
    },
}


@pytest.fixture
def settings(home):
    home.claude.mkdir()
    return home.claude / "settings.json"


def commands(path, event="Stop"):
    return [
        hook["command"] for group in json.loads(path.read_text())["hooks"][event] for hook in group["hooks"]
    ]


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_uninstalling_gives_back_the_same_file(home, settings, indent):
    original = json.dumps(OWN, indent=indent, ensure_ascii=False) + "\n"
    settings.write_text(original, encoding="utf-8")
    settings.chmod(0o640)
    for _ in range(2):
        assert home.run("hook", "install").code == 0
    assert commands(settings) == ["say done; grove-replay hook", f"{PROGRAM} hook"]
    assert home.run("hook", "uninstall").code == 0
    assert (settings.read_text(encoding="utf-8"), stat.S_IMODE(settings.stat().st_mode)) == (original, 0o640)


def test_the_installed_command_sends_a_turn(home, backend):
    home.configure(f'endpoint = "{backend.url}"')
    session = claude.session(home.claude)
    session.turn()
    home.codex.mkdir()
    home.run("hook", "install")
    (command,) = commands(home.claude / "settings.json")
    assert commands(home.codex / "hooks.json", "Interrupt") == [command]
    payload = json.dumps({"transcript_path": str(session.path)})
    subprocess.run(command, shell=True, input=payload, text=True, env=home.environment(), check=True)
    assert len(eventually(backend.spans)) == 4


@pytest.mark.parametrize("old", ["/old/bin/grove-replay hook", "'/old place/python' -P -m grove_replay hook"])
def test_installing_again_updates_the_path_in_place(home, settings, old):
    groups = [{"hooks": [{"type": "command", "command": command}]} for command in (old, "other")]
    settings.write_text(json.dumps({"hooks": {"Stop": groups}}))
    home.run("hook", "install")
    assert commands(settings) == [f"{PROGRAM} hook", "other"]


def test_a_linked_file_stays_a_link(home, settings):
    real = home.path / "dotfiles.json"
    real.write_bytes(b"\xef\xbb\xbf{}")
    settings.symlink_to(real)
    home.run("hook", "install")
    assert settings.is_symlink()
    assert commands(real, "SessionEnd") == [f"{PROGRAM} hook"]


@pytest.mark.parametrize(
    ("text", "message"), [('{\n"a": 1,,}', "settings.json:2:"), ('{"hooks": []}', "`hooks`")]
)
def test_a_file_that_it_cannot_understand_is_left_alone(home, settings, text, message):
    settings.write_text(text)
    result = home.run("hook", "install")
    assert (result.code, settings.read_text()) == (2, text)
    assert message in result.err


def test_it_creates_a_clis_folder_only_when_told_to(home):
    assert home.run("hook", "install").code == 2
    assert home.run("hook", "install", "--codex").code == 0
    assert (home.claude.exists(), (home.codex / "hooks.json").exists()) == (False, True)


def test_options_that_the_user_added_are_kept_until_it_is_removed(home, settings):
    hooks = [{"type": "command", "command": "/old/grove-replay hook --content none --tag 'R&D'"}]
    settings.write_text(json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}}))
    home.run("hook", "install")
    assert {tuple(commands(settings, event)) for event in ("Stop", "SessionEnd")} == {
        (f"{PROGRAM} hook --content none --tag 'R&D'",)
    }
    home.run("hook", "uninstall")
    assert "grove-replay" not in settings.read_text()


@pytest.mark.parametrize("options", [["--tag a", "--content none"], ["--content none 2>/dev/null"]])
def test_options_that_it_cannot_keep_stop_it(home, settings, options):
    hooks = [{"type": "command", "command": f"grove-replay hook {words}"} for words in options]
    settings.write_text(before := json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}}))
    assert (home.run("hook", "install").code, settings.read_text()) == (2, before)
