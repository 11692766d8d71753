import json
import os
from pathlib import Path

import pytest
from support import cli, write

import workbench as wb


@pytest.mark.long
def test_init_doctor_and_the_notebook_of_a_suite():
    assert (cli("init").returncode, cli("init").returncode) == (0, 2)
    assert wb.load_scenario("service.toml").faults[0].kind == "half_open"
    # With no command, the suite is the faults that mean something for a broker alone.
    write("alone.toml", "[service]\n[contract]\nreal_time = false")
    done = cli("notebook", "service", "-p", "service", "alone.toml", "-p", "skip", "broker_kill", "--json")
    result = json.loads(done.stdout)
    assert [run["scenario"].split()[0] for run in result["runs"]] == [
        "no-fault",
        "broker_restart",
        "memory_alarm",
    ]
    assert done.returncode == 0, [run["reasons"] for run in result["runs"]]
    assert Path(result["html"]).read_text().count('class="chart"') == 4
    assert (
        "4.2"
        in json.loads(cli("doctor", "--json", env=os.environ | {"DOCKER_HOST": "unix://none.sock"}).stdout)[
            "RabbitMQ"
        ]
    )
