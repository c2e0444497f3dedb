"""`status` shows where things stand, and changes nothing."""

from datetime import datetime

import pytest
from support.backend import Reply
from support.claude import LONG_AGO
from support.delivery import files_under, rewrite, store_of, turns
from support.home import DAY
from support.langfuse import Langfuse


def status(home, backend, *args, **options):
    return home.call("status", "--endpoint", backend.url, *args, **options)


def test_a_new_home_has_a_status_and_stays_empty(home):
    result = home.call("status")
    assert result.code == 0
    assert f"destination     {home.archive}  (the default)" in result.out
    assert "last good run   never" in result.out
    assert not list(home.path.iterdir())


def test_each_setting_says_where_it_came_from(home, backend):
    home.configure('user = "ada"\ntags = ["stored"]\nproxy = "http://ada:sesame@proxy.invalid:3128"')
    result = status(home, backend, "--json", GROVE_REPLAY_TAG="night")
    settings = {name: (it["value"], it["source"]) for name, it in result.json["settings"].items()}
    assert settings["destination"] == (f"{backend.url}/v1/traces", "--endpoint")
    assert settings["user"] == ("ada", str(home.config))
    assert settings["tags"] == (["night"], "GROVE_REPLAY_TAG")
    assert settings["content"] == ("all", "the default")
    assert settings["proxy"][0] == "proxy.invalid:3128"


def test_every_trace_that_needs_attention_has_its_reason(home, backend):
    now = LONG_AGO + 600
    session = turns(home, 2)
    home.backfill(backend, now=now)
    rewrite(session, "turn 0.1", "edited")
    session.turn()
    backend.answer = lambda _: Reply(403)
    home.backfill(backend, now=now + 60)
    session.turn()
    session.user("Bake.")
    session.use("Bash", command="bake")
    before, requests = files_under(home.path), len(backend.requests)
    result = status(home, backend, "--json", now=now + 120)
    assert result.counts == {"sent": 2, "unsent": 1, "pending": 1, "degraded": 1, "failed": 1}
    reasons = {it["status"]: it["reason"] for it in result.json["attention"]}
    assert "transcript changed" in reasons["degraded"]
    assert "403" in reasons["failed"]
    assert reasons["pending"]
    assert datetime.fromisoformat(result.json["last_good_run"]).timestamp() == now
    words = status(home, backend, now=now + 120).out
    assert all(reason in words for reason in reasons.values())
    assert (files_under(home.path), len(backend.requests)) == (before, requests)


@pytest.mark.parametrize(("age", "left"), [(10, []), (25, [5]), (40, [0])])
def test_unsent_transcripts_near_the_clean_up_are_listed(home, backend, age, left):
    turns(home)
    now = LONG_AGO + age * DAY + 60
    assert [it["days_left"] for it in status(home, backend, "--json", now=now).json["expiring"]] == left
    home.backfill(backend)
    assert status(home, backend, "--json", now=now).json["expiring"] == []


@pytest.mark.parametrize(("answer", "code", "connection"), [(200, 0, "ok"), (401, 1, "failed")])
def test_check_tries_the_connection_without_a_span(home, backend, answer, code, connection):
    turns(home)
    backend.answer = lambda request: backend.keep(request) and Reply(answer)
    result = status(home, backend, "--check", "--json")
    assert (result.code, result.json["connection"], result.counts) == (code, connection, {"unsent": 1})
    assert (len(backend.requests), backend.spans()) == (1, [])


def test_check_finds_a_langfuse_that_cannot_be_read(home):
    with Langfuse() as langfuse:
        assert home.call("status", "--langfuse", "--check", **langfuse.variables()).code == 0
        langfuse.answer = lambda it: Reply(403) if "observations" in it.path else langfuse.serve(it)
        assert home.call("status", "--langfuse", "--check", **langfuse.variables()).code == 1


def test_a_damaged_store_is_not_blamed_on_the_connection(home, backend):
    home.backfill(backend)
    store_of(home).write_bytes(b"")
    result = status(home, backend, "--check", "--json")
    assert (result.code, result.json["connection"]) == (1, "ok")
    assert "is damaged" in result.json["errors"][0]


def test_a_context_trace_is_no_session_and_puts_off_no_clean_up(home, backend):
    turns(home, cwd=str(home.path))
    home.call("context", "--title", "Rye")
    (expiring,) = home.call("status", "--json").json["expiring"]
    assert (expiring["unsent"], expiring["days_left"]) == (1, 0)
    assert home.backfill(backend).json["sessions"] == 1


def test_a_first_backfill_to_a_backend_points_to_the_archive(home, backend):
    turns(home)
    home.call("backfill")
    assert f"backfill {home.archive}" in home.backfill(backend).json["notes"][0]
    assert home.backfill(backend).json["notes"] == []


def test_an_outage_is_one_line(home, backend):
    turns(home, 8), turns(home, seed=1)
    backend.answer = lambda _: Reply(403)
    home.backfill(backend)
    (line,) = [line for line in status(home, backend).out.splitlines() if "403" in line]
    assert "9 failed turns" in line and "2 sessions" in line
