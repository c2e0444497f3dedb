"""Statuses, the window, the choice of projects, and the report."""

from datetime import UTC, datetime

import pytest
from support import claude
from support.backend import Reply
from support.claude import LONG_AGO
from support.delivery import faultless, files_under, ids, prompts, rewrite, sql, store_of, turns
from support.home import DAY

HOUR = 3600
SOON = LONG_AGO + 60


def test_a_turn_is_sent_once(home, backend):
    session = turns(home, 2)
    assert home.backfill(backend).counts == {"exported": 2}
    assert home.backfill(backend).counts == {"unchanged": 2}
    session.turn()
    assert home.backfill(backend).counts == {"exported": 1, "unchanged": 2}
    assert ids(backend.spans()) == ids(faultless(home))


def test_session_and_backfill_share_checkpoints(home, backend):
    session, _ = turns(home), turns(home, seed=1)
    sent = home.call("session", session.id[:8], "--endpoint", backend.url, "--json")
    assert sent.counts == {"exported": 1}
    assert home.backfill(backend).counts == {"exported": 1, "unchanged": 1}


def test_a_settled_file_is_not_opened(home, backend, monkeypatch):
    session = turns(home)
    opened, real = [], open
    monkeypatch.setattr(
        "builtins.open", lambda file, *a, **k: opened.append(str(file)) or real(file, *a, **k)
    )
    home.backfill(backend)
    assert str(session.path) in opened
    opened.clear()
    assert home.backfill(backend).counts == {"unchanged": 1}
    assert str(session.path) not in opened


def test_a_moved_file_is_not_sent_again(home, backend):
    session = turns(home)
    home.backfill(backend)
    session.path.parent.rename(session.path.parent.with_name("-work-renamed"))
    assert home.backfill(backend).counts == {"unchanged": 1}


def test_an_open_turn_waits_for_its_end(home, backend):
    session = claude.session(home.claude)
    session.user("Bake.")
    call = session.use("Bash", command="bake")
    waiting = home.backfill(backend, now=SOON)
    assert (waiting.code, waiting.counts, backend.requests) == (0, {"pending": 1}, [])
    session.result(call, "baked")
    session.say("Done.")
    assert home.backfill(backend, now=SOON).counts == {"exported": 1}


@pytest.mark.parametrize(("args", "now"), [((), SOON + DAY), (("--include-open",), SOON)])
def test_an_open_turn_goes_after_a_day_or_on_request(home, backend, args, now):
    session = claude.session(home.claude)
    session.user("Bake.")
    session.use("Bash", command="bake")
    assert home.backfill(backend, now=SOON).counts == {"pending": 1}
    assert home.backfill(backend, *args, now=now).counts == {"exported": 1}
    assert backend.roots()[0]["grove.turn.outcome"] == "unfinished"


def test_an_edited_turn_is_degraded_and_stays_as_sent(home, backend):
    session = turns(home, 2)
    home.backfill(backend)
    rewrite(session, "turn 0.1", "turn 0.X")
    for _ in range(2):
        result = home.backfill(backend)
        assert (result.code, result.counts) == (0, {"unchanged": 1, "degraded": 1})
        assert "its transcript changed" in result.err
    assert home.backfill(backend, "--strict").code == 3
    rewrite(session, "turn 0.X", "turn 0.1")
    assert home.backfill(backend, "--strict").counts == {"unchanged": 2}
    assert prompts(backend) == ["turn 0.0", "turn 0.1"]


def test_other_content_settings_degrade_without_failing_strict(home, backend):
    turns(home)
    home.backfill(backend)
    result = home.backfill(backend, "--content", "none", "--strict")
    assert (result.code, result.counts, len(backend.requests)) == (0, {"degraded": 1}, 1)


def test_a_new_span_format_degrades_without_failing_strict(home, backend):
    turns(home)
    home.backfill(backend)
    sql(home, "UPDATE traces SET span_format = 0, fingerprint = 'older'")
    sql(home, "DELETE FROM memos")
    result = home.backfill(backend, "--strict")
    assert (result.code, result.counts) == (0, {"degraded": 1})


def test_labels_and_credentials_change_nothing(home, backend):
    session = turns(home)
    home.backfill(backend, "--header", "authorization=Bearer first-key")
    session.path.touch()
    labels = ("--user", "ada", "--tag", "night", "--attr", "team=ovens")
    assert home.backfill(backend, *labels, "--header", "authorization=Bearer next-key").counts == {
        "unchanged": 1
    }


def test_each_project_behind_a_url_is_a_destination(home, backend):
    turns(home)
    for project, status in [("rye", "exported"), ("spelt", "exported"), ("rye", "unchanged")]:
        assert home.backfill(backend, "--header", f"x-project-name={project}").counts == {status: 1}


def test_a_copied_turn_is_inherited(home, backend):
    original, fork = turns(home), claude.session(home.claude, seed=1, start=LONG_AGO + HOUR)
    fork.path.write_bytes(original.path.read_bytes())
    fork.turn("new work")
    assert home.backfill(backend).counts == {"exported": 2, "inherited": 1}
    assert prompts(backend) == ["new work", "turn 0.0"]


@pytest.fixture
def three_days(home):
    """A turn at 09:00 on each of 2, 3 and 4 March 2026. Returns noon of the last."""
    for day in range(3):
        turns(home, seed=day, start=LONG_AGO + day * DAY)
    return LONG_AGO + 2 * DAY + 3 * HOUR


@pytest.mark.parametrize(
    ("window", "days"),
    [
        ("--since 90m", []),
        ("--since 4h", [2]),
        ("--since 2d", [1, 2]),
        ("--since 1w", [0, 1, 2]),
        ("--until 1d", [0, 1]),
        ("--since 2026-03-03 --until 2026-03-03", [1]),
        ("--since 2026-03-03T09:00:01Z --until 2026-03-03T09:00:01Z", [1]),
        ("--since 2026-03-03T10:00:00+02:00", [1, 2]),
    ],
)
def test_the_window_selects_turns_that_overlap_it(home, backend, three_days, window, days):
    args = [_local(part) for part in window.split()]
    assert home.backfill(backend, *args, now=three_days).code == 0
    assert prompts(backend) == [f"turn {day}.0" for day in days]


def _local(argument):
    """The local date of that day's turn, since a call inside this process keeps the developer's zone."""
    if argument != "2026-03-03":
        return argument
    return datetime(2026, 3, 3, 9, tzinfo=UTC).astimezone().date().isoformat()


def test_a_date_is_local(home, backend, three_days):
    day = ("--since", "2026-03-02", "--until", "2026-03-02")
    home.run("backfill", "--endpoint", backend.url, *day, TZ="HST10")
    assert prompts(backend) == ["turn 1.0"]


@pytest.mark.parametrize("window", ["--since soon", "--until 2026-13-01", "--since 1h --until 2h"])
def test_a_wrong_window_is_refused(home, backend, window):
    result = home.backfill(backend, *window.split())
    assert result.code == 2
    assert window.split()[0] in result.err


@pytest.mark.parametrize("first_run_fails", [False, True])
def test_a_moving_window_leaves_no_gap(home, backend, three_days, first_run_fails):
    if first_run_fails:
        backend.answer = lambda _: Reply(500)
    home.backfill(backend, "--since", "1h", now=LONG_AGO + DAY + 60)
    backend.answer = backend.keep
    home.backfill(backend, "--since", "1h", now=three_days + 7 * DAY)
    assert prompts(backend) == ["turn 1.0", "turn 2.0"]


@pytest.mark.parametrize("narrowing", ["--until 2020-01-01", "--project none", "--dry-run", "elsewhere"])
def test_a_narrowed_run_does_not_widen_later_ones(home, backend, three_days, narrowing):
    (home.path / "elsewhere").mkdir()
    home.backfill(backend, *narrowing.split(), now=three_days)
    home.backfill(backend, "--since", "4h", now=three_days)
    assert prompts(backend) == ["turn 2.0"]


@pytest.fixture
def three_projects(home):
    for seed, cwd in enumerate(["/work/bakery", "/work/bakery-books", "/clients/mill"]):
        turns(home, seed=seed, cwd=cwd)


@pytest.mark.parametrize(
    ("config", "args", "sent"),
    [
        ("", "--project bakery", [0]),
        ("", "--project /work", [0, 1]),
        ("", "--project bakery --project mill", [0, 2]),
        ('include = ["/work/bakery"]', "", [0]),
        ('exclude = ["/work/bakery/"]', "", [1, 2]),
        ('include = ["/work"]\nexclude = ["/work/bakery-books"]', "", [0]),
        ('exclude = ["/clients"]', "--project mill", []),
    ],
)
def test_projects_are_chosen_by_name_or_directory(home, backend, three_projects, config, args, sent):
    home.configure(config)
    assert home.backfill(backend, *args.split()).code == 0
    assert prompts(backend) == [f"turn {seed}.0" for seed in sent]


def test_an_exclusion_binds_session_and_can_be_lifted(home, backend):
    session = turns(home)
    home.configure('exclude = ["/work"]')
    home.call("session", session.path, "--endpoint", backend.url)
    home.backfill(backend)
    assert not backend.requests
    home.configure("")
    assert home.backfill(backend).counts == {"exported": 1}


def test_a_selection_of_nothing_says_so(home, backend, three_projects):
    assert "No turn is in" in home.call("backfill", "--endpoint", backend.url, "--project", "bakeyr").out


@pytest.mark.parametrize(
    ("args", "status", "code"),
    [
        ("", 200, 0),
        ("", 401, 1),
        ("--content some", 200, 2),
        ("--no-such-option", 200, 2),
        ("--strict", 200, 3),
    ],
)
def test_json_is_one_object_whatever_the_exit_code(home, backend, args, status, code):
    with turns(home).path.open("a") as file:
        file.write("not json\n")
    backend.answer = lambda _: Reply(status)
    result = home.run("backfill", "--endpoint", backend.url, "--json", *args.split())
    assert result.code == code
    assert result.json.keys() >= {"destination", "sessions", "spans", "traces", "problems", "errors"}
    assert bool(result.json["errors"]) == (code in (1, 2))


def test_the_report_names_the_destination_and_each_skipped_line(home, backend):
    session = turns(home)
    with session.path.open("a") as file:
        file.write("not json\n")
    report = home.backfill(backend).json
    assert (report["destination"], report["sessions"], report["spans"]) == (f"{backend.url}/v1/traces", 1, 4)
    assert [(problem["path"], problem["line"]) for problem in report["problems"]] == [(str(session.path), 5)]


def test_quiet_prints_only_failures(home, backend):
    session = turns(home)
    with session.path.open("a") as file:
        file.write("not json\n")
    good = home.call("backfill", "--endpoint", backend.url, "--quiet")
    assert (good.code, good.out, good.err) == (0, "", "")
    session.turn()
    backend.answer = lambda _: Reply(401)
    bad = home.call("backfill", "--endpoint", backend.url, "--quiet")
    assert (bad.code, bad.out) == (1, "")
    assert bad.err == "Error: The backend answered 401. Check the key.\n"


@pytest.mark.parametrize("destination", [(), ("--out", "kept"), ("--endpoint", "{url}")])
def test_a_dry_run_leaves_no_trace(home, backend, destination):
    turns(home, 2)
    before = set(home.path.rglob("*"))
    result = home.call("backfill", "--dry-run", *(part.format(url=backend.url) for part in destination))
    assert "Would export 2 traces (8 spans)" in result.out
    assert (set(home.path.rglob("*")), backend.requests) == (before, [])


def test_a_dry_run_reads_the_store_without_changing_it(home, backend):
    session = turns(home)
    home.backfill(backend)
    session.turn()
    before = files_under(home.state)
    assert home.backfill(backend, "--dry-run").counts == {"exported": 1, "unchanged": 1}
    assert store_of(home) in before
    assert files_under(home.state) == before
