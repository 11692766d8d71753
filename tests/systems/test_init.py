"""`workbench init -- COMMAND`."""

import json
import signal
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path

import in_process
import pytest
from support import column, start_cli, wait_for, write
from systems.applications import application, built_in, left_running, started

from workbench.explore.first_look import scout
from workbench.explore.first_look.connecting import broker_field, connections
from workbench.explore.first_look.guesses import Way, choose_ways, guess_id
from workbench.explore.first_look.variables import Variable, missed_in, variables_in
from workbench.infra.ports import free_ports
from workbench.scenario.references import without_secrets

UUID = "0b0e7d52-6c1f-4a53-9f0a-3d1c2b7e8a11"


@pytest.fixture
def init(shared, monkeypatch):
    """On the broker that the tests share."""
    monkeypatch.setattr("workbench.infra.shared.Shared", lambda: nullcontext(shared))
    write("order.json", json.dumps({"order_id": UUID, "type": "order.placed"}))
    return lambda command, *options: in_process.cli(
        "init", "--sample", "order.json", *options, "--", *command
    )


def written(done, name="service.toml"):
    assert done.returncode == 0, done.stderr
    return tomllib.loads(Path(name).read_text())


@pytest.mark.long
def test_one_command_and_a_sample_give_a_file_that_runs(init, run_service):
    start = """
        channel.exchange_declare("shop", "topic")
        channel.queue_declare("orders", durable=True)
        consume("orders", ("shop", "order.*"))
    """
    handle = """
        urllib.request.urlopen(os.getenv("HOOK_URL", "http://127.0.0.1:1/paid"), body).read()
        send("shop", "invoice.made", body)
        print("invoiced", json.loads(body)["order_id"], os.getenv("CURRENCY", "EUR"))
    """
    done = init(application(start, handle))
    assert written(done)["service"]["input"] == {
        "queue": "orders",
        "exchange": "shop",
        "routing_key": "order.placed",
        "samples": ["order.json"],
        "id": "json:order_id",
    }
    for said in (
        "It consumes orders, which it declares, bound to shop by `order.*`",
        "acknowledged it",
        "published to shop/invoice.made",
        "called hook_http POST /paid",
        "printed: invoiced $id EUR",
        "AMQP_URL (in app.py) was set to {broker.url}",
        "CURRENCY (in app.py) is not set",
        "guessed to be at json:order_id",
    ):
        assert said in done.stdout
    assert "does not see" not in done.stdout
    assert (len(started()), left_running()) == (1, [])
    assert {path.name for path in Path().iterdir()} == {"app.py", "order.json", "pids", "service.toml"}
    assert len(Path("service.toml").read_text().splitlines()) <= 25
    run = run_service(None, "service.toml")
    assert run.verdict == "pass", run.reasons
    learned = column(run, "select effect from expectations order by 1")
    assert learned == ["call hook_http POST /paid", "message shop/invoice.made"]


def test_a_server_at_a_built_in_port_that_replies_from_a_queue_of_its_own(init):
    [port] = free_ports(1)
    start = 'consume(channel.queue_declare("", exclusive=True).method.queue, ("amq.direct", "ask"))'
    handle = 'send("", properties.reply_to, "yes", correlation_id=properties.correlation_id)'
    Path("conf").mkdir()
    options = (
        "--listen",
        port,
        "--id",
        "message_id",
        "--env",
        "API_KEY=sk9Zq81LmP0aa77",
        "--output",
        "conf/a.toml",
    )
    done = init(application(start, handle, built_in(port)), *options)
    service = written(done, "conf/a.toml")["service"]
    assert (service["listen"], service["folder"], service["env"]) == (
        port,
        "..",
        {"API_KEY": "${env:WORKBENCH_SECRET_API_KEY}"},
    )
    assert service["input"] == {
        "exchange": "amq.direct",
        "routing_key": "ask",
        "properties": {"reply_to": "replies"},
        "samples": ["order.json"],
        "id": "message_id",
    }
    assert "replied" in done.stdout and "Set WORKBENCH_SECRET_API_KEY" in done.stdout
    assert "guessed" not in done.stdout and "sk9Z" not in done.stdout


def test_each_sample_finds_its_queue_and_a_refused_one_is_pointed_out(init):
    handle = """
        if method.routing_key == "refunds":
            print("no such payment")
            return channel.basic_reject(method.delivery_tag, False)
    """
    write("refund.json", '{"order_id": "R-1"}')
    done = init(application('consume("refunds"); consume("new.order")', handle), "--sample", "refund.json")
    assert written(done)["service"]["input"]["samples"] == [
        {"file": "order.json", "queue": "new.order"},
        {"file": "refund.json", "queue": "refunds"},
    ]
    for said in (
        "rejected it",
        "did not accept refund.json",
        "no such payment",
        "only its ack would be checked",
    ):
        assert said in done.stdout
    assert "did not accept order.json" not in done.stdout


@pytest.mark.long
def test_a_placeholder_for_a_database_gives_it_one(init):
    write("schema.sql", "create table paid (id uuid)")
    start = 'import psycopg; db = psycopg.connect(os.environ["DSN"], autocommit=True); consume("orders")'
    handle = 'db.execute("insert into paid values (%s)", [json.loads(body)["order_id"]])'
    done = init(application(start, handle), "--env", "DSN={db.url}")
    assert written(done)["dependencies"] == {"db": {"kind": "postgres", "setup": "schema.sql"}}
    assert "wrote a row to db.paid" in done.stdout


def test_a_variable_that_only_its_output_names_is_set(init):
    [port] = free_ports(1)
    address = 'pika.URLParameters(os.environ["rabbit_uri".upper()])'
    done = init(application(address=address), "--listen", port)
    assert written(done)["service"]["env"] == {"RABBIT_URI": "{broker.url}"}


@pytest.mark.parametrize(
    ("start", "said"),
    [
        (
            'os.environ["DATABASE_URL"]',
            ["exited with status 1", "add --env 'DATABASE_URL={db.url}'", "KeyError"],
        ),
        (
            "channel.connection.sleep(600)",
            ["connected to the broker, but consumed no queue", "--start-within"],
        ),
    ],
)
def test_one_that_cannot_start_is_told_what_to_add(init, monkeypatch, start, said):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setattr(scout, "IDLE_S", 4)
    done = init(application(start))
    assert (done.returncode, [one for one in said if one not in done.stderr]) == (2, []), done.stderr
    assert (len(started()), left_running(), Path("service.toml").exists()) == (1, [], False)


@pytest.mark.long
def test_an_interrupt_leaves_nothing_behind():
    process = start_cli("init", "--start-within", "5m", "--", *application("channel.connection.sleep(600)"))
    wait_for(started, 120)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=120)[1]
    assert (process.returncode, left_running(), Path("service.toml").exists()) == (3, [], False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--sample order.json", "put its command after --"),
        ("--sample order.json node worker.js", "put its command after --"),
        ("--", "nothing follows --"),
        ("--output order.json -- APP", "order.json is already there"),
        ("--output no/a.toml -- APP", "cannot write no/a.toml"),
        ("--sample ordr.json -- APP", "did you mean 'order.json'?"),
        ("--sample order.json --id json:id -- APP", "one of its fields: json:order_id"),
        ("--id order_id -- APP", "json:A.B"),
        ("--env URL -- APP", "NAME=VALUE"),
        ("--env AMQP_URL={brokr.url} -- APP", "did you mean '{broker.url}'?"),
        ("--listen 70000 -- APP", "--listen"),
        ("-- no-such-program", "there is no program 'no-such-program'"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(arguments, said):
    write("order.json", '{"order_id": "A-1"}')
    done = in_process.cli("init", *arguments.replace("APP", " ".join(application())).split())
    assert (done.returncode, said in done.stderr, done.stderr.count("\n")) == (2, True, 1), done.stderr
    assert (started(), Path("order.json").read_text()) == ([], '{"order_id": "A-1"}')


def test_with_no_command_it_writes_the_template():
    assert in_process.cli("init", "new").returncode == 0
    text = Path("new/service.toml").read_text()
    assert "recover_within" not in text and "workbench init --sample" in text


@pytest.mark.parametrize(
    ("sample", "place"),
    [
        ({"user_id": UUID, "orderId": "A-1"}, "json:orderId"),
        ({"warehouse_id": 3, "order_id": 7}, "json:order_id"),
        ({"items": [{"id": 1}], "order": "A-1"}, "json:order"),
        ({"customer": {"id": 1}, "data": {"id": 2}}, "json:data.id"),
        ({"shop_id": "s", "token": "x", "trace_id": None, "id": 1}, "json:id"),
        ({"valid": "yes", "amount": 3, "_": 1}, "message_id"),
        ("text", "message_id"),
    ],
)
def test_the_id_is_guessed(sample, place):
    assert guess_id([Path(write("order.json", json.dumps(sample)))]) == place


@pytest.mark.parametrize(
    ("ways", "chosen"),
    [
        ([Way("orders.dlq"), Way("work")], Way("work")),
        ([Way("a", "x", "user.*"), Way("b", "x", "*.paid")], Way("b", "x", "order.paid")),
        ([Way("a", "x", "#")], Way("a", "x", "sample")),
        ([Way("a", "x", "eu.*.a*b")], Way("a", "x", "eu.sample.a*b")),
    ],
)
def test_the_way_in_is_guessed(ways, chosen):
    assert choose_ways([Path(write("one.json", '{"type": "order.paid"}'))], ways) == [chosen]


def test_variables_are_found_in_its_own_files():
    write("a.js", "const { A_1, BB = 'b' } = process.env; process.env.CC || 3; process.env['DD']")
    write("src/a.go", 'os.Getenv("EE"); getEnvOr("FF", "f"); X string `env:"GG,required"`')
    write("a.py", 'class S(BaseSettings):\n    model_config = C(env_prefix="app_")\n    hh: int = 5\n')
    write("application.yml", "host: ${II:i}")
    write(".env.example", "# NO=1\nexport JJ='j'\n")
    write(".env", "KK=a-real-secret\n")
    write("node_modules/x/a.js", "process.env.NOT_ITS_OWN")
    found = {name: one.example for name, one in variables_in(Path(), [sys.executable]).items()}
    assert found == dict.fromkeys(["A_1", "DD", "EE", "GG", "KK"], "") | {
        "BB": "b",
        "CC": "3",
        "FF": "f",
        "APP_HH": "5",
        "II": "i",
        "JJ": "j",
    }
    said = "KeyError: 'QUEUE'\nusing LOG_LEVEL\nDB_URL is not set\nmissing: ERR_BAD_ARG"
    assert missed_in(said) == ["QUEUE", "DB_URL"]


def test_only_a_plain_name_is_taken_for_the_brokers():
    names = {"CELERY_BROKER_URL": "url", "RABBITMQ_PASS": "password", "RMQ_VIRTUAL_HOST": "name"}
    names |= dict.fromkeys(
        ["KAFKA_BROKER_URL", "RABBITMQ_MANAGEMENT_PORT", "RABBITMQ_QUEUE", "HOST", "ZMQ_URL"]
    )
    assert {name: broker_field(name) for name in names} == names


def test_a_built_in_login_gets_a_port_and_what_is_set_already_gets_no_stand_in():
    def told(*names, already_set=(), **given):
        return connections(Path(), dict.fromkeys(names, Variable("a.py")), already_set, given, None)

    partly = told("RABBITMQ_HOST", "RABBITMQ_PORT")
    assert partly.env == {"RABBITMQ_HOST": "{broker.host}", "RABBITMQ_PORT": str(partly.listen)}
    assert (told().listen, told("AMQP_URL").listen, told(X="{broker.url}").listen) == (5672, None, None)
    assert told("AMQP_URL", "HOOK_URL", already_set=["HOOK_URL", "AMQP_URL"]).env == {
        "AMQP_URL": "{broker.url}"
    }
    assert told(A="{db.url}", B="{pay.url}/x").dependencies == {
        "db": {"kind": "postgres"},
        "pay": {"kind": "http"},
    }


def test_secrets_stay_out_of_the_first_file():
    env = {"DB_PASSWORD": "hunter-two-2", "DB": "{db.url}", "URL": "amqp://{broker.host}:5672/"}
    service, variables = without_secrets(["worker", "--token", "sesame-12345"], env)
    assert variables == ["WORKBENCH_SECRET_TOKEN", "WORKBENCH_SECRET_DB_PASSWORD"]
    assert service.command == ("worker", "--token", "${env:WORKBENCH_SECRET_TOKEN}")
    assert service.env == env | {"DB_PASSWORD": "${env:WORKBENCH_SECRET_DB_PASSWORD}"}
