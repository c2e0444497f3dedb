"""The Python API."""

import subprocess
import sys
import time

import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import claude
from support.backend import Backend, Reply
from support.home import SAMPLES

import grove_replay


def test_the_sdks_exporter_sends_what_the_command_sends(home, backend):
    traces = grove_replay.read(SAMPLES, user="ada", tags=["demo"], attributes={"team": "pastry"})
    count = grove_replay.export(traces, OTLPSpanExporter(f"{backend.url}/v1/traces"))
    with Backend() as direct:
        home.backfill(direct, SAMPLES, "--user", "ada", "--tag", "demo", "--attr", "team=pastry")
    assert count == len(direct.spans()) > 20
    assert {span.id: span for span in backend.spans()} == {span.id: span for span in direct.spans()}


def test_a_trace_lists_its_root_first_and_parents_before_children():
    for trace in grove_replay.read(SAMPLES):
        ids = ["", *(span.span_id for span in trace.spans)]
        assert all(span.parent_id in ids[: position + 1] for position, span in enumerate(trace.spans))
        assert trace.spans[0].attributes["gen_ai.conversation.id"] == trace.session


def test_an_open_turn_comes_only_when_asked_for(home):
    session = claude.session(home.claude, start=time.time() - 60)
    session.turn()
    session.user("And now?")
    assert [trace.ready for trace in grove_replay.read(session.path)] == [True]
    assert [trace.ready for trace in grove_replay.read(str(session.path), include_open=True)] == [True, False]


def test_it_masks_by_default_and_stores_nothing(home):
    session = claude.session(home.claude)
    session.turn(prompt="ghp_" + "q7Rt2Wx9Lm4Z" * 3)
    (trace,) = grove_replay.read(session.path)
    assert trace.spans[0].attributes["input.value"] == "[REDACTED:github-token]"
    assert [path.name for path in home.path.iterdir()] == [".claude"]


def test_damage_is_a_warning_or_goes_to_the_callback(home):
    session = claude.session(home.claude)
    session.turn()
    with session.path.open("a") as file:
        file.write("{broken\n")
    with pytest.warns(grove_replay.TranscriptWarning, match=r"\.jsonl:5: skipped"):
        assert len(list(grove_replay.read(session.path))) == 1
    problems = []
    list(grove_replay.read(session.path, on_problem=problems.append))
    assert [(problem.path, problem.line) for problem in problems] == [(str(session.path), 5)]


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "nowhere"},
        {"content": "some"},
        {"max_text": 5},
        {"attributes": {"gen_ai.agent.id": "x"}},
        {"redact_patterns": ["("]},
        {"redact_patterns": "loaf"},
        {"tags": "night"},
        {"user": "\udcff"},
    ],
)
def test_a_wrong_argument_raises_at_the_call(arguments):
    with pytest.raises(grove_replay.UsageError):
        grove_replay.read(**{"path": SAMPLES} | arguments)


def test_an_exporters_failure_raises(backend):
    backend.answer = lambda request: Reply(401)
    with pytest.raises(grove_replay.ExportError):
        grove_replay.export(grove_replay.read(SAMPLES), OTLPSpanExporter(f"{backend.url}/v1/traces"))


def test_a_long_session_goes_in_batches(home):
    class Counting(InMemorySpanExporter):
        batches = 0

        def export(self, spans):
            self.batches += 1
            return super().export(spans)

    session = claude.session(home.claude)
    for _ in range(100):
        session.turn(output="flour " * 3000)
    exporter = Counting()
    assert (
        grove_replay.export(grove_replay.read(session.path), exporter, resource={"service.name": "mine"})
        == 400
    )
    spans = exporter.get_finished_spans()
    assert (len(spans), spans[0].resource.attributes["service.name"], exporter.batches > 1) == (
        400,
        "mine",
        True,
    )


def test_every_public_name_exists_but_loads_on_first_use():
    assert all(hasattr(grove_replay, name) for name in grove_replay.__all__)
    code = (
        "import sys, grove_replay; print([name for name in sys.modules if name.startswith('grove_replay.')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
