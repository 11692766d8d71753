import pytest

CI = ".github/workflows/ci.yml"
LABELLED = "contains(github.event.pull_request.labels.*.name, 'slow')"


def workflow(on="pull_request", job="", step="", run="pytest"):
    script = run.replace("\n", "\n          ")
    return f"on: {on}\njobs:\n  test:\n    {job}\n    steps:\n      - run: |\n          {script}\n        {step}\n"


@pytest.mark.parametrize(
    ("parts", "cell", "line"),
    [
        ({}, "blocks", None),
        ({"on": "push"}, "blocks", None),
        ({"on": "{push: {branches: [main]}}"}, "runs", 3),
        ({"on": "{push: {tags: [v*]}}"}, "runs", 3),
        ({"on": "{pull_request: {types: [labeled]}}"}, "by label", 1),
        ({"on": "workflow_call"}, "cannot tell", None),
        ({"job": f"if: {LABELLED}"}, "by label", 4),
        ({"job": f"if: ${{{{ !{LABELLED} }}}}"}, "blocks", None),
        ({"job": f"if: github.event_name == 'push' || {LABELLED}"}, "by label", 4),
        ({"job": "if: github.ref == 'refs/heads/main'"}, "", 4),
        ({"job": "if: github.event.pull_request.draft == false"}, "blocks", None),
        ({"job": "if: vars.GATE == 'true'"}, "cannot tell", None),
        ({"job": f"if: {'(' * 5000}"}, "cannot tell", None),
        ({"job": "needs: test"}, "cannot tell", None),
        ({"job": "continue-on-error: ${{ matrix.experimental }}"}, "cannot tell", None),
        ({"step": "continue-on-error: true"}, "runs", 8),
        ({"step": "continue-on-error: false"}, "blocks", None),
        ({"step": "if: matrix.os == 'linux'"}, "blocks", None),
        ({"run": "cd api\nuv run pytest \\\n  -q || true"}, "runs", 8),
        ({"run": "pytest && echo fine || echo failed"}, "runs", 7),
        ({"run": "pytest || { echo failed; exit 1; }"}, "blocks", None),
        ({"run": "docker rm old || true\npytest -k 'a || true' # || true"}, "blocks", None),
        ({"run": "pytest | tee log"}, "runs", 7),
        ({"run": "pytest | tee log", "step": "shell: bash"}, "blocks", None),
        ({"run": "set +e\npytest\necho done"}, "runs", 8),
        ({"run": "set +e\npytest\nexit $?"}, "blocks", None),
    ],
)
def test_what_a_trigger_makes_of_a_job(audit, places, parts, cell, line):
    result = audit({CI: workflow(**parts)})
    assert result.grid().iloc[0, 2] == cell
    assert places(result, "non_blocking_gate") == ([f"{CI}:{line}"] if line else [])
    assert bool(places(result, "non_blocking_gate", "note")) == (cell == "cannot tell")


@pytest.mark.parametrize(
    "run",
    [
        "pip install pytest",
        "echo pytest",
        "tox -e docs",
        "pytest benchmarks --codspeed",
        "mvn verify -DskipTests",
    ],
)
def test_naming_a_runner_is_not_running_tests(audit, run):
    assert audit({CI: workflow("schedule", run=run)}).grid().empty


@pytest.mark.parametrize(
    ("run", "files", "place"),
    [
        ("make check", {"Makefile": "check: unit\nunit:\n\t-pytest\n"}, "Makefile:3"),
        ("npm run ci", {"package.json": '{"scripts": {\n"ci": "jest || true"}}'}, "package.json:2"),
        ("./ci/all", {"ci/all": "#!/bin/sh -e\n./ci/all\ngo test ./... || :\n"}, "ci/all:3"),
        ("bash all.sh || true", {"all.sh": "cargo test\n"}, f"{CI}:7"),
        ("./prove || true", {"workbench-audit.toml": "test_commands = './prove'"}, f"{CI}:7"),
    ],
)
def test_commands_are_followed(audit, places, run, files, place):
    assert places(audit({CI: workflow(run=run), **files}), "non_blocking_gate") == [place]


def test_a_local_action_is_followed(audit, places):
    action = "runs:\n  steps:\n    - run: pytest\n      continue-on-error: true\n"
    result = audit({CI: "on: push\njobs: {test: {steps: [uses: ./act]}}", "act/action.yml": action})
    assert places(result, "non_blocking_gate") == ["act/action.yml:4"]


def test_a_nightly_job_is_a_gap_only_if_no_gate_runs_its_tests(audit, places):
    nightly = ".github/workflows/nightly.yml"
    assert audit({CI: workflow(), nightly: workflow("schedule")}).passed
    result = audit({nightly: workflow("schedule", run="pytest -m broker")})
    assert places(result, "non_blocking_gate") == [f"{nightly}:3"]


def test_workflows_that_cannot_be_followed_are_named(audit, places):
    result = audit({CI: f"on: push\njobs:\n  a:\n    uses: ./{CI}\n  b:\n    uses: other/repo/ci.yml@v1"})
    assert places(result, "unreadable", "doubt") == [CI]
    assert places(result, "non_blocking_gate", "note") == [f"{CI}:6"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"turbo.json": '{"tasks": {\n"test:e2e": {}, // cached\n"test": {}}}'}, ["turbo.json:2"]),
        ({"turbo.json": '{"tasks": {"test:e2e": {"cache": false}}}'}, []),
        (
            {
                "nx.json": '{"targetDefaults": {"e2e": {"cache": true}}}',
                "project.json": '{"targets": {"e2e": {}}}',
            },
            ["nx.json:1"],
        ),
        (
            {
                "project.json": '{"targets": {"e2e": {"cache": true}}}',
                CI: workflow(run="nx e2e --skip-nx-cache"),
            },
            [],
        ),
        (
            {CI: workflow(run="go test -tags integration ./...") + "      - uses: actions/setup-go@v5"},
            [f"{CI}:7"],
        ),
    ],
)
def test_a_cached_broker_suite(audit, places, files, expected):
    result = audit({"integration/bus_test.go": "func TestAmqp(t *testing.T) {}", **files})
    assert places(result, "non_blocking_gate") == expected


def test_drills_are_reached_by_loops_and_by_other_drills(audit, places):
    drills = {"a.py": "run('scripts/drills/b.py')", "b.py": "", "c.py": "", "d.sh": "", "common.py": ""}
    run = "python scripts/drills/a.py\necho scripts/drills/c.py\nfor d in scripts/drills/*.sh; do $d; done"
    result = audit(
        {CI: workflow(run=run), **{f"scripts/drills/{name}": text for name, text in drills.items()}}
    )
    assert places(result, "unwired_script") == ["scripts/drills/c.py:1"]
