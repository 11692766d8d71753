"""Whether a job's tests run on a change's own code, before it merges."""

import pytest

from tests.auditing.test_gates import CI, workflow
from workbench.auditing.filters import admits

GATE = "non_blocking_gate"
OTHER = ".github/workflows/other.yml"
REQUEST, TARGET, QUEUE = "pull_request", "pull_request_target", "merge_group"
HEAD = "${{ github.event.pull_request.head.sha }}"


@pytest.fixture
def cell(audit, places):
    """Of the only test job, once its findings are seen to agree."""

    def cell(files):
        result = audit(files)
        [[_, _, found]] = result.grid().to_numpy()
        assert bool(places(result, GATE)) == (found not in ("blocks", "cannot tell"))
        assert bool(places(result, GATE, "note")) == (found == "cannot tell")
        return found

    return cell


@pytest.mark.parametrize(
    ("on", "test", "expected"),
    [
        (REQUEST, "github.event.pull_request.draft == 'false'", ""),
        (REQUEST, "github.event.pull_request.draft != 'true'", "blocks"),
        (REQUEST, "GitHub['event'].Pull_Request.draft", ""),
        (REQUEST, "github.event.pull_request && github.event.pull_request.state == 'open'", "blocks"),
        (REQUEST, "github.event.pull_request.labels[0] != null", "by label"),
        (REQUEST, "contains(toJSON(github.event.pull_request.labels.*.name), 'ci')", "by label"),
        (REQUEST, "contains(github.event.head_commit.message, '[test]')", ""),
        (REQUEST, "${{ !contains(github.event.head_commit.message, '[skip]') }}", "blocks"),
        (REQUEST, "github.event.inputs.test == 'true' || inputs.test", ""),
        (REQUEST, "github.ref_name == 'main' || github.base_ref == null", ""),
        (REQUEST, "github.base_ref == 'main'", "cannot tell"),
        (REQUEST, "startsWith(github.head_ref, 'feature/')", "cannot tell"),
        (QUEUE, "github.event.pull_request.draft == false", "blocks"),
        (QUEUE, "github.event.pull_request.number || github.head_ref", ""),
        (QUEUE, "github.ref == 'refs/heads/main'", ""),
        ("workflow_call", "github.event_name == 'pull_request'", "cannot tell"),
        ("{pull_request: {types: [synchronize, labeled]}}", "github.event.action == 'labeled'", "by label"),
        ("{pull_request: {types: [synchronize, closed]}}", "github.event.pull_request.merged", "runs"),
        (REQUEST, "github.event.action == 'opened'", "runs"),
    ],
)
def test_what_an_event_carries(cell, on, test, expected):
    assert cell({CI: workflow(on, f"if: {test}")}) == expected


@pytest.mark.parametrize(
    ("on", "filters", "expected"),
    [
        (REQUEST, "types: synchronize", "blocks"),
        (REQUEST, "types: [opened, reopened]", "runs"),
        (REQUEST, "types: [closed, assigned]", "runs"),
        (REQUEST, "branches: [master]", "blocks"),
        (REQUEST, "branches: [develop]", "blocks"),
        (REQUEST, "branches: ['**', '!release/**']", "blocks"),
        (REQUEST, "branches: ['**', '!main']", "runs"),
        (REQUEST, "branches: ['**', '!ma*', main]", "blocks"),
        (REQUEST, "branches: ['5.x']", "cannot tell"),
        (REQUEST, "branches-ignore: [gh-pages]", "blocks"),
        (REQUEST, "branches-ignore: [main]", "runs"),
        (REQUEST, "branches: [main], branches-ignore: [old]", ""),
        (QUEUE, "branches-ignore: ['**']", "runs"),
        ("push", "branches-ignore: [main]", "blocks"),
        ("push", "branches-ignore: ['**']", "runs"),
        ("push", "branches: ['**'], tags: [v*]", "blocks"),
        ("push", "branches: ['**', '!**', main]", "runs"),
        ("push", "branches: ['*']", "cannot tell"),
        ("push", "branches: ['feature/**']", "cannot tell"),
        ("push", "tags-ignore: [v*]", "runs"),
        ("push", "paths: ['gone/**']", "runs"),  # Tags pass any path filter.
        (REQUEST, "paths: ['src/**']", "blocks"),
        (REQUEST, "paths: ['samples/**']", "blocks"),
        (REQUEST, "paths: ['./src/**', src]", ""),
        (REQUEST, "paths: ['.github/**']", ""),
        (REQUEST, "paths: ['**.md']", "cannot tell"),
        (REQUEST, "paths-ignore: ['**.md']", "blocks"),
        (REQUEST, "paths-ignore: ['**']", ""),
    ],
)
def test_filters(cell, on, filters, expected):
    files = {
        "src/a.py": "",
        "samples/a.py": "",
        "README.md": "",
        "workbench-audit.toml": "exclude = 'samples'",
    }
    assert cell(files | {CI: workflow(f"{{{on}: {{{filters}}}}}")}) == expected


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("*.py", "a.py", "src/a.py"),
        ("**.py", "src/a.py", "a_py"),
        ("src/**/a.py", "src/a.py", "src/ba.py"),
        ("*.ya?ml", "a.yml", "a.yaxml"),
        ("v[0-9]+", "v12", "v1+"),
        (r"c\+\+/*", "c++/a", "cc/a"),
    ],
)
def test_the_syntax_of_a_filter(pattern, inside, outside):
    assert [admits({"paths": pattern}, "paths", name) for name in (inside, outside)] == [True, False]


@pytest.mark.parametrize("pattern", ["[z-a]", "*a" * 30 + "b"])
def test_a_filter_that_cannot_be_matched_is_a_doubt(audit, places, monkeypatch, pattern):
    monkeypatch.setattr("workbench.auditing.triggering.MAX_FILTER_SECONDS", 0.05)
    result = audit({CI: workflow(f"{{push: {{paths: '{pattern}'}}}}"), "a" * 100: ""})
    assert places(result, "unreadable", "doubt") == [CI]


def checkout(more="", **given):
    return f"{{uses: actions/checkout@v4, with: {given}, {more}}}"


def job_of(on, *steps):
    return f"on: {on}\njobs: {{test: {{steps: [{', '.join((*steps, '{run: pytest}'))}]}}}}"


@pytest.mark.parametrize(
    ("on", "steps", "expected"),
    [
        (TARGET, [checkout()], "runs"),
        (TARGET, [checkout(ref="${{ github.sha }}")], "runs"),
        (TARGET, [checkout(ref="${{ github.ref }}")], "runs"),
        (TARGET, [checkout(repository="${{ github.event.pull_request.head.repo.full_name }}")], "runs"),
        (TARGET, [checkout(ref=HEAD)], "blocks"),
        (TARGET, [checkout(ref="${{ github.head_ref || github.ref }}")], "blocks"),
        (TARGET, [checkout(ref="refs/pull/${{ github.event.number }}/merge")], "blocks"),
        (TARGET, [checkout(ref="refs/pull/${{ vars.NUMBER }}/merge")], "cannot tell"),
        (TARGET, [checkout(), checkout(ref=HEAD, path="change")], "blocks"),
        (TARGET, [checkout(ref=HEAD), checkout()], "runs"),
        (TARGET, [checkout(), checkout("if: false", ref=HEAD)], "runs"),
        (TARGET, [checkout(), checkout("if: vars.A", ref=HEAD)], "cannot tell"),
        (TARGET, [checkout(), "{run: gh pr checkout $NUMBER}"], "blocks"),
        (TARGET, [checkout(), "{run: git merge FETCH_HEAD}"], "cannot tell"),
        (TARGET, [checkout(), "{uses: ./fetch}"], "blocks"),
        (TARGET, [checkout(), "{uses: $/fetch}"], "blocks"),
        (TARGET, [checkout(), "{uses: ./fetch, if: false}"], "runs"),
        (TARGET, [], "cannot tell"),
        (REQUEST, [checkout()], "blocks"),
        (REQUEST, [checkout(ref="main")], "runs"),
        (REQUEST, [checkout(ref="${{ github.event.pull_request.base.sha }}")], "runs"),
        (REQUEST, [checkout(repository="other/tool", ref="v1")], "blocks"),
        (QUEUE, [checkout(ref=HEAD)], "blocks"),
        (QUEUE, [checkout(ref="${{ github.event.merge_group.base_sha }}")], "runs"),
        ("push", [checkout(ref="${{ github.ref }}")], "blocks"),
    ],
)
def test_whose_code_is_checked_out(cell, on, steps, expected):
    action = f"runs: {{steps: [{checkout(ref=HEAD)}]}}"
    assert cell({CI: job_of(on, *steps), "fetch/action.yml": action}) == expected


@pytest.mark.parametrize(
    "other", [job_of(REQUEST, checkout(ref="main")), job_of("{pull_request: {types: closed}}")]
)
def test_a_job_that_misses_the_change_may_repeat_a_gate(audit, other):
    assert not audit({OTHER: other}).passed
    assert audit({CI: workflow()}).passed


@pytest.mark.parametrize(
    ("declared", "given", "test", "expected"),
    [
        ("type: boolean", "It: true", "inputs.it == 'true'", ""),
        ("type: boolean", "it: true", "inputs.IT == true", "blocks"),
        ("type: boolean", "", "inputs.it", ""),
        ("type: boolean, default: true", "", "inputs.it", "blocks"),
        ("type: boolean", "it: true", "github.event.inputs.it", ""),
        ("type: string", "it: true", "inputs.it == true", ""),
        ("type: string", "it: '${{ 1 == 2 }}'", "inputs.it == 'false'", "blocks"),
        ("type: string, default: false", "", "inputs.it", "blocks"),
        ("type: number", "it: 0", "inputs.it", ""),
        ("type: number", "", "inputs.it == '0.0'", "blocks"),
        ("type: number", "it: '${{ vars.A || 1 }}'", "inputs.it > 1", "cannot tell"),
    ],
)
def test_an_input_has_its_declared_type(cell, declared, given, test, expected):
    caller = f"on: pull_request\njobs: {{call: {{uses: ./{OTHER}, with: {{{given}}}}}}}"
    called = workflow(f"{{workflow_call: {{inputs: {{it: {{{declared}}}}}}}}}", f"if: {test}")
    assert cell({CI: caller, OTHER: called}) == expected


EARLIER_JOBS = """
  plan: {outputs: {yes: '${{ true }}', no: '${{ false }}'}}
  skipped: {if: false, outputs: {yes: 'true'}}
  anyway: {needs: skipped, if: always()}
"""


@pytest.mark.parametrize(
    ("needs", "test", "expected"),
    [
        ("plan", "needs.plan.outputs.yes == 'true'", "blocks"),
        ("plan", "needs.plan.outputs.yes == true", ""),
        ("plan", "needs.plan.outputs.no", "blocks"),
        ("plan", "needs.plan.outputs.misspelt == 'true'", ""),
        ("[]", "needs.plan.outputs.yes == 'true'", ""),
        ("skipped", "always() && needs.skipped.outputs.yes", ""),
        ("skipped", "success() || failure()", ""),
        ("skipped", "${{ !Cancelled() }}", "blocks"),
        ("anyway", "true", ""),
        ("anyway", "always() && needs.anyway.result == 'success'", "blocks"),
        ("[plan, skipped]", "always() && !contains(needs.*.result, 'skipped')", ""),
    ],
)
def test_what_earlier_jobs_hand_on(cell, needs, test, expected):
    assert cell({CI: workflow(job=f"needs: {needs}\n    if: {test}") + EARLIER_JOBS}) == expected


@pytest.mark.parametrize(
    ("before", "step", "expected"),
    [
        ("ls", "if: env.GO == 'true'", "blocks"),
        ("ls", "if: env.GO == true", ""),
        ("ls", "if: env.GO == 'true', env: {GO: false}", ""),
        ("echo GO=1 >> $GITHUB_ENV", "if: env.GO == 1", "cannot tell"),
    ],
)
def test_a_variable_is_text(cell, before, step, expected):
    steps = f"[{{run: {before}}}, {{run: pytest, {step}}}]"
    assert cell({CI: f"on: pull_request\nenv: {{GO: true}}\njobs: {{test: {{steps: {steps}}}}}"}) == expected
