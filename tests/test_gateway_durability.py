"""Nothing that the gateway has acknowledged is lost."""

import json
import signal
import sqlite3
import threading
from contextlib import closing, suppress
from http.client import HTTPException

import pytest
from support.backend import Reply, spans_in
from support.gateway import request, serving, span
from support.langfuse import Langfuse
from support.waiting import eventually

from grove_replay.delivery import locks


def _archived(home):
    """The span ids of every line, each of which must be whole and of one trace."""
    ids = []
    for line in (line for path in home.archive.glob("*.jsonl") for line in path.read_text().splitlines()):
        spans = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        assert len({span["traceId"] for span in spans}) == 1
        ids += [span["spanId"] for span in spans]
    return ids


def _load(gateway, acknowledged):
    with suppress(OSError, HTTPException):
        while True:
            spans = [span() for _ in range(5)]
            if gateway.post(request(*spans))[0] == 200:
                acknowledged += [span["spanId"] for span in spans]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("remote", [True, False])
def test_a_signal_under_load_loses_nothing(home, backend, how, remote):
    options = ["--endpoint", backend.url] * remote
    acknowledged = []
    with serving(home, *options) as gateway:
        senders = [threading.Thread(target=_load, args=(gateway, acknowledged)) for _ in range(3)]
        for sender in senders:
            sender.start()
        eventually(lambda: len(acknowledged) > 300 and (backend.kept or home.archive.exists()))
        result = gateway.stop(how)
        for sender in senders:
            sender.join()
    if how == signal.SIGKILL:
        with serving(home, *options):
            pass
    else:
        assert result.code == 0
    arrived = [span.id for span in backend.spans()] if remote else _archived(home)
    assert set(acknowledged) <= set(arrived)
    if how == signal.SIGTERM or not remote:
        assert len(arrived) == len(set(arrived))


def test_a_full_queue_answers_503_until_the_backend_is_back(home, backend):
    backend.answer = lambda _: Reply(503)
    acknowledged = set()
    with serving(home, "--endpoint", backend.url, "--max-queue", 1) as gateway:
        for _ in range(50):
            spans = [span(attributes={"note": "word " * 3000}) for _ in range(10)]
            status, _, headers = gateway.post(request(*spans))
            if status != 200:
                break
            acknowledged |= {span["spanId"] for span in spans}
        assert (status, headers["Retry-After"]) == (503, "1")
        backend.answer = backend.keep
        eventually(lambda: gateway.post({})[0] == 200)
    assert {span.id for span in backend.spans()} == acknowledged


@pytest.mark.parametrize("status", [401, 500, 503, None])
def test_what_cannot_be_sent_waits_for_the_next_start(home, backend, status):
    home.configure("patience = 0.3")
    backend.answer = lambda _: Reply(status)
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span())
        result = gateway.stop()
    assert result.code == 1
    assert "1 span left" in result.err
    home.configure("")
    backend.answer = backend.keep
    with serving(home, "--endpoint", backend.url):
        pass
    assert len(backend.spans()) == 1


def test_sending_resumes_after_an_outage_longer_than_its_patience(home, backend):
    home.configure("patience = 0.3")
    backend.answer = lambda _: Reply(503)
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span())
        assert "stay in the queue" in gateway.process.stderr.readline()
        backend.answer = backend.keep
        eventually(backend.spans)
        gateway.stop()


def test_a_queue_belongs_to_its_destination(home, backend):
    home.configure("patience = 0.3")
    backend.answer = lambda _: Reply(503)
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span())
        gateway.stop()
    with serving(home):
        pass
    assert not _archived(home)


def test_a_span_that_the_backend_rejects_blocks_no_other(home, backend):
    def answer(request):
        return (
            Reply(400)
            if "bad" in [span.name for span in spans_in(request.payload)]
            else backend.keep(request)
        )

    backend.answer = answer
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(span("bad"), span("beside"))
        gateway.send(span("after"))
        assert "1 span left" in gateway.stop().err
    assert {span.name for span in backend.spans()} == {"beside", "after"}


def test_a_repeated_request_is_sent_once_and_leaves_no_checkpoint(home, backend):
    repeated = span()
    with serving(home, "--endpoint", backend.url) as gateway:
        gateway.send(repeated)
        eventually(backend.spans)
        gateway.send(repeated)
    assert len(backend.spans()) == 1
    for path in home.state.rglob("checkpoints.sqlite3"):
        with closing(sqlite3.connect(path)) as store:
            assert store.execute("SELECT count(*) FROM traces").fetchone() == (0,)


def test_langfuse_gets_no_second_copy_after_a_crash(home):
    with Langfuse() as langfuse:
        with serving(home, "--langfuse", **langfuse.variables()) as gateway:

            def crash_on_arrival(request):
                reply = langfuse.serve(request)
                if request.method == "POST":
                    gateway.process.kill()
                    gateway.process.wait()
                return reply

            langfuse.answer = crash_on_arrival
            with suppress(OSError, HTTPException):
                gateway.send(span())
            eventually(gateway.process.poll)
        langfuse.answer = langfuse.serve
        with serving(home, "--langfuse", **langfuse.variables()):
            pass
    assert len(langfuse.spans()) == 1


def test_new_spans_beside_an_archived_one_are_kept(home):
    root = span()
    child = span(traceId=root["traceId"], parentSpanId=root["spanId"])
    with serving(home) as gateway:
        gateway.send(root)
        gateway.send(root, child)
    assert _archived(home) == [root["spanId"], child["spanId"]]


def test_a_line_that_another_process_tore_costs_no_span(home):
    first, second = (span(attributes={"session.id": "s-1"}) for _ in range(2))
    path = home.archive / "otlp-s-1.jsonl"
    with serving(home) as gateway:
        gateway.send(first)
        eventually(lambda: path.exists() and path.read_bytes().endswith(b"\n"))
        with path.open("ab") as file:
            file.write(b'{"resourceSp')
        gateway.send(second)
    assert _archived(home) == [first["spanId"], second["spanId"]]


def test_it_waits_for_a_backfill_that_is_writing_the_archive(home):
    home.configure("patience = 0.5")
    with serving(home) as gateway, locks.exclusive(home.state / "destination-1.lock", wait=True):
        gateway.send(span())
        assert gateway.stop().code == 1
    assert not _archived(home)
    with serving(home):
        pass
    assert len(_archived(home)) == 1
