import pytest
from support import showcase
from support.home import SAMPLES
from support.replay import replay


@pytest.mark.parametrize("sample", ["claude/showcase.jsonl", "codex"])
def test_a_sample_shows_what_its_readme_says(home, backend, sample):
    spans = replay(home, backend, SAMPLES / sample)
    assert spans.roots.each("grove.turn.outcome") == ["completed"] * 3
    assert spans.calls.each("grove.shell.exit_code").count(1) == 1
    places = [(agent["grove.agent.depth"], agent["grove.agent.attachment"]) for agent in spans.agents]
    assert places == [(1, "spawn_tool"), (2, "spawn_tool"), (1, "turn_window")]


@pytest.mark.parametrize("sample", ["claude/showcase.jsonl", "codex"])
def test_session_replays_a_sample_into_a_folder(home, sample):
    result = home.call("session", SAMPLES / sample, "--out", "traces", "--json")
    assert (result.code, result.counts) == (0, {"exported": 3})
    assert len(list((home.path / "traces").rglob("*.jsonl"))) == 1


def test_the_samples_are_what_their_script_writes(tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json*")}

    showcase.write(tmp_path / "samples")
    assert contents(tmp_path / "samples") == contents(SAMPLES)
