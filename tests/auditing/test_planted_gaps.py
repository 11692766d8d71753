"""A small platform with the gaps that files can show, audited with the reports of real Vitest and pytest."""

import json
import subprocess
import sys
from xml.etree import ElementTree

from in_process import cli

from workbench.infra.node import find_node, install_packages

PASSES = "it('works', () => { expect(1).toBe(1) })\n"
PACT = "test/pact/finance-ui.pact.spec.ts"
PLATFORM = {
    ".github/workflows/dispatch.yml": """
        on:
          pull_request:
          push: {branches: [main]}
        jobs:
          resolve:
            outputs:
              integration: ${{ steps.decide.outputs.integration }}
            steps:
              - id: decide
                env:
                  LABELLED: ${{ contains(github.event.pull_request.labels.*.name, 'run-integration') }}
                run: echo "integration=$LABELLED" >> "$GITHUB_OUTPUT"
          ci:
            needs: resolve
            uses: ./.github/workflows/ci.yml
            with:
              integration: ${{ needs.resolve.outputs.integration == 'true' }}
        """,
    ".github/workflows/ci.yml": """
        on:
          workflow_call:
            inputs:
              integration: {type: boolean, default: false}
        jobs:
          unit:
            steps:
              - run: npx vitest run
              - run: make drills
          harness:
            needs: [unit]
            if: ${{ inputs.integration && needs.unit.result == 'success' }}
            continue-on-error: true
            steps:
              - run: npx nx run bus:test:integration
        """,
    ".github/workflows/e2e.yml": """
        on: workflow_dispatch
        jobs:
          e2e:
            if: vars.E2E_GATE == 'true'
            steps:
              - run: npx playwright test
        """,
    "Makefile": "drills:\n\tscripts/drills/argocd.sh\n",
    "scripts/drills/argocd.sh": "# Not scripts/drills/rabbitmq-drain-gate.sh\nargocd app sync\n",
    "scripts/drills/rabbitmq-drain-gate.sh": "rabbitmqctl list_queues\n",
    "vitest.config.mjs": """
        export default { test: {
          globals: true,
          include: ['**/src/**/*.spec.ts', '**/*.tc.spec.ts', 'apps/ai/test/pact/*.spec.ts'],
          retry: 4,
        } }
        """,
    "libs/bus/project.json": """
        {"targets": {
          "test:unit": {"cache": true},
          "test:integration": {"cache": true,
            "options": {"passWithNoTests": true}}}}
        """,
    "libs/bus/test/relay.tc.spec.ts": f"const url = 'amqp://localhost'\n{PASSES}",
    "libs/bus/test/lock-id-registry.spec.ts": PASSES,
    "libs/bus/src/routing.spec.ts": """
        let publishToBoth
        try {
          publishToBoth = (await import('./publish')).publishToBoth
        } catch {
          publishToBoth = null
        }
        describe.skipIf(!publishToBoth)('dual publish', () => { it('works', () => {}) })
        """,
    "libs/bus/src/publish.ts": "export const renamed = () => {}\n",
    "libs/bus/src/deferred.spec.ts": "it.todo('has no static credentials')\n",
    "libs/bus/src/backoff.spec.ts": "it('waits', async () => {\n  await new Promise((r) => setTimeout(r, 5))\n})",
    "libs/bus/src/backoff.ts": "export const BASE_MS = 1_000\n",
    "libs/bus/src/consumer.ts": "computeBackoffMs(attempt, { baseMs: 10 })\n",
    "libs/bus/src/catalogue.ts": "const OTHER = ['x']\nconst EXCHANGES = [\n  'trading',\n  'audit',\n]\n",
    f"apps/ai/{PACT}": PASSES,
    f"apps/document/{PACT}": PASSES,
    f"apps/notification/{PACT}": PASSES,
    "apps/ai/src/config.ts": "// LOCK_ID: z.default(1)\nLOCK_ID: z.coerce.number().default(900_007)\n",
    "apps/accounting/src/config.ts": "LOCK_ID: z.coerce.number().default(900007)\n",
    "charts/values/ai.yaml": "outbox:\n  lockId: 900013\n",
    "charts/values/accounting.yaml": "outbox:\n  lockId: '900007'\n",
    "charts/rmq/values.yaml": "exchanges:\n  - name: trading\n  - name: billing\n",
    "tests/test_fine.py": "class TestIt:\n    def test_it(self): pass\n",
    "tests/test_expected.py": "import pytest\n@pytest.mark.xfail\ndef test_it(): assert False\n",
    "tests/test_optional.py": "import pytest\n\npytest.importorskip('not_there')\ndef test_it(): pass\n",
    "tests/old/test_fine.py": "def test_it(): pass\n",
    "workbench-audit.toml": r"""
        [[agree]]
        name = "lock id"
        values = [
          { file = "apps/{service}/src/config.ts", pattern = 'LOCK_ID.*default\((\w+)\)' },
          { file = "charts/values/{service}.yaml", key = "outbox.lockId" },
        ]
        [[unique]]
        name = "lock id"
        values = [
          { file = "charts/values/{service}.yaml", key = "outbox.lockId" },
          { file = "apps/{service}/src/config.ts", pattern = 'LOCK_ID.*default\((\w+)\)' },
        ]
        [[agree]]
        name = "exchanges"
        values = [
          { file = "libs/bus/src/catalogue.ts", within = 'EXCHANGES = \[(.*?)\]', pattern = "'(.+)'" },
          { file = "charts/rmq/values.yaml", key = "exchanges.name" },
        ]
        [[agree]]
        name = "backoff"
        values = [
          { file = "libs/bus/src/consumer.ts", pattern = 'baseMs: (\w+)' },
          { file = "libs/bus/src/backoff.ts", pattern = 'BASE_MS = (\w+)' },
        ]
        """,
}


def run_real_suites(root):
    node = find_node()
    vitest = install_packages(node, {"vitest": "3.2.4"}) / "node_modules/vitest/vitest.mjs"
    javascript = [node.program, vitest, "run", "--reporter=junit", "--no-isolate", "--pool=threads"]
    python = [sys.executable, "-m", "pytest", "--ignore=tests/old"]
    for command, status in (
        ([*javascript, "--outputFile=reports/vitest.xml"], 0),
        ([*python, "--junitxml=reports/pytest.xml"], 0),
        ([*python, "--junitxml=reports/none.xml", "tests/test_fine.py", "-k", "nothing"], 5),
    ):
        environment = node.environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr


def test_each_gap_is_found_and_nothing_else(write, tmp_path):
    run_real_suites(root := write(PLATFORM))
    done = cli("audit", root, "--reports", "reports/*.xml", "--json", "--junit", tmp_path / "audit.xml")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (1, "fail_contract")
    found = {(one["kind"], one["path"], one["line"]): one for one in result["findings"]}
    expected = {
        ("orphan_test", f"apps/document/{PACT}", 1): "no report",
        ("orphan_test", f"apps/notification/{PACT}", 1): "no report",
        ("orphan_test", "libs/bus/test/lock-id-registry.spec.ts", 1): "no report",
        ("orphan_test", "tests/old/test_fine.py", 1): "no report",
        ("silent_skip", "libs/bus/src/routing.spec.ts", 1): "every test was skipped",
        ("silent_skip", "libs/bus/src/routing.spec.ts", 7): "skipIf(!publishToBoth)",
        ("silent_skip", "tests/test_optional.py", 1): "every test was skipped",
        ("silent_skip", "tests/test_optional.py", 3): "importorskip",
        ("empty_suite", "libs/bus/project.json", 4): "passWithNoTests",
        ("empty_suite", "reports/none.xml", None): "no tests",
        ("non_blocking_gate", ".github/workflows/ci.yml", 12): "gated by a label",
        ("non_blocking_gate", ".github/workflows/ci.yml", 13): "continue-on-error",
        ("non_blocking_gate", ".github/workflows/e2e.yml", 3): "no pull-request trigger",
        ("non_blocking_gate", "libs/bus/project.json", 3): "Nx can replay",
        ("real_sleep", "libs/bus/src/backoff.spec.ts", 2): "setTimeout(r, 5)",
        ("unwired_script", "scripts/drills/rabbitmq-drain-gate.sh", 1): "no workflow",
        ("drift", "apps/ai/src/config.ts", 2): "900007 here, but 900013 in charts/values/ai.yaml:2",
        (
            "drift",
            "libs/bus/src/catalogue.ts",
            3,
        ): "only here: audit; only in charts/rmq/values.yaml:2: billing",
        ("drift", "libs/bus/src/consumer.ts", 1): "10 here, but 1000",
        ("collision", "apps/ai/src/config.ts", 2): "900007 is also used in charts/values/accounting.yaml:2",
    }
    notes = {("silent_skip", "libs/bus/src/deferred.spec.ts", 1), ("masked_flake", "vitest.config.mjs", 4)}
    assert found.keys() == expected.keys() | notes
    assert {key for key, one in found.items() if one["severity"] != "violation"} == notes
    for key, words in expected.items():
        assert words in found[key]["message"]
    assert {row["job"]: row["triggers"] for row in result["grid"]} == {
        "unit": {"pull_request": "blocks", "push": "runs"},
        "harness": {"pull_request": "by label", "push": "runs"},
        "e2e": {"workflow_dispatch": "runs"},
    }
    failed = ElementTree.parse(tmp_path / "audit.xml").findall(".//testcase[failure]")
    assert {case.get("name") for case in failed} == {"verdict", *(kind for kind, _, _ in expected)}
