"""Secrets are masked in every form they take, and ordinary text is left alone.

Fake secrets are put together at run time, so that no scanner flags this file.
"""

import base64
import json
import random
import re
import string
from collections.abc import Callable
from typing import Any

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grove_replay.traces.masking import Masker, PatternError
from grove_replay.traces.secret_search import alternatives, compiled
from grove_replay.traces.secret_shapes import SHAPES

ALNUM = string.ascii_letters + string.digits
CAPITALS = string.ascii_uppercase + "234567"
HEX = "0123456789abcdef"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def made_up(length: int, alphabet: str = ALNUM, seed: int = 0) -> str:
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def mask(text: str) -> str:
    return Masker().mask(text)


def mask_json(value: Any, masker: Masker | None = None) -> Any:
    return (masker or Masker()).mask_json(value, orjson.dumps(value))


UUID = "-".join(made_up(length, HEX, seed) for seed, length in enumerate((8, 4, 4, 4, 12)))
GITHUB = "ghp_" + made_up(36)
RANDOM = made_up(24)
TOKENS = [
    ("anthropic-key", "sk-ant-", f"api03-{made_up(93, ALNUM + '-_')}AA"),
    ("langfuse-key", "sk-lf-", UUID),
    ("openrouter-key", "sk-or-", "v1-" + made_up(64, HEX)),
    ("openai-key", "sk-proj-", made_up(120, ALNUM + "-_")),
    ("api-key", "sk-", made_up(48)),
    ("huggingface-token", "hf_", made_up(34, string.ascii_letters)),
    ("groq-key", "gsk_", made_up(52)),
    ("xai-key", "xai-", made_up(80)),
    ("perplexity-key", "pplx-", made_up(48)),
    ("replicate-token", "r8_", made_up(37)),
    ("nvidia-key", "nvapi-", made_up(64)),
    ("pinecone-key", "pcsk_", made_up(70)),
    ("tavily-key", "tvly-", made_up(32)),
    ("langsmith-key", "lsv2_", f"pt_{made_up(32, HEX)}_{made_up(10, HEX)}"),
    ("logfire-token", "pylf_", "v1_us_" + made_up(44)),
    ("sentry-token", "sntryu_", made_up(64, HEX)),
    ("grafana-token", "glsa_", f"{made_up(32)}_{made_up(8, HEX)}"),
    ("new-relic-key", "NRAK-", made_up(27, CAPITALS)),
    ("aws-access-key", "AKIA", made_up(16, CAPITALS)),
    ("aws-access-key", "ASIA", made_up(16, CAPITALS)),
    ("aws-session-token", "IQoJb3", made_up(400, ALNUM + "+/")),
    ("aws-bedrock-key", "ABSK", made_up(128)),
    ("google-api-key", "AIza", made_up(35)),
    ("google-oauth-token", "ya29.", made_up(120)),
    ("google-oauth-token", "1//0", made_up(98)),
    ("google-client-secret", "GOCSPX-", made_up(28)),
    ("azure-client-secret", "abc8Q~", made_up(34)),
    ("alibaba-access-key", "LTAI", made_up(20)),
    ("cloudflare-token", "cfut_", made_up(48)),
    ("digitalocean-token", "dop_v1_", made_up(64, HEX)),
    ("databricks-token", "dapi", made_up(32, HEX)),
    ("heroku-key", "HRKU-", UUID),
    ("fly-token", "fm2_", made_up(120)),
    ("netlify-token", "nfp_", made_up(36)),
    ("supabase-key", "sbp_", made_up(40, HEX)),
    ("planetscale-token", "pscale_pw_", made_up(43)),
    ("tailscale-key", "tskey-auth-", f"{made_up(12)}-{made_up(32)}"),
    ("pulumi-token", "pul-", made_up(40, HEX)),
    ("terraform-token", made_up(14), ".atlasv1." + made_up(67)),
    ("vault-token", "hvs.", made_up(24)),
    ("doppler-token", "dp.st.dev.", made_up(43)),
    ("1password-token", "ops_eyJ", made_up(250)),
    ("github-token", "ghp_", made_up(36)),
    ("github-token", "ghs_", made_up(36)),
    ("github-token", "github_pat_", f"{made_up(22)}_{made_up(59)}"),
    ("gitlab-token", "glpat-", made_up(20)),
    ("gitlab-token", "glrt-", f"{made_up(27)}.01.{made_up(9)}"),
    ("atlassian-token", "ATATT3", made_up(186)),
    ("npm-token", "npm_", made_up(36)),
    ("pypi-token", "pypi-Ag", made_up(150)),
    ("rubygems-key", "rubygems_", made_up(48, HEX)),
    ("nuget-key", "oy2", made_up(43, CAPITALS.lower())),
    ("docker-token", "dckr_pat_", made_up(27)),
    ("artifactory-token", "AKCp", made_up(69)),
    ("circleci-token", "CCIPAT_", made_up(63)),
    ("sonar-token", "squ_", made_up(40, HEX)),
    ("slack-token", "xoxb-", f"{made_up(12, string.digits)}-{made_up(13, string.digits)}-{made_up(24)}"),
    ("telegram-token", "1234567890:AA", made_up(33)),
    ("discord-token", "MTAx", f"{made_up(22)}.{made_up(6)}.{made_up(38)}"),
    ("sendgrid-key", "SG.", f"{made_up(22)}.{made_up(43)}"),
    ("brevo-key", "xkeysib-", made_up(64, HEX)),
    ("mailgun-key", "key-", made_up(32, HEX)),
    ("mailchimp-key", made_up(32, HEX), "-us14"),
    ("twilio-key", "SK", made_up(32, HEX)),
    ("notion-token", "ntn_", made_up(46)),
    ("linear-key", "lin_api_", made_up(40)),
    ("figma-token", "figd_", made_up(40)),
    ("postman-key", "PMAK-", f"{made_up(24, HEX)}-{made_up(34, HEX)}"),
    ("stripe-key", "sk_live_", made_up(24)),
    ("webhook-secret", "whsec_", made_up(32)),
    ("shopify-token", "shpat_", made_up(32, HEX)),
    ("square-token", "sq0atp-", made_up(22)),
    ("jwt", "eyJ", f"{made_up(33)}.eyJ{made_up(80)}.{made_up(43)}"),
    ("private-key", "AGE-SECRET-", "KEY-1" + made_up(58, CAPITALS)),
    ("private-key", "", base64.b64encode(f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{RANDOM}".encode()).decode()),
]
# `§` stands for the secret.
FORMS_FOR_ANY_PASSWORD = [
    "DB_PASSWORD=§",
    "export DB_PASSWORD='§'",
    'DB_PASS="§" ./run',
    "PGPASSWORD=§ psql -h db",
    "MYSQL_PWD=§",
    "PASS=§",
    "define('DB_PASSWORD', '§');",
    "shop:§@tcp(db:3306)/shop",
    '["deploy", "--password", "§"]',
    "    - POSTGRES_PASSWORD=§",
    "  POSTGRES_PASSWORD: §",
    "  password: §",
    "  password: §  # rotated monthly",
    "  password: |\n    §",
    "password = §",
    'password = "§"',
    'password = """§"""',
    'password: str = "§"',
    'password := "§"',
    "'password' => '§',",
    'if password == "§":',
    '{"user": "shop", "password": "§"}',
    'config["password"] = "§"',
    'connect(user="shop", password="§")',
    "spring.datasource.password=§",
    "**Password:** `§`",
    "<password>§</password>",
    "- name: DB_PASSWORD\n  value: §",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "https://example.com/login?user=shop&password=§&next=1",
    "postgres://shop:§@localhost/shop",
    "redis://:§@cache:6379",
    "https://me@example.com:§@example.com/",
    "deploy --password=§ --force",
    "deploy --password § --force",
    "deploy --db-password '§'",
    "mysql -u root -p§ shop",
    "sshpass -p '§' ssh host",
    "docker login -u shop -p § registry",
    "redis-cli -h cache -a §",
    "curl -s -u shop:§ https://example.com",
    "curl https://example.com \\\n  --user 'shop:§'",
    "CREATE USER shop IDENTIFIED BY '§';",
    "ALTER ROLE shop WITH PASSWORD '§';",
    "machine example.com login shop password §",
    "machine example.com\n  login shop\n  password §",
    '{"name":"DB_PASSWORD","type":"SecureString","value":"§"}',
    '{"name":"Password","type":"textbox","hint":"a } b","value":"§"}',
    '{"value":"§","tags":{"name":"a","value":"prod"},"name":"DB_PASSWORD"}',
    '[{"name":"HOST","value":"db01"},{"value":"§","name":"DB_PASSWORD"},{"value":"shop","name":"USER"}]',
    '{\n  "Name": "/shop/db/password",\n  "Type": "SecureString",\n  "Value": "§"\n}',
    "{'ParameterValue': '§', 'ParameterKey': 'DbPassword'}",
    "env:\n  - value: db01\n    name: HOST\n  - value: §\n    name: DB_PASSWORD\n  - value: shop",
    '<input value="§" id="a" type="password"><input value="Sign in">',
    'variable "db_password" { default = "§" }',
    'variable "db_password" {\n  type    = string\n  default = "§"\n}\nvariable "a" {\n  default = "shop"\n}',
    "\x1b[31mDB_PASSWORD\x1b[0m=§",
    "DB_PASSWORD=\x1b[1m§\x1b[0m",
    "DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=§",
    '\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"§"\x1b[0m',
    "SSHPASS=§ sshpass -e ssh host",
    "DBPASS: §",
    "REDIS_AUTH=§",
    "setenv DB_PASSWORD §",
    "set -gx DB_PASSWORD '§'",
    'process.env.JWT_SECRET || "§"',
    "process.env['API_KEY'] ?? '§'",
    'os.getenv("X_SECRET", "§")',
    'os.getenv("X_SECRET") or "§"',
    'config("DB_PASSWORD", default="§")',
    'get(url, auth=("admin","§"))',
    "HTTPBasicAuth(user, '§')",
    "echo § | docker login -u shop --password-stdin",
    "printf '%s' \"§\" | gh auth login --with-token",
    "gh auth login --with-token <<< §",
    "gh secret set K --body §",
    "twine upload -u shop -p § dist/*",
    "sqlcmd -S db -U sa -P §",
    "keytool -list -storepass § -v",
    "ldapsearch -D cn=admin -w §",
    "aws ssm put-parameter --name /db --value §",
    "htpasswd -b users shop §",
    "htpasswd -nbB shop § > users",
    "requirepass §",
    "db.example.com:5432:shop:app:§",
    "localhost:*:*:app:§",
    "jdbc:oracle:thin:shop/§@db:1521/x",
    "password: !!str §",
    "db_password: &pw §",
    "DB_PASSWORD_PROD=§",
    'password_confirmation: "§"',
    '#define WIFI_PASSWORD "§"',
    "npm config set password §",
    'dotnet user-secrets set "Db:Password" "§"',
    "echo 'root:§' | sudo chpasswd",
    "zip -r -P § a.zip a",
    "mysqladmin -u root password '§'",
    "rabbitmqctl add_user shop §",
    "cypher-shell -u neo4j -p §",
    'ConvertTo-SecureString "§" -AsPlainText',
    "ALTER USER shop IDENTIFIED WITH mysql_native_password BY '§';",
    'CREATE USER shop IDENTIFIED BY "§";',
    'smtp.login("me@example.com", "§")',
    'user.set_password("§")',
    "await bcrypt.hash('§', 10)",
    """await page.fill('input[name="password"]', '§');""",
    "await page.getByRole('textbox', { name: 'Password' }).fill('§');",
    'driver.find_element(By.ID, "password").send_keys("§")',
    '{"element":"Password textbox","ref":"e12","text":"§"}',
    '- textbox "Password" [active] [ref=e12]: §',
    "| Role | Email | Password |\n|---|---|---|\n| Admin | a@example.com | `§` |\n| Guest | none | - |",
    "| Password | User |\n| :- | :- |\n| **§** (change it) | shop |\n\n| a | table |",
    "| Name | Type | Value |\n|---|---|---|\n| HOST | text | db01.lan |\n| DB_PASSWORD | text | § |",
    " id | name | password \n----+------+----------\n  1 | shop | §\n(1 row)",
    " id | password\n----+---------\n  1 | §",
    "+----+----------+\n| id | password |\n+----+----------+\n|  1 | § |\n+----+----------+",
    "┏━━━━━━┳━━━━━━━━━━┓\n┃ User ┃ Password ┃\n┡━━━━━━╇━━━━━━━━━━┩\n│ shop │ § │\n└──────┴──────────┘",
    "+---+\n| a | b |\n+---+\n| 1 | 2 |\n+---+\n+---+\n| a | password |\n+---+\n| 1 | § |",
    "key,value\nDB_PASSWORD,§\nHOST,db01.lan",
    "id|name|password\n1|shop|§",
    "id\tpassword\tname\n1\t§\tshop",
    "id\tname\tPassword\n1\tshop\t§",
    "Key         Value\n---         -----\npassword    §\nuser        shop",
    "user  password\n----  --------\nshop  §",
    "name,password\nshop,§",
    "password,name\n§,shop",
    'id,name,password,role\n1,"Doe, Jane",§,admin\n2,guest,,guest',
    '"User","Password"\n"shop","§"',
    '{"id":1,"output":"name,password\\nshop,§","code":0}',
    ' id | meta | password\n----+------+---------\n  1 | {"a": "b"} | §',
    ' password | roles\n----------+------\n - | ["admin"]\n § | []',
    'id,roles,password\n1,"[""a"",""b""]",§',
    " password \n----------\n §\n(1 row)\nexit",
    "id  password\n--  --------\n1   §",
    "| User | Passwords |\n|:--|:--|\n| shop | § |",
    "| | Password |\n|---|---|\n| Site admin | § |",
    "USER  PASSWORD\nshop  §",
    "NAME  PASSWORD  AGE\nshop  §  5d",
    "Array\n(\n    [password] => §\n)",
    'network={\n  psk="§"\n}',
    "smbclient //host/share -U 'shop%§'",
    "http -a shop:§ example.com",
    "https POST example.com --auth shop:§",
]
FORMS_FOR_GENERATED_VALUES = [
    "AWS_SECRET_ACCESS_KEY=§",
    "aws_secret_access_key = §",
    "aws configure set aws_secret_access_key §",
    '"SecretAccessKey": "§",',
    "SECRET_KEY_BASE=§",
    "API_KEY_PROD=§",
    "STRIPE_KEY=§",
    "AWS Secret Access Key [None]: §",
    'const clientSecret =\n  "§";',
    "https://example.com/?next=%2Fa%3Ftoken%3D§%26b",
    "API_KEY\t=\t§",
    "ENV API_KEY §",
    "token: §",
    "${API_TOKEN:-§}",
    "const apiKey = `§`;",
    'os.environ.setdefault("API_KEY", "§")',
    '"api_keys": ["§"]',
    '"auth": "§"',
    "//packages.example.com/:_authToken=§",
    "client-key-data: §",
    "AccountName=shop;AccountKey=§;EndpointSuffix=core.windows.net",
    "https://example.com/a?sv=1&sig=§&se=2",
    "https://example.com/a?key=§",
    "https://example.com/a?access_token=§",
    "https://§@example.com/shop.git",
    "https://hooks.slack.com/services/§",
    "https://discord.com/api/webhooks/1234/§",
    "Authorization: Bearer §",
    "authorization: §",
    "Proxy-Authorization: Basic §",
    "curl -H 'Authorization: token §' example.com",
    '{"Authorization": "Bearer §"}',
    'req.Header.Set("Authorization", "Bearer §")',
    "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20§",
    "OTEL_EXPORTER_OTLP_HEADERS=x-honeycomb-team=§",
    "X-Api-Key: §",
    "PRIVATE-TOKEN: §",
    "Bearer §",
    "login --token §",
    "The password is §.",
    "My API key is §",
    "| Service | API key |\n|---|---|\n| Maps | § |\n| Mail | required |",
    "| STRIPE_KEY | § |",
    "| token | § |",
    "name,api_key\nshop,§",
    "id\ttoken\n1\t§",
    " id | token\n----+------\n  1 | §",
]
FORMS_FOR_PASSWORDS_WITH_DIGITS = [
    "password:\n  §",
    "vault login -no-print §",
    "PROXY_AUTH=§",
    "secrets:\n  db: §\nimage: shop2024",
    "app:\n  secrets:\n    # rotated\n    name: shop2024\n    db: '§'\n  image: shop2024",
    '{"value":"§","name":"Authorization"}',
    "| DB_PASSWORD | § |",
    "| **Password** | `§` |",
    "| Password (admin) | § |",
    "| prod | Admin password | § | rotated in 2024 |",
    "| `client_secret` | § |",
    "┌──┬──┐\n│ Host     │ a │\n├──┼──┤\n│ Password │ § │\n├──┼──┤\n│ User │ shop │",
    "-[ RECORD 1 ]---\nname     | shop\npassword | §\nrole     | admin",
    "DB_PASSWORD\t§",
    "password    §",
    "Login: admin@example.com / §",
    "root@db1 / §",
    "root@10.0.0.5 / §",
    "- Admin: `admin@example.com` / `§`",
    "Sign in (admin@example.com / §).",
    "**Credentials:** admin / §",
    "Log in with `admin`/`§`.",
    "Connect as shop with password `§`.",
    "Connect as shop with password §, then run it.",
    "I set the password to **§**.",
    "The password for the admin user is `§`.",
    "**Password (admin):** §",
    "Temporary password generated: §",
    "Admin password → §",
    "The password is §",
    "| DB_PASSWORD_PROD | § |",
    "| SSHPASS | § |",
    "| REDIS_AUTH | § |",
    "| **Password:** | § |",
    '{"row":"| password | § |"}',
]
HARMLESS = [
    "| Variable | Description |\n|---|---|\n| `API_KEY` | Your key from the dashboard |",
    "| Field | Type | Use |\n|---|---|---|\n| password | string | required |\n| token | text | |",
    "| password | varchar(255) | NO |\n| api_key | CharField | YES |\n| secret | [32]byte | |",
    "| Password | argon2id |\n| Secret | HS256 |\n| Password | 12+chars |\n| API key | v1.2.0 |",
    "| Hardcoded password | src/db2.py:12 |",
    "| Email | Password | Role |\n|---|---|---|\n| a@example.com | ✅ | admin |\n| b | N/A | user |",
    "| Secret | Use |\n|---|---|\n| `S3_BUCKET` | uploads |\n| db-password | login |",
    "| Token | Value |\n|---|---|\n| --color-gray-100 | #f3f4f6 |\n| spacing-200 | 8px |",
    "| Name | Value |\n|---|---|\n| DB_PASSWORD | `<your password>` |\n| API_KEY | required |",
    "| test_login | PASS | run2024 |",
    "| Reset password | SHOP-1234 |\n| Secret | k8s-secret |\n| password | nvarchar2 |",
    "| Feature | Password | OAuth |\n|---|---|---|\n| Speed | Fast | Slow |",
    "Store the salt and password `hash`.",
    "grep password | sha256sum",
    "grep -E 'password|secret|oauth2x' notes",
    "type User struct {\n\tPassword  string\n\tNickname  string\n}",
    "connect(user,password,host)\nreport(first,second,third)",
    "user, password, host = parts\nfirst, second, third = rest",
    "Hash the password with argon2id, then send the password base64-encoded.",
    "Pass the password to `hash_v2()`; the password `field` is in password (auth.py:42).",
    "The password is `None`, and the password for admin is missing.",
    "Login: success / failure",
    "Write to admin@example.com / support2@example.com",
    "page.fill('#email', 'shop2024')",
    "user.set_password(password)",
    "| Setting | Value |\n|---|---|\n| Password | argon2id |\n| DB password | disabled |",
    "| Table | Password |\n|---|---|\n| users | varchar(255) |\n| admins | bcrypt |\n| keys | 256-bit |",
    "The password is `hashed`: the password is SHA256-hashed. Move the password to 1Password.",
    "react@18.2.0 / react-dom@18.2.0",
    "Account: staging / us-east-1",
    "type Spec struct {\n\tPassword  *corev1.SecretKeySelector\n}",
    "Password\n--------\nChoose a long one:\nlonger",
    "password:\n  length=12",
    "npm config set registry shop2024",
    "\x1b[32mpassword\x1b[0m = \x1b[1mrequest\x1b[0m.form",
    'PASSWORD="\x1b[1m$DB_PASSWORD\x1b[0m"',
    '[{"name":"password","type":"text"},{"name":"city","value":"Berlin"}]',
    "env:\n  - name: DB_PASSWORD\n    valueFrom: vault\n  - value: shop\n    name: USER",
    'variable "db_password" {}\nvariable "region" { default = "eu-west-1" }',
    "secrets:\n  - name: default-token-x7k2p\n  - db_password_v2",
    "GIT_ASKPASS=echo CACHE_BYPASS=always USE_AUTH=oauth2",
    'os.getenv("TOKEN_FILE", "token.json")',
    "echo $TOKEN | docker login --password-stdin",
    "vault login -method=userpass username=shop1",
    "daemon:*:18000:0:99999:7:::",
    "if not password:\n    return",
    "fn check(password: &mut String)",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    f"session {UUID}",
    f'{{"key": "{UUID}"}}',
    f"cache_key = '{made_up(64, HEX)}'",
    f"public_key: {made_up(44)}",
    f"next_page_token={RANDOM}",
    f'"integrity": "sha512-{made_up(86)}=="',
    "max_tokens=4096",
    "MAX_TOKENS=100000",
    "password = request.form",
    'password = request.form["password"]',
    "password = getpass()",
    "self.password = password",
    "connect(user=user, password=password)",
    "connect(password=pw, host=db1)",
    "token: str",
    "password: Optional[str] = None",
    "password: string;",
    "secret: Uint8Array",
    "token = base64.b64encode(raw)",
    "token := os.Getenv(name)",
    "TOKEN=os.environ['TOKEN']",
    "apiKey: process.env.OPENAI_API_KEY,",
    'api_key_env = "OPENAI_API_KEY"',
    'token = "identifier"',
    "PASSWORD=$DB_PASSWORD",
    'PASSWORD="${DB_PASSWORD}"',
    "TOKEN=$(gh auth token)",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "password: {{ vault_password }}",
    "API_KEY=<your key>",
    "API_KEY=your-api-key-here",
    "API_KEY=sk-...",
    "GITHUB_TOKEN=ghp_" + "x" * 36,
    "PASSWORD=",
    "password: ********",
    "PASSWORD_FILE=/run/secrets/db",
    "PWD=/home/dev/shop",
    "--- PASS: TestLogin2 (0.01s)",
    "token, value = next_word(value)",
    "def seek(self, cookie, whence=0):",
    "authorization = base64.decodebytes(header)",
    "/etc/passwd:root:x:0:0",
    'input("Password: ") or "none"',
    '"token=" + token + "&a=1"',
    'errors = {"password": "Password is required"}',
    "password: the one that you chose",
    "id-token: write",
    'credentials: "include"',
    "Authorization: Bearer $TOKEN",
    'f"Authorization: Bearer {token}"',
    "Authorization: Basic base64(user:token)",
    "postgres://shop:${PASSWORD}@db/shop",
    "http://localhost:3000/@vite/client",
    "ssh://git@example.com:22/shop.git",
    "task-management-system-overview-page",
    "sk-learn-compatible-estimator-api",
    "use --password to set one",
    "mysql -u root -p shop",
    "cookie = response.headers.get(name)",
    f'if line == "-----BEGIN PRIVATE {"KEY"}-----":\n    return parse_private_key(line)',
    f"-----BEGIN CERTIFICATE-----\n{made_up(64)}\n-----END CERTIFICATE-----",
]


def escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def prefixed(prefix: str) -> Callable[[str], str]:
    return lambda text: "\n".join(prefix.format(n) + line for n, line in enumerate(text.split("\n"), 8))


WRAPPINGS: dict[str, Callable[[str], str]] = {
    "plain": str,
    "among lines": "café\n{}\nnext line".format,
    "CRLF": lambda text: f"a\n{text}\nb".replace("\n", "\r\n"),
    "escaped": lambda text: escaped(f"a\n{text}\nb"),
    "escaped twice": lambda text: escaped(escaped(f"a\n{text}\nb")),
    "arrow": prefixed("{:6}→"),
    "tab": prefixed("{:6}\t"),
    "escaped tab": lambda text: escaped(prefixed("{:6}\t")(text)),
    "grep": prefixed("deploy/prod.env:{}:"),
    "grep context": prefixed("deploy/prod.env-{}-"),
    "diff": prefixed("+"),
    "removed": prefixed("-"),
}
wrappings = pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)


@pytest.mark.parametrize(("kind", "prefix", "rest"), TOKENS, ids=[token[0] for token in TOKENS])
def test_token(kind: str, prefix: str, rest: str) -> None:
    """A provider's token is masked whole and by name, whatever stands around it."""
    for form in ("§", "use §, then", '"a\\n§\\n"', "KEY=§", "\x1b[32m§\x1b[0m", "é§é"):
        text, expected = form.replace("§", prefix + rest), form.replace("§", f"[REDACTED:{kind}]")
        assert mask(text) == expected
        assert mask_json([text]) == [expected]


def test_every_kind_is_tested() -> None:
    """A new provider's shape needs a row in `TOKENS`."""
    by_context = {"secret", "password", "url-password", "url-token", "authorization", "cookie"}
    by_context |= {"aws-secret-key", "slack-webhook", "discord-webhook"}
    assert {shape.kind for shape in SHAPES} == {kind for kind, _, _ in TOKENS} | by_context


def assert_only_secret_is_masked(form: str, secret: str) -> None:
    for name, wrap in WRAPPINGS.items():
        text = wrap(form.replace("§", secret))
        before, after = wrap(form).split("§")
        masked = mask(text)
        assert masked.startswith(before + "[REDACTED:"), name
        assert masked[len(before) :].partition("]")[2] == after, name
        assert mask(masked) is masked, name
        assert mask_json({"command": text}) == {"command": masked}, name


@pytest.mark.parametrize("form", FORMS_FOR_ANY_PASSWORD)
def test_password(form: str) -> None:
    """A password is masked however weak it is, and its surroundings stay."""
    for password in (RANDOM, "hunter2", "swordfish", "Tr0ub4dor!x", "pässwörd1", "83920174"):
        assert_only_secret_is_masked(form, password)


@pytest.mark.parametrize("form", FORMS_FOR_PASSWORDS_WITH_DIGITS)
def test_password_with_digits(form: str) -> None:
    """Where a plain word could be anything, letters with digits are masked."""
    for password in (RANDOM, "Sommer2024!x", made_up(40, HEX), "Tiger-Lamp-42", "Tiger$2024", "12345678ab"):
        assert_only_secret_is_masked(form, password)


@pytest.mark.parametrize("form", [form for form in FORMS_FOR_PASSWORDS_WITH_DIGITS if "vault" not in form])
def test_password_from_a_password_manager(form: str) -> None:
    """Its symbols can make it resemble code or markup. `vault login` takes tokens, which have none."""
    for seed in range(60):
        secret = f"{made_up(2, seed=seed)}{made_up(14, ALNUM + '!@#$%^&*-_=+', seed)}7k"
        masked = mask(form.replace("§", secret))
        assert secret[:6] not in masked and secret[-6:] not in masked


@pytest.mark.parametrize("form", FORMS_FOR_GENERATED_VALUES)
def test_generated_value(form: str) -> None:
    """A random value is masked by what stands before it."""
    for seed in range(3):
        assert_only_secret_is_masked(form, made_up(40, seed=seed))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://shop:p@ss:w0rd@host/db", "postgres://shop:[REDACTED:url-password]@host/db"),
        ("amqp://shop:ab/cd+9@host", "amqp://shop:[REDACTED:url-password]@host"),
        ('password = "correct horse battery"', 'password = "[REDACTED:secret]"'),
        ("PASSPHRASE=correct horse battery\nA=1", "PASSPHRASE=[REDACTED:secret]\nA=1"),
        ('password = "a\\"b c9" # x', 'password = "[REDACTED:secret]" # x'),
        ("DB_PASSWORD=a(b;c&d#9 run", "DB_PASSWORD=[REDACTED:secret] run"),
        ("DB_PASSWORD='$3cr3t'", "DB_PASSWORD='[REDACTED:secret]'"),
        ("DB_PASSWORD=example123", "DB_PASSWORD=[REDACTED:secret]"),
        (f'TOKEN="{RANDOM}', 'TOKEN="[REDACTED:secret]'),
        (f"TOKEN={made_up(5000)} run", "TOKEN=[REDACTED:secret] run"),
        (f"DD_APP_KEY={made_up(40, HEX)}", "DD_APP_KEY=[REDACTED:secret]"),
        (f"AKIA{made_up(16, CAPITALS)},{made_up(40)}", "[REDACTED:aws-access-key],[REDACTED:aws-secret-key]"),
        (f'Digest nc=1, response="{made_up(32, HEX)}"', 'Digest nc=1, response="[REDACTED:authorization]"'),
        ('DB_PASSWORD="my password is long"', 'DB_PASSWORD="[REDACTED:secret]"'),
        (f"a {GITHUB[:2]}\x1b[1m{GITHUB[2:9]}\x1b[0m{GITHUB[9:]} b", "a [REDACTED:github-token] b"),
        (f"key\x1b[1msk-{made_up(48)}", "key\x1b[1m[REDACTED:api-key]"),
        ("with password `swordfish`.", "with password `[REDACTED:password]`."),
        ("Login: a@example.com / Passw0rd!", "Login: a@example.com / [REDACTED:password]"),
        ("| Password | ab1\\|cd2 |", "| Password | [REDACTED:secret] |"),
        (
            "a,password\nb,one\nc,two\n\nd,ten",
            "a,password\nb,[REDACTED:secret]\nc,[REDACTED:secret]\n\nd,ten",
        ),
        ("as `shop` and password `my-dog`", "as `shop` and password `[REDACTED:password]`"),
        ("| Password | 83920174 |", "| Password | [REDACTED:secret] |"),
        ('\ufeffpassword,a\r\n"a,b""c9",b\r\n', '\ufeffpassword,a\r\n"[REDACTED:secret]",b\r\n'),
        ("api_key = %a9Xk2LmQ", "api_key = [REDACTED:secret]"),
        ("The password is ADMIN-2024.", "The password is [REDACTED:password]."),
        ("client_secret=%,k9Zq2xxLmP0", "client_secret=[REDACTED:secret]"),
        ("pwd=ab1", "pwd=[REDACTED:secret]"),
        (f"token: {UUID}", "token: [REDACTED:secret]"),
        (f"Cookie: theme=dark; sid={RANDOM}\nHost: a", "Cookie: [REDACTED:cookie]\nHost: a"),
        (f"curl -b 'sid={RANDOM}' host", "curl -b '[REDACTED:cookie]' host"),
        (f"Authorization: Bearer {GITHUB}", "Authorization: Bearer [REDACTED:github-token]"),
    ],
    ids=lambda text: text[:24],
)
def test_extent(text: str, expected: str) -> None:
    """The mask covers all of an awkward secret and nothing else."""
    assert mask(text) == expected


@pytest.mark.parametrize("text", HARMLESS, ids=lambda text: text[:40])
def test_harmless(text: str) -> None:
    """Code, hashes and placeholders come back as the very same string."""
    for name, wrap in WRAPPINGS.items():
        wrapped = wrap(text)
        assert mask(wrapped) == wrapped, name
        assert mask(wrapped) is wrapped, name


KEY_BODY = [*(made_up(64, ALNUM + "+/", seed) for seed in range(5)), made_up(10) + "=="]
BEGIN, END = (f"-----{edge} RSA PRIVATE {'KEY'}-----" for edge in ("BEGIN", "END"))


@wrappings
@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN, *KEY_BODY, END],
        [BEGIN, *KEY_BODY],
        [*KEY_BODY, END],
        [BEGIN, KEY_BODY[0][:12]],
        [BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC," + made_up(32, HEX), "", *KEY_BODY, END],
        [BEGIN, *KEY_BODY[:2], "[… 900 characters cut …]", *KEY_BODY[2:], END],
        [" ".join([BEGIN, *KEY_BODY, END])],
        [f'"{line}\\n" +' for line in (BEGIN, *KEY_BODY, END)],
    ],
    ids=["whole", "no end", "no begin", "barely begun", "encrypted", "cut inside", "one line", "in code"],
)
def test_private_key(lines: list[str], wrap: Callable[[str], str]) -> None:
    """No line of a private key survives, and the text around the block does."""
    masked = mask(wrap("\n".join(["It reads:", *lines, "That is all."])))
    assert not any(line[:8] in masked for line in KEY_BODY)
    assert masked.count("[REDACTED:private-key]") == 1
    assert "It reads:" in masked
    assert "That is all." in masked
    assert mask(masked) is masked


@pytest.mark.parametrize("alphabet", [ALNUM, HEX, string.ascii_letters, ALNUM + "+/", ALNUM + "-_"], ids=len)
def test_any_generated_value(alphabet: str) -> None:
    """Telling random values from names does not depend on a lucky draw."""
    for seed in range(100):
        secret = made_up(40, alphabet, seed)
        assert secret[:8] not in mask(f'token: {secret}\nSTRIPE_KEY="{secret}"\nBearer {secret}')


def test_count() -> None:
    """Each mask counts once, even where several shapes match."""
    masker = Masker()
    masker.mask(masker.mask(f"TOKEN={GITHUB} and {GITHUB}"))
    mask_json({"token": GITHUB}, masker)
    assert masker.count == 3


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"acme-\d+", "é [REDACTED:custom] b"),
        (r"acme-(\d+)", "é acme-[REDACTED:custom] b"),
        (r"^.", "[REDACTED:custom] acme-12 b"),
        (r"acme|[A-Z]+", "é [REDACTED:custom]-12 b"),
        (r"z*", "é acme-12 b"),
    ],
)
def test_extra_pattern(pattern: str, expected: str) -> None:
    """An extra pattern masks its first group, else its whole match, and never a mask."""
    masker = Masker(patterns=[pattern])
    assert masker.mask("é acme-12 b") == expected
    assert mask_json(["é acme-12 b"], masker) == [expected]


@pytest.mark.parametrize("option", ["patterns", "allow"])
def test_bad_pattern(option: str, capfd: pytest.CaptureFixture[str]) -> None:
    """The error names the pattern and the cause, and RE2 logs nothing."""
    with pytest.raises(PatternError, match=r"'acme-\(' .*missing \)"):
        Masker(**{option: ["acme-("]})
    assert capfd.readouterr().err == ""


def test_allow() -> None:
    """Only a secret that matches in full stays."""
    masker = Masker(allow=["hunter2", "ghp_.*"])
    assert masker.mask(f"PASSWORD=hunter2 TOKEN={GITHUB}") == f"PASSWORD=hunter2 TOKEN={GITHUB}"
    assert masker.mask("PASSWORD=hunter22") == "PASSWORD=[REDACTED:secret]"
    assert mask_json({"password": "hunter2"}, masker) == {"password": "hunter2"}


@pytest.mark.parametrize("spelling", ['é"pl/ain word', 'é\\"pl/ain word', "%C3%A9%22pl%2Fain%20word"])
def test_literals(spelling: str) -> None:
    """Our own credentials are masked despite the allow-list, unless they are very short."""
    masker = Masker(literals=['é"pl/ain word', "short"], allow=[".*"])
    assert masker.mask(f"short{spelling}s") == "short[REDACTED:credential]s"
    assert mask_json([spelling], masker) == ["[REDACTED:credential]"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"db": {"password": "swordfish", "port": 1}}, {"db": {"password": "[REDACTED:secret]", "port": 1}}),
        ({"password": 83920174}, {"password": "[REDACTED:secret]"}),
        ({"api_keys": [RANDOM]}, {"api_keys": ["[REDACTED:secret]"]}),
        ({"api_keys": ["", RANDOM]}, {"api_keys": ["", "[REDACTED:secret]"]}),
        ({"secrets": {"db": RANDOM}}, {"secrets": {"db": "[REDACTED:secret]"}}),
        ({"API Key": RANDOM}, {"API Key": "[REDACTED:secret]"}),
        ({"element": "Password", "text": "a b1"}, {"element": "Password", "text": "[REDACTED:secret]"}),
        ({"token": GITHUB}, {"token": "[REDACTED:github-token]"}),
        ({"Authorization": f"Basic {RANDOM}"}, {"Authorization": "Basic [REDACTED:authorization]"}),
        ({"Cookie": f"sid={RANDOM}"}, {"Cookie": "[REDACTED:cookie]"}),
        ({"name": "DB_PASSWORD", "value": "abc1"}, {"name": "DB_PASSWORD", "value": "[REDACTED:secret]"}),
        *(
            ({"value": RANDOM, "ref": 1, **labels}, {"value": f"[REDACTED:{kind}]", "ref": 1, **labels})
            for kind, labels in [
                ("secret", {"name": "Your new password", "type": "textbox"}),
                ("secret", {"name": "db", "key": "API_TOKEN"}),
                ("authorization", {"name": "Authorization"}),
            ]
        ),
        ({"\x1b[1mpassword\x1b[0m": "abc1"}, {"\x1b[1mpassword\x1b[0m": "[REDACTED:secret]"}),
        (["deploy", "--password", "abc1", "now"], ["deploy", "--password", "[REDACTED:secret]", "now"]),
        ({GITHUB: 1, GITHUB + "a": 2}, {"[REDACTED:github-token]": 1, "[REDACTED:github-token]#1": 2}),
    ],
)
def test_json(value: Any, expected: Any) -> None:
    """Keys, strings and secret-named values are masked in a copy."""
    encoded = orjson.dumps(value)
    assert mask_json(value) == expected
    assert orjson.dumps(value) == encoded
    assert mask_json(expected) is expected


@pytest.mark.parametrize(
    "value",
    [None, {"max_tokens": 4096}, {"password": {"type": "string"}}, {"token": "$TOKEN", "secret": True}],
)
def test_harmless_json(value: Any) -> None:
    """JSON without a secret is not copied."""
    assert mask_json(value) is value


def test_deep_json() -> None:
    """The deepest JSON that can be encoded does not exhaust the stack."""
    value: Any = GITHUB
    for level in range(254):
        value = [value] if level % 2 else {"a": value}
    assert GITHUB.encode() not in orjson.dumps(mask_json(value))


def test_limit_reads_only_the_start() -> None:
    """Secrets far beyond the limit are not even counted."""
    masker = Masker()
    text = "word " * 100_000 + GITHUB
    assert masker.mask(text, 100) is text
    assert masker.count == 0


def test_limit_holds_for_each_string_in_json() -> None:
    """A long argument is read no further than a long result."""
    value = {"content": f"{GITHUB} {'word ' * 100_000}{GITHUB}"}
    masker = Masker()
    masked = masker.mask_json(value, orjson.dumps(value), 100)
    assert masked["content"][:100] == mask(value["content"])[:100]
    assert masker.count == 1


def test_limit_with_a_long_extra_pattern() -> None:
    """A user's pattern matches however far beyond the limit it ends."""
    masker = Masker(patterns=["<vault>.*</vault>"])
    assert masker.mask(f"<vault>{'a ' * 20_000}</vault>", 100) == "[REDACTED:custom]"


FRAGMENTS = st.sampled_from(
    [
        *(prefix + rest for _, prefix, rest in TOKENS[::6]),
        *(form.replace("§", RANDOM) for form in FORMS_FOR_ANY_PASSWORD + FORMS_FOR_GENERATED_VALUES),
        *(form.replace("§", "Sommer2024") for form in FORMS_FOR_PASSWORDS_WITH_DIGITS),
        *HARMLESS[::4],
        *(BEGIN, END, KEY_BODY[0], "password", "token", "://", "[REDACTED:secret]", "\\n"),
        *"\n\n\n   \t\"'\\=:@é🙂",
    ]
)
TEXTS = st.lists(FRAGMENTS, max_size=12).map("".join)


@seeded
@given(TEXTS)
def test_idempotent(text: str) -> None:
    """Masked text has nothing left to mask."""
    masked = mask(text)
    assert mask(masked) is masked


@seeded
@given(TEXTS)
def test_json_leaves_are_masked_like_text(text: str) -> None:
    """The scan of the encoding misses nothing that a scan of the string finds."""
    assert mask_json([text]) == [mask(text)]


@settings(seeded, max_examples=40)
@given(
    st.lists(TEXTS | st.sampled_from([GITHUB + "a" * 9000, "word " * 900]), max_size=8), st.integers(0, 3000)
)
def test_limit(parts: list[str], limit: int) -> None:
    """The limit changes neither the start of the result nor whether there is more."""
    text = "\n".join(parts * 6)
    assert Masker().mask(text, limit)[: limit + 1] == mask(text)[: limit + 1]


def test_long_table() -> None:
    """A heading holds for every row below it, and a limit changes nothing before the cut."""
    text = "name,password\n" + "shop,swordfish\n" * 2000
    expected = text.replace("swordfish", "[REDACTED:secret]")
    assert mask(text) == expected
    assert Masker().mask(text, 9000)[:9000] == expected[:9000]


def assert_alternatives_match_alike(hint: str, text: str) -> None:
    data = text.encode()
    for start in range(len(data) + 1):
        matches = any(compiled(choice).match(data, start) for choice in alternatives(hint))
        assert matches == bool(compiled(hint).match(data, start)), (hint, text, start)


@settings(max_examples=settings().max_examples // 8)
@given(st.data())
def test_alternatives_of_each_hint(data: st.DataObject) -> None:
    """A hint's alternatives together match exactly where the hint does."""
    for hint in sorted({shape.hint for shape in SHAPES if alternatives(shape.hint) != (shape.hint,)}):
        source = data.draw(st.sampled_from([hint, *alternatives(hint)]))
        text = data.draw(st.from_regex(re.compile(source, re.ASCII), fullmatch=True))
        for variant in (text, text.swapcase(), text[1:], text[:-1]):
            assert_alternatives_match_alike(hint, variant)


PATTERNS = st.recursive(
    st.sampled_from(["a", "b", "B", ":", "[|(]", r"[\])]", r"\|", r"\(", r"\\", "(?i)a"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["{}|{}", "{}{}", "(?:{}|{})", "(?i:{}|{})", "({}){}", "(?:{})?{}", "(?:{}|{}){{2}}"]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


@seeded
@given(PATTERNS, st.text("aAbB:|()]\\", min_size=20, max_size=40))
def test_alternatives_of_any_pattern(pattern: str, text: str) -> None:
    """The same holds for hints that are yet to be written."""
    assert_alternatives_match_alike(pattern, text + "aabbaBBAAbABa")


@pytest.mark.parametrize("name", ["api_key_2", "client_secret2", "password_12", "DB_PASSWORD_2"])
@pytest.mark.parametrize("value", ["1180591620717411303424", "hunter"])
def test_a_number_after_a_name_changes_nothing(name, value):
    assert mask_json({name: value}) == {name: "[REDACTED:secret]"}
    assert mask(f'{name}="{value}"') == f'{name}="[REDACTED:secret]"'
