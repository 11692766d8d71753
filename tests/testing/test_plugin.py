import subprocess
import sys

from support import EXAMPLES, write

import workbench as wb


def test_the_fixture_returns_a_passing_run_and_fails_with_counterexamples():
    write("pytest.ini", "[pytest]\nworkbench_output_dir = kept\n")
    write(
        "test_mine.py",
        f"""
def test_good(run_scenario):
    assert run_scenario("monitor-order-outage", duration="10m").counts["replayed"]

def test_bad(run_scenario):
    run_scenario(duration="10m", pipeline={str(EXAMPLES / "high_water_dedupe.py")!r})
""",
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True, check=False)
    assert "1 failed, 1 passed" in done.stdout
    assert wb.open("test_bad", output_dir="kept").checks["no_loss"].examples[0] in done.stdout
    assert "workbench explain" in done.stdout
