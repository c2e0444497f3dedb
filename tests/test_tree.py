import json
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from support import foreign
from support.claude import session
from support.home import Home
from support.scenes import busy_session

from grove_replay.traces import vocabulary as v

KEYS = [
    *(
        v.OPERATION,
        v.AGENT_DEPTH,
        v.AGENT_NAME,
        v.TOOL_NAME,
        v.TOOL_ARGUMENTS,
        v.TOOL_RESULT,
        v.TOOL_CATEGORY,
    ),
    *(v.INPUT_MESSAGES, v.OUTPUT_MESSAGES, v.INPUT_VALUE, v.REQUEST_MODEL, v.PROVIDER, v.SHELL_EXIT_CODE),
    *(v.INPUT_TOKENS, v.OUTPUT_TOKENS, v.CACHE_CREATION_TOKENS, v.USAGE_DETAILS, v.TURN_TRIGGER, v.PROJECT),
]
ODD_JSON = [
    [],
    [1],
    {"a": None},
    [{"parts": [3, {"type": "text"}, {"type": "tool_call"}]}],
    [{"parts": 1}],
    "text",
]
VALUES = st.sampled_from(
    ["", "shell", "gpt-5.4", "{", -1, 7, 2**62, 1.5, True, ["a"], *map(json.dumps, ODD_JSON)]
)
SPANS = st.tuples(
    st.integers(0, 6),
    st.sampled_from(["chat", "embeddings", "execute_tool", "invoke_agent", "other"]),
    st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=8),
    st.sampled_from([-5, 0, 1]),
)


@given(st.lists(SPANS, min_size=1, max_size=5))
def test_every_foreign_span_is_shown_whatever_its_parent_and_attributes(shapes):
    """Parents can be missing, or form a cycle."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(folder)
        spans = [
            foreign.span(number, parent, took=took, **{v.OPERATION: operation} | facts)
            for number, (parent, operation, facts, took) in enumerate(shapes, 1)
        ]
        foreign.store(home.archive / "otlp-app-1.jsonl", *([span] for span in spans))
        lines = home.call("show", "app-1").out.splitlines()
        assert len(lines) == len(["heading", *spans, "", "total"])
        for command in (
            ("show", "app-1", "--full"),
            ("show",),
            ("stats", "--csv"),
            ("view", "-o", "page.html"),
        ):
            assert home.call(*command).code == 0


def test_session_prints_the_tree_too(home):
    out = home.call("session", busy_session(home.claude).id).out
    assert "│ └ Bash make check ✗ exit 2" in out and "agent Sweeper Sweep the floor by turn window" in out


@pytest.mark.parametrize("width", [60, 80, 200])
def test_a_long_label_gives_way_to_the_marks_and_figures(home, width):
    chat = session(home.claude)
    chat.user("パン" * 200)
    chat.result(chat.use("Bash", command="echo " * 200), "Exit code 3", error=True)
    chat.say("No.")
    *lines, _total = home.call("show", chat.id, COLUMNS=width).out.splitlines()
    assert max(map(cell_len, lines)) == min(width, 120)
    assert "… ✗ exit 3  500ms" in lines[3]


@pytest.mark.parametrize(
    ("arguments", "gist"),
    [
        ({"limit": 5, "file_path": "/work/bakery/oven.py"}, "oven.py"),
        ({"path": "/work/bakery", "pattern": "rye"}, "rye"),
        (
            {"input": "*** Begin Patch\n*** Update File: /work/bakery/a.py\n+x\n*** Add File: b.py\n"},
            "a.py b.py",
        ),
    ],
)
def test_a_call_is_named_by_its_most_telling_argument(home, arguments, gist):
    chat = session(home.claude)
    chat.user("Go")
    chat.use("Tool", **arguments)
    assert f"└ Tool {gist}\n" in home.call("show", chat.id).out


def test_a_chain_deeper_than_pythons_stack_is_drawn(home):
    foreign.store(home.archive / "otlp-app-1.jsonl", [foreign.span(n + 1, n) for n in range(1500)])
    assert home.call("show", "app-1").out.count("└ step") == 1499


def test_a_reader_that_stops_early_stops_no_trace(home, backend):
    made = session(home.claude)
    for _ in range(3):
        made.turn()
    process = home.start("session", made.path, "--endpoint", backend.url)
    process.stdout.close()
    assert (process.stderr.read(), process.wait(), len(backend.roots())) == ("", 0, 3)
    process.stderr.close()
