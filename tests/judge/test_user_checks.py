import shutil
from pathlib import Path

import pytest
from support import EXAMPLES, column, culprits, small_run, write

import workbench as wb

SLOW = """-- Claim: Rien n'est traîné; ça\r
-- failure: events were slow\r
select event_id, case when latency_ms > 61000 then 'slow' end as problem from fates; -- trailing\r
"""


def test_a_check_of_ones_own_decides_the_verdict_and_travels_with_the_run():
    run = small_run(check=write("mine/slow.sql", "\ufeff" + SLOW))
    assert run.verdict == "fail_contract"
    assert run.checks["slow"].claim == "Rien n'est traîné; ça"
    assert culprits(run, "slow") == column(
        run, "select event_id from fates where latency_ms > 61000 order by 1"
    )
    shutil.rmtree("mine")
    moved = wb.open(shutil.move(run.folder, "elsewhere"))
    assert moved.judge().reasons == run.reasons
    assert wb.run("elsewhere/scenario.toml").reasons == run.reasons


def test_a_check_that_examines_nothing_cannot_pass():
    run = small_run(check=write("blind.sql", "select 'x' as problem from fates where false"))
    assert (run.verdict, run.checks["blind"].status) == ("invalid_run", "unknown")


def test_a_check_that_fails_on_real_rows_cannot_pass():
    run = small_run(check=write("cast.sql", "select event_id::integer::text as problem from fates"))
    assert run.verdict == "invalid_run"
    assert "its query failed" in run.reasons[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.sql", "select event_id from fates", "needs a column named `problem`"),
        ("a.sql", "select copies > 1 as problem from fates", "text or null"),
        ("a.sql", "select problem from fatez", "fatez"),
        ("a.sql", "drop table fate_rows", "one SELECT"),
        ("a.sql", "select 1; select 'x' as problem", "one SELECT"),
        ("a.sql", "", "one SELECT"),
        ("a.sql", "select content as problem from read_text('a.sql')", "disabled"),
        ("a.sql", "-- applies: nonsense(\nselect 'x' as problem", "a.sql"),
        ("no_loss.sql", "select null::text as problem", "already a check named no_loss"),
    ],
)
def test_a_check_that_cannot_run_is_refused_before_any_load(name, text, message):
    with pytest.raises(wb.InputError, match=message):
        small_run(check=write(name, text))
    assert not Path("runs").exists()


def test_judging_again_changes_the_stored_verdict_only_when_asked():
    run = small_run(check=EXAMPLES / "within_ten_minutes.sql")
    evidence = (run.folder / "evidence.duckdb").read_bytes()
    assert run.judge(write("slow.sql", SLOW)).verdict == "fail_contract"
    assert wb.open().verdict == wb.open().judge().verdict == "pass"
    run.judge("slow.sql", save=True)
    assert wb.open().verdict == wb.open().judge().verdict == "fail_contract"
    assert (run.folder / "evidence.duckdb").read_bytes() == evidence


def test_an_empty_excuse_excuses_nothing():
    assert (
        small_run(check=write("a.sql", "select 'bad' as problem, ' ' as excuse")).verdict == "fail_contract"
    )


def test_a_check_that_never_ends_is_unknown(monkeypatch):
    monkeypatch.setattr("workbench.judge.judging._USER_CHECK_LIMIT_S", 0.2)
    endless = "select 'x' as problem from events a, events b, events c where hash(a.logical, b.logical, c.logical) = 0"
    assert small_run(check=write("endless.sql", endless)).checks["endless"].status == "unknown"
