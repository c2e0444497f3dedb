"""Large input is read whole, and input past a limit is refused by name."""

import pytest
from support import claude, large
from support.replay import replay, send

from grove_replay.transcripts import jsonl

# Its square is past the number of prompt pairs that are ever compared one by one.
MANY = 1100


@pytest.mark.parametrize("write", [large.turns, large.calls])
def test_many_calls_all_arrive(home, backend, write):
    write(home.claude, MANY)
    assert len(replay(home, backend).calls) == MANY


@pytest.mark.parametrize("shape", [{"sidecars": True}, {}, {"same_prompt": True}])
def test_many_agents_in_one_turn_each_find_their_call(home, backend, shape):
    large.agents(home.claude, MANY, **shape)
    agents = replay(home, backend).agents
    assert agents.each("grove.agent.attachment") == ["spawn_tool"] * MANY
    assert len({agent.parent for agent in agents}) == MANY


def test_a_line_of_21_megabytes_is_read(home, backend):
    claude.session(home.claude).turn(output="ok " * 7_000_000)
    assert replay(home, backend).calls.each("grove.shell.result") == ["truncated"]


def test_a_line_past_the_limit_costs_only_itself(home, backend, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 2**20)
    claude.session(home.claude).turn(output="x" * 2**21)
    result, spans = send(home, backend)
    (problem,) = result.json["problems"]
    assert (problem["line"], problem["message"]) == (3, "skipped: the line is longer than 1 MiB")
    assert spans.roots.each("output.value") == ["It is."]


def test_a_sidecar_past_the_limit_is_ignored(home, backend):
    claude.session(home.claude).agent(description="x" * 2**20).turn()
    result, spans = send(home, backend)
    assert [problem["message"] for problem in result.json["problems"]] == ["ignored: longer than 1 MiB"]
    assert len(spans.agents) == 1


def test_endless_damage_is_summed_up_and_read_past(home, backend):
    main = claude.session(home.claude)
    main.turn()
    main.path.write_bytes(main.path.read_bytes() + b"junk\n" * 2000)
    main.turn()
    result, spans = send(home, backend)
    assert (len(result.json["problems"]), len(spans.roots)) == (501, 2)
    assert "more than 500 problems" in result.json["problems"][-1]["message"]
