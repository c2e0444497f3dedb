"""The shapes of secrets. Where two start at the same place, the one listed first names the mask."""

import re
from collections.abc import Callable, Iterator

from grove_replay.traces import secret_blocks, secret_names, secret_records, secret_tables
from grove_replay.traces.secret_prose import is_chosen, is_quoted_password, is_shown_password
from grove_replay.traces.secret_search import (
    BLANK,
    NEWLINE,
    NEXT_LINE,
    QUOTE,
    Shape,
    Span,
    compiled,
    secret_spans,
)
from grove_replay.traces.secret_values import (
    is_literal,
    is_placeholder,
    looks_random,
    mixes_letters_and_digits,
)

NAMED_VALUE = "secret"

# A word also starts after a JSON escape, a percent escape or a terminal colour.
_WORD_START = r"(?:\b|_|\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-Fa-f]{2}|\[[0-9;]{0,12}[mK])"
_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-fA-F]"
_BASE64 = "[A-Za-z0-9+/=]"
_URL_SAFE = r"[\w-]"
_DOTTED = r"[\w-]*(?:\.[\w-]+)*"
_ARGUMENT = r"""(?:\\*"([^"\n]*[^"\\\n])|'([^'\n]+)|([^\s"'`\\-][^\s"'`\\]*))"""
_NEARBY = "{0,200}?"
_SAME_COMMAND = rf"(?:[^\n|;&]|\\{NEWLINE}+){_NEARBY}"
_SPACE = rf"(?:{NEXT_LINE}|{BLANK}+)"
_COOKIES = r"""([\w.%-]+=(?:[^\r\n"'`\\=]|=\\*"[^\s";]*"|=)+)"""
_LONG_RUN = re.compile(rb"[A-Za-z0-9]{24}")
_DIGIT_OR_PADDING = re.compile(rb"\d|[^:=]=")
_HEADER_VALUE = rf"(?:(?:{QUOTE}\]?)?{BLANK}*(?:[:=]|=>)|{QUOTE},){BLANK}*\[?(?:{QUOTE})?"
_SECRET_WORD = r"(?i:pass(?:word|wd|phrase)|secret|token|(?:api|access|secret)[_-]?key)"


def _in_context(kind: str, hint: str, pattern: str, accept: Callable[[bytes], bool] = is_literal) -> Shape:
    """A secret that is the first group of `pattern` to take part in a match."""
    # Counting is slow to compile, and most texts already fail without it.
    loose = pattern.replace(_NEARBY, "*?")

    def find(data: bytes) -> Iterator[Span]:
        if loose != pattern and not compiled(loose).search(data):
            return iter(())
        return (span for span in secret_spans(compiled(pattern), data) if accept(data[span[0] : span[1]]))

    return Shape(kind, hint, find)


def _token(kind: str, prefix: str, rest: str) -> Shape:
    """A token whose prefix leaves no doubt, even in the middle of a word."""
    return _in_context(kind, prefix, f"(?:{prefix}){rest}")


def _word(kind: str, prefix: str, rest: str) -> Shape:
    """A token whose prefix also occurs in names or base64, so it has to start a word and look random."""
    return _in_context(kind, prefix, f"{_WORD_START}((?:{prefix}){rest})", _is_token)


def _by_name(hint: str, pattern: str) -> Shape:
    """A value in the last group of `pattern`, judged by the name in the first."""

    def find(data: bytes) -> Iterator[Span]:
        for match in compiled(pattern).finditer(data):
            value = match.lastindex
            if secret_names.is_secret(match[value], secret_names.suspicion_of(match[1])):
                yield match.span(value)

    return Shape(NAMED_VALUE, hint, find)


def _option(command: str, flags: str) -> Shape:
    """An option that takes a secret in this command only."""
    pattern = rf"(?:{command}){_SAME_COMMAND} (?:{flags})(?: +|=){_ARGUMENT}"
    return _in_context("password", command, pattern, _is_argument)


def _after_user(separator: str) -> str:
    """The pattern of an argument such as `user:password`."""
    return rf"""(?:{QUOTE})?[^\s{separator}"']*{separator}([^\s"'`\\]+)"""


def _is_argument(value: bytes) -> bool:
    return is_literal(value) and not value.startswith((b"file://", b"<", b"|"))


def _is_chosen_password(value: bytes) -> bool:
    """With `=`, it can be the next setting."""
    return is_chosen(value) if b"=" in value else _is_password(value) and mixes_letters_and_digits(value)


def _is_generated(value: bytes) -> bool:
    return looks_random(value) and not is_placeholder(value)


def _is_token(value: bytes) -> bool:
    return bool(_LONG_RUN.search(value) or looks_random(value[4:])) and not is_placeholder(value)


def _is_mixed_case_token(value: bytes) -> bool:
    return value != value.lower() and _is_generated(value)


def _is_not_a_word(value: bytes) -> bool:
    return is_literal(value) and (looks_random(value) or bool(_DIGIT_OR_PADDING.search(value)))


def _is_header_credential(value: bytes) -> bool:
    if b"." in value:
        return _is_generated(value)
    # `Basic%20` is what is left before a mask, and `username=` opens a list of parameters.
    return len(value) > 6 and not value.endswith((b"%20", b"username=")) and _is_not_a_word(value)


def _is_cookie(value: bytes) -> bool:
    return is_literal(value.partition(b"=")[2].partition(b";")[0]) or looks_random(value)


def _is_url_password(value: bytes) -> bool:
    """Tell `user:pass/word@host` from `host:3000/@path`."""
    port, slash, _ = value.partition(b"/")
    return is_literal(value) and not (slash and (port.isdigit() or is_placeholder(port)))


def _is_named_credential(value: bytes) -> bool:
    return secret_names.is_secret(value, secret_names.Suspicion.CREDENTIAL)


def _is_password(value: bytes) -> bool:
    return secret_names.is_secret(value, secret_names.Suspicion.PASSWORD)


_PRIVATE_KEYS = (
    Shape("private-key", "PRIVATE KEY|Private-Lines", secret_blocks.after_begin_line),
    Shape("private-key", "PRIVATE KEY", secret_blocks.before_end_line),
    # A whole block in base64, as kubeconfig files and Kubernetes secrets hold it.
    _in_context(
        "private-key",
        "LS0tLS1",
        f"LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI|FTkNSWVBU){_BASE64}+",
    ),
    _token("private-key", "AGE-SECRET-", "KEY-1[A-Z0-9]{50,}"),
)

_PROVIDER_TOKENS = (
    # Model APIs and observability
    _token("anthropic-key", "sk-ant-", f"{_URL_SAFE}{{16,}}"),
    _token("langfuse-key", "sk-lf-", f"{_URL_SAFE}{{16,}}"),
    _word("openrouter-key", "sk-or-", f"{_URL_SAFE}{{20,}}"),
    _token("openai-key", "sk-(?:proj|svcacct|admin)-", f"{_URL_SAFE}{{20,}}"),
    _word("api-key", "sk-", f"{_URL_SAFE}{{20,}}"),
    _word("huggingface-token", "hf_", f"{_ALNUM}{{30,}}"),
    _token("groq-key", "gsk_", f"{_ALNUM}{{40,}}"),
    _word("xai-key", "xai-", f"{_ALNUM}{{40,}}"),
    _token("perplexity-key", "pplx-", f"{_ALNUM}{{40,}}"),
    _word("replicate-token", "r8_", f"{_ALNUM}{{30,}}"),
    _token("nvidia-key", "nvapi-", f"{_URL_SAFE}{{40,}}"),
    _word("pinecone-key", "pcsk_", r"\w{40,}"),
    _token("tavily-key", "tvly-", f"{_URL_SAFE}{{24,}}"),
    _token("langsmith-key", "lsv2_", r"(?:pt|sk)_\w{30,}"),
    _token("logfire-token", "pylf_", r"v\d_\w{30,}"),
    _token("sentry-token", "sntry", r"[su]_[\w+/=]{40,}"),
    _word("grafana-token", "glc_|glsa_", r"[\w+/=]{32,}"),
    _token("new-relic-key", "NRAK-|NRII-", f"{_URL_SAFE}{{27,}}"),
    # Clouds and hosting
    _in_context("aws-access-key", "A[KSB]IA|ACCA", rf"{_WORD_START}((?:A[KSB]IA|ACCA)[A-Z0-9]{{16,}})"),
    # It has no prefix, but often follows the key's id, as in the CSV file that AWS hands out.
    _in_context(
        "aws-secret-key",
        "A[KS]IA",
        r"A[KS]IA[A-Z0-9]{16}(?s:.{0,80}?)(?:[^\w+/\\]|\\+[nt])([A-Za-z0-9+/]{40})(?:[^\w+/=]|$)",
        _is_mixed_case_token,
    ),
    _in_context("aws-secret-key", r"Access Key \[", r"Secret Access Key \[[\w*]+\]: ([\w+/]{30,})"),
    _word("aws-session-token", "IQoJb3|FwoGZX|FQoGZX", f"{_BASE64}{{100,}}"),
    _word("aws-bedrock-key", "ABSK|bedrock-api-", rf"(?:key-)?{_BASE64}{{60,}}"),
    _word("google-api-key", "AIza", f"{_URL_SAFE}{{30,}}"),
    _token("google-oauth-token", r"ya29\.", rf"(?:c\.)?{_URL_SAFE}{{20}}{_DOTTED}"),
    _word("google-oauth-token", "1//0", f"{_URL_SAFE}{{40,}}"),
    _token("google-client-secret", "GOCSPX-", f"{_URL_SAFE}{{20,}}"),
    _in_context("azure-client-secret", "Q~", r"[\w~.-]{3}\dQ~[\w~.-]{31,}"),
    _word("alibaba-access-key", "LTAI", rf"{_ALNUM}{{12,20}}\b"),
    _token("cloudflare-token", "cf[ua]t_", f"{_ALNUM}{{40,}}"),
    _token("digitalocean-token", "do[opr]_v1_", f"{_HEX}{{40,}}"),
    _word("databricks-token", "dapi", rf"{_HEX}{{32,}}(?:-\d)?"),
    _token("heroku-key", "HRKU-", f"{_URL_SAFE}{{30,}}"),
    _word("fly-token", "fm[12]_|fo1_", r"[\w+/=-]{40,}"),
    _word("netlify-token", "nfp_", f"{_ALNUM}{{30,}}"),
    _word("supabase-key", "sbp_|sb_secret_", f"{_URL_SAFE}{{24,}}"),
    _token("planetscale-token", "pscale_", r"(?:tkn|pw|oauth)_[\w=.-]{30,}"),
    _token("tailscale-key", "tskey-", f"{_URL_SAFE}{{20,}}"),
    _word("pulumi-token", "pul-", f"{_HEX}{{40,}}"),
    _in_context("terraform-token", r"\.atlasv1", rf"{_ALNUM}{{14}}\.atlasv1\.[\w=-]{{40,}}"),
    _word("vault-token", r"hv[sbr]\.", f"{_URL_SAFE}{{20,}}"),
    _word("doppler-token", r"dp\.(?:pt|st|sa|ct)\.", rf"(?:[\w-]{{1,35}}\.)?{_ALNUM}{{40,}}"),
    _token("1password-token", "ops_eyJ", r"[\w+/=-]{40,}"),
    # Git hosts and package registries
    _token("github-token", "gh[pousr]_", rf"{_ALNUM}{{20}}\w*"),
    _token("github-token", "github_pat_", r"\w{30,}"),
    _token("gitlab-token", "gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent)-", f"{_URL_SAFE}{{18}}{_DOTTED}"),
    _word("atlassian-token", "AT[AC]TT|ATBB", r"[\w=-]{24,}"),
    _word("npm-token", "npm_", f"{_ALNUM}{{30,}}"),
    _token("pypi-token", "pypi-Ag", f"{_URL_SAFE}{{30,}}"),
    _token("rubygems-key", "rubygems_", f"{_HEX}{{40,}}"),
    _word("nuget-key", "oy2", "[a-z0-9]{43,}"),
    _token("docker-token", "dckr_", f"[po]at_{_URL_SAFE}{{20,}}"),
    _word("artifactory-token", "AKCp|cmVmdGtu", f"{_ALNUM}{{50,}}"),
    _token("circleci-token", "CCIPAT_", r"\w{40,}"),
    _word("sonar-token", "sq[upa]_", f"{_HEX}{{40,}}"),
    # Chat, mail and work tools
    _token("slack-token", r"xox[a-z]-|xoxe\.xox[a-z]-|xapp-\d", f"{_URL_SAFE}{{10}}{_DOTTED}"),
    # Its first part is a user's number in base64.
    _word("discord-token", "[MNO][TDjz][AEIMQUYcgk][w-z0-5]", r"[\w-]{19,24}\.[\w-]{6}\.[\w-]{27,}"),
    _in_context("slack-webhook", r"slack\.com", r"hooks\.slack\.com\\*/[a-z]+\\*/((?:[\w-]|\\*/){20,})"),
    _in_context(
        "discord-webhook", "webhooks", r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/([\w-]{20,})"
    ),
    _in_context("telegram-token", ":AA", r"\d{6,12}:AA[\w-]{30,}"),
    _token("sendgrid-key", r"SG\.", r"[\w-]{16,}\.[\w-]{16,}"),
    _token("brevo-key", "xkeysib-", f"{_URL_SAFE}{{40,}}"),
    _word("mailgun-key", "key-", "[0-9a-f]{32}\\b"),
    _in_context("mailchimp-key", r"-us\d", r"[0-9a-f]{32}-us\d\d?"),
    _in_context("twilio-key", "SK[0-9a-f]", rf"{_WORD_START}(SK[0-9a-f]{{32}})\b"),
    _word("notion-token", "ntn_|secret_", f"{_ALNUM}{{40,}}"),
    _token("linear-key", "lin_api_", f"{_ALNUM}{{30,}}"),
    _word("figma-token", "figd_", f"{_URL_SAFE}{{30,}}"),
    _token("postman-key", "PMAK-", f"{_URL_SAFE}{{40,}}"),
    # Payment
    _word("stripe-key", "[sr]k_(?:live|test|prod)_", f"{_ALNUM}{{10,}}"),
    _token("webhook-secret", "whsec_", f"{_BASE64}{{20,}}"),
    _token("shopify-token", "shp(?:at|ss|ca|pa)_", f"{_ALNUM}{{30,}}"),
    _token("square-token", "sq0", rf"(?:atp|csp)-{_URL_SAFE}{{20,}}"),
    _in_context("jwt", "eyJ", r"eyJ[\w-]{8,}\.(?:[\w-]{8,}|\.[\w-]{8,}|e30)(?:\.[\w-]+)*"),
)

_URLS_AND_HEADERS = (
    _in_context(
        "url-password",
        r""":(?:\\*/){2}[^\s:/"'\\]*:[^\s"\\]*@""",
        r""":(?:\\*/){2}[^\s:/"'\\]*:([^\s/"\\]+|[^\s@"\\]+)@[\w\[${<%/-]""",
        _is_url_password,
    ),
    # Go's MySQL driver
    _in_context("url-password", r"@(?:tcp|unix)\(", r"""\w:([^\s:"'`\\]+)@(?:tcp|unix)\("""),
    # A URL inside the query of another
    _in_context(
        NAMED_VALUE, f"{_SECRET_WORD}%3[Dd]", rf"{_SECRET_WORD}%3[Dd]([\w.~-]+)", _is_named_credential
    ),
    _in_context("url-token", r"://[\w-]+@", r"://([\w-]{20,})@", _is_generated),
    _in_context(
        "authorization",
        r"(?i:authorization)[\\\"'\] ]*[:=,]",
        rf"(?i:authorization){_HEADER_VALUE}(?:[A-Za-z][\w-]{{1,15}}(?: +|%20))?([\w+/=.~:|%!*$-]+)",
        _is_header_credential,
    ),
    _in_context("authorization", "Digest ", rf"Digest [^\n]{{0,400}}?response=(?:{QUOTE})?({_HEX}{{32,}})"),
    _in_context(
        "authorization",
        "(?i:authorization):",
        r"(?i:authorization: *(?:bearer|basic|token) +)([\w+/=.~-]{8,})(?:\\*[\"'\r\n]|\\[rn]|$)",
    ),
    _in_context(
        "authorization",
        r"(?i:bearer)(?:%| +(?:[a-z]*[A-Z\d_+/=~|-]|[a-z]*\.\w|[a-z]{8}))",
        r"(?i:bearer)(?: +|%20)([\w+/=.~|-]{16,})",
        _is_generated,
    ),
    _in_context(
        "cookie",
        r"(?i:cookie)[\\\"'\] ]*[:=,]|--cookie |curl ",
        rf"(?:(?i:cookie){_HEADER_VALUE}|(?:--cookie|curl{_SAME_COMMAND} -b) +(?:{QUOTE})?){_COOKIES}",
        _is_cookie,
    ),
)

_READS_SECRET = "--password-stdin|--with-token|secret (?:set|put|create) |sudo -S|vault login"
_WORD = r"""[^\s"'`\\|;&<>-][^\s\\|;&]*"""
_FLAGS = r"(?: +-[\w=./-]+)*"
# Passes over a short word, `...` and `$TOKEN`.
_NOT_A_STAND_IN = r"""(?:[A-Za-z]+[^A-Za-z ]|[A-Za-z]{12}|[^A-Za-z .$"'`\\]|\.[^.]|\$[A-Z_]*[a-z\d])"""
_PGPASS_PORT = r":(?:[56]43\d|6543|\*):"
_STRING = r"""(?:\\*"([^"\n]*[^"\\\n])\\*"|'([^'\n]+)')"""
_TAKES_PASSWORD = r"(?:set|hash)(?:_p|P)assword|password_hash|bcrypt\.hash(?:Sync|pw)?"
_PASSWORD_FIELD = rf"""{QUOTE}[^\n"]*(?i:password)[^\n"]*{QUOTE}"""
_SQL_PASSWORD = r"(?i:identified by|password(?: by)?)"
_COMMANDS = (
    _in_context(
        "password",
        "curl ",
        rf"curl{_SAME_COMMAND} (?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]){_after_user(':')}",
    ),
    _in_context(
        "password",
        r" -a \S+:|--auth[ =]",
        rf"{_WORD_START}(?:https?|xh)(?: {_SAME_COMMAND})? (?:-a |--auth[ =]){_after_user(':')}",
    ),
    _in_context(
        "password",
        "smbclient |rpcclient ",
        rf"(?:smb|rpc)client{_SAME_COMMAND} (?:-U ?|--user[ =]){_after_user('%')}",
    ),
    _in_context("password", "mysql|mariadb", rf"(?:mysql|mariadb){_SAME_COMMAND} -p{_ARGUMENT}"),
    _in_context("password", "sshpass ", rf"sshpass +-p *{_ARGUMENT}"),
    _in_context("password", "redis-cli ", rf"redis-cli{_SAME_COMMAND} -a +{_ARGUMENT}"),
    _option("(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore)|twine |cypher-shell", "-p"),
    _option("sqlcmd|bcp |mosquitto_", "-P"),
    _in_context("password", "zip -", rf"zip{_FLAGS} -[a-z]*P +{_ARGUMENT}"),
    _in_context("password", "mysqladmin ", rf"mysqladmin{_SAME_COMMAND} password +{_ARGUMENT}"),
    _in_context("password", "mqctl ", rf"rabbitmqctl (?:add_user|change_password) +{_WORD} +{_ARGUMENT}"),
    _in_context("password", "chpasswd", rf"""\w:([^\s"'`\\]+)(?:{QUOTE})? *\| *(?:sudo )?chpasswd"""),
    _in_context("password", "-SecureString", rf"To-SecureString +(?:-String +)?{_STRING}"),
    _option("ldap(?:search|add|modify|delete|whoami|passwd)", "-w"),
    _option("secret set ", "-b|--body|--value"),
    _option("put-parameter", "--value"),
    _in_context("password", "-secret-string", rf"--secret-string[ =]{_ARGUMENT}", _is_argument),
    # keytool and jarsigner
    _in_context("password", "(?:store|key)pass ", rf"-(?:src|dest)?(?:store|key)pass +{_ARGUMENT}"),
    _in_context(
        "password",
        "vault login",
        rf"vault login{_FLAGS} +(?:{QUOTE})?([^\s\"'`\\=-][^\s\"'`\\=]*)(?:[\s\"'`\\]|$)",
        _is_not_a_word,
    ),
    # With `-n` there is no file before the user.
    _in_context(
        "password",
        "htpasswd -",
        rf"htpasswd{_FLAGS} +-[a-zA-Z]*b[a-zA-Z]*(?: +-\w+| +\d+)* +{_WORD}(?: +{_WORD})? +"
        rf"""(?:\\*"([^"\n]*[^"\\\n])|'([^'\n]+)|([^\s"'`\\|;&<>#-][^\s"'`\\]*))""",
    ),
    # A secret on standard input
    _in_context(
        "password",
        _READS_SECRET,
        rf"(?:echo(?: -[ne]+)?|printf(?: (?:{QUOTE})?%s(?:\\+n)?(?:{QUOTE})?)?) +{_ARGUMENT}(?:{QUOTE})?"
        rf" *\|{_SAME_COMMAND}(?:{_READS_SECRET})",
    ),
    _in_context("password", _READS_SECRET, rf"(?:{_READS_SECRET}){_SAME_COMMAND}<<< *{_ARGUMENT}"),
    # redis.conf
    _in_context(
        "password",
        "requirepass|masterauth",
        rf"(?:requirepass|masterauth) +{_ARGUMENT}(?:[\r\n\"'`\\]| +[#-]| *$)",
        _is_password,
    ),
    # Any port would also match the output of `grep -n`.
    _in_context(
        "password",
        _PGPASS_PORT,
        rf"[\w*]{_PGPASS_PORT}(?:\*|[A-Za-z_][\w-]*):(?:\*|[A-Za-z_][\w.@-]*):((?:[^\s\"'`\\]|\\+:)+)",
        _is_password,
    ),
    _in_context(
        "url-password",
        "jdbc:oracle|sqlplus ",
        rf"(?:jdbc:oracle:\w+:|sqlplus{_FLAGS} +)[\w$#]+/(?:{QUOTE})?([^\s\"'`\\]+)(?:{QUOTE})?@",
    ),
    # A user and a password as a pair
    _in_context(
        "password",
        r"auth ?= ?[(\[]|(?:Basic|Digest)Auth\([^)]|login\([^)]",
        rf"(?:auth ?= ?[(\[]|(?:Basic|Digest)Auth\(|login\()[^\n,()]+, ?{_STRING}",
        _is_password,
    ),
    _in_context(
        "password", rf"(?:{_TAKES_PASSWORD})\(b?{QUOTE}", rf"(?:{_TAKES_PASSWORD})\(b?{_STRING}", _is_password
    ),
    # Typed into a browser
    _in_context(
        "password",
        rf"\.(?:fill|type|send_?[Kk]eys)\({QUOTE}",
        rf"(?:\.(?:fill|type)\([^\n,()]*(?i:password)[^\s,()]*, ?"
        rf"|(?i:password)[^\n.()]{{0,30}}\)\.(?:fill|type|send_?[Kk]eys)\(){_STRING}",
        _is_password,
    ),
    # The same in the arguments and the page snapshots of Playwright's tools
    _in_context(
        "password",
        rf"lement{QUOTE}:|xtbox {QUOTE}",
        rf"(?:element{QUOTE}: ?{_PASSWORD_FIELD},(?: ?{QUOTE}ref{QUOTE}:[^,]*,)? ?{QUOTE}text{QUOTE}: ?"
        rf"|textbox {_PASSWORD_FIELD}(?: \[[\w=]+\])*: ){_ARGUMENT}",
        _is_password,
    ),
    _in_context(
        NAMED_VALUE,
        rf"-(?:{_SECRET_WORD}|pass) +(?:{QUOTE}[^$]|(?:{QUOTE})?{_NOT_A_STAND_IN})",
        rf"(?:^|[\s\"'`]|\\n)--?(?:[a-z]+-){{0,3}}(?:{_SECRET_WORD}|pass) +{_ARGUMENT}",
        _is_not_a_word,
    ),
    # The same as a list of arguments.
    _in_context(
        NAMED_VALUE,
        rf"-{_SECRET_WORD}{QUOTE}, ?{QUOTE}",
        rf"--(?:[a-z]+-){{0,3}}{_SECRET_WORD}{QUOTE}, ?{QUOTE}([^\s\"'`\\-][^\s\"'`\\]*){QUOTE}",
        _is_named_credential,
    ),
    _in_context("password", "--password ", rf"--password +{_ARGUMENT}", _is_password),
    _in_context("password", f"{_SQL_PASSWORD} '", rf"{_SQL_PASSWORD} '([^'\s]+)'", _is_password),
    _in_context("password", f"IDENTIFIED BY {QUOTE}", f"IDENTIFIED BY {_STRING}", _is_password),
    # .netrc
    _in_context(
        "password",
        rf"(?:machine|login){BLANK}+\S+{_SPACE}password",
        rf"(?:machine|login){BLANK}+[^\s\\]+{_SPACE}password{BLANK}+([^\s\\\"]+)(?:{NEWLINE}|\\*\"|$)",
    ),
)

_NAME_THEN_VALUE = rf"{_SECRET_WORD}(?:{QUOTE},?{_SPACE}?|{NEXT_LINE})(?:{QUOTE})?(?i:value)"
_NAME_ALONE = rf"{_SECRET_WORD}(?:{QUOTE})? ?[:=](?: \()?"
_VARIABLE_ENDING = "(?:PASS(?:WORD|WD|PHRASE)?|PWD|SECRET|TOKEN|KEY)"
_OR_ELSE = rf"(?:{QUOTE}[\])])? ?(?:\|\||\?\?|\?:|or)=? ?"
_NAMED_VALUES = (
    Shape(NAMED_VALUE, secret_tables.TABLE_HINT, secret_tables.tabled_values),
    Shape(NAMED_VALUE, secret_records.VALUE_HINT, secret_records.labelled_values),
    Shape(NAMED_VALUE, secret_records.MAPPING_HINT, secret_records.mapped_values),
    # process.env.JWT_SECRET || "…"
    _by_name(rf"(?:{_VARIABLE_ENDING}|assword|ecret|piKey){_OR_ELSE}{QUOTE}", rf"(\w+){_OR_ELSE}{_STRING}"),
    # setenv DB_PASSWORD …
    _by_name(
        r"(?:set(?:env|x| -[gxU]+)|ENV) [A-Z]",
        rf"(?:set(?:env|x| -[gxU]+)|ENV) ([A-Z][A-Z0-9_]*) +{_ARGUMENT}",
    ),
    _by_name(rf"{_VARIABLE_ENDING} +\\*\"", rf"#define +(\w+) +{_STRING}"),
    _by_name(
        "(?:fig|-secrets) set ",
        rf"(?:config|user-secrets) set{_FLAGS} +(?:{QUOTE})?([\w.:/-]+)(?:{QUOTE})? +{_ARGUMENT}",
    ),
    Shape(NAMED_VALUE, secret_names.ASSIGNMENT_HINT, secret_names.assigned_values),
    Shape(NAMED_VALUE, secret_names.COLLECTION_HINT, secret_names.collected_values),
    # <password>…</password>
    _in_context(NAMED_VALUE, f"{_SECRET_WORD}>", rf"{_SECRET_WORD}>([^<>\s]+)</", _is_named_credential),
    # `name: DB_PASSWORD` with a `value: …` beside or below it
    _in_context(
        NAMED_VALUE,
        _NAME_THEN_VALUE,
        rf"{_NAME_THEN_VALUE}(?:{QUOTE})? ?[:=] *{_ARGUMENT}",
        _is_named_credential,
    ),
    # setenv("API_KEY", "…")
    _in_context(
        NAMED_VALUE,
        rf"{_SECRET_WORD}{QUOTE}, ?{QUOTE}[^\s\"'\\]",
        rf"{_SECRET_WORD}{QUOTE}, ?{QUOTE}([^\s\"'`\\]+){QUOTE}",
        _is_generated,
    ),
    # os.getenv("JWT_SECRET", "…")
    _by_name(
        rf"{_VARIABLE_ENDING}{QUOTE}, ?(?:default|{QUOTE}[^\"'\\])",
        rf"(?i:define|env|default|get|fetch|config|str)\( ?{QUOTE}([A-Z0-9_]+){QUOTE}, ?"
        rf"(?:default ?= ?)?{_STRING}",
    ),
    _in_context(
        NAMED_VALUE,
        f"(?i:pass(?:word|wd|phrase)):{NEWLINE}",
        rf"(?i:pass(?:word|wd|phrase)):{NEXT_LINE}(?:{QUOTE})?([^\s\"'`\\:(\[]+)(?:{QUOTE})?"
        rf"(?:{NEWLINE}|\\*\"(?:[^:]|$)| +#|$)",
        _is_chosen_password,
    ),
    # A long value that a formatter moved to the next line
    _in_context(
        NAMED_VALUE,
        f"{_NAME_ALONE}{NEWLINE}",
        rf"{_NAME_ALONE}{NEXT_LINE}(?:{QUOTE})?([\w+/.-]{{16,}}=*)(?:[^\w+/.(:=-]|$)",
        _is_generated,
    ),
    # "my API key is …", `ENV API_KEY …`, `aws configure set aws_secret_access_key …`
    _in_context(
        NAMED_VALUE,
        rf"(?:{_SECRET_WORD}|(?i:api key)){BLANK}+(?:is:? )?(?:{QUOTE})?[\w+/-]{{12}}",
        rf"(?:{_SECRET_WORD}|(?i:api key)){BLANK}+(?:is:? )?(?:{QUOTE})?([\w+/-]{{16,}}{_DOTTED}=*)",
        _is_generated,
    ),
)

_MARKUP = rf"(?:\*\*|{QUOTE})"
# A sentence's punctuation is part of a password only inside markup.
_SPOKEN = (
    rf"""(?:(?:\*\*)?(?:{QUOTE})+([^\s"'`\\]+){QUOTE}|\*\*([^\s"'`\\]+?)\*\*"""
    r"""|(\*?[^\s"'`\\*(][^\s"'`\\]*[^\s"'`\\*.,;:)]))"""
)
_WHOSE = r"""(?: (?:for|of)(?: [^\s:]+){1,3}?| \([^\s()]+\))"""
_LINK = r"(?: (?:is|was|now|has been|set|reset|changed|generated|to|-|–|—|→))"
_SLASH = rf"{_MARKUP}* / (?:(?i:password):? )?"
# Not a version, as in `react@18.2.0`
_HOST = r"(?:[\d.-]*[A-Za-z][\w.-]*|\d+(?:\.\d+){3})"
_SIGN_IN = r"(?:[Ll]og ?in|[Ss]ign in|[Cc]redentials|[Cc]reds|[Aa]ccount)(?:\*\*)?(?::| with| as)"
_SENTENCES = (
    # "with password …", "the password for admin is …"
    _in_context(
        "password",
        r"(?i:password)(?:\*\*)? ",
        rf"(?i:password)(?:\*\*)?(?:{_WHOSE}?{_LINK}+:?|{_WHOSE}(?:\*\*)?:(?:\*\*)?)? {_SPOKEN}",
        is_chosen,
    ),
    _in_context(
        "password",
        rf"password(?: is)? {QUOTE}",
        rf"(?:(?:with|{QUOTE},? and|`,)(?: the)? password|password is) {QUOTE}([^\s\"'`\\]+){QUOTE}",
        is_quoted_password,
    ),
    # Said outright, it may resemble a ticket or a file.
    _in_context(
        "password",
        "(?i:password) is",
        rf"(?i:password) is:? (?:{QUOTE})?([^\s\"'`\\]{{5,}}[^\s\"'`\\.,])",
        lambda value: _is_not_a_word(value) and is_shown_password(value),
    ),
    # "admin@example.com / …"
    _in_context("password", rf"@[\w.-]+{_MARKUP}* / ", rf"\w@{_HOST}{_SLASH}{_SPOKEN}", is_chosen),
    # "Log in with admin / …"
    _in_context(
        "password",
        _SIGN_IN,
        rf"{_SIGN_IN}[* ]+{_MARKUP}*[\w@.+-]+(?:{_SLASH}|`/){_SPOKEN}",
        is_chosen,
    ),
)

SHAPES = (*_PRIVATE_KEYS, *_PROVIDER_TOKENS, *_URLS_AND_HEADERS, *_COMMANDS, *_NAMED_VALUES, *_SENTENCES)
