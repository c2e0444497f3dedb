"""Langfuse keeps duplicates, so it gets only what it lacks. It is a stand-in here."""

import os
import shutil
import signal
import time

import pytest
from support.backend import Reply
from support.claude import LONG_AGO
from support.delivery import faultless, ids, large_turn, prompts, turns
from support.home import DAY, Home, finish
from support.langfuse import INGESTION, Langfuse, answer_json

from grove_replay.delivery.remote import Remote
from grove_replay.settings import Options, resolve

LATER = 600


@pytest.fixture(params=[3, 4], ids=["v3", "v4"])
def langfuse(request):
    with Langfuse(request.param) as running:
        yield running


def backfill(home, langfuse, *args, now=None, **keys):
    return home.call(
        "backfill", "--langfuse", "--json", "--jobs", 1, *args, now=now, **langfuse.variables(**keys)
    )


def on_sends(langfuse, answer):
    langfuse.answer = lambda request: answer(request) if request.method == "POST" else langfuse.serve(request)


def test_it_is_asked_first_and_sent_to_in_its_own_terms(home, langfuse):
    turns(home, 2)
    assert backfill(home, langfuse).counts == {"exported": 2}
    *_, read, send = langfuse.requests
    assert (read, send.path) == (langfuse.reads()[-1], INGESTION)
    assert send.headers["x-langfuse-ingestion-version"] == "4"
    langfuse.requests.clear()
    assert (backfill(home, langfuse).counts, langfuse.requests) == ({"unchanged": 2}, [])


def test_its_endpoint_is_langfuse_however_it_is_given(home, langfuse):
    turns(home)
    backfill(home, langfuse)
    shutil.rmtree(home.state)
    result = home.call(
        "backfill", "--json", "--endpoint", f"{langfuse.url}/api/public/otel", **langfuse.variables()
    )
    assert (result.counts, len(langfuse.kept)) == ({"unchanged": 1}, 1)


def test_a_destination_is_a_project_not_a_key(home, langfuse):
    turns(home)
    langfuse.projects |= {("pk-rotated", "sk-rotated"): "bakery", ("pk-mill", "sk-mill"): "mill"}
    backfill(home, langfuse)
    reads = len(langfuse.reads())
    assert backfill(home, langfuse, public="pk-rotated", secret="sk-rotated").counts == {"unchanged": 1}
    assert len(langfuse.reads()) == reads
    assert backfill(home, langfuse, public="pk-mill", secret="sk-mill").counts == {"exported": 1}
    assert ids(langfuse.spans("mill")) == ids(langfuse.spans("bakery"))


def test_a_second_machine_doubles_nothing(home, langfuse, tmp_path):
    session, other = turns(home, 3), Home(tmp_path / "other")
    large_turn(session, calls=60)
    langfuse.page_size = 50
    backfill(home, langfuse)
    session.turn()
    langfuse.lose(lambda span: span.name.endswith("Bash"))
    shutil.copytree(home.claude, other.claude)
    assert backfill(other, langfuse).counts == {"exported": 4, "unchanged": 1}
    assert backfill(home, langfuse).counts == {"unchanged": 5}
    assert ids(langfuse.spans()) == ids(faultless(home))


def test_version_4_is_asked_about_many_traces_at_once(home):
    turns(home, 150)
    with Langfuse() as langfuse:
        assert backfill(home, langfuse).counts == {"exported": 150}
    assert len(langfuse.reads()) == 2
    assert max(len(read.path) for read in langfuse.reads()) < 8000


def test_a_version_3_that_has_not_implemented_v2_is_read_the_old_way(home):
    turns(home)
    with Langfuse(3) as langfuse:
        langfuse.answer = lambda it: answer_json({}, 501) if "/v2/" in it.path else langfuse.serve(it)
        backfill(home, langfuse)
        shutil.rmtree(home.state)
        assert backfill(home, langfuse).counts == {"unchanged": 1}


def test_reading_outlasts_the_rate_limit(home):
    turns(home, 3)
    with Langfuse(page_size=4) as langfuse:
        backfill(home, langfuse)
        shutil.rmtree(home.state)
        home.configure("patience = 0.2")
        langfuse.rate_limit = (1, 1)
        assert backfill(home, langfuse).counts == {"unchanged": 3}
    assert (langfuse.throttled > 0, len(langfuse.kept)) == (True, 1)


@pytest.mark.parametrize(
    "reply", [Reply(500), Reply(403), Reply(200, b"<form>", {"Content-Type": "text/html"})]
)
def test_nothing_is_sent_while_it_cannot_be_asked(home, langfuse, reply):
    turns(home)
    langfuse.answer = lambda request: reply if "observations" in request.path else langfuse.serve(request)
    result = backfill(home, langfuse)
    assert (result.code, result.counts, langfuse.kept) == (1, {"failed": 1}, [])


def test_a_proxy_that_passes_only_otlp_still_gets_traces(home, langfuse):
    turns(home)
    langfuse.answer = lambda request: langfuse.serve(request) if request.path == INGESTION else Reply(404)
    assert [backfill(home, langfuse).counts for _ in range(2)] == [{"exported": 1}, {"unchanged": 1}]


def test_a_passing_404_does_not_end_read_back(home, langfuse):
    remote = Remote(resolve(Options(langfuse=True), langfuse.variables()))
    langfuse.answer = lambda _: Reply(404)
    assert remote.langfuse.held(["ab" * 16]) is None
    langfuse.answer = langfuse.serve
    assert remote.langfuse.held(["ab" * 16]) == {"ab" * 16: set()}


def test_wrong_keys_are_reported(home, langfuse):
    turns(home)
    result = backfill(home, langfuse, secret="sk-lf-mistyped")
    assert result.code == 1
    assert "Check the key" in result.err


def test_a_lost_answer_is_settled_by_reading(home, langfuse):
    turns(home)
    on_sends(langfuse, lambda request: langfuse.serve(request) and Reply(None))
    assert (backfill(home, langfuse).counts, len(langfuse.kept)) == ({"exported": 1}, 1)


@pytest.mark.parametrize("status", [500, 504, None])
@pytest.mark.parametrize("stored", [False, True])
def test_a_trace_in_doubt_waits_out_the_lag(home, status, stored):
    turns(home)
    home.configure("patience = 0.1")
    with Langfuse(lags=True) as langfuse:
        on_sends(langfuse, lambda request: (stored and langfuse.serve(request), Reply(status))[1])
        assert backfill(home, langfuse).counts == {"failed": 1}
        langfuse.answer = langfuse.serve
        assert backfill(home, langfuse).counts == {"pending": 1}
        langfuse.ingest()
        assert backfill(home, langfuse, now=time.time() + LATER).counts == {
            "unchanged" if stored else "exported": 1
        }
    assert ids(langfuse.spans()) == ids(faultless(home))


def test_a_moving_window_leaves_no_gap_if_it_is_down_at_the_first_run(home, langfuse):
    turns(home)
    langfuse.answer = lambda _: Reply(500)
    assert backfill(home, langfuse, "--since", "1h", now=LONG_AGO + 60).code == 1
    langfuse.answer = langfuse.serve
    backfill(home, langfuse, "--since", "1h", now=LONG_AGO + DAY)
    assert prompts(langfuse) == ["turn 0.0"]


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
def test_ten_kills_and_a_deleted_store_leave_every_span_once(home, langfuse):
    langfuse.lags = True
    now = time.time()
    for kill in range(10):
        large_turn(turns(home, 2, seed=kill), calls=3)
        # In turn: as it reads, before a request is stored, and after one is.
        method, stores = [("GET", False), ("POST", False), ("POST", True)][kill % 3]

        def answer(request, method=method, stores=stores):
            if request.method != method:
                return langfuse.serve(request)
            if stores:
                langfuse.serve(request)
            os.killpg(process.pid, signal.SIGKILL)  # noqa: B023
            return Reply(None)

        langfuse.answer = answer
        process = home.start("backfill", "--langfuse", "--jobs", 1, now=now, **langfuse.variables())
        assert finish(process).code == -signal.SIGKILL
        if kill % 4 == 3:
            langfuse.ingest()
            now += LATER
        if kill == 7:
            shutil.rmtree(home.state)
    langfuse.answer = langfuse.serve
    assert backfill(home, langfuse, now=now).counts["pending"]
    langfuse.ingest()
    assert backfill(home, langfuse, now=now + LATER).code == 0
    assert ids(langfuse.spans()) == ids(faultless(home))
