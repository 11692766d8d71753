import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT


@pytest.mark.long
def test_the_wheel_carries_its_notebook_checks_and_sidecar():
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        Path("dist").absolute(),
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = Path("dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}

    def python(*arguments):
        return subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True
        ).stdout

    assert python("-c", "import workbench; print(workbench.__file__)").startswith(environment["PYTHONPATH"])
    assert python("-m", "workbench", "notebook", "qualify", "-p", "duration", "5m").startswith("pass ")
    assert python("-m", "workbench", "run", "--stack", "npm", "--duration", "5m").startswith("pass ")
