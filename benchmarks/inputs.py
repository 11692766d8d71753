"""Files for the benchmarks to work on, written under the current folder."""

import json
import random
import subprocess
from pathlib import Path
from typing import Any

OWN_ADAPTER = "from workbench.reference import Transport\nclass adapter(Transport): pass\n"
FILES_IN_A_SERVICE, ROUTING_KEYS = 100, 10
PYTHON_TEST = "def test_case_{n}(channel):\n    channel.publish({n})\n    assert channel.sent == [{n}]\n\n\n"
SCRIPT_TEST = "it('case {n}', async () => {{\n  expect(await publish({n})).toBe(true); // confirmed\n}});\n"
SLEEPS = {
    "py": "import time\n\n\ndef test_waits():\n    time.sleep(1)\n",
    "ts": "it('waits', async () => {\n  await sleep(100);\n});\n",
}
AUDIT_SETTINGS = """
[[unique]]
name = "lock id"
values = [{ file = "apps/{service}/values.yaml", key = "lockId" }]
"""
PACT_RULES = {
    "$.id": {"match": "regex", "regex": r"e-\d+"},
    "$.at": {"match": "datetime", "format": "yyyy-MM-dd'T'HH:mm:ss"},
    "$.payload.cents": {"match": "integer"},
    "$.payload.customer": {"match": "type"},
    "$.payload.lines": {"match": "type", "min": 1},
}


def write(path: str | Path, text: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return str(path)


def own_adapter() -> str:
    """A subclass does not get the model transport's short cut, so every send is awaited."""
    return write("own_adapter.py", OWN_ADAPTER)


def scenario_file(name: str, keys: dict[str, Any]) -> str:
    """Keys may be dotted. JSON spells strings, numbers and lists as TOML does."""
    return write(f"{name}.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))


def repository(files: int, seed: int) -> str:
    root, draws = Path(f"repository-{files}"), random.Random(seed)
    jobs = "".join(_service(root, number, draws) for number in range(files // FILES_IN_A_SERVICE))
    write(root / ".github/workflows/ci.yml", f"on: [push, pull_request]\njobs:\n{jobs}")
    write(root / "workbench-audit.toml", AUDIT_SETTINGS)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    return str(root)


def _service(root: Path, number: int, draws: random.Random) -> str:
    """40 test files of 25 tests, of which one file in ten sleeps; a report; a chart; and sources."""
    home, cases = root / f"apps/service{number}", []
    for index in range(40):
        suffix, body = ("py", PYTHON_TEST) if index % 2 else ("ts", SCRIPT_TEST)
        path = f"tests/test_m{index}.py" if index % 2 else f"src/m{index}.spec.ts"
        numbers = draws.sample(range(10**6), 25)
        write(home / path, "".join(body.format(n=n) for n in numbers) + SLEEPS[suffix] * (index < 4))
        name = f"tests.test_m{index}" if index % 2 else path
        cases += [f'<testcase classname="{name}" name="test_case_{n}"/>' for n in numbers]
    write(home / "junit.xml", f"<testsuite>{''.join(cases)}</testsuite>")
    write(home / "values.yaml", f"lockId: {number}\n")
    write(home / "package.json", '{"scripts": {"test": "vitest run && pytest"}}')
    for index in range(FILES_IN_A_SERVICE - 43):
        write(home / f"src/source{index}.ts", "export const value = 1;\n" * 100)
    return f"  service{number}:\n    steps:\n      - run: npm test --prefix apps/service{number}\n"


def pact() -> str:
    rules = {"body": {path: {"matchers": [matcher]} for path, matcher in PACT_RULES.items()}}
    expected = [
        {"metadata": {"routing_key": f"event.{key}"}, "contents": _body(0), "matchingRules": rules}
        for key in range(ROUTING_KEYS)
    ]
    parties = {"consumer": {"name": "a"}, "provider": {"name": "b"}}
    return write("pact.json", json.dumps(parties | {"messages": expected}))


def messages(count: int, seed: int, are_broken: bool = False) -> str:
    """No two are the same."""
    with Path("messages.jsonl").open("w") as file:
        for number in range(seed, seed + count):
            message = {"routing_key": f"event.{number % ROUTING_KEYS}", "body": _body(number, are_broken)}
            print(json.dumps(message), file=file)
    return file.name


def _body(number: int, is_broken: bool = False) -> dict[str, Any]:
    lines = [{"sku": f"s-{number + line}", "count": line + 1} for line in range(1 + number % 3)]
    payload = {"cents": str(number) if is_broken else number, "customer": f"c-{number}", "lines": lines}
    return {"id": f"e-{number}", "at": f"2026-01-01T00:00:{number % 60:02}", "version": 1, "payload": payload}
