"""Workflows, scripts, values and reports as teams write them."""

import subprocess

import pytest

import workbench as wb
from tests.auditing.test_gates import CI, LABELLED, workflow

GATE = "non_blocking_gate"
CHANGED = "vars.API_CHANGED == 'true'"


@pytest.mark.parametrize(
    ("parts", "cell"),
    [
        ({"run": "pytest || { echo warning; }"}, "runs"),
        ({"run": "pytest || /bin/true"}, "runs"),
        ({"run": "pytest || echo failed=1 >> $GITHUB_ENV"}, "cannot tell"),
        ({"run": "set +e; pytest; echo done"}, "runs"),
        ({"run": "pytest; echo done"}, "blocks"),
        ({"run": "pytest && coverage xml\necho done"}, "runs"),
        ({"run": "cd api && pytest\necho done"}, "blocks"),
        ({"run": "if [ -d api ]; then\npytest && coverage xml\nelse\necho none\nfi"}, "blocks"),
        ({"run": "if ! pytest; then\necho '::warning::failed'\nfi"}, "runs"),
        ({"run": "if ! pytest; then\necho failed\nexit 1\nfi"}, "blocks"),
        ({"run": 'docker compose run api sh -c "pytest || true"'}, "runs"),
        ({"run": 'docker compose run api sh -c "migrate || true; pytest"'}, "blocks"),
        ({"run": "pytest\ncoverage xml", "step": "shell: bash -l {0}"}, "runs"),
        ({"run": "pytest\ncoverage xml", "step": "shell: bash -el {0}"}, "blocks"),
        ({"run": "pytest | tee log", "step": "shell: bash -el {0}"}, "runs"),
        ({"run": "mvn -B package --file pom.xml", "step": "continue-on-error: true"}, "runs"),
        ({"run": "./gradlew build", "step": "continue-on-error: true"}, "runs"),
        ({"run": "pytest\ncat <<EOF >> summary\nRun pytest | less\nEOF"}, "blocks"),
        ({"job": f"if: {CHANGED} && !{LABELLED}"}, "cannot tell"),
        ({"job": f"if: {CHANGED} || {LABELLED}"}, "cannot tell"),
        ({"job": f"if: {CHANGED} && {LABELLED}"}, "by label"),
        ({"job": "if: github.event.action != 'labeled' || github.event.label.name == 'ci'"}, "blocks"),
        ({"on": "push", "job": "if: github.ref == 'refs/heads/main'"}, "runs"),
        ({"on": "push", "job": "if: github.ref != 'refs/heads/main'"}, "blocks"),
    ],
)
def test_a_gate(audit, places, parts, cell):
    result = audit({CI: workflow(**parts)})
    assert result.grid().iloc[0, 2] == cell
    assert bool(places(result, GATE)) == (cell in ("runs", "by label"))


@pytest.mark.parametrize(
    ("run", "name", "text", "line"),
    [
        ("./ci.sh", "ci.sh", "#!/bin/bash\npytest\ndocker compose down\n", 2),
        ("./ci.sh", "ci.sh", "#!/bin/bash\nset -euo pipefail\npytest\ndocker compose down\n", None),
        ("./ci.sh", "ci.sh", "#!/bin/bash -e\npytest\ndocker compose down\n", None),
        ("bash -e ci.sh", "ci.sh", "pytest\ndocker compose down\n", None),
        ("./ci.sh", "ci.sh", "pytest\ncode=$?\ndocker compose down\nexit $code\n", None),
        ("./ci.sh", "ci.sh", "pytest || exit 1\ndocker compose down\n", None),
        ("./ci.sh", "ci.sh", "exec pytest\necho unreachable\n", None),
        ("./ci.sh", "ci.sh", "main() {\n  pytest\n}\nmain\n", None),
        ("./ci.sh", "ci.sh", "case $1 in\n a) pytest ;;\n b) echo none ;;\nesac\n", None),
        ("./ci.sh", "ci.sh", "source lib.sh\npytest\necho done\n", None),
        ("npm test", "package.json", '{"scripts": {"test": "jest; docker compose down"}}', 1),
        ("make test", "Makefile", "test:\n\tpytest; docker compose down\n", 2),
        ("make test", "Makefile", "test:\n\tpytest && coverage xml\n\tdocker compose down\n", None),
        ("make test", "Makefile", "PYTEST ?= uv run pytest\ntest:\n\t$(PYTEST) || true\n", 3),
    ],
)
def test_a_script_that_goes_on_after_a_failure(audit, places, run, name, text, line):
    assert places(audit({CI: workflow(run=run), name: text}), GATE) == ([f"{name}:{line}"] if line else [])


@pytest.mark.parametrize(("given", "cell"), [("", "blocks"), (", with: {test: 'false'}", "")])
def test_an_action_has_its_own_inputs(audit, given, cell):
    action = "inputs: {test: {default: 'true'}}\nruns:\n  steps:\n    - run: pytest\n      if: inputs.test == 'true'"
    files = {
        CI: f"on: pull_request\njobs: {{t: {{steps: [{{uses: ./act{given}}}]}}}}",
        "act/action.yml": action,
    }
    assert audit(files).grid().iloc[0, 2] == cell


@pytest.mark.parametrize(
    "gate", [{"run": "pytest -q --cov=shop --junitxml out.xml"}, {"job": f"if: {CHANGED}"}]
)
def test_a_release_may_repeat_the_gate(audit, places, gate):
    files = {CI: workflow(**gate), ".github/workflows/release.yml": workflow("release")}
    assert not places(audit(files), GATE)


def test_a_step_that_runs_only_after_a_failure_is_no_gate(audit):
    assert audit({CI: workflow() + "      - run: pytest --lf -vv\n        if: failure()\n"}).passed


def rule(kind, *sources):
    return {"workbench-audit.toml": f"[[{kind}]]\nname = 'it'\nvalues = [{', '.join(sources)}]"}


@pytest.mark.parametrize(
    ("name", "text", "chart"),
    [
        ("a.ts", "id = 900_007n", "900007"),
        ("a.java", "id = 900007L", "900007"),
        ("a.py", "id = True", "true"),
        ("a.py", "id = 5.0", "5"),
        ("a.sql", "-- id = 1\nid = 2", "2"),
    ],
)
def test_one_value_in_two_spellings(audit, name, text, chart):
    settings = rule("agree", f"{{file = '{name}', pattern = 'id = (\\S+)'}}", "{file = 'b.yaml', key = 'id'}")
    assert audit({name: text, "b.yaml": f"id: {chart}", **settings}).passed


def test_null_is_no_value(audit):
    files = {"a.yaml": "id: null", "b.yaml": "id: null", "c.yaml": "id: 1"}
    assert audit(files | rule("unique", "{file = '*.yaml', key = 'id'}")).passed


@pytest.mark.parametrize("kind", ["agree", "unique"])
@pytest.mark.parametrize(("key", "value"), [("url", "amqp://app:hunter2@mq"), ("password", "hunter2")])
def test_secrets_are_not_shown(audit, kind, key, value):
    files = {"a.yaml": f"{key}: {value}", "b.yaml": f"{key}: {value}", "c.yaml": f"{key}: other"}
    result = audit(files | rule(kind, f"{{file = '*.yaml', key = '{key}'}}"))
    assert not result.passed
    assert "hunter2" not in result.to_frame().to_csv()


def test_a_secret_is_not_shown_under_an_innocent_name(audit):
    files = {"a.yaml": "mq:\n  DB_PASS: hunter2", "b.yaml": "mq:\n  login: hunter3"}
    result = audit(files | rule("agree", "{file = '*.yaml', key = 'mq.*'}"))
    assert [found.message for found in result.of_kind("drift")] == ["it: is *** here, but *** in b.yaml:2"]


def test_a_pattern_that_would_never_end_is_refused(audit, monkeypatch):
    monkeypatch.setattr("workbench.auditing.values.MAX_PATTERN_SECONDS", 0.05)
    with pytest.raises(wb.InputError, match=r"took over 0\.05 s on a\.txt"):
        audit({"a.txt": "a" * 100} | rule("unique", "{file = 'a.txt', pattern = '(a+)+b'}"))


def test_a_glob_may_repeat_its_double_star(audit):
    files = {"a/" * 30 + "x.yaml": "id: 1", "y.yaml": "id: 1"}
    assert audit(files | rule("unique", f"{{file = '{'**/' * 20}y.yaml', key = 'id'}}")).passed


def test_merged_reports_are_not_retries(audit):
    suite = '<testsuite name="pytest"><testcase classname="test_a" name="test_it"/></testsuite>'
    files = {"test_a.py": "def test_it(): ...", "all.xml": f"<testsuites>{suite * 2}</testsuites>"}
    assert audit(files, reports="all.xml").passed


def test_a_folder_of_a_repository_leaves_out_what_git_ignores(write):
    test = "import time\ndef test_it(): time.sleep(%d)"
    root = write({".gitignore": "out/", "my api/out/test_a.py": test % 1, "my api/test_a.py": test % 0})
    subprocess.run(["git", "init", "-q", root], check=True)
    assert wb.audit(root / "my api").passed


def test_a_script_with_a_space_in_its_path_is_reached(audit, places):
    path = "scripts/drills/lose a node.sh"
    result = audit({CI: workflow(run=f'bash "{path}"'), path: "pytest || true"})
    assert places(result, GATE) == [f"{path}:1"]
    assert not places(result, "unwired_script")


def test_a_number_too_long_to_print_is_named(audit, places):
    result = audit({"a.toml": f"id = 0x{'f' * 5000}"} | rule("unique", "{file = 'a.toml', key = 'id'}"))
    assert places(result, "unreadable", "doubt") == ["a.toml"]


def test_half_a_surrogate_pair_can_be_shown(audit):
    files = {"a.json": r'{"id": ["\ud800", "\ud800"]}'} | rule("unique", "{file = 'a.json', key = 'id'}")
    assert b"is also used" in str(audit(files)).encode()
