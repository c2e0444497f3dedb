"""A store that cannot be trusted stops the run, and is never replaced in silence."""

import stat

import pytest
from support.delivery import faultless, ids, run_on_small_disk, sql, store_of, turns

from grove_replay.delivery import schema


@pytest.fixture
def one_sent_one_new(home, backend):
    session = turns(home)
    home.backfill(backend)
    session.turn()


def test_the_store_is_private(home, one_sent_one_new):
    assert stat.S_IMODE(home.state.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.state.iterdir()} == {0o600}


def test_the_store_holds_no_transcript_text(home, one_sent_one_new):
    assert not any(text in store_of(home).read_bytes() for text in (b"turn 0.0", b"make check", b"It is."))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "is damaged"),
        (lambda data: b"not a database" * 100, "is damaged"),
        (lambda data: data[:5000], "is damaged"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "is damaged"),
        (lambda data: data[:60] + (999).to_bytes(4) + data[64:], "newer release"),
        # This byte makes SQLite open the file read-only, as permissions do for anyone but root.
        (lambda data: data[:18] + b"\x03" + data[19:], "readonly"),
    ],
    ids=["empty", "garbage", "cut", "overwritten", "newer", "read-only"],
)
def test_an_unusable_store_is_named_and_left_alone(home, backend, one_sent_one_new, damage, words):
    store = store_of(home)
    healthy = store.read_bytes()
    store.write_bytes(damage(healthy))
    result = home.backfill(backend)
    assert (result.code, len(backend.requests)) == (1, 1)
    assert words in result.err
    assert str(store) in result.err
    assert store.read_bytes() == damage(healthy)
    store.write_bytes(healthy)
    for leftover in home.state.glob("*.sqlite3-*"):
        leftover.unlink()
    assert home.backfill(backend).counts == {"exported": 1, "unchanged": 1}


def test_a_state_folder_that_cannot_be_made_sends_nothing(home, backend):
    session = turns(home)
    result = home.backfill(backend, GROVE_REPLAY_STATE_DIR=session.path / "state")
    assert (result.code, backend.requests) == (1, [])
    assert "GROVE_REPLAY_STATE_DIR" in result.err


@pytest.mark.parametrize("room", [0, 20_000, 70_000, 130_000])
def test_a_full_disk_fails_the_run_and_loses_nothing(home, backend, room):
    turns(home, 250)
    result = run_on_small_disk(home, room, "backfill", "--endpoint", backend.url)
    assert result.code == 1
    assert "free space" in result.err
    assert home.backfill(backend).code == 0
    assert set(ids(backend.spans())) == set(ids(faultless(home)))


def test_an_older_store_is_migrated_with_its_checkpoints(home, backend, one_sent_one_new, monkeypatch):
    current = len(schema.MIGRATIONS)
    monkeypatch.setattr(
        schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE traces ADD COLUMN later TEXT"]
    )
    for args, version in [(["--dry-run"], current), ([], current + 1)]:
        assert home.backfill(backend, *args).counts == {"exported": 1, "unchanged": 1}
        assert sql(home, "PRAGMA user_version") == [(version,)]
    assert sql(home, "SELECT later FROM traces") == [(None,), (None,)]


def test_a_migration_that_fails_changes_nothing(home, backend, one_sent_one_new, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "DELETE FROM traces; DROP TABLE absent"])
        assert home.backfill(backend).code == 1
    assert home.backfill(backend).counts == {"exported": 1, "unchanged": 1}


@pytest.mark.parametrize("change", ["UPDATE memos SET memo = x'00'", "UPDATE files SET transcript = x'00'"])
def test_an_unreadable_cache_costs_only_time(home, backend, change):
    turns(home)
    home.backfill(backend)
    sql(home, change)
    assert home.backfill(backend).counts == {"unchanged": 1}
