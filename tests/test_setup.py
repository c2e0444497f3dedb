"""`setup` stores what cron needs, and its crontab line works in an empty environment."""

import ssl
import stat
import subprocess
import time
import tomllib

import pytest
import trustme
from support.backend import Backend, Reply
from support.delivery import prompts, turns
from support.langfuse import PUBLIC_KEY, SECRET_KEY, Langfuse
from support.proxy import FAR_HOST, Proxy, from_afar
from support.terminal import converse


def stored(home):
    return tomllib.loads(home.config.read_text())


def recent_turn(home, **options):
    return turns(home, start=time.time() - 600, **options)


def run_as_cron(home, result):
    assert result.code == 0, result.out + result.err
    (line,) = [line for line in result.out.splitlines() if line.startswith("*/10 ")]
    command = line.split(" ", 5)[5]
    assert "%" not in command.replace(r"\%", "")
    shell = ["env", "-i", f"HOME={home.path}", "/bin/sh", "-c", command.replace(r"\%", "%")]
    ran = subprocess.run(shell, cwd=home.path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


def test_flags_become_a_private_file_and_a_working_line(home, backend):
    recent_turn(home), recent_turn(home, seed=1, cwd="/clients/mill")
    flags = "--header x-api-key=hush-4417-rye --user ada --tag night --attr team=ovens --exclude /clients"
    result = home.run("setup", "--endpoint", backend.url, *flags.split())
    assert stat.S_IMODE(home.config.stat().st_mode) == 0o600
    assert "/work/bakery  (1 trace)" in result.out
    assert not any(text in result.out for text in ("/clients/mill", "hush-4417"))
    assert not backend.spans()
    run_as_cron(home, result)
    (root,) = backend.roots()
    assert (root["input.value"], root["user.id"], root["team"]) == ("turn 0.0", "ada", "ovens")
    assert backend.kept[-1].headers["x-api-key"] == "hush-4417-rye"


def test_what_the_shell_knows_reaches_cron(home):
    recent_turn(home)
    home.claude.rename(home.path / "elsewhere")
    places = {"GROVE_REPLAY_CONFIG": "my 100% config.toml", "GROVE_REPLAY_STATE_DIR": "~/it's state"}
    with Langfuse() as langfuse:
        env = langfuse.variables() | places | {"CLAUDE_CONFIG_DIR": home.path / "elsewhere"}
        run_as_cron(home, home.run("setup", "--langfuse", **env))
    assert prompts(langfuse) == ["turn 0.0"]
    assert (home.path / "it's state").is_dir()


def test_the_shells_proxy_and_authority_reach_cron(home):
    recent_turn(home)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(home.path / "ca.pem")
    authority.issue_cert(FAR_HOST).configure_cert(tls)
    with Backend(tls) as backend, Proxy(backend, login="ada:sesame") as proxy:
        env = {"HTTPS_PROXY": f"http://ada:sesame@{proxy.address}", "SSL_CERT_FILE": "ca.pem"}
        result = home.run("setup", "--endpoint", from_afar(backend), **env)
        run_as_cron(home, result)
    assert (len(proxy.heads), prompts(backend)) == (2, ["turn 0.0"])
    assert "sesame" not in result.out


def test_the_standard_variables_are_stored(home, backend):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-api-key=a%20b"}
    assert home.call("setup", **env).code == 0
    assert stored(home) == {"endpoint": f"{backend.url}/v1/traces", "headers": {"x-api-key": "a b"}}


def test_a_second_setup_keeps_the_rest_and_adds_exclusions(home, backend):
    home.configure('redact_patterns = ["loaf-[0-9]+"]')
    home.call(
        "setup", "--endpoint", backend.url, "--header", "x-api-key=k", "--exclude", "/a", "--user", "ada"
    )
    first = stored(home)
    assert "Left out: /a (0 traces)\nLeft out: /b (0 traces)" in home.call("setup", "--exclude", "/b").out
    assert stored(home) == first | {"exclude": ["/a", "/b"], "redact_patterns": ["loaf-[0-9]+"]}


def test_a_new_destination_does_not_inherit_the_old_credentials(home, backend):
    home.call("setup", "--endpoint", backend.url, "--header", "x-api-key=k")
    with Backend() as other:
        result = home.call("setup", "--endpoint", other.url)
    assert "Not carried over to the new destination: header x-api-key." in result.out
    assert stored(home) == {"endpoint": f"{other.url}/v1/traces"}


def test_a_failed_check_writes_nothing(home, backend):
    backend.answer = lambda _: Reply(401)
    result = home.call("setup", "--endpoint", backend.url)
    assert (result.code, home.config.exists()) == (1, False)
    assert f"Tried {backend.url}/v1/traces" in result.err
    assert "Check the key. Nothing was written" in result.err
    assert home.call("setup", "--endpoint", backend.url, "--no-check").code == 0
    assert (home.config.exists(), len(backend.requests)) == (True, 1)


def test_an_authorization_that_is_no_key_pair_is_stored_as_it_is(home, backend):
    url = f"{backend.url}/api/public/otel"
    home.call("setup", "--endpoint", url, "--header", "authorization=Basic abc", "--no-check")
    assert stored(home)["headers"] == {"authorization": "Basic abc"}


def test_prompts_ask_for_langfuse_and_hide_the_secret(home):
    with Langfuse() as langfuse:
        answers = [
            ("Send traces to", "langfuse"),
            ("URL", langfuse.url),
            ("Public", PUBLIC_KEY),
            ("Secret", SECRET_KEY),
        ]
        result = converse(home, ["setup"], answers, LANGFUSE_BASE_URL=langfuse.url)
    assert result.code == 0
    assert SECRET_KEY not in result.out
    assert stored(home)["langfuse"] == {
        "base_url": langfuse.url,
        "public_key": PUBLIC_KEY,
        "secret_key": SECRET_KEY,
    }


@pytest.mark.parametrize("choice", ["otlp", "archive"])
def test_prompts_offer_a_choice_instead_of_another_programs_endpoint(home, backend, choice):
    more = (
        [("endpoint", f"{backend.url}/v1/traces"), ("header", "")] if choice == "otlp" else [("folder", "")]
    )
    answers = [("there?", "n"), ("Send traces to", choice), *more]
    assert converse(home, ["setup"], answers, OTEL_EXPORTER_OTLP_ENDPOINT=f"{backend.url}/other").code == 0
    assert stored(home) == ({"endpoint": more[0][1]} if choice == "otlp" else {"out": str(home.archive)})


def test_prompts_take_a_backends_name_and_ask_again(home, backend):
    answers = [
        ("Send traces to", "mars"),
        ("Answer langfuse, otlp or archive", "Phoenix"),
        ("endpoint", "localhost:6006"),
        ("http:// or https://", backend.url),
        ("header", "just-a-key"),
        ("not NAME=VALUE", "x-api-key=k"),
    ]
    result = converse(home, ["setup"], answers)
    assert stored(home) == {"endpoint": f"{backend.url}/v1/traces", "headers": {"x-api-key": "k"}}
    assert max(map(len, result.out.partition("Answer")[0].splitlines())) < 80


@pytest.mark.parametrize("namesake", [False, True])
def test_a_project_is_left_out_by_its_name(home, backend, namesake):
    for seed, cwd in enumerate(["/work/bakery", "/a/mill", "/a/mill/src", "/b/mill/.claude/worktrees/x"]):
        recent_turn(home, seed=seed, cwd=cwd)
    if namesake:
        (home.path / "mill").mkdir()
    result = home.call("setup", "--endpoint", backend.url, "--exclude", "mill")
    assert "Left out: /a/mill (2 traces)\nLeft out: /b/mill (1 trace)\n" in result.out
    home.call("backfill")
    assert prompts(backend) == ["turn 0.0"]


def test_a_project_is_included_by_its_name(home):
    recent_turn(home), recent_turn(home, seed=1, cwd="/a/mill")
    assert "Only under: /a/mill (1 trace)" in home.call("setup", "--include", "mill").out
    assert stored(home)["include"] == ["/a/mill"]


@pytest.mark.parametrize("option", ["--include", "--exclude"])
def test_a_project_that_is_nowhere_is_not_taken_silently(home, option):
    recent_turn(home)
    result = home.call("setup", option, "bakry")
    assert (result.code, home.config.exists()) == (2, False)
    assert "Known projects: bakery." in result.err
    assert (
        "/work/bakry is no folder, and no session ran there" in home.call("setup", option, "/work/bakry").err
    )


def test_many_projects_fit_on_a_screen(home):
    places = [
        str(home.path),
        f"{home.path}/mill",
        f"{home.path}/mill/src",
        *(f"/work/p{n}" for n in range(30)),
    ]
    for seed, cwd in enumerate(places):
        recent_turn(home, seed=seed, cwd=cwd)
    out = home.call("setup").out
    assert len(out.splitlines()) < 24
    assert f"{home.path}/mill  (2 traces)" in out and "and 24 more (24 traces)" in out


def test_a_name_leaves_out_the_outermost_folder_that_has_it(home):
    recent_turn(home, cwd="/work/mill/src/mill")
    home.call("setup", "--exclude", "mill")
    assert stored(home)["exclude"] == ["/work/mill"]


def test_it_says_to_send_an_archive_first(home, backend):
    recent_turn(home)
    home.call("backfill")
    assert f"backfill {home.archive}\nTo send" in home.call("setup", "--endpoint", backend.url).out


def test_no_file_is_written_that_would_be_refused(home):
    result = home.call("setup", "--attr", "content=none")
    assert (result.code, list(home.path.rglob("config.toml"))) == (2, [])
    assert "`content` is a setting" in result.err


def test_a_reader_that_has_left_is_no_error(home):
    process = home.start("setup")
    process.stdout.close()
    with process:
        assert (process.stderr.read(), process.wait()) == ("", 0)
