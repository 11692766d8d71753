"""A scenario names a variable in the place of each secret, and the service still gets the real value."""

import pickle
import string
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

import workbench as wb
from workbench.parts.ids import Ids
from workbench.parts.samples import Samples
from workbench.scenario.references import filled, secrets_of
from workbench.servers.rabbitmq.messages import compose

TOKEN, PASSWORD = "${env:WORKBENCH_SECRET_TOKEN}", "${env:WORKBENCH_SECRET_PASSWORD}"


def loaded(**service):
    return wb.load_scenario({"service": service})


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        (["--token", "a b&c"], ["--token", TOKEN]),
        (["--token=a b", "--token=other"], [f"--token={TOKEN}", "--token=${env:WORKBENCH_SECRET_TOKEN_2}"]),
        (["--token", "0123456789ab", "-t0123456789ab"], ["--token", TOKEN, f"-t{TOKEN}"]),
        (["env", "PASSWORD=a'b", "go"], ["env", f"PASSWORD={PASSWORD}", "go"]),
        (
            ["sh", "-c", "PASSWORD=pw go --token 'a b'"],
            ["sh", "-c", f"PASSWORD={PASSWORD} go --token '{TOKEN}'"],
        ),
        (["amqp://me:a/b@mq"], [f"amqp://me:{PASSWORD}@mq"]),
    ],
)
def test_a_secret_in_the_command_moves_out(command, stored):
    scenario = wb.load_scenario(loaded(command=command), seed=2)
    assert list(scenario.service.command) == stored
    assert list(filled(scenario.service, pickle.loads(pickle.dumps(scenario))).command) == command


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", 'X=1; echo ${X} $$; go --token "$API_TOKEN" --password=${PW} --secret $(cat file)'],
        ["go", "--max-tokens", "100", "--token-file", "token", "--credentials", "key.json"],
        ["go", "--password", "--verbose", "--no-password", "worker", "--routing-key=orders.v2.changed"],
    ],
)
def test_other_commands_stay_as_they_are(command):
    scenario = loaded(command=command)
    assert list(scenario.service.command) == list(filled(scenario.service, scenario).command) == command


@given(st.text(string.ascii_letters + string.punctuation + " é", max_size=20).map("Left{}Right".format))
def test_any_value_of_a_flag_comes_back_and_is_in_no_copy(secret):
    scenario = loaded(command=["go", "--password", secret])
    assert filled(scenario.service, scenario).command == ("go", "--password", secret)
    assert "Right" not in f"{scenario!r} {scenario.to_table()} {scenario._repr_html_()}"


def test_headers_and_templates_are_sent_as_they_were_written(monkeypatch):
    monkeypatch.setenv("TENANT", "$id$$")
    headers = {"Authorization": "Bearer pa$$word", "X-Token": "order-$id", "tenant": "${env:TENANT}"}
    scenario = loaded(input={"headers": headers, "template": '{"id": "${id}", "api_key": "k$y"}'})
    assert scenario.service.input.headers == headers | {
        "Authorization": "Bearer ${env:WORKBENCH_SECRET_AUTHORIZATION}"
    }
    assert "k$y" not in scenario.service.input.template
    event = SimpleNamespace(id="e1", sequence=1, payload={}, to_json=bytes)
    samples = Samples(service := filled(scenario.service, scenario))
    samples.bind(Ids(scenario), str)
    properties, body = compose(event, service.input, samples), samples.body(event)
    assert properties.headers == {"Authorization": "Bearer pa$word", "X-Token": "order-e1", "tenant": "$id$$"}
    assert body == b'{"id": "e1", "api_key": "k$y"}'


def test_a_relay_and_a_password_beside_a_reference():
    relay = ["go", "postgresql://${env:DB_USER}:pw@db", "--token", "written", TOKEN]
    assert list(wb.load_scenario({"outbox": {"relay": relay}}).outbox.relay) == [
        "go",
        f"postgresql://${{env:DB_USER}}:{PASSWORD}@db",
        "--token",
        "${env:WORKBENCH_SECRET_TOKEN_2}",
        TOKEN,
    ]


def test_where_a_variable_is_filled_in_tells_whether_it_is_a_secret(monkeypatch):
    monkeypatch.setenv("FIRST", "value-number-1")
    monkeypatch.setenv("SECOND", "value-number-2")
    secrets = secrets_of(loaded(command="go --token ${env:FIRST} --queue ${env:SECOND}"))
    assert secrets.hide("value-number-1 value-number-2") == "*** value-number-2"


def test_a_saved_file_says_what_to_set_and_runs_once_it_is(monkeypatch):
    saved = loaded(command="true --token hunter2 --password hunter3").save("saved.toml")
    text, names = saved.read_text(), "WORKBENCH_SECRET_TOKEN, WORKBENCH_SECRET_PASSWORD"
    assert (text.startswith(f"# To run this, set {names} "), "hunter" in text) == (True, False)
    monkeypatch.setenv("WORKBENCH_SECRET_PASSWORD", "")
    with pytest.raises(wb.InputError, match=f"set {names};"):
        wb.run(write("elsewhere.toml", text))
    assert not Path("runs").exists()
    monkeypatch.setenv("WORKBENCH_SECRET_PASSWORD", "newer")
    again = wb.load_scenario(saved)
    assert filled(again.service, again).command == ("true", "--token", "hunter2", "--password", "newer")


@pytest.mark.parametrize(
    "service",
    [
        {"input": {"headers": {"Authorization": ["planted"]}}},
        {"input": {"headers": "Authorization: Bearer planted"}},
        {"command": {"url": "amqp://me:planted" + "x" * 100 + "@mq"}},
        {"variables": {"password": "planted!"}},
    ],
)
def test_a_refusal_quotes_no_secret(service):
    with pytest.raises(wb.InputError, match=r"\*\*\*") as refusal:
        loaded(**service)
    assert "planted" not in str(refusal.value)
