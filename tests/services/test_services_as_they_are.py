"""Services with their own names, effects and bugs."""

import json
import signal
import socket
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from services.workers import numbered, places, within, worker
from support import EXAMPLES, column, culprits, fired, start_cli, wait_for, write

import workbench as wb
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers import shared_broker


def test_a_repeat_with_no_cause_a_phantom_and_a_wrongly_rejected_event(run_service):
    work = """if number == 30: return channel.basic_reject(method.delivery_tag, requeue=False) or 1
    for output in {10: [name, name], 20: [name, "made-up"]}.get(number, [name]): done(output)"""
    run = run_service([], worker(work), 32)
    assert fired(run) == {"no_repeat", "no_phantom"}
    assert (culprits(run, "no_repeat"), culprits(run, "no_phantom")) == (numbered(run, 10), ["made-up"])
    assert (run.checks["no_loss"].status, places(run)) == ("excused", {30: "parked"})
    assert run.duplicates().data["duplicates"][0]["cause"] == "the service published it again, with no cause"


def test_a_poison_message_that_loops(run_service):
    work = """if not body.startswith(b"{"): return channel.basic_reject(method.delivery_tag, requeue=True) or 1
    done(name)"""
    run = run_service([{"kind": "poison"}], worker(work), 12)
    # The run does not wait for it, so it may still be going round at the end.
    assert (fired(run), culprits(run, "poison_contained")) == (
        {"poison_contained"},
        column(run, "select event_id from fates where poisoned"),
    )


def test_a_service_that_ignores_sigterm(run_service):
    run = run_service([], worker(setup="signal.signal(signal.SIGTERM, signal.SIG_IGN)", grace="300ms"), 1)
    assert (fired(run), run.reasons) == (
        {"sigterm_obeyed"},
        ["replica 1 needed SIGKILL, 300 ms after SIGTERM"],
    )


def test_order_if_the_contract_asks_for_it(run_service):
    work = 'for output in {10: [], 11: [name, name[:-2] + "10"]}.get(number, [name]): done(output)'
    run = run_service([], worker(work), 12, contract={"ordered": True})
    assert (fired(run), culprits(run, "node_order")) == ({"node_order"}, numbered(run, 10))


@pytest.mark.long
def test_throughput_that_never_returns(run_service):
    setup = "slow = os.path.exists('started'); open('started', 'w').close()"
    run = run_service(
        [{"kind": "service_kill", "at": "3s"}],
        worker("time.sleep(0.1 * slow); done(name)", setup),
        duration="13s",
        rate=25,
        contract={"recover_within": "6s"},
    )
    assert fired(run) == {"throughput_returns"}


def test_a_publish_that_hangs(run_service):
    write("mine.py", "import signal\ndef send(event):\n signal.pause()")
    run = run_service(
        [],
        {"service": {"producer": "mine:send", "canary": False}},
        duration="1s",
        contract={"publish_within": "500ms"},
    )
    assert (run.verdict, culprits(run, "publish_in_time")) == ("fail_contract", numbered(run, 1))


def test_own_variables_topology_template_and_id(run_service):
    definitions = {
        "users": [{"name": "admin", "password_hash": "never-loaded"}],
        "exchanges": [
            {
                "name": "shop",
                "vhost": "/",
                "type": "direct",
                "durable": True,
                "auto_delete": False,
                "arguments": {},
            }
        ],
        "queues": [
            {
                "name": "orders",
                "vhost": "/",
                "durable": True,
                "auto_delete": False,
                "arguments": {"x-queue-type": "classic"},
            }
        ],
        "bindings": [
            {
                "source": "shop",
                "vhost": "/",
                "destination": "orders",
                "destination_type": "queue",
                "routing_key": "new",
                "arguments": {},
            }
        ],
    }
    work = """order = json.loads(body)["order"]
    assert properties.headers == {"trace": order}
    channel.basic_publish("billing", "charged", json.dumps({"for": {"order": order}}))"""
    service = worker(
        work,
        url="MY_URL",
        queue='"orders"',
        variables={"url": "MY_URL"},
        definitions=write("definitions.json", json.dumps(definitions)),
        input={
            "queue": "orders",
            "exchange": "shop",
            "routing_key": "new",
            "template": '{"order": "$id", "n": $amount}',
            "headers": {"trace": "$id"},
        },
        output={"exchange": "billing", "id": "json:for.order"},
    )
    run = run_service([], service, 4)
    assert run.verdict == "pass", run.reasons
    assert column(run, "select count(*) from sightings where point = 'publish'") == [run.counts["generated"]]


@pytest.mark.parametrize("where", ["file", "sqlite", "postgres"])
def test_effects_that_are_not_messages(run_service, where, monkeypatch, request):
    monkeypatch.setenv(
        "DB", request.getfixturevalue("postgres_url") if where == "postgres" else "sqlite:///effects.db"
    )
    connect = (
        "sqlite3.connect('effects.db', isolation_level=None)"
        if where == "sqlite"
        else "__import__('psycopg').connect(os.environ['DB'], autocommit=True)"
    )
    setup = f"db = {connect}; db.execute('create table effects (id text)')"
    effect, output = (
        "db.execute(f\"insert into effects values ('{name}')\")",
        {"sql": "select id from effects", "database": "DB"},
    )
    if where == "file":
        write("effects.log", '{"id": "from-an-earlier-run"}\n')
        setup, effect = (
            "log = open('effects.log', 'a', buffering=1)",
            "print(json.dumps({'id': name}), file=log)",
        )
        output = {"file": "effects.log", "id": "json:id"}
    work = f"for _ in range({{10: 0, 20: 2}}.get(number, 1)): {effect}\n    done(name)"
    run = run_service([], worker(work, setup, output=output), 22, **within("2s"))
    assert fired(run) == {"no_loss", "no_repeat"}
    assert (culprits(run, "no_loss"), culprits(run, "no_repeat")) == (numbered(run, 10), numbered(run, 20))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"setup": "sys.exit('no config at ' + os.environ['WORKBENCH_AMQP_URL'])"},
            "keeps exiting; its output ends:\nno config at amqp://run-",
        ),
        ({"setup": "signal.pause()", "start_within": "1s"}, "did not connect to WORKBENCH_AMQP_URL"),
        (
            {"queue": "channel.queue_declare('other', durable=True).method.queue", "start_within": "4s"},
            "did not consume from workbench.input",
        ),
        ({"work": "pass", "start_within": "4s"}, "its id did not show in workbench.output"),
    ],
)
def test_a_wrong_set_up_is_named_and_is_not_a_loss(run_service, change, message):
    run = run_service([], worker(**change))
    assert (run.verdict, run.counts["generated"]) == ("invalid_run", 0)
    assert message in run.reasons[0]


@pytest.fixture
def users_broker(shared, monkeypatch):
    broker = shared_broker(shared, choose_broker("local", False))
    with broker.virtual_host("quorum") as own:
        monkeypatch.setenv("THEIRS", own.url(own.service, own.host, own.ports[0]))
        yield broker, own


def test_on_the_users_broker_nothing_is_left_and_no_password_is_kept(run_service, users_broker):
    broker, own = users_broker
    broker.request("PUT", f"queues/{own.name}/theirs", {"durable": True})
    service = worker("print(os.environ); number == 5 or done(name)")
    run = run_service(
        [{"kind": "partition", "for": "200ms"}], service, 6, broker="env:THEIRS", **within("2s")
    )
    assert (fired(run), culprits(run, "no_loss")) == ({"no_loss"}, numbered(run, 5))
    assert broker.control("list_queues", "-p", own.name, "name").split() == ["theirs"]
    run.report()
    assert ":***@" in (run.folder / "service-1.log").read_text()
    stored = [path.read_bytes() for path in run.folder.iterdir()] + [str(run.rows("from replicas")).encode()]
    assert not any(own.service.password.encode() in data for data in stored)


def test_a_broker_that_refuses_the_login_or_the_connection(run_service, users_broker, monkeypatch):
    _, own = users_broker
    monkeypatch.setenv("THEIRS", f"amqp://someone:wrong-password@127.0.0.1:{own.ports[0]}/")
    reason = run_service([], broker="env:THEIRS").reasons[0]
    assert ("ACCESS_REFUSED" in reason, "wrong-password" in reason) == (True, False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("THEIRS", f"amqp://127.0.0.1:{closed.getsockname()[1]}")
        assert (
            "cannot set up the queues on the broker in $THEIRS"
            in run_service([], broker="env:THEIRS").reasons[0]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"broker": "env:THEIRS", "faults": [{"kind": "memory_alarm"}]}, "would touch other traffic"),
        (
            {"broker": "env:THEIRS", "service": {"input": {"queue": "orders"}}},
            "only in names that it creates",
        ),
        ({"broker": "env:NOT_SET_ANYWHERE"}, "is not set"),
        ({"broker": "amqp://me:hunter2@localhost"}, "give env:NAME"),
        ({"broker": "lokal"}, "did you mean 'local'"),
        ({"faults": [{"kind": "unbind"}]}, "named exchange"),
        ({"faults": [{"kind": "oversized"}]}, "needs a service.producer"),
        ({"faults": [{"kind": "jitter"}]}, "in-process pipeline"),
        ({"faults": [{"kind": "reset", "for": "1s"}]}, "takes no `for`"),
        ({"service": {"command": "no-such-program"}}, "no program 'no-such-program'"),
        ({"service": {"command": "run amqp://me:hunter2@localhost"}}, "no program 'run'"),
        ({"service": {"command": "true ${env:NOT_SET_ANYWHERE}"}}, "set NOT_SET_ANYWHERE"),
        ({"time_scale": 60}, "in real time"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(wb.InputError, match=message) as refusal:
        wb.run(EXAMPLES / "service/careful.toml", **options)
    assert "hunter2" not in str(refusal.value)
    assert not Path("runs").exists()


@pytest.mark.parametrize("number", [pytest.param(signal.SIGTERM, marks=pytest.mark.long), signal.SIGKILL])
def test_nothing_outlives_the_workbench(number, monkeypatch):
    daemon = "__import__('subprocess').Popen(['sleep', '600'], start_new_session=True)"
    worker("number == 20 and open('flowing', 'w').close(); done(name)", daemon)
    write("s.toml", f'duration = "10m"\n[service]\ncommand = [{sys.executable!r}, "worker.py"]')
    with tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setenv("TMPDIR", scratch)
        process = start_cli("run", "s.toml")
        try:
            wait_for(Path("flowing").exists, 180)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(number)
            process.communicate(timeout=60)
        finally:
            process.kill()

        def is_gone(child):
            try:
                return not child.is_running() or child.status() == "zombie"
            except psutil.NoSuchProcess:
                return True

        assert len(children) >= 4
        wait_for(lambda: all(map(is_gone, children)))
        assert not list(Path(scratch).iterdir())
    assert wb.open().verdict == "invalid_run"


def test_a_kill_after_an_ack_strikes_before_the_publish_that_follows_at_once(run_service):
    service = worker("channel.basic_ack(method.delivery_tag); done(name); return 1")
    run = run_service([{"kind": "service_kill", "after": "ack"}], service, 2, **within("6s"))
    [last] = column(
        run,
        "from sightings, faults select arg_max(event_id, position) where point = 'ack' and position < start_position",
    )
    assert (fired(run), culprits(run, "no_loss")) == ({"no_loss"}, [last])


@pytest.mark.parametrize(
    ("setup", "checks"), [("", set()), ("signal.signal(15, signal.SIG_IGN)", {"sigterm_obeyed"})]
)
def test_a_shell_wrapper_hides_nothing(run_service, setup, checks):
    service = worker(setup=setup, grace="2s", command=["sh", "-c", f"{sys.executable} worker.py; echo bye"])
    assert fired(run_service([], service, 4)) == checks


@pytest.mark.parametrize("messages", [8, 10], ids=["whole batches", "the rest on SIGTERM"])
def test_acks_in_batches(run_service, messages):
    prepare = """def last_words(*_): channel.basic_ack(0, True); channel.basic_qos(prefetch_count=1); os._exit(0)
signal.signal(signal.SIGTERM, lambda *_: channel.connection.add_callback_threadsafe(last_words))"""
    work = "done(name); return 1 if number % 4 else channel.basic_ack(method.delivery_tag, True) or 1"
    run = run_service([], worker(work, prepare=prepare), messages, **within("2s"))
    assert run.verdict == "pass", run.reasons


def test_poison_is_followed_when_the_id_is_in_the_body(run_service):
    run = run_service([{"kind": "poison"}], service={"input": {"id": "json:id"}}, messages=4)
    assert (run.verdict, run.counts["dead_lettered"]) == ("pass", 1)
