"""The archive holds each trace once, on a whole line."""

import shutil
import stat

import pytest
from support import claude
from support.delivery import archived, faultless, ids, large_turn, run_on_small_disk, turns


def backfill(home, *args, **env):
    return home.call("backfill", "--json", *args, **env)


def test_the_default_is_a_private_file_for_each_session(home):
    sessions = turns(home, 2), turns(home, seed=1)
    assert backfill(home).json["destination"] == str(home.archive)
    lines = {path.name: path.read_bytes().count(b"\n") for path in home.archive.iterdir()}
    assert lines == {f"claude-{sessions[0].id}.jsonl": 2, f"claude-{sessions[1].id}.jsonl": 1}
    assert archived(home.archive) == ids(faultless(home))
    assert stat.S_IMODE(home.archive.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.archive.iterdir()} == {0o600}


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9999, 1])
def test_a_crash_in_mid_write_leaves_no_torn_or_repeated_line(home, kept):
    session = turns(home)
    backfill(home)
    (file,) = home.archive.iterdir()
    size = file.stat().st_size
    shutil.copytree(home.state, home.path / "state-before")
    session.turn(), session.turn()
    backfill(home)
    whole = file.read_bytes()
    file.write_bytes(whole[: size + int(kept * (len(whole) - size))])
    assert backfill(home, GROVE_REPLAY_STATE_DIR="state-before").code == 0
    assert file.read_bytes() == whole


def test_a_lost_store_doubles_nothing(home):
    turns(home, 2)
    backfill(home)
    shutil.rmtree(home.state)
    assert backfill(home).counts == {"unchanged": 2}
    assert archived(home.archive) == ids(faultless(home))


def test_a_deleted_archive_is_written_afresh(home):
    turns(home, 2)
    backfill(home)
    shutil.rmtree(home.archive)
    assert backfill(home).counts == {"exported": 2}
    assert archived(home.archive) == ids(faultless(home))


def test_a_full_disk_leaves_whole_lines(home):
    session = turns(home)
    backfill(home)
    before = archived(home.archive)
    large_turn(session, calls=40)
    result = run_on_small_disk(home, 400_000, "backfill")
    assert (result.code, archived(home.archive)) == (1, before)
    assert "cannot be written" in result.err
    assert backfill(home).counts == {"exported": 1, "unchanged": 1}
    assert archived(home.archive) == ids(faultless(home))


def test_a_file_in_the_folders_place_fails_the_run(home):
    turns(home)
    (home.path / "taken").write_text("mine")
    result = backfill(home, "--out", "taken")
    assert (result.code, result.counts, (home.path / "taken").read_text()) == (1, {"failed": 1}, "mine")


def test_a_session_id_cannot_choose_the_path(home):
    session = claude.session(home.claude)
    session.fields["sessionId"] = "x/../../escaped"
    session.turn()
    assert backfill(home, "--out", "out/archive").counts == {"exported": 1}
    assert [path.parent.name for path in (home.path / "out").rglob("*.jsonl")] == ["archive"]
