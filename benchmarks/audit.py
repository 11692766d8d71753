"""Times the audit of a 10,000-file repository, as a whole process. Prints a Markdown table."""

import os
import subprocess
import tempfile
from pathlib import Path

from campaigns import command, row

LIMIT_S = 5
SERVICES, FILES_OF_EACH = 100, 100
PYTHON_TEST = "def test_case_{n}(channel):\n    channel.publish({n})\n    assert channel.sent == [{n}]\n\n\n"
SCRIPT_TEST = "it('case {n}', async () => {{\n  expect(await publish({n})).toBe(true); // confirmed\n}});\n"
SLEEPS = {
    "py": "import time\n\n\ndef test_waits():\n    time.sleep(1)\n",
    "ts": "it('waits', async () => {\n  await sleep(100);\n});\n",
}
SETTINGS = """
[[unique]]
name = "lock id"
values = [{ file = "apps/{service}/values.yaml", key = "lockId" }]
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_service(number):
    """40 test files of 25 tests, of which one file in ten sleeps; a report; a chart; and sources."""
    home, cases = f"apps/service{number}", []
    for index in range(40):
        suffix, body = ("py", PYTHON_TEST) if index % 2 else ("ts", SCRIPT_TEST)
        path = f"tests/test_m{index}.py" if index % 2 else f"src/m{index}.spec.ts"
        write(f"{home}/{path}", "".join(body.format(n=n) for n in range(25)) + SLEEPS[suffix] * (index < 4))
        name = f"tests.test_m{index}" if index % 2 else path
        cases += [f'<testcase classname="{name}" name="test_case_{n}"/>' for n in range(25)]
    write(f"{home}/junit.xml", f"<testsuite>{''.join(cases)}</testsuite>")
    write(f"{home}/values.yaml", f"lockId: {number}\n")
    write(f"{home}/package.json", '{"scripts": {"test": "vitest run && pytest"}}')
    for index in range(FILES_OF_EACH - 43):
        write(f"{home}/src/source{index}.ts", "export const value = 1;\n" * 100)
    return f"  service{number}:\n    steps:\n      - run: npm test --prefix {home}\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        jobs = "".join(map(write_service, range(SERVICES)))
        write(".github/workflows/ci.yml", f"on: [push, pull_request]\njobs:\n{jobs}")
        write("workbench-audit.toml", SETTINGS)
        subprocess.run(["git", "init", "--quiet"], check=True)
        print("| What | Seconds |\n|---|--:|")
        label = "`audit`, 10,000 files, with 4,000 test files and 100,000 reported tests"
        if row(label, command("audit . --reports apps/*/junit.xml", status=1)) > LIMIT_S:
            raise SystemExit(f"over the limit of {LIMIT_S} s")
