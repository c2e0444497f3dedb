"""`verify` compares the checkpoints with what is really there, and mends only what never arrived."""

import shutil
import time

import pytest
from support.backend import Reply
from support.claude import LONG_AGO
from support.delivery import archived, faultless, ids, rewrite, turns
from support.home import DAY
from support.langfuse import Langfuse

REPAIR = ("--repair", "--since", "2026-01-01")


@pytest.fixture
def langfuse():
    with Langfuse() as running:
        yield running


@pytest.fixture
def session(home, langfuse):
    """Three turns that were sent."""
    made = turns(home, 3)
    home.call("backfill", "--langfuse", **langfuse.variables())
    return made


@pytest.fixture
def verify(home, langfuse):
    def call(*args, after=600):
        return home.call("verify", "--langfuse", *args, now=time.time() + after, **langfuse.variables())

    return call


def lose_a_call(langfuse):
    """Of the first turn."""
    trace = langfuse.roots()[0].trace
    langfuse.lose(lambda span: span.trace == trace and span.operation == "execute_tool")
    return trace


def test_all_is_well(verify, langfuse, session):
    assert verify().out == f"Checked 3 traces in {langfuse.url}/api/public/otel/v1/traces: 3 complete\n"
    quiet = verify("--quiet")
    assert (quiet.code, quiet.out, quiet.err) == (0, "", "")


def test_a_gap_is_named_and_left_without_repair(verify, langfuse, session):
    trace = lose_a_call(langfuse)
    result = verify("--quiet")
    assert (result.code, len(langfuse.kept)) == (1, 1)
    assert f"Trace {trace} of session {session.id[:13]} lacks 1 of 4 spans" in result.out


def test_repair_sends_just_the_missing_spans(home, verify, langfuse, session):
    whole = ids(faultless(home))
    lose_a_call(langfuse)
    session.turn("never sent")
    result = verify("--json", *REPAIR)
    assert (result.code, result.counts, result.json["spans_sent"]) == (0, {"complete": 2, "repaired": 1}, 1)
    assert ids(langfuse.spans()) == whole
    assert verify("--json").counts == {"complete": 3}


def test_repair_needs_since(verify, session):
    result = verify("--repair")
    assert result.code == 2
    assert "--since" in result.err


def test_since_leaves_older_traces_alone(home, verify, langfuse, session):
    turns(home, seed=1, start=LONG_AGO + 10 * DAY)
    home.call("backfill", "--langfuse", **langfuse.variables())
    langfuse.lose(lambda span: True)
    assert verify("--json", "--repair", "--since", "2026-03-08").counts == {"repaired": 1}
    assert len(langfuse.spans()) == 4


def test_what_may_still_be_ingested_is_not_repaired(verify, langfuse, session):
    lose_a_call(langfuse)
    langfuse.lags = True
    counts = [verify("--json", *REPAIR, after=after).counts for after in (0, 600, 610)]
    assert counts == [{"complete": 2, verdict: 1} for verdict in ("ingesting", "repaired", "ingesting")]
    assert len(langfuse.queued) == 1


def test_a_trace_once_seen_complete_stays_deleted(verify, langfuse, session):
    verify()
    langfuse.lose(lambda span: True)
    result = verify("--json", *REPAIR)
    assert (result.code, result.counts, langfuse.spans()) == (0, {"deleted": 3}, [])


def test_a_degraded_trace_is_not_repaired(verify, langfuse, session):
    lose_a_call(langfuse)
    rewrite(session, "turn 0.0", "edited")
    result = verify(*REPAIR)
    assert (result.code, len(langfuse.kept)) == (1, 1)
    assert "degraded: its transcript changed" in result.out


def test_repair_can_be_told_where_the_transcripts_are(home, verify, langfuse, session):
    lose_a_call(langfuse)
    home.claude.rename(home.path / "moved")
    assert "its transcript was not found" in verify(*REPAIR).out
    assert verify("moved", "--json", *REPAIR).counts == {"complete": 2, "repaired": 1}


def test_a_span_that_turns_up_during_the_repair_is_not_sent(verify, langfuse, session):
    everything = list(langfuse.shown)
    lose_a_call(langfuse)

    def answer(request):
        reply, langfuse.shown = langfuse.serve(request), everything
        return reply

    langfuse.answer = answer
    result = verify("--json", *REPAIR)
    assert (result.code, result.counts, len(langfuse.kept)) == (0, {"complete": 3}, 1)


def test_a_repair_that_fails_leaves_the_trace_sent(home, verify, langfuse, session):
    lose_a_call(langfuse)
    langfuse.answer = lambda request: Reply(403) if request.method == "POST" else langfuse.serve(request)
    assert verify(*REPAIR).code == 1
    langfuse.answer = langfuse.serve
    assert home.call("backfill", "--langfuse", "--json", **langfuse.variables()).counts == {"unchanged": 3}
    assert verify("--json", *REPAIR, after=1200).counts == {"complete": 2, "repaired": 1}


def test_a_line_missing_from_the_archive_is_put_back(home):
    turns(home, 3)
    home.call("backfill")
    (file,) = home.archive.iterdir()
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[1:]))
    assert home.call("verify", "--json", *REPAIR).counts == {"complete": 2, "repaired": 1}
    assert archived(home.archive) == ids(faultless(home))
    shutil.rmtree(home.archive)
    assert "`backfill` writes it afresh" in home.call("verify", *REPAIR).err


@pytest.mark.parametrize("status", [404, 405])
def test_a_backend_that_cannot_be_read_says_so(home, backend, status):
    turns(home)
    home.backfill(backend)
    backend.answer = lambda _: Reply(status)
    result = home.call("verify", "--endpoint", backend.url)
    assert result.code == 2
    assert "cannot be read back" in result.err


def test_a_lost_destination_is_no_success(home, session):
    assert home.call("verify", "--quiet").code == 2
    assert "Nothing is recorded as sent" in home.call("verify").out


def test_it_says_how_many_traces_since_left_out(verify, session):
    assert "Not checked: 3 sent traces" in verify("--since", "1d").out


def test_a_repair_from_the_archive_needs_the_same_content_settings(home, verify, langfuse):
    made = turns(home)
    home.call("backfill")
    made.path.unlink()
    home.call("backfill", home.archive, "--langfuse", "--content", "none", **langfuse.variables())
    lose_a_call(langfuse)
    repair = (home.archive, "--json", "--repair", "--since", "2026-01-01")
    assert verify(*repair).counts == {"incomplete": 1}
    assert verify(*repair, "--content", "none").counts == {"repaired": 1}
