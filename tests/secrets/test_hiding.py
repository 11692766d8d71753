"""A secret goes, however it is spelt, and all the rest of the text stays."""

import html
import json
import os
import string
import time
from base64 import b64encode
from itertools import count, pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.secrets.hiding import Secrets

# Each @@ is the secret.
SHAPES = [
    "amqp://me:@@@mq:5672/vhost?mail=a@b.c",
    "redis://:@@@cache",
    "postgresql://me@server:@@@db/x",
    '{"url":"amqp://me:@@@mq","mail":"a@b.c"}',
    "amqp://one:5672/a,amqp://me:@@@two",
    "postgresql://db/x?user=me&password=@@&sslmode=require",
    "jdbc:sqlserver://db;user=me;password=@@;encrypt=true",
    "jdbc:oracle:thin:me/@@@db:1521/x",
    "me:@@@tcp(db:3306)/x",
    "host=db password=@@ user=me",
    "host=db password = '@@' user=me",
    "Server=db;Pwd={@@};Uid=me",
    "Authorization: Bearer @@",
    "map[Authorization:Basic @@]",
    '{"authorization": ["Bearer @@"]}',
    '{"dbPassword":"@@","port":5432}',
    r'{"log":"{\"client_secret\": \"@@\", \"a\": 1}"}',
    "Settings(api_key=b'@@', debug=True)",
    "Login(user=me, PGPASSWORD=@@)",
    "  spring.datasource.password: @@",
    "Set-Cookie: @@",
    "worker --token @@ --queue orders",
    "['worker', '--api-key', '@@', '--fast']",
    "İstanbul SECRET_KEY_BASE=@@ ok",
]
ORDINARY = [
    "PWD=/home/me OLDPWD=/tmp pwd=/srv/App",
    "MAX_TOKENS=100 max_token=5 tokens=12 token=17 token_type=bearer",
    "TOKEN_URL=https://login.example/token PASSWORD_FILE=/run/secrets/db secret_name=orders-db-1",
    "routing_key=order.changed key=input-0a1b2c-000000000017 next_page_token=ab12cd34ef56",
    '{"url":"http://billing:8080","error":"timeout","user":"a@b.c"}',
    "GET http://billing:8080/users/a@b.c and postgresql://db:5432/x?user=me@server",
    "git+ssh://git@host:org/repo@v1 docker://image:1@sha256:abc",
    'password authentication failed for user "guest"',
    "invalid token: expired",
    "wrong password: try again",
    "--- PASS: TestOrders (0.01s)",
    "cat: /etc/passwd: denied",
    "    connect(password=password, token=os.environ['T'], secret=self.secret)",
    '{"password": null, "token": "", "has_password": "x", "credentials": {"user": "me"}}',
    "password= user=me bypass=cache",
    "Basic auth is on, and Bearer authentication is off",
    "amqp://USER:PASSWORD@HOST --token ${env:API_TOKEN} --no-password worker",
]
SPELLINGS = [
    str,
    quote_plus,
    lambda value: quote(quote(value, safe=""), safe=""),
    html.escape,
    json.dumps,
    lambda value: json.dumps(json.dumps(value)),
    lambda value: json.dumps(value).replace("/", r"\/"),
    repr,
    lambda value: repr(value.encode()),
]
tokens = st.text(string.ascii_letters + string.digits + "/+_-!#%", max_size=30).map("x9{}Q".format)
passwords = st.text(string.punctuation + " aZ9é😀\t", min_size=4, max_size=20).map("Left{}Right".format)


@pytest.fixture(autouse=True)
def _empty_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})


@given(tokens)
def test_an_unknown_secret_goes_by_its_shape(secret):
    hide = Secrets().hide
    for shape in SHAPES:
        assert hide(shape.replace("@@", secret, 1)) == shape.replace("@@", "***", 1)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("amqp://me:p@ss/w0rd@mq/vhost", "amqp://me:***@mq/vhost"),
        ("postgresql://me:1234/abc@db", "postgresql://me:***@db"),
        ("https://ghp_0123456789abcdefghij@git/x", "https://***@git/x"),
        ("https://blob/x?sv=1&sig=a1b2c3d4e5f6g7&se=2", "https://blob/x?sv=1&sig=***&se=2"),
        (r'{"password": "a \" b\\", "user": "me"}', '{"password": "***", "user": "me"}'),
        ("token='cut sho\nnext", "token='***\nnext"),
        ("PASSWORD=a&b,c;d next", "PASSWORD=*** next"),
        ("password: swordfish\npassword=1234", "password: ***\npassword=***"),
        ("('auth', 'Bearer a1b2c3d4e5f6'), Basic bWU6cHc=", "('auth', 'Bearer ***'), Basic ***"),
        ("got eyJhbGci.eyJzdWIi.c2ln.", "got ***."),
        ("BEGIN EC PRIVATE KEY-----\nAb1\nCd2=\n-----END", "BEGIN EC PRIVATE KEY-----\n***\n-----END"),
    ],
    ids=count(),  # pytest puts the id into the environment, where its secret would become known.
)
def test_awkward_shapes(text, shown):
    assert Secrets().hide(text) == shown


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert Secrets("guest", "password", "17", "000000000017x").hide(text) == text


@given(passwords)
def test_a_known_secret_goes_in_every_spelling(password):
    secrets = Secrets(password)
    for spell in SPELLINGS:
        for hide in (secrets.hide, secrets.hide_in_message):
            assert hide(f"a {spell(password)} z").translate(dict.fromkeys(b"b\\\"'")) == "a *** z"


@given(passwords, st.text("user", max_size=3))
def test_a_known_secret_goes_from_base64(password, user):
    login = b64encode(f"{user}:{password}".encode()).decode()
    before, _, after = Secrets(password).hide_in_message(login).partition("***")
    assert len(before) <= 6
    assert len(after) <= 3


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("API_TOKEN", "hunter2", "hunter2"),
        ("STRIPE_KEY", "sk_live_0123abcd", "sk_live_0123abcd"),
        ("DB_PASSWORD_PROD", "0123456789abcdef", "0123456789abcdef"),
        ("AWS_SECRET_ACCESS_KEY", "/Ab1Cd2Ef3Gh4/Ij5Kl6Mn7", "/Ab1Cd2Ef3Gh4/Ij5Kl6Mn7"),
        ("DB", "postgresql://me:se%2Fcret@db", "se/cret"),
        ("DSN", "host=db password='two words' user=me", "two words"),
        ("SERVICES", r'{"db": {"password": "qu\"oted"}}', 'qu"oted'),
        ("AUTHORIZATION", f"Basic {b64encode(b'me:hunter2').decode()}", "hunter2"),
        ("TLS_PRIVATE_KEY", "-----BEGIN-----\nAb1Cd2Ef3Gh4Ij5Kl6\nMn7=\n", "Ab1Cd2Ef3Gh4Ij5Kl6"),
    ],
)
def test_the_environment_is_known(name, value, secret):
    os.environ[name] = value
    assert Secrets().hide(f"it is {secret}.") == "it is ***."


def test_ordinary_values_of_the_environment_stay():
    os.environ.update(
        PWD="/home/Me/project1",
        MAX_TOKENS="100",
        TOKEN_URL="https://login.example/v2",
        TOKEN_TTL="3600000",
        GOOGLE_APPLICATION_CREDENTIALS="/home/Me/key.json",
        ROUTING_KEY="orders.v2.changed",
        USE_TOKEN="required-always",
        RABBITMQ_PASSWORD="guest",
        PGPASSWORD="postgres",
    )
    text = " ".join(os.environ.values())
    assert Secrets().hide(text) == text


def test_a_short_secret_goes_only_as_a_word_and_a_quoted_one_also_when_cut_short():
    assert Secrets("ab12cd").hide("ab12cd 0ab12cd ab12cd0") == "*** 0ab12cd ab12cd0"
    assert Secrets("planted-and-long").hide('found "a planted-a…') == 'found "a ***…'


def test_a_message_loses_only_what_is_known():
    body = b'\xff{"role": "guest", "id": "a-1234567890", "url": "amqp://me:%s@mq", "token": "theirs-1"}'
    assert Secrets("guest", "1234567890").hide_in_message(body % b"guest") == body % b"***"


@given(st.lists(st.sampled_from([*SHAPES, *ORDINARY, "knöwn-secret"])), st.lists(st.integers(0, 300)))
def test_where_the_output_is_cut_changes_nothing(lines, cuts):
    secrets, text = Secrets("knöwn-secret"), "\n".join(lines).replace("@@", "x9/Q")
    chunks = (text.encode()[start:end] for start, end in pairwise([0, *sorted(cuts), None]))
    assert b"".join(secrets.hide_in_stream(chunks)).decode() == secrets.hide(text)


def test_a_line_with_no_end_is_hidden_across_its_pieces():
    line = b"a token=x9-unknown-Q and known-secret " * 30_000
    pieces = list(
        Secrets("known-secret").hide_in_stream(line[at : at + 9_973] for at in range(0, len(line), 9_973))
    )
    assert len(pieces) > 3
    assert b"".join(pieces).replace(b"******", b"***") == b"a token=*** and *** " * 30_000


@pytest.mark.parametrize(
    "unit",
    [
        "://a:",
        "://a:b@",
        "token=/",
        "token='",
        'token=\\"',
        "key",
        "eyJ",
        "\\",
        ":a@tcp",
        "token: a",
        "knownknown…",
    ],
)
def test_the_time_is_linear(unit):
    """A search that started over at each repeat would take minutes."""
    began_s = time.process_time()
    Secrets("known" + "\\" * 30 + "x", "\\" * 20 + "y").hide(unit * (200_000 // len(unit)) + "knownx@tcp(")
    assert time.process_time() - began_s < 5
