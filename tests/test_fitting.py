"""Payloads are cut to the longest prefix that fits, and stay valid JSON."""

import json

from hypothesis import example, given
from hypothesis import strategies as st
from support import claude
from support.replay import replay

from grove_replay.traces.fitting import CUT, fit_field, fit_json, fit_text

awkward = st.sampled_from(['"', "\\", "\n", "\x01", "\\u", "a", "é", "🥐", CUT])
pieces = st.lists(awkward | st.text(max_size=5), max_size=8).map("".join)
texts = st.builds(lambda piece, times, end: piece * times + end, pieces, st.integers(0, 120), pieces)
limits = st.integers(200, 600)


def size(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def longer(kept, whole):
    """What a cut text would be with one more character."""
    prefix = kept.removesuffix(CUT)
    assert prefix != kept and whole.startswith(prefix)
    return whole if len(prefix) + 1 == len(whole) else whole[: len(prefix) + 1] + CUT


@given(texts, limits)
def test_text_keeps_its_longest_prefix(text, limit):
    fitted = fit_text(text, limit)
    assert len(fitted) == min(len(text), limit)
    assert fitted == text or len(longer(fitted, text)) > limit


@given(texts, limits)
def test_a_field_keeps_its_longest_prefix(text, limit):
    fitted, cut = fit_field("content", text, limit)
    kept = json.loads(fitted)["content"]
    assert len(fitted.decode()) <= limit
    assert cut == (kept != text) == (size({"content": text}) > limit)
    assert not cut or size({"content": longer(kept, text)}) > limit


@given(st.lists(texts, max_size=5), limits)
@example(["a" * 300, "\x01" * 300], 203)
def test_no_string_in_fitted_json_could_keep_one_more_character(strings, limit):
    fitted = fit_json({"parts": strings, "count": 7}, limit)
    if fitted is None:
        # It gives up only when short strings, which are never cut, leave no useful room.
        assert (
            size({"parts": [text if len(text) <= 64 else "x" * 30 for text in strings], "count": 7}) > limit
        )
        return
    value = json.loads(fitted)
    assert len(fitted) <= limit and value["count"] == 7
    for kept, whole in zip(value["parts"], strings, strict=True):
        if kept != whole:
            assert len(fitted) - size(kept) + min(size(longer(kept, whole)), size(whole)) > limit


def test_every_attribute_fits_and_stays_json(home, backend):
    main, long = claude.session(home.claude), 'say "é"\n' * 200
    main.user(long)
    main.result(main.use("Bash", command=long), long)
    main.result(main.use("Write", content=long, numbers=list(range(500))), "ok")
    main.say(long)
    spans = replay(home, backend, "--max-text", 300)
    assert (
        max(len(value) for span in spans for value in span.attributes.values() if isinstance(value, str))
        == 300
    )
    assert spans.calls[0].json("gen_ai.tool.call.result")["content"].endswith(CUT)
    assert all(CUT in str(call.json("gen_ai.tool.call.arguments")) for call in spans.calls)
    assert CUT in str(spans.replies[-1].json("gen_ai.output.messages"))
