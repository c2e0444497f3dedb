"""An excluded project stays home, under whatever name a transcript knows its directory."""

import pytest
from support import claude, codex
from support.delivery import prompts, turns


def sent_from(home, backend, cwd, excluded):
    home.configure(f"exclude = ['{excluded}']")
    turns(home, cwd=cwd)
    turns(home, seed=1, cwd="/work/mill")
    home.backfill(backend)
    return prompts(backend)


@pytest.mark.parametrize(
    ("cwd", "excluded"),
    [
        ("/work/mill/../payroll", "/work/payroll"),
        ("/work/payroll/src", "/work/./payroll/"),
        (r"\\?\C:\Work\payroll", r"c:\work"),
        (r"\\?\UNC\server\share\payroll", r"\\server\share"),
        ("/home/dev/.codex/worktrees/a1b2/payroll/src", "/work/payroll"),
    ],
)
def test_another_spelling_is_the_same_directory(home, backend, cwd, excluded):
    assert sent_from(home, backend, cwd, excluded) == ["turn 1.0"]


def test_a_removed_codex_worktree_belongs_to_the_folder_of_its_name(home, backend):
    (home.path / "clients/payroll").mkdir(parents=True)
    assert sent_from(home, backend, f"{home.codex}/worktrees/a1b2/payroll", "~/clients") == ["turn 1.0"]


@pytest.mark.parametrize("start", ["{home}", ".."])
def test_a_git_worktree_belongs_to_its_repository(home, backend, start):
    (home.path / "hotfix/src").mkdir(parents=True)
    link = f"gitdir: {start.format(home=home.path)}/clients/payroll/.git/worktrees/hotfix\n"
    (home.path / "hotfix/.git").write_text(link)
    assert sent_from(home, backend, f"{home.path}/hotfix/src", "~/clients") == ["turn 1.0"]


def test_a_worktree_of_another_project_is_sent(home, backend):
    cwd = f"{home.codex}/worktrees/a1b2/bakery"
    assert sent_from(home, backend, cwd, "/work/payroll") == ["turn 0.0", "turn 1.0"]


def test_a_relative_project_is_found_anew_in_each_directory(home, backend):
    turns(home, cwd=str(home.path / "b"))
    link = home.path / "here"
    for target, count in (("a", 0), ("b", 1)):
        link.unlink(missing_ok=True)
        link.symlink_to(home.path / target)
        assert home.backfill(backend, "--project", "./here").json["traces"]["exported"] == count


@pytest.mark.parametrize("workdir", ["/work/payroll", "../payroll/src", "~/clients", "~/link"])
def test_a_codex_command_run_there_holds_its_turn_back(home, backend, workdir):
    home.configure("exclude = ['/work/payroll', '~/clients']")
    (home.path / "link").symlink_to(home.path / "clients")
    session = codex.session(home.codex)
    session.start("Look next door.")
    session.output(session.use("exec_command", cmd="cat wages", workdir=workdir), "wages")
    session.finish("Done.")
    session.turn("Stay here.")
    home.backfill(backend)
    assert prompts(backend) == ["Stay here."]


def interrupted(session):
    session.user("Look.")
    session.result(session.use("Bash", command="cat wages"), "PRIVATE")
    session.user("[Request interrupted by user]")


def unanswered(session):
    session.user("PRIVATE")


def typed_command(session):
    session.user("<bash-input>cat wages</bash-input>")
    session.user("<bash-stdout>PRIVATE</bash-stdout>")


def late_result(session):
    session.user("Look.")
    call = session.use("Bash", command="cat wages")
    session.fields["cwd"] = "/work/bakery"
    session.turn("Never mind.")
    session.turn("Stay here.")
    session.result(call, "PRIVATE")


@pytest.mark.parametrize("leave", [interrupted, unanswered, typed_command, late_result])
def test_text_left_over_from_there_holds_back_the_turn_that_reads_it(home, backend, leave):
    home.configure("exclude = ['/work/payroll']")
    session = claude.session(home.claude)
    session.turn("First.")
    session.fields["cwd"] = "/work/payroll"
    leave(session)
    session.fields["cwd"] = "/work/bakery"
    session.turn("Next.")
    session.turn("Last.")
    home.backfill(backend)
    assert not any(b"PRIVATE" in request.payload for request in backend.requests)
    assert set(prompts(backend)) - {"Never mind.", "Stay here."} == {"First.", "Last."}
