"""History that was collected in an archive goes to a backend as if from its transcripts."""

import shutil

import pytest
from support import claude
from support.backend import Backend
from support.home import SAMPLES


def by_id(backend):
    return sorted(backend.spans(), key=lambda span: span.id)


@pytest.fixture
def archived(home):
    assert home.call("backfill", SAMPLES).code == 0


@pytest.mark.parametrize("options", [(), ("--content", "messages", "--user", "ada", "--tag", "old")])
def test_it_gives_the_spans_that_the_transcripts_give(home, backend, archived, options):
    home.backfill(backend, home.archive, *options)
    with Backend() as direct:
        home.backfill(direct, SAMPLES, *options)
    assert len(direct.spans()) > 20
    assert by_id(backend) == by_id(direct)


@pytest.mark.parametrize("archive_first", [True, False])
def test_it_shares_checkpoints_with_the_transcripts(home, backend, archived, archive_first):
    first, second = (home.archive, SAMPLES) if archive_first else (SAMPLES, home.archive)
    exported = home.backfill(backend, first).counts["exported"]
    assert home.backfill(backend, second).counts == {"unchanged": exported}


def test_a_trace_in_both_is_sent_once(home, backend, archived):
    home.backfill(backend, home.archive, SAMPLES)
    ids = [span.id for span in backend.spans()]
    assert len(ids) == len(set(ids)) > 20


def test_the_window_and_the_exclusions_hold(home, backend):
    for seed, (cwd, day) in enumerate([("/work/a", 0), ("/work/a", 5), ("/work/private", 5)]):
        claude.session(home.claude, seed, claude.LONG_AGO + day * 86_400, cwd).turn(prompt=f"{cwd} {day}")
    home.call("backfill")
    shutil.rmtree(home.claude)
    home.configure('exclude = ["/work/private"]')
    home.backfill(backend, home.archive, "--since", "2026-03-04")
    assert [root["input.value"] for root in backend.roots()] == ["/work/a 5"]


def test_a_damaged_line_is_named_and_costs_only_itself(home, backend):
    session = claude.session(home.claude)
    for _ in range(3):
        session.turn()
    home.call("backfill")
    (file,) = home.archive.iterdir()
    first, second, third = file.read_bytes().splitlines()
    file.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([first, second[:500], b"", third]))
    report = home.backfill(backend, home.archive).json
    assert (report["traces"]["exported"], [problem["line"] for problem in report["problems"]]) == (2, [2])
