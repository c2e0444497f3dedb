"""The keys that grove-replay is given are masked in transcripts, and nothing else is taken for one."""

import pytest
from support import claude

KEY = "plainwordsforakey"


def output_sent(home, backend, *options, **env):
    claude.session(home.claude).turn(output=f"the word is {KEY}, it says")
    assert home.backfill(backend, *options, **env).code == 0
    (call,) = [span for span in backend.spans() if span.operation == "execute_tool"]
    return call.json("gen_ai.tool.call.result")["content"]


@pytest.mark.parametrize(
    ("config", "env"),
    [
        (f'endpoint = "http://127.0.0.1:1"\nheaders = {{ x-api-key = "{KEY}" }}', {}),
        (f'endpoint = "http://127.0.0.1:1?token={KEY}"', {}),
        (f'[langfuse]\npublic_key = "pk"\nsecret_key = "{KEY}"', {}),
        ("", {"LANGFUSE_SECRET_KEY": KEY}),
        ("", {"OTEL_EXPORTER_OTLP_HEADERS": f"a=b,authorization=Bearer%20{KEY}"}),
    ],
)
def test_the_key_of_another_destination_is_masked(home, backend, config, env):
    home.configure(config)
    assert output_sent(home, backend, **env) == "the word is [REDACTED:credential], it says"


@pytest.mark.parametrize(("value", "is_sent"), [("production", True), ("bakery-v2", True), (KEY, False)])
def test_only_a_short_word_in_an_ordinary_header_is_no_secret(home, backend, value, is_sent):
    claude.session(home.claude).turn(prompt=f"Try {value}.")
    home.backfill(backend, "--header", f"x-team={value}")
    assert (value in backend.roots()[0]["input.value"]) == is_sent


@pytest.mark.parametrize("keys", [(KEY, "another-key"), ("another-key", KEY)])
def test_a_new_key_is_not_taken_for_a_changed_transcript(home, backend, keys):
    session = claude.session(home.claude)
    session.turn(output=KEY)
    home.backfill(backend, "--header", f"x-api-key={keys[0]}")
    session.turn()
    assert home.backfill(backend, "--header", f"x-api-key={keys[0]}").counts == {
        "exported": 1,
        "unchanged": 1,
    }
    session.turn()
    result = home.backfill(backend, "--header", f"x-api-key={keys[1]}", "--strict")
    assert (result.code, result.counts) == (0, {"exported": 1, "unchanged": 1, "degraded": 1})
