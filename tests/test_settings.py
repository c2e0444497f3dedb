"""Which destination wins, what a wrong setting does, and where credentials go."""

import base64

import pytest
from support.backend import Backend, Reply
from support.delivery import files_under, turns
from support.langfuse import PUBLIC_KEY, SECRET_KEY, Langfuse, answer_json
from support.terminal import converse

KEY = "hush-4417-rye-and-spelt"
OTEL = "OTEL_EXPORTER_OTLP_ENDPOINT"


def destination(home, *args, **env):
    return home.call("backfill", "--dry-run", "--json", *args, **env).json["destination"]


def test_the_first_destination_that_is_set_wins(home, backend):
    url = backend.url
    assert destination(home) == str(home.archive)
    env = {OTEL: f"{url}/otel"}
    assert destination(home, **env) == f"{url}/otel/v1/traces"
    env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{url}/as-given"
    assert destination(home, **env) == f"{url}/as-given"
    home.configure(f'endpoint = "{url}/file/"')
    assert destination(home, **env) == f"{url}/file/v1/traces"
    env["GROVE_REPLAY_OUT"] = "~/variable"
    assert destination(home, **env) == str(home.path / "variable")
    assert destination(home, "--endpoint", f"{url}/v1/traces", **env) == f"{url}/v1/traces"


def test_langfuse_keys_alone_select_nothing(home):
    turns(home)
    with Langfuse() as langfuse:
        result = home.call("backfill", **langfuse.variables())
    assert (result.code, langfuse.requests) == (0, [])
    assert str(home.archive) in result.out
    assert "--langfuse" in result.out


@pytest.mark.parametrize(
    ("args", "env", "config", "named"),
    [
        (["--endpoint", ""], {}, "", "--endpoint"),
        (["--endpoint", "localhost:1"], {}, "", "http://"),
        (["--out", " "], {}, "", "--out"),
        (["--out", "x", "--endpoint", "{url}"], {}, "", "Keep one"),
        (["--header", "a=b"], {}, "", "no endpoint"),
        (["--endpoint", "{url}", "--header", KEY], {}, "", "NAME=VALUE"),
        (["--endpoint", "{url}", "--header", f"a={KEY}\r\nb: c"], {}, "", "NAME=VALUE"),
        (["--langfuse"], {"LANGFUSE_SECRET_KEY": KEY}, "", "LANGFUSE_PUBLIC_KEY"),
        (["--attr", "team"], {}, "", "KEY=VALUE"),
        (["--max-text", "5"], {}, "", "from 200"),
        ([], {"GROVE_REPLAY_ENDPOINT": ""}, "", "GROVE_REPLAY_ENDPOINT"),
        ([], {"GROVE_REPLAY_LANGFUSE": ""}, "", "GROVE_REPLAY_LANGFUSE"),
        ([], {"GROVE_REPLAY_HEADER": f"a={KEY}"}, "", "no endpoint"),
        ([], {"GROVE_REPLAY_CONFIG": "absent.toml"}, "", "absent.toml"),
        ([], {"GROVE_REPLAY_MAX_TEXT": "lots"}, "", "GROVE_REPLAY_MAX_TEXT"),
        ([], {OTEL: ""}, "", OTEL),
        ([], {OTEL: "{url}", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "", "gRPC"),
        ([], {}, 'endpoint = ""', "`endpoint`"),
        ([], {}, f'[headers]\na = "{KEY}"', "no `endpoint`"),
        ([], {}, f'[langfuse]\nbase_url = "{{url}}"\nsecret_key = "{KEY}"', "`public_key`"),
        ([], {}, 'exlcude = ["/work"]', "unknown key `exlcude`"),
        ([], {}, '[langfuse]\nhost = "{url}"', "unknown key `host`"),
        ([], {}, 'endpoint = "{url}"\n[headers]\na = "b"\ncontent = "none"', "`content` is a setting"),
        ([], {}, '[attributes]\nuser = "b"\nexclude = ["/work"]', "`exclude` is a setting"),
        ([], {}, '[attributes]\ncontent = "none"', "cannot be in [attributes]"),
        ([], {}, 'content = "message"', "config.toml: The content policy"),
        ([], {"GROVE_REPLAY_MAX_TEXT": "5"}, "", "GROVE_REPLAY_MAX_TEXT: The text limit"),
        ([], {}, 'redact_allow = ["("]', "`redact_allow`"),
        ([], {}, 'exclude = "/work"', "`exclude`"),
        ([], {}, 'exclude = ["work"]', "absolute"),
        ([], {}, f'\nuser = "{KEY}', "config.toml"),
    ],
)
def test_a_wrong_or_half_set_setting_is_named(home, backend, args, env, config, named):
    turns(home)
    home.configure(config.format(url=backend.url))
    env = {
        name: value.format(url=backend.url) for name, value in ({"LANGFUSE_BASE_URL": "{url}"} | env).items()
    }
    result = home.call("backfill", *(arg.format(url=backend.url) for arg in args), **env)
    assert (result.code, backend.requests, home.archive.exists()) == (2, [], False)
    assert named in result.err
    assert KEY not in result.err


def test_a_config_file_from_windows_reads_the_same(home):
    home.configure("")
    home.config.write_bytes(b'\xef\xbb\xbf\r\nout = "kept"\r\n')
    assert destination(home) == str(home.config.with_name("kept"))


def test_labels_come_from_flags_then_variables_then_the_file(home, backend):
    turns(home)
    home.configure(
        'user = "file"\ntags = ["file"]\ncontent = "none"\n[attributes]\nteam = "file"\nsite = "file"'
    )
    home.backfill(
        backend, "--user", "flag", "--attr", "team=flag", GROVE_REPLAY_USER="env", GROVE_REPLAY_TAG="a, b"
    )
    (root,) = backend.roots()
    assert (root["user.id"], root["team"], root["site"]) == ("flag", "flag", "file")
    assert {"a", "b", "file"} & set(root["langfuse.trace.tags"]) == {"a", "b"}
    assert b"turn 0.0" not in backend.kept[0].payload


def test_a_quiet_run_that_lost_its_destination_fails(home, backend):
    turns(home)
    home.backfill(backend)
    result = home.call("backfill", "--quiet")
    assert (result.code, home.archive.exists()) == (2, False)
    assert backend.url in result.err
    assert home.call("backfill", "--quiet", "--out", home.archive).code == 0


@pytest.mark.parametrize("typed", ["n", "", "\x04"])
def test_another_programs_variable_needs_a_yes_on_a_terminal(home, backend, typed):
    turns(home)
    env = {OTEL: backend.url}
    assert converse(home, ["backfill"], [("Send your transcripts there?", typed)], **env).code == 2
    assert not backend.requests


def test_the_question_is_asked_once(home, backend):
    session, env = turns(home), {OTEL: backend.url}
    assert converse(home, ["backfill"], [(backend.url, "y")], **env).code == 0
    session.turn()
    assert converse(home, ["backfill"], [], **env).code == 0
    assert len(backend.roots()) == 2


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ({OTEL: "{url}", "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{KEY}"}, ""),
        ({"GROVE_REPLAY_ENDPOINT": "{url}", "GROVE_REPLAY_HEADER": f"authorization=Bearer {KEY}"}, ""),
        ({}, f'endpoint = "{{url}}"\n[headers]\nAuthorization = "Bearer {KEY}"'),
    ],
)
def test_credentials_go_only_where_they_were_meant_to(home, backend, env, config):
    turns(home)
    home.configure(config.format(url=backend.url))
    env = {name: value.format(url=backend.url) for name, value in env.items()}
    home.call("backfill", **env)
    with Backend() as other:
        home.backfill(other, **env)
    assert [it.headers.get("authorization") for it in backend.kept + other.kept] == [f"Bearer {KEY}", None]


def test_langfuse_keys_go_only_to_their_own_host(home):
    turns(home)
    with Langfuse() as own, Langfuse() as other:
        home.call("backfill", "--endpoint", f"{other.url}/api/public/otel", **own.variables())
    assert [request.headers.get("authorization") for request in other.requests] == [None]


@pytest.mark.parametrize("way", ["header", "login", "query", "langfuse"])
def test_credentials_are_never_shown_stored_or_sent_in_a_span(home, way):
    key = SECRET_KEY if way == "langfuse" else KEY
    session = turns(home)
    session.turn(f"I pasted {key} here")
    with Langfuse() as langfuse, Backend() as plain:
        backend = langfuse if way == "langfuse" else plain
        args = {
            "header": ["--endpoint", backend.url, "--header", f"x-api-key={key}"],
            "login": ["--endpoint", backend.url.replace("//", f"//{PUBLIC_KEY}:{key}@")],
            "query": ["--endpoint", f"{backend.url}?key={key}"],
            "langfuse": ["--langfuse"],
        }[way]
        plain.answer = plain.keep
        results = [home.call("backfill", *args, **langfuse.variables())]
        session.turn()

        def echo(request):
            said = f"{key} {request.headers.get('authorization')} {request.path}"
            return answer_json({"message": said}, 401) if request.method == "POST" else Reply(404)

        backend.answer = echo
        for command in (
            ["backfill"],
            ["backfill", "--json"],
            ["status", "--check"],
            ["status", "--json"],
            ["verify"],
        ):
            results.append(home.call(*command, *args, **langfuse.variables()))
    assert "401" in results[1].err
    seen = "".join(result.out + result.err for result in results).encode()
    seen += b"".join(files_under(home.state).values()) + backend.kept[0].payload
    assert key.encode() not in seen
    assert base64.b64encode(f"{PUBLIC_KEY}:{key}".encode()) not in seen


def test_the_shell_completes_a_content_policy(home):
    words = {"COMP_WORDS": "grove-replay backfill --content m", "COMP_CWORD": 3}
    assert home.run(_GROVE_REPLAY_COMPLETE="complete_bash", **words).out.split() == ["messages"]
