import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from playwright.sync_api import expect, sync_playwright
from support import foreign
from support.claude import LONG_AGO, session
from support.home import DAY, SAMPLES
from support.scenes import HOSTILE, SECRET, busy_session, hostile_session, say_as

from grove_replay.cli.outcome import INTERRUPTED

# Without these, Chromium calls its maker's servers as it starts.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    env = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": os.environ["PATH"]}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE, env=env)


@pytest.fixture
def view(home, browser):
    """Runs `view` and opens the page. In no test may a page fail, or ask for anything but itself."""
    context = browser.new_context(viewport={"width": 1400, "height": 800}, timezone_id="UTC", offline=True)
    file, trouble = home.path / "page.html", []
    page = context.new_page()
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(file.as_uri()) or trouble.append(request.url))

    def opened(*args, **options):
        result = home.call("view", "-o", file, *args, **options)
        assert result.code == 0, result.err
        page.goto(file.as_uri())
        return page

    yield opened
    context.close()
    assert trouble == []


def chosen(page):
    return page.locator(".row[aria-selected=true]")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def test_keys_walk_through_spans_and_turns(home, view):
    page = view(busy_session(home.claude).id)
    expect(chosen(page)).to_contain_text("Why is the build red?")
    press(page, "j ArrowDown")
    expect(page.locator("#detail")).to_contain_text(
        re.compile("Exit code2.*make check.*the oven is cold", re.S)
    )
    press(page, "h h")
    expect(page.locator(".row")).to_have_count(5)
    press(page, "l End j")
    expect(page.locator("#heading")).to_contain_text("Turn 2 Look at both shelves.")
    press(page, "k")
    expect(chosen(page)).to_contain_text("The oven never preheats.")
    expect(page.locator("#detail")).to_contain_text(re.compile(r"Cache read900.*Cost\$0\.0013"))
    press(page, "] ]")
    expect(page.locator("#sidebar [aria-current]")).to_contain_text("Tidy up.")


def test_sub_agents_that_ran_together_are_stacked_and_say_how_they_are_attached(home, view):
    page = view(busy_session(home.claude).id)
    page.click("#sidebar >> text=Look at both shelves.")
    expect(page.locator("#lanes")).to_contain_text("2 sub-agents, up to 2 at once")
    upper, lower = (bar.bounding_box() for bar in page.locator("#lanes .bar").all())
    assert upper["y"] < lower["y"] and upper["x"] < lower["x"] < upper["x"] + upper["width"]
    page.locator("#lanes .bar").last.click()
    expect(page.locator("#detail")).to_contain_text(re.compile("by call.*Search the bottom"))
    press(page, "a")
    expect(page.locator(".row")).to_have_count(8)
    press(page, "] j")
    expect(page.locator("#detail")).to_contain_text("by clock")


def test_zoom_gives_the_axis_to_one_span(home, view):
    page = view(busy_session(home.claude).id)
    press(page, "j j")

    def share():
        return (
            chosen(page).locator(".bar").bounding_box()["width"]
            / page.locator(".axis").bounding_box()["width"]
        )

    assert share() == pytest.approx(1 / 5, abs=0.01)
    press(page, "z")
    assert share() > 0.9
    press(page, "z")
    axis = page.locator(".axis")
    axis.drag_to(
        axis,
        source_position={"x": 1, "y": 9},
        target_position={"x": axis.bounding_box()["width"] / 2, "y": 9},
    )
    assert share() == pytest.approx(2 / 5, abs=0.02)


def test_search_finds_text_that_no_row_shows_in_any_session(home, view):
    busy_session(home.claude)
    session(home.claude, 1, start=LONG_AGO + DAY, cwd="/work/mill").turn(
        output="x" * 5000 + " preheat = (false"
    )
    session(home.claude, 2, start=LONG_AGO + 2 * DAY, cwd="/work/shop").turn()
    page = view()
    press(page, "/")
    page.keyboard.type("preheat = ")
    expect(page.locator("#found")).to_have_text("2 matches")
    expect(page.locator("#sidebar .session b")).to_have_text(["mill", "bakery"])
    press(page, "Enter")
    expect(page.locator("#detail mark")).to_be_in_viewport()
    press(page, "n")
    expect(page.locator("#detail mark")).to_have_text("PREHEAT =")
    page.fill("#search", "(false")
    expect(page.locator("#found")).to_have_text("1 of 1 match")
    page.fill("#search", "sourdough")
    expect(page.locator("#found")).to_have_text("No match")
    press(page, "Escape")
    expect(page.locator("#sidebar .session")).to_have_count(3)


def test_the_errors_filter_keeps_failures_and_the_way_to_them(home, view):
    page = view(busy_session(home.claude).id)
    press(page, "e")
    expect(page.locator("#found")).to_have_text("1 of 2 matches")
    expect(page.locator(".row .title")).to_have_text(["turn", "claude-sonnet-4-5", "Bash"])
    expect(page.locator("#sidebar .turn")).to_have_count(2)
    press(page, "n")
    expect(chosen(page)).to_contain_text("bottom flour")
    page.click("#errors")
    expect(page.locator(".row")).to_have_count(14)


def test_a_link_leads_to_its_span_and_back_leads_back(home, view):
    busy_session(home.claude)
    session(home.claude, 1, start=LONG_AGO + DAY).turn()
    page = view()
    page.click("table >> text=Why is the build red?")
    press(page, "]")
    page.click(".row >> text=bottom flour")
    expect(page.locator("#detail")).to_contain_text("rye on the bottom")
    link = page.locator("#detail a").evaluate("link => link.href")
    expect(page).to_have_url(link)
    press(page, "{")
    expect(chosen(page)).to_contain_text("Is the build green?")
    page.go_back()
    expect(chosen(page)).to_contain_text("bottom flour")
    page.goto("about:blank")
    page.goto(link)
    expect(chosen(page)).to_contain_text("bottom flour")


def test_several_sessions_open_on_the_cost_of_each_day(home, view):
    for seed, (day, model, tokens) in enumerate(
        [(0, "claude-haiku-4-5", 2e5), (2, "claude-haiku-4-5", 4e5), (3, "house-blend", 9)]
    ):
        chat = session(home.claude, seed, start=LONG_AGO + day * DAY)
        chat.user(f"Day {day}")
        say_as(chat, model, {"output_tokens": int(tokens)})
    page = view()
    days = page.locator(".day")
    expect(days).to_have_text(
        ["2026-03-02: $1.00, 1 turn", "2026-03-04: $2.00, 1 turn", "2026-03-05: unpriced, 1 turn"]
    )
    low, high, _ = (stack.bounding_box()["height"] for stack in page.locator(".stack").all())
    assert high == pytest.approx(2 * low, abs=1)
    page.click("th >> text=Cost")
    expect(page.locator("td.prompt")).to_have_text(["Day 2", "Day 0", "Day 3"])
    days.first.click()
    expect(page.locator("td.prompt")).to_have_text(["Day 0"])


def test_hostile_text_stays_text(home, view):
    hostile_session(home.claude)
    page = view()
    shown = HOSTILE.partition(" [bold")[0]
    page.fill("#search", "<img")
    for position in range(1, 7):
        expect(page.locator("#found")).to_have_text(f"{position} of 6 matches")
        expect(page.locator("#detail")).to_contain_text(shown)
        page.click("#next-match")
    press(page, "o")
    expect(page.locator("td.prompt")).to_contain_text(shown)
    assert page.locator("img, script:not([type])").count() == 0
    assert page.evaluate("window.pwned") is None


def test_secrets_are_nowhere_in_the_page(home, view):
    hostile_session(home.claude, f"Use {'x' * 200} {SECRET}")
    for args, found in ((["--no-redact"], re.compile(r"\d+ matches")), ([], "No match")):
        page = view(*args)
        page.fill("#search", SECRET[4:14])
        expect(page.locator("#found")).to_have_text(found)
    assert SECRET[4:14] not in (home.path / "page.html").read_text()


def test_light_and_dark(home, view):
    page = view(busy_session(home.claude).id)
    light, dark = "rgb(255, 255, 255)", "rgb(21, 24, 28)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    press(page, "t")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_only_what_is_in_sight_is_drawn(home, view):
    chat = session(home.claude)
    chat.user("Count")
    for number in range(600):
        chat.result(chat.use("Bash", command=f"echo {number}"), f"number {number}")
    chat.say("Counted.")
    for number in range(300):
        chat.turn(prompt=f"Question {number}")
    page = view()
    press(page, "End k")
    expect(chosen(page)).to_be_in_viewport()
    expect(page.locator("#detail")).to_contain_text("number 599")
    page.locator("#sidebar").evaluate("pane => pane.scrollTo(0, pane.scrollHeight)")
    expect(page.locator("#sidebar .turn").last).to_contain_text("Question 299")
    assert page.locator(".row, #sidebar a").count() < 120


def test_open_turns_and_foreign_traces_are_marked(home, view):
    chat = session(home.claude)
    chat.user("Wait")
    chat.use("Bash", command="sleep 1000")
    where = {"session": chat.id, "at": 5}
    pieces = [foreign.tool_call(3, 2, "lookup", **where)], [foreign.span(2, 1, name="waiting", **where)]
    foreign.store(home.archive / f"claude-{chat.id}.jsonl", *pieces)
    page = view(chat.id, now=LONG_AGO + 60)
    expect(chosen(page).locator(".badge")).to_have_text("open")
    press(page, "]")
    expect(page.locator("#heading")).to_contain_text("Not counted")
    expect(page.locator(".row .title")).to_have_text(["waiting", "lookup"])
    expect(chosen(page).locator(".badge")).to_have_text("parent missing")


def test_older_sessions_past_the_limit_have_totals_and_a_command(home, view):
    old = busy_session(home.claude)
    session(home.claude, 1, start=LONG_AGO + DAY).turn()
    page = view("--max-spans", 10)
    page.click("table >> text=Why is the build red?")
    expect(page.locator("#absent")).to_contain_text(re.compile(f"3 turns.*grove-replay view {old.id}"))


def test_since_keeps_each_turns_number(home, view):
    chat = session(home.claude)
    chat.turn()
    chat.clock.now += 3 * DAY
    chat.turn(prompt="Later")
    page = view("--since", "2d", now=LONG_AGO + 4 * DAY)
    expect(page.locator("#sidebar .turn")).to_have_count(1)
    expect(page.locator("#heading")).to_contain_text("Turn 2 Later")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("args", [[], ["-o", "page.html"]])
def test_the_page_is_private_and_opens_unless_it_has_a_name(home, tmp_path, args):
    session(home.claude).turn()
    named, opener, log = home.path / "page.html", tmp_path / "opener", tmp_path / "opened"
    named.touch(0o644)
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > "{log}"\n')
    opener.chmod(0o700)
    assert home.run("view", *args, BROWSER=opener, TMPDIR=tmp_path).code == 0
    assert log.exists() == (not args)
    page = named if args else Path(url2pathname(urlsplit(log.read_text()).path))
    assert mode(page) == 0o600 and "Is the build green?" in page.read_text()


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["-o", "TRANSCRIPT"], 2, "no place for a page"),
        (["-o", "missing/page.html"], 1, "cannot be written"),
        (["-o", "page.html", "--since", "1h"], 1, "No turns match --since 1h"),
        (["--out", "TRANSCRIPT"], 2, "no place for a page"),
    ],
)
def test_a_refusal_changes_no_file(home, args, code, message):
    chat = session(home.claude)
    chat.turn()
    before = chat.path.read_bytes(), set(home.path.rglob("*"))
    result = home.call("view", *[chat.path if arg == "TRANSCRIPT" else arg for arg in args])
    assert result.code == code and message in result.err
    assert (chat.path.read_bytes(), set(home.path.rglob("*"))) == before


LAUNCH = """
import grove_replay.cli
from grove_replay.backfill import spread
from grove_replay.views.page import writing
if __name__ == "__main__":
    spread.START_METHOD, spread.usable_cores, writing._SPREAD_ABOVE = {!r}, lambda: 3, 0
    grove_replay.cli.main()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_write_the_same_page(home, method):
    shutil.copytree(SAMPLES, home.claude / "projects")
    session(home.claude).turn(output=f"{SECRET} rye-4711")
    home.configure('redact_patterns = ["rye-[0-9]+"]')
    script = home.path / "launch.py"
    script.write_text(LAUNCH.format(method))
    command = [sys.executable, script, "view", "--max-text", "500", "-o", home.path / "shared.html"]
    subprocess.run(command, env=home.environment(), check=True, capture_output=True)
    assert home.run("view", "--max-text", 500, "-o", "alone.html").code == 0
    assert (home.path / "shared.html").read_bytes() == (home.path / "alone.html").read_bytes()


def test_a_trace_in_several_files_is_whole(home, view):
    foreign.store(home.archive / "otlp-app-1.jsonl", [foreign.span(1, name="baking")])
    foreign.store(home.archive / "otlp-app-2026-03-02.jsonl", [foreign.tool_call(2, 1, "knead", session="")])
    page = view()
    expect(page.locator(".row .title")).to_have_text(["turn", "knead"])


def test_since_numbers_no_second_record_that_is_filed_apart(home, view):
    chat = session(home.claude)
    chat.turn()
    spans = [foreign.tool_call(1, 0, "lookup", session=chat.id, at=DAY)]
    foreign.store(home.archive / f"otlp-{chat.id}.jsonl", spans)
    page = view("--since", "2026-03-03")
    expect(page.locator("#heading")).to_contain_text("Not counted")


STUCK = """
import pathlib, time, grove_replay.cli
from grove_replay.backfill import spread
from grove_replay.views.page import writing
spread.START_METHOD, spread.usable_cores, writing._SPREAD_ABOVE = "fork", lambda: 2, 0
writing._elements = lambda *_: print("at work", flush=True) or time.sleep(600)
grove_replay.cli.main()
"""


def test_a_second_interrupt_waits_for_no_worker_and_leaves_no_file(home):
    for seed in range(2):
        session(home.claude, seed).turn()
    before = set(home.path.iterdir())
    command = [sys.executable, "-c", STUCK, "view", "-o", home.path / "page.html"]
    with subprocess.Popen(command, env=home.environment(), stdout=subprocess.PIPE) as process:
        try:
            assert b"at work" in process.stdout.readline()
            for _ in range(2):
                time.sleep(0.5)  # signals that come together are taken for one
                process.send_signal(signal.SIGINT)
            assert process.wait(20) == INTERRUPTED
        finally:
            process.kill()
    assert set(home.path.iterdir()) == before
