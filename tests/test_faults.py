"""Whatever a backend or the way to it does, a trace counts as sent only once it was accepted."""

import socket
import ssl
import threading
import time
from email.utils import formatdate
from itertools import count

import pytest
import trustme
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from support import claude
from support.backend import Backend, Reply
from support.delivery import faultless, ids, large_turn, prompts, turns
from support.proxy import FAR_HOST, Proxy, from_afar

from grove_replay.delivery.patience import Patience

HTML, JSON = {"Content-Type": "text/html"}, {"Content-Type": "application/json"}
IMPATIENT = "patience = 0.2\n"


def partial_success(rejected):
    outcome = {"rejected_spans": rejected, "error_message": "too old"}
    return Reply(body=ExportTraceServiceResponse(partial_success=outcome).SerializeToString())


def answer_first(backend, *replies):
    waiting = list(replies)
    backend.answer = lambda request: waiting.pop(0) if waiting else backend.keep(request)


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Reply(200, b"<form>Sign in</form>", HTML), "login page"),
        (Reply(200, b"", HTML), "login page"),
        (Reply(200, b'{"error": "no such tenant"}', JSON), "not an OTLP acceptance"),
        (Reply(200, b"\xff\xff\xff"), "not an OTLP acceptance"),
        (Reply(302, headers={"Location": "/login?next=secret"}), "redirects to /login,"),
        (Reply(307, headers={"Location": "/v1/traces"}), "not followed"),
        (
            Reply(400, Status(code=3, message="a span has a name that is too long").SerializeToString()),
            "(a span has",
        ),
        (Reply(401, b'{"message": "bad \\u001b[2Jkey"}', JSON), "(bad [2Jkey). Check the key"),
        (Reply(403), "quota"),
        (Reply(404), "Check the URL"),
        (Reply(413), "--max-text"),
        (Reply(415), "protobuf"),
        (Reply(429), "rate limit"),
        (Reply(429, headers={"Retry-After": 3600}), "asks to wait 3600 s"),
        (Reply(500), "answered 500"),
        (Reply(502), "answered 502"),
        (Reply(503), "overloaded"),
        (Reply(504), "answered 504"),
        (Reply(None), "hung up"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.status,
)
def test_a_fault_fails_the_run_and_the_next_one_delivers(home, backend, reply, advice):
    turns(home, 2)
    home.configure(IMPATIENT)
    backend.answer = lambda _: reply
    result = home.backfill(backend)
    assert (result.code, result.counts) == (1, {"failed": 2})
    assert advice in result.err
    assert {request.path for request in backend.requests} == {"/v1/traces"}
    backend.answer = backend.keep
    assert home.backfill(backend).counts == {"exported": 2}
    assert prompts(backend) == ["turn 0.0", "turn 0.1"]


@pytest.mark.parametrize(
    "reply",
    [Reply(202), Reply(204, headers={}), Reply(200, b'{"partialSuccess": {}}', JSON), partial_success(0)],
)
def test_every_form_of_acceptance_counts(home, backend, reply):
    turns(home)
    backend.answer = lambda _: reply
    assert home.backfill(backend).counts == {"exported": 1}


@pytest.mark.parametrize("status", [429, 502, 503, 504, None])
def test_a_passing_fault_is_retried_with_the_same_spans(home, backend, status):
    turns(home)
    answer_first(backend, Reply(status))
    assert home.backfill(backend).counts == {"exported": 1}
    first, second = backend.requests
    assert first.payload == second.payload


@pytest.mark.parametrize("status", [401, 500])
def test_what_otlp_forbids_retrying_waits_for_the_next_run(home, backend, status):
    turns(home)
    answer_first(backend, Reply(status))
    assert (home.backfill(backend).code, len(backend.requests)) == (1, 1)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_sat_out_even_past_the_patience(home, backend, as_date):
    turns(home)
    home.configure(IMPATIENT)
    opens = []

    def answer(request):
        opens.append(int(time.time()) + 2 if as_date else time.time() + 1)
        if time.time() >= opens[0] - 0.05:
            return backend.keep(request)
        return Reply(429, headers={"Retry-After": formatdate(opens[0], usegmt=True) if as_date else 1})

    backend.answer = answer
    assert (home.backfill(backend).counts, len(backend.requests)) == ({"exported": 1}, 2)


def test_only_one_long_wait_is_sat_out(home, backend):
    turns(home)
    home.configure("patience = 1")
    answer_first(backend, Reply(429, headers={"Retry-After": 1}), Reply(429, headers={"Retry-After": 60}))
    result = home.backfill(backend)
    assert (result.code, result.counts) == (1, {"failed": 1})


def test_a_slow_failure_does_not_end_a_run_that_gets_on():
    patience = Patience(30)
    patience.progress()
    assert patience.setback("It timed out.", began=time.monotonic() - 31) > 0


def test_a_backend_that_never_answers_is_given_up(home, backend):
    turns(home)
    home.configure(IMPATIENT)
    over = threading.Event()
    backend.answer = lambda _: over.wait() and Reply(None)
    result = home.backfill(backend)
    over.set()
    assert (result.code, result.counts) == (1, {"failed": 1})
    assert "did not answer in time" in result.err


def test_a_closed_port_says_what_to_check(home):
    turns(home)
    home.configure(IMPATIENT)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = home.call("backfill", "--endpoint", f"http://127.0.0.1:{reserved.getsockname()[1]}")
    assert result.code == 1
    assert "that the backend is running" in result.err


@pytest.mark.parametrize(
    "reply",
    [
        partial_success(1),
        Reply(200, b'{"partialSuccess":{"rejectedSpans":"1","errorMessage":"too old"}}', JSON),
    ],
)
def test_a_partial_success_fails_once_and_is_resent_only_on_request(home, backend, reply):
    turns(home)
    answer_first(backend, reply)
    first, second = home.backfill(backend), home.backfill(backend)
    assert (first.code, first.counts, second.code, second.counts) == (1, {"refused": 1}, 0, {"refused": 1})
    assert "too old" in first.err
    assert len(backend.requests) == 1
    assert home.backfill(backend, "--retry-refused").counts == {"exported": 1}


@pytest.mark.parametrize("status", [400, 413])
def test_a_trace_that_is_rejected_blocks_no_other(home, backend, status):
    session = turns(home, 5)
    session.turn("poison")
    session.turn("turn 0.5")
    backend.answer = lambda request: Reply(status) if b"poison" in request.payload else backend.keep(request)
    result = home.backfill(backend)
    assert (result.code, result.counts) == (1, {"exported": 6, "failed": 1})
    assert prompts(backend) == [f"turn 0.{number}" for number in range(6)]
    backend.answer = backend.keep
    assert home.backfill(backend).counts == {"exported": 1, "unchanged": 6}
    assert ids(backend.spans()) == ids(faultless(home))


def test_requests_shrink_to_the_backends_limit(home, backend):
    large_turn(turns(home, 10), calls=20)
    backend.answer = lambda request: Reply(413) if len(request.payload) > 50_000 else backend.keep(request)
    assert home.backfill(backend).counts == {"exported": 11}
    assert ids(backend.spans()) == ids(faultless(home))


def test_a_trace_over_4_mb_goes_in_parts_and_resumes(home, backend):
    large_turn(claude.session(home.claude))
    numbers = count()
    backend.answer = lambda request: Reply(500) if next(numbers) == 1 else backend.keep(request)
    assert home.backfill(backend).counts == {"failed": 1}
    assert home.backfill(backend).counts == {"exported": 1}
    sizes = [len(request.payload) for request in backend.kept]
    assert max(sizes) <= 4_000_000 < sum(sizes)
    assert ids(backend.spans()) == ids(faultless(home))


def test_a_large_resource_counts_towards_a_requests_limit(home, backend):
    for seed in range(12):
        large_turn(turns(home, 0, seed), calls=20)
    resource = ",".join(f"key{number}={'x' * 10_000}" for number in range(60))
    result = home.call("backfill", OTEL_EXPORTER_OTLP_ENDPOINT=backend.url, OTEL_RESOURCE_ATTRIBUTES=resource)
    assert result.code == 0
    assert 3_500_000 < max(len(request.payload) for request in backend.kept) <= 4_000_000


@pytest.fixture
def authority(home):
    made = trustme.CA()
    made.cert_pem.write_to_path(home.path / "ca.pem")
    return made


def tls_for(authority, host="127.0.0.1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    return context


@pytest.mark.parametrize("way", ["ca_file", "SSL_CERT_FILE", "OTEL_EXPORTER_OTLP_CERTIFICATE"])
def test_an_in_house_certificate_works_once_trusted(home, authority, way):
    turns(home)
    with Backend(tls_for(authority)) as backend:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
        refused = home.call("backfill", **env)
        assert (refused.code, backend.requests) == (1, [])
        assert "`ca_file`" in refused.err
        if way == "ca_file":
            home.configure(f'ca_file = "{home.path}/ca.pem"')
        else:
            env[way] = home.path / "ca.pem"
        assert home.call("backfill", "--json", **env).counts == {"exported": 1}


def test_a_certificate_for_another_host_is_refused(home, authority):
    turns(home)
    with Backend(tls_for(authority, "other.invalid")) as backend:
        result = home.backfill(backend, SSL_CERT_FILE=home.path / "ca.pem")
    assert (result.code, backend.requests) == (1, [])
    assert "host name that it was issued for" in result.err


def test_a_client_certificate_is_presented(home, authority):
    turns(home)
    authority.issue_cert("client.invalid").private_key_and_cert_chain_pem.write_to_path(home.path / "me.pem")
    tls = tls_for(authority)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    with Backend(tls) as backend:
        env = {"ENDPOINT": backend.url, "CERTIFICATE": "ca.pem", "CLIENT_CERTIFICATE": "me.pem"}
        result = home.call("backfill", "--json", **{f"OTEL_EXPORTER_OTLP_{k}": v for k, v in env.items()})
    assert result.counts == {"exported": 1}


def test_a_missing_certificate_file_is_named(home, authority):
    turns(home)
    home.configure('ca_file = "absent.pem"')
    with Backend(tls_for(authority)) as backend:
        result = home.backfill(backend)
    assert result.code == 2
    assert str(home.config.with_name("absent.pem")) in result.err


def test_https_to_a_plain_port_suggests_http(home, backend):
    turns(home)
    result = home.call("backfill", "--endpoint", backend.url.replace("http:", "https:"))
    assert result.code == 1
    assert "http://" in result.err


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(("password", "code"), [("open-sesame", 0), ("wrong-sesame", 1)])
def test_a_proxy_is_used_with_its_own_credentials(home, authority, scheme, password, code):
    turns(home)
    tls = tls_for(authority, FAR_HOST) if scheme == "https" else None
    with Backend(tls) as backend, Proxy(backend, login="ada:open-sesame") as proxy:
        env = {f"{scheme.upper()}_PROXY": f"http://ada:{password}@{proxy.address}", "SSL_CERT_FILE": "ca.pem"}
        result = home.call("backfill", "--endpoint", from_afar(backend), **env)
    assert (result.code, len(proxy.heads), len(backend.kept)) == (code, 1, 1 - code), result.err
    assert ("407" in result.err and "HTTPS_PROXY" in result.err) == bool(code)
    assert "sesame" not in result.out + result.err


@pytest.mark.parametrize("is_far", [True, False])
def test_no_proxy_and_loopback_go_direct(home, backend, is_far):
    turns(home)
    with Proxy(backend) as proxy:
        url = from_afar(backend) if is_far else backend.url
        home.call("backfill", "--endpoint", url, HTTP_PROXY=f"http://{proxy.address}", NO_PROXY=FAR_HOST)
    assert (proxy.heads, len(backend.kept)) == ([], 1)


@pytest.mark.parametrize("form", ["http:/ada:sesame@{}", "http://ada:sesame@{}x", "socks5://ada:sesame@{}"])
def test_an_unusable_proxy_is_reported_without_its_password(home, backend, form):
    turns(home)
    with Proxy(backend) as proxy:
        result = home.call(
            "backfill", "--endpoint", from_afar(backend), HTTP_PROXY=form.format(proxy.address)
        )
    assert (result.code, backend.requests) == (1, [])
    assert "HTTP_PROXY" in result.err
    assert "sesame" not in result.err
