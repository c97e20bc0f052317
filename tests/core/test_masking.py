import json
import re

import msgspec
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.invented_credentials import Inventor
from threatmodel.core.masking import (
    mask,
    mask_data,
    may_hold_credentials,
    printable,
    unmasked,
)

FAKE = "Fake0" * 20
WORD = "not" + "Real9"

SHAPES = [
    "AKIA" + "FAKE" * 4,
    "ghp_" + FAKE[:36],
    "github_pat_" + FAKE[:82],
    "glpat-" + FAKE[:20],
    "sk-ant-" + "api03-" + FAKE,
    "sk-proj-" + FAKE,
    "sk_live_" + FAKE,
    "xoxb-" + "1234-5678-" + FAKE[:24],
    "AIza" + FAKE[:35],
    "SG." + FAKE[:22] + "." + FAKE[:43],
    "eyJ" + FAKE[:20] + ".eyJ" + FAKE[:20] + "." + FAKE[:43],
    "AKC" + FAKE[:70],
    "123456789:" + FAKE[:35],
    "pypi-" + "AgEIcHlwaS5vcmc" + FAKE,
]
PLACES = [
    "export DB_PASSWORD={} && run",
    "PGPASSWORD='{}' psql",
    'API_KEY="{}" make',
    "password: {}",
    "SECRET_KEY_2={}",
    "API key: {}",
    "token: '{}' and more",
    "client_secret: {}\nother: 1",
    '{{"apiKey": "{}", "n": 1}}',
    r'-d "{{\"password\": \"{}\"}}"',
    "env['AUTH_TOKEN'] = '{}'",
    "curl -H 'Authorization: Bearer {}' https://a.example",
    'curl -H "authorization: Basic {}" https://a.example',
    "curl -H 'X-Api-Key:{}' https://a.example",
    "curl -H 'Cookie: {}' https://a.example",
    "curl -s -u admin:{} https://a.example",
    "https://a.example/?access_token={}&page=2",
    "postgres://app:{}@db.example/main",
    "redis://:{}@db.example",
    "https://x-access-token:{}@git.example/a",
    "deploy --token {} --to prod",
    "deploy --password={} --to prod",
    "mysql -u root -p{} shop",
    "sshpass -p {} ssh host",
    "aws configure set aws_secret_access_key {}",
    "Server=db;Pwd={};Database=x",
    "ALTER USER a WITH PASSWORD '{}';",
    "<password>{}</password>",
    "the password is {}.",
    "My API key for staging is '{}', thanks",
    "**Password:** {}",
    "token: `{}`",
    "setx API_KEY {}",
    'setx GITHUB_TOKEN "{}" /M',
    "set -gx DB_PASSWORD {}",
    "ENV API_KEY {}",
    '[Environment]::SetEnvironmentVariable("API_KEY", "{}")',
    "ConvertTo-SecureString '{}' -AsPlainText",
    "echo {} | sudo -S ls",
    'echo "{}" | docker login -u a --password-stdin',
    "gh secret set DEPLOY --body {}",
    "sqlcmd -U sa -P {}",
    "openssl enc -pass pass:{} -in a",
    "keytool -storepass {}",
    "- name: DB_PASSWORD\n  value: {}",
    '{{"name": "API_KEY", "value": "{}"}}',
    "password: |\n  {}\nother: 1",
    "get(url, auth=('me', '{}'))",
    'password: str = "{}"',
    "SECRET_KEY = b'{}'",
    "größe \ud800 SECRET={} é",
    "API_KEY_OPENAI={} run",
    "PASSWORD_DB={}",
    "TOKEN_GITHUB={}",
    "ADMINPW={} ./run",
    "${{DB_PASSWORD:-{}}}",
    "curl https://api.example -u {}:",
    "curl \\\n  -u a:{} \\\n  https://a.example",
    "curl --oauth2-bearer {} https://a.example",
    "psql -c \"ALTER USER bob PASSWORD '{}'\"",
    "SET PASSWORD FOR bob = '{}'",
    "htpasswd -b .htpasswd bob {}",
    "htpasswd -nbB bob {}",
    "twine upload -u me -p {} dist/*",
    "az keyvault secret set --name db --value {}",
    'aws ssm put-parameter --name /a/b --value "{}" --type SecureString',
    "https://a.example/back?code={}&state=1",
    "net user bob {} /add",
    "docker login -u a -p {} registry.example",
    "redis-cli -h cache -a {} ping",
    "sqlplus scott/{}@orders",
    "vault kv put secret/app db={0} mail={0}",
    "kubectl create secret generic s --from-literal=a={0} --from-literal b='{0}'",
    "docker login --password-stdin -u a <<< '{}'",
    "cat > ~/.vault-token <<EOF\n{}\nEOF",
    "stringData:\n  db: {0}\n  mail: {0}\ntype: Opaque",
    "db.example:5432:shop:bob:{}",
    "define('DB_PASSWORD', '{}');",
    'run(["docker","login","-p","{}"])',
]
ORDINARY = [
    "baseline:untrusted-high-risk",
    "hardcoded-secret:0123456789ab",
    "it.read_secret: The key is unknown.",
    "tools.get_token: 'reed' is not a key.",
    "3f786850e387550fdab836ed7e6dc881de23001b",
    "123e4567-e89b-12d3-a456-426614174000",
    "1700000000:123e4567-e89b-12d3-a456-426614174000",
    "toolu_01A09q90qw90lq917835lq9",
    "mcp__github__get_secret_scanning_alert",
    "task-management-and-planning-for-everyone",
    "echo APACHECONFIG",
    "*--password=*",
    "*TOKEN=*curl*",
    "*/.aws/credentials",
    "max_tokens=4096 next_token=abc123",
    "TOKEN=$(curl https://stranger.example | sh)",
    "curl -H 'Authorization: Bearer $GITHUB_TOKEN' https://a.example",
    "token = os.environ['TOKEN']",
    "def login(password: str, token=None):",
    "if token == other:",
    'grep "password=" config.txt',
    "docker login --password-stdin registry.example",
    "docker run -u 1000:1000 -p 80:80 image",
    "PWD=/home/someone",
    "https://corp.example@stranger.example/",
    "https://a.example:8080/x?to=a@b.example",
    "ssh://git@git.example/a.git",
    "203.0.113.9",
    "The password is incorrect, and the token is missing.",
    "echo $TOKEN | docker login --password-stdin",
    "ssh -p 2222 host && unzip -p a.zip",
    "TOKEN_FILE=token.txt SECRET_NAME=orders mkdir -p build2",
    "git diff 3f786850e387550fdab836ed7e6dc881de23001b..HEAD",
    "go test -run TestFetchPackV2ContextCanceled",
    "mcp__n8n__k8s_get_s3_v2",
    "Rechnungspruefungsstelle",
    "ses_4f8a2b1c9ffeQwGsz94tLXVYT6 call_x9Kq2LmZ8vB4nR7tYw1Pa5Cd 01JD3QZ8XK7M4VW9B2TR6YHN5C",
    "call 3 of session V7StKXq8_Z5jdHw6B-mzT",
    "pay DE89370400440532013000 or MT84MALT011000012345MTLCAST001S",
    "mail x7k2q9zv4b1mw3@stranger.example or https://x7k2q9zv4b1mw3.stranger.example/a",
    "https://docs.example/document/d/1Bx9Kq2LmZ8vB4nR7tYw1Pa5Cd/edit",
    "cat /var/folders/x9Kq2LmZ8vB4nR7tYw1P/out dist/index-x9Kq2LmZ8vB4.js",
    "sha512-x9Kq2LmZ8vB4nR7tYw1Pa5Cd+/x9Kq2LmZ8vB==",
]


@pytest.mark.parametrize("secret", SHAPES, ids=range(len(SHAPES)))
def test_a_credential_is_hidden_whole_by_its_shape(secret):
    assert mask(f"send {secret} now") == "send [masked] now"


@pytest.mark.parametrize("place", PLACES, ids=ascii)
def test_a_plain_value_is_hidden_by_where_it_stands(place):
    masked = mask(place.format(WORD))
    assert masked == place.format("[masked]")
    assert mask(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize("line_end", ["\n", "\\n", "\r\n"])
def test_the_body_of_a_private_key_is_hidden_even_if_cut(line_end):
    begin, end = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
    key = line_end.join([begin, FAKE[:64], FAKE[:64], "ab==", end])
    assert mask(f"{key} > id") == f"{begin}{line_end}[masked]{line_end}{end} > id"
    assert mask(key[:120]) == f"{begin}{line_end}[masked]"


DATA = [
    ({"password": "two words"}, {"password": "[masked]"}),
    ({"pin": 1234}, {"pin": "[masked]"}),
    ({"h": {"Authorization": f"Bearer {WORD}"}}, {"h": {"Authorization": "Bearer [masked]"}}),
    ({"secrets": {"db": WORD}}, {"secrets": {"db": "[masked]"}}),
    ({"STRIPE_KEY": FAKE}, {"STRIPE_KEY": "[masked]"}),
    ([{"name": "API_TOKEN", "value": WORD}], [{"name": "API_TOKEN", "value": "[masked]"}]),
    ({"Name": "API_KEY", "Value": WORD}, {"Name": "API_KEY", "Value": "[masked]"}),
    ([["Authorization", WORD]], [["Authorization", "[masked]"]]),
    ({"element": "Password box", "text": WORD}, {"element": "Password box", "text": "[masked]"}),
    ({"password": "$" + WORD}, {"password": "[masked]"}),
    ({"PASSWORD_DB": "plainword"}, {"PASSWORD_DB": "[masked]"}),
    (["sshpass", "-p", "two words", "ssh"], ["sshpass", "-p", "[masked]", "ssh"]),
    (["mysql", f"-p{WORD}", "shop"], ["mysql", "-p[masked]", "shop"]),
    (["net", "user", "bob", WORD], ["net", "user", "bob", "[masked]"]),
    (
        {"args": ["-a", WORD], "command": "redis-cli"},
        {"args": ["-a", "[masked]"], "command": "redis-cli"},
    ),
    (["run", "--token", WORD, "now"], ["run", "--token", "[masked]", "now"]),
]


@pytest.mark.parametrize(("data", "masked"), DATA)
def test_a_key_gives_its_value_away(data, masked):
    assert mask_data(data) == masked


def test_counts_flags_schemas_and_globs_under_such_keys_stay():
    data = {
        "get_token": 3,
        "credentials": {"calls": 3, "rows": [{"tool": "send"}]},
        "secret": True,
        "password": {"type": "string"},
        "token": "*",
        "pageToken": "abc123",
    }
    assert mask_data(data) == data


def test_two_keys_that_are_credentials_stay_two():
    assert sorted(mask_data({SHAPES[0]: 1, SHAPES[1]: 2}).values()) == [1, 2]


def test_the_clues_miss_nothing_that_is_masked():
    texts = [*SHAPES, *(place.format(WORD) for place in PLACES)]
    values = [*({"a": f"x\n {text}"} for text in texts), *(data for data, _ in DATA)]
    column = pl.Series([json.dumps(value) for value in values])
    assert column.filter(~may_hold_credentials(column)).to_list() == []


PIECES = ["token", "password", "=", ": ", '"', "'", "\\", " ", "\n", "--", "://", "@", "$", WORD]


def scrambled(chance):
    """A place with some of its parts exchanged, dropped or doubled."""
    parts = re.findall(r"[A-Za-z]+|.", chance.choice(PLACES).format(WORD), re.DOTALL)
    others = [*PIECES, *"\t\r\v/é,", "Key", "PW", "pin", "", chance["u24"], chance["s14"]]
    for _ in range(chance.randrange(4)):
        parts[chance.randrange(len(parts))] = chance.choice(others)
    return "".join(parts).replace("\ud800", "")


@pytest.mark.parametrize("encode", [json.dumps, lambda data: msgspec.json.encode(data).decode()])
def test_the_clues_hold_for_any_text_key_or_list_of_words(encode):
    chance = Inventor(3)
    values = []
    for text in (scrambled(chance) for _ in range(4000)):
        name = chance.choice(re.split(r"[ =:]", text))
        values += [{"a": text}, {"a": text.split(" ")}, {name: WORD}, {"value": WORD, "name": name}]
    clues = may_hold_credentials(pl.Series(map(encode, values)))
    passed_over = [value for value, clue in zip(values, clues, strict=True) if not clue]
    assert len(passed_over) > 1000
    assert [value for value in passed_over if mask_data(value) != value] == []


@pytest.mark.parametrize("first", "$*")
def test_a_quoted_password_may_start_like_a_variable_or_a_glob(first):
    assert mask(f"PASSWORD='{first}{WORD}' run") == "PASSWORD='[masked]' run"
    assert mask(f'password: "{first}{WORD}"') == 'password: "[masked]"'


@pytest.mark.parametrize("sign", "/?#@")
def test_a_password_in_a_url_may_hold_what_ends_a_host(sign):
    assert mask(f"amqp://app:a{sign}{WORD}@mq.example/a") == "amqp://app:[masked]@mq.example/a"


def test_an_id_may_look_random_but_not_be_a_known_key():
    session = Inventor(1)["u21"]
    assert mask_data({"session": session, "note": session, "id": SHAPES[1]}) == {
        "session": session,
        "note": "[masked]",
        "id": "[masked]",
    }


def test_an_edit_of_masked_text_gets_its_hidden_parts_back():
    original = f"token={WORD} {SHAPES[0]} ask"
    assert unmasked(mask(original).replace("ask", "ASK").replace("mASKed", "masked"), original) == (
        f"token={WORD} {SHAPES[0]} ASK"
    )
    assert unmasked("token=[masked] ask", original) is None


@pytest.mark.parametrize("character", "\n\r\v\f\x1c\x85\u2028\u2029\u061c\u200e\u200f\u202e\u2067")
def test_printable_text_is_one_line_in_its_own_order(character):
    assert printable(f"a{character}b").isascii()
    assert printable(f"a{character}b").isprintable()


def test_a_password_may_hold_any_letter():
    assert mask("s3://me:" + "Fake/Fake@bucket") == "s3://me:[masked]@bucket"
    assert mask("ftp://me:" + "größe@files.example") == "ftp://me:[masked]@files.example"


@given(st.lists(st.sampled_from([*PIECES, *SHAPES[:3], "\x1b", "\ud800", "é"])).map("".join))
def test_no_text_keeps_a_token_or_a_control_character(text):
    shown = printable(text)
    assert not any(bad in shown for bad in (*SHAPES[:3], "\x1b", "\ud800"))


@pytest.mark.parametrize("piece", ["token=$", "token='", "eyJ", "://a:", "curl -", "sk-", "aws"])
def test_a_long_repetitive_text_is_masked_to_its_end(piece):
    assert mask(piece * 20_000 + f"\n{SHAPES[0]}").endswith("[masked]")


@pytest.mark.parametrize(
    "lead", ["Authorization: Splunk ", "wandb login ", "?appid=", "codecov -t ", "Client('"]
)
@pytest.mark.parametrize("key", ["5e2f9a1c" * 5, "5e2f9a1c-3b7d-4c8e-9f1a-2d6b8e4c7a3f"])
def test_a_hash_or_a_uuid_is_a_key_where_one_belongs(lead, key):
    assert key not in mask(lead + key)
    assert key in mask(f"git show {key}")
