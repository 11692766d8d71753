"""A system's file, its samples and its set-up: one message that names the cause, and nothing left running."""

import errno
import socket
from pathlib import Path

import pytest
from support import write
from systems.applications import application, left_running, started

import workbench as wb
from workbench.explore.launch import plan_run
from workbench.infra.ports import free_ports
from workbench.parts.samples import template_of
from workbench.scenario.loading import scenario_text
from workbench.scenario.saving import short_text
from workbench.wire.fixed_ports import FixedPort

SYSTEM = """
[services.ledger]
command = ["{python}", "app.py"]
listen = 5999
effects = "learned"
env = { DATABASE_URL = "{db.url}", API_KEY = "secret1Zq81LmP0" }
input = { queue = "orders", samples = ["order.json"], id = "json:order.id", properties = { reply_to = "r" } }

[services.notifier]
command = ["{python}", "app.py", "--token", "secret2Zq81LmP0", 8080]
replicas = 2
env = { HOOK_URL = "{hook.url}/paid" }

[dependencies.db]
kind = "postgres"
setup = "schema.sql"
state = ["select 1"]
env = { ADMIN_PASSWORD = "secret3Zq81LmP0" }

[dependencies.hook]
kind = "http"
replies = [{ to = "POST /paid", status = 201, body = { ok = true } }]

[dependencies.cache]
kind = "tcp"
command = ["{python}", "cache.py", "{port}", "--requirepass", "secret4Zq81LmP0"]

[load]
messages = 6

[[faults]]
kind = "service_kill"
target = "notifier"
before = "ack"
"""
SAMPLES = 'samples = ["order.json"]'


@pytest.fixture(autouse=True)
def _its_files(_in_a_scratch_folder):
    write("order.json", '{"order": {"id": "A-1001"}, "greeting": "Hello {user.name}"}')
    write("schema.sql", "select 1")


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        *(
            (
                "{db.url}",
                slip,
                f"ledger.env.DATABASE_URL: unknown placeholder '{slip}'; did you mean '{{db.url}}'",
            )
            for slip in ("{dbb.url}", "{db.uri}", "{DB.URL}", "{ db.url }", "${db.url}", "{{db.url}}", "{db}")
        ),
        ("{db.url}", "{broker.vhost}", "did you mean '{broker.name}'"),
        ("{hook.url}", "{hook.user}", "services.notifier.env.HOOK_URL: unknown placeholder"),
        (
            "order.id",
            "order.no",
            "has no id at json:order.no; set the id to one of its fields: json:order.id",
        ),
        ("order.json", "ordr.json", "did you mean"),
        (SAMPLES, """template = '{"order": "$id"}'""", "the template has no id at json:order.id; put $id"),
        (SAMPLES, "template = '$id $amout'", "unknown placeholder $amout; did you mean $amount?"),
        ("[services.ledger]", "[service.ledger]", "is [services.ledger], not [service.ledger]"),
        ("[services.ledger]", "[services]", "as in [services.NAME]"),
        ("[services.ledger]", "[[services.ledger]]", "as in [services.NAME]"),
        ("[dependencies.db]", "[dependencies]", "as in [dependencies.NAME]"),
        ("[services.notifier]", '[services."a b"]', "services.a b: a name is a letter"),
        ("[services.notifier]", "[services.db]", "the name 'db' is taken"),
        ("input = {", "#", "none has it"),
        ("replicas = 2", "input = {}", "ledger and notifier have it"),
        ("replicas = 2", "effects = 'learned'", "services.notifier.effects: only the service with `input`"),
        ("replicas = 2", "name = 'other'", "leave this key out"),
        ("replicas = 2", "folder = 'gone'", "services.notifier.folder: there is no folder"),
        ("listen = 5999", "lisen = 1", "services.ledger: unknown key 'lisen'; did you mean 'listen'?"),
        ("HOOK_URL", "'A B'", "a variable's name is one word"),
        ('/paid" }', '\\u0000" }', "NUL"),
        ('"http"', '"http"\nlisten = 5999', "dependencies.hook.listen: port 5999 is taken by the broker"),
        ('"tcp"', '"redis"', 'Any other server is kind = "tcp"'),
        ('reply_to = "r"', 'expiration = "5s"', "a number of milliseconds"),
        ('"r"', '"amq.rabbitmq.reply-to"', "use a name without `amq.`"),
        ('"r"', f'"{"r" * 256}"', "at most 255 bytes"),
        ('target = "notifier"', 'target = "notifer"', "did you mean 'notifier'?"),
    ],
    ids=lambda text: text[:30],
)
def test_a_slip_in_the_file_is_named(right, wrong, said):
    with pytest.raises(wb.InputError) as refused:
        plan_run(write("system.toml", SYSTEM.replace(right, wrong, 1)), {})
    assert said in str(refused.value) and "\n" not in str(refused.value)


@pytest.mark.parametrize(
    ("right", "other"),
    [
        (SAMPLES, """template = '{"order": {"id": "n-$number"}, "_id": {"$oid": "$type"}}'"""),
        ("json:order.id", "JSON: $.order.id"),
        ("{db.url}", "${HOME} {x} {a.b}"),
    ],
)
def test_what_only_looks_like_a_slip_is_taken(right, other):
    assert (
        plan_run(write("system.toml", SYSTEM.replace(right, other, 1)), {}).scenario.service.name == "ledger"
    )


@pytest.mark.parametrize("as_text", [scenario_text, short_text])
def test_a_stored_system_loads_as_it_was_and_holds_no_secret(as_text):
    scenario = wb.load_scenario(write("system.toml", SYSTEM))
    text = as_text(scenario, Path("a/b"))
    assert wb.load_scenario(write("a/b/stored.toml", text)).to_table() == scenario.to_table()
    assert "Zq81" not in text and len(scenario.literals) == 4
    assert ("start_within" in text) == (as_text is scenario_text)


@pytest.mark.parametrize(
    ("sample", "place", "template"),
    [
        (
            '\ufeff{"id": "ab",\r\n "n": 10.50, "e": 1E400}\r\n',
            "id",
            '{"id": "${id}", "n": 10.50, "e": 1E400}',
        ),
        ('{"_id": {"$oid": "abcd"}, "p": "\\u00245"}', "_id.$oid", '{"_id": {"$$oid": "${id}"}, "p": "$$5"}'),
        ('[{"id": 1, "qty": 1, "s": "é\\ud83d"}]', "0.id", '[{"id": ${number}, "qty": 1, "s": "é\\ud83d"}]'),
        ('{"id": "abcd", "abcd": ["abcd", null]}', "id", '{"id": "${id}", "abcd": ["${id}", null]}'),
    ],
)
def test_nothing_but_its_id_changes_in_a_sample(sample, place, template):
    assert template_of(Path(write("sample.json", sample)), f"json:{place}") == template


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b" \n", "is empty"),
        (b'{"id": 1}\n{"id": 2}', "the body of one message"),
        (b"\xff\xfe{", "save it as UTF-8"),
    ],
)
def test_a_sample_that_is_no_message_is_refused(content, said):
    Path("sample.json").write_bytes(content)
    with pytest.raises(wb.InputError, match=said):
        template_of(Path("sample.json"), "message_id")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo", "no #! line"),
        ("#!/bin/sh\r\necho", "Windows line ending"),
        ("#! /no/python -u", "names '/no/python'"),
    ],
)
def test_a_script_that_cannot_be_run_is_refused(script, said):
    Path(write("start", script)).chmod(0o755)
    with pytest.raises(wb.InputError, match=said):
        plan_run({"service": {"command": ["./start"]}}, {})


def test_a_port_in_use_is_refused_before_the_application_could_reach_what_is_there(run_service):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(wb.InputError) as refused:
        port = other.getsockname()[1]
        run_service(None, {"services": {"app": {"command": application(), "listen": port}}})
    assert f"services.app.listen: cannot listen on port {port}" in str(refused.value)
    assert "stop what is using it" in str(refused.value)
    assert (started(), list(Path().glob("runs/*"))) == ([], [])


def test_a_port_that_is_in_use_only_on_ipv6_is_refused_too(monkeypatch):
    def create_server(address, real=socket.create_server, **options):
        if address[0] == "::1":
            raise OSError(errno.EADDRINUSE, "in use")
        return real(address, **options)

    monkeypatch.setattr(socket, "create_server", create_server)
    with pytest.raises(wb.InputError, match="cannot listen on port"):
        FixedPort(*free_ports(1), "listen")


def stated(command, **keys):
    usual = {"env": {"AMQP_URL": "{broker.url}"}, "input": {"queue": "orders"}, "expect": "message done"}
    return {"command": command, **usual, **keys}


def test_another_service_that_cannot_start_is_named_and_all_are_stopped(run_service):
    broken = application('sys.exit("no licence")', name="broken.py")
    services = {
        "app": stated(application()),
        "mailer": {"command": broken, "env": {"AMQP_URL": "{broker.url}"}},
    }
    run = run_service(None, {"services": services, "load": {"messages": 2}})
    assert run.summary.status == "not_started"
    assert "mailer keeps exiting" in run.reasons[0] and "no licence" in run.reasons[0]
    assert started() and not left_running()


def test_a_built_in_login_is_told_to_use_listen(run_service):
    service = stated(application(), env={"AMQP_URL": "amqp://a:b@{broker.host}:{broker.port}"})
    run = run_service(None, {"service": service, "load": {"messages": 2}})
    assert run.summary.status == "not_started"
    assert "login" in run.reasons[0] and "`listen`" in run.reasons[0]
    assert started() and not left_running()


@pytest.mark.long
def test_two_clean_runs_that_disagree_ask_for_an_expectation(run_service):
    command = application(handle='for _ in open("pids"): send("", "done", body)')
    service = stated(command, expect=None, effects="learned")
    with pytest.raises(wb.InputError, match=r"two clean runs disagree.*`message done`.*expect = "):
        run_service(None, {"service": service, "load": {"messages": 2}})
    assert started() and not left_running()
