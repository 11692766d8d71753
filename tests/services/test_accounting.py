"""Each message is accounted for: where it ended, why it was repeated, and whether its service crashed."""

import pytest
from services.workers import diagnosed, numbered, places, within, worker
from support import column, culprits, fired

DEGRADED = "pass_with_expected_degradation"
RETRY_QUEUE = """channel.queue_declare("retry", durable=True, arguments={{
    "x-dead-letter-exchange": "", "x-dead-letter-routing-key": INPUT, **{}}})"""
RETRIES = """if number == 2 and is_first(name):
        properties.expiration = {!r}; channel.basic_publish("", "retry", body, properties)
    else: done(name)"""


def test_lost_held_and_waiting_are_told_apart_in_one_run(run_service):
    # With five in its hands, it is sent no more.
    run = run_service([], worker("if number > 2: return 1\n    number == 2 or done(name)"), 9, **within("2s"))
    assert places(run) == {2: "let_go", **dict.fromkeys(range(3, 8), "held"), 8: "waiting", 9: "waiting"}
    assert culprits(run, "no_loss") == numbered(run, 2)
    assert culprits(run, "nothing_stuck") == numbered(run, *range(3, 10))


def test_work_that_goes_on_after_its_ack_is_waited_for(run_service):
    work = "channel.connection.call_later(4 * (number == 2), lambda: done(name))"
    run = run_service([], worker(work), 3)
    assert run.verdict == "pass", run.reasons


@pytest.mark.parametrize(
    ("arguments", "expiration"), [({"x-message-ttl": 4000}, None), ({}, "4000")], ids=["queue", "message"]
)
def test_a_retry_may_wait_longer_than_the_time_to_recover(run_service, arguments, expiration):
    service = worker(RETRIES.format(expiration), prepare=RETRY_QUEUE.format(arguments))
    run = run_service([], service, 3, **within("2s"))
    assert run.verdict == "pass", run.reasons


def test_a_retry_that_the_broker_routes(run_service):
    prepare = RETRY_QUEUE.format({"x-message-ttl": 4000}) + (
        "\nchannel.queue_declare(INPUT, durable=True,"
        " arguments={'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'retry'})"
    )
    work = """if number == 2 and is_first(name): return channel.basic_reject(method.delivery_tag, False) or 1
    done(name)"""
    run = run_service([], worker(work, prepare=prepare), 3, **within("2s"))
    assert (run.verdict, column(run, "select max(arrivals) from fates")) == ("pass", [2]), run.reasons


def test_a_retry_queue_that_nothing_leaves(run_service):
    run = run_service([], worker(RETRIES.format(None), prepare=RETRY_QUEUE.format({})), 3, **within("2s"))
    assert (run.verdict, places(run), run.counts["lost"]) == ("fail_contract", {2: "delayed"}, 0)


def test_a_retry_that_would_outlast_the_run_names_the_setting(run_service):
    service = worker(RETRIES.format(None), prepare=RETRY_QUEUE.format({"x-message-ttl": 3_600_000}))
    run = run_service([], service, 3)
    assert (run.verdict, run.summary.status) == ("invalid_run", "too_slow")
    assert "in a retry queue; raise `contract.shutdown_within`" in run.reasons[0]


@pytest.mark.parametrize(("faults", "verdict"), [([], DEGRADED), ([{"kind": "poison"}], "pass")])
def test_what_the_application_parks_is_not_lost(run_service, faults, verdict):
    work = 'channel.basic_publish("", "parked", body, properties) if number == 1 else done(name)'
    run = run_service(faults, worker(work, prepare="channel.queue_declare('parked', durable=True)"), 4)
    assert (run.verdict, places(run)) == (verdict, {1: "parked"}), run.reasons


def test_an_input_that_had_its_effect_and_no_ack_fails(run_service):
    run = run_service([], worker("done(name); return number == 2 or None"), 4, **within("2s"))
    assert (run.verdict, culprits(run, "nothing_stuck")) == ("fail_contract", numbered(run, 2))
    assert "never acknowledged, though it had its effect" in run.checks["nothing_stuck"].findings[0].detail


def test_a_service_that_consumes_again_and_acknowledges_nothing(run_service):
    setup = "is_second = os.path.exists('started'); open('started', 'w').close()"
    service = worker("return is_second or done(name)", setup)
    run = run_service([{"kind": "service_kill", "after": "idle"}], service, 4, **within("6s"))
    assert (run.verdict, diagnosed(run, "consumed again but acknowledged nothing")) == ("fail_contract", True)


@pytest.mark.parametrize(
    "faults",
    [[], [{"kind": "latency", "for": "1s", "delay": "20ms"}]],
    ids=["no fault", "an unrelated fault"],
)
def test_a_repeat_after_its_own_requeue_is_not_excused(run_service, faults):
    work = """done(name)
    if number == 2 and is_first(name): return channel.basic_nack(method.delivery_tag) or 1"""
    run = run_service(faults, worker(work), 6)
    assert (fired(run), culprits(run, "no_repeat")) == ({"no_repeat"}, numbered(run, 2))
    assert diagnosed(run, "the service itself had requeued")


@pytest.mark.parametrize(("terms", "checks"), [({}, {"no_repeat"}), ({"duplicates": "after_faults"}, set())])
def test_a_repeated_row_fails_unless_the_file_permits_it(run_service, monkeypatch, terms, checks):
    monkeypatch.setenv("DB", "sqlite:///effects.db")
    setup = "db = sqlite3.connect('effects.db', isolation_level=None); db.execute('create table if not exists t (id)')"
    output = {"sql": "select id from t", "database": "DB"}
    service = worker("db.execute('insert into t values (?)', [name])", setup, output=output)
    run = run_service([{"kind": "service_kill", "before": "ack"}], service, 2, contract=terms)
    assert (fired(run), column(run, "select max(copies) from fates")) == (checks, [2])


def test_an_exit_with_no_fault_fails_and_the_excerpt_shows_it(run_service):
    setup = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(print('shutting down')))"
    work = """if number == 1 and not os.path.exists("fell"): open("fell", "w").close(); raise KeyError("price")
    done(name); number and [print("chatter") for _ in range(30)]"""
    run = run_service([], worker(work, setup), 3)
    assert (fired(run), "exited with status 1: KeyError: 'price'" in run.reasons[0]) == ({"no_crash"}, True)
    excerpt = run.summary.output_tail
    assert ("KeyError: 'price'" in excerpt, "shutting down" in excerpt) == (True, False), excerpt


@pytest.mark.parametrize(("terms", "verdict"), [({}, DEGRADED), ({"crashes": "never"}, "fail_contract")])
def test_an_exit_after_a_fault(run_service, terms, verdict):
    run = run_service([{"kind": "reset", "after": "idle"}], worker(), 4, contract=terms)
    assert (run.verdict, fired(run) - {"no_crash"}) == (verdict, set()), run.reasons
    assert diagnosed(run, "exited with status 1: pika.exceptions.StreamLostError")


def test_too_slow_is_no_broken_contract(run_service):
    run = run_service([], worker("time.sleep(0.1); done(name)"), 200, contract={"shutdown_within": "4s"})
    assert (run.verdict, run.summary.status, run.counts["lost"]) == ("invalid_run", "too_slow", 0)
    assert "lower `load.messages`, or raise `contract.shutdown_within`" in run.reasons[0]


@pytest.mark.parametrize(("rejected", "verdict"), [(2, "pass"), (3, "invalid_run")])
def test_the_canary_is_tried_three_times(run_service, rejected, verdict):
    work = f"""seen.add(name)
    if len(seen) <= {rejected}: return channel.basic_reject(method.delivery_tag, False) or 1
    done(name)"""
    run = run_service([], worker(work), 2)
    assert run.verdict == verdict, run.reasons
    assert run.passed or "rejected the first 3 messages" in run.reasons[0]


def test_a_slow_canary_lengthens_the_time_to_recover(run_service):
    run = run_service([], worker("number or time.sleep(1); done(name)"), 1)
    assert (run.verdict, column(run, "select setting('contract.recover_within_ms')::int > 30000")) == (
        "pass",
        [True],
    )


def test_the_last_events_of_a_timed_load_wait_for_a_slow_fault(run_service):
    # Its length counts from its step, so it outlasts the load.
    run = run_service(
        [{"kind": "partition", "at": "0s", "for": "2s", "after": "ack", "nth": 10}], duration="2s"
    )
    assert run.verdict == "pass", run.reasons
    assert column(run, "select max(at_ms) >= max(observed_end_ms) from attempts, faults") == [True]


def test_a_services_own_queue_arguments_replace_ours(run_service):
    prepare = "channel.queue_declare(INPUT, durable=True, arguments={'x-max-priority': 5})"
    run = run_service([], worker(prepare=prepare), 3)
    assert (run.verdict, column(run, "select count(*) from replicas")) == ("pass", [1]), run.reasons


@pytest.mark.parametrize(
    ("rejects", "checks"), [("number", set()), ("not name.endswith('canary')", {"recovery"})]
)
def test_when_the_last_input_is_parked_a_canary_shows_whether_the_service_is_back(
    run_service, rejects, checks
):
    work = f"""if {rejects}: return channel.basic_reject(method.delivery_tag, requeue=False) or 1
    done(name)"""
    run = run_service([{"kind": "latency", "for": "100ms", "delay": "10ms"}], worker(work), messages=2)
    assert ({one.name for one in run.summary.checks if one.status == "violated"}, run.passed) == (
        checks,
        not checks,
    ), str(run)
