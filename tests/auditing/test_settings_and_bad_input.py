import subprocess

import pytest
from in_process import cli
from support import COMMAND

import workbench as wb
from workbench.errors import InputError, VerdictError

SETTINGS = "workbench-audit.toml"
SLEEPY = {"test_a.py": "import time\ndef test_it():\n    time.sleep(1)\n"}
ACCEPT = '[[accept]]\nkind = "real_sleep"\npath = "test_a.py"\nreason = "It times the clock."\n'
UNIQUE = '[[unique]]\nname = "id"\nvalues = [{ file = "ids/*", key = "locks.*" }]\n'
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_an_acceptance_passes_until_it_no_longer_matches(audit, places):
    accepted = audit({**SLEEPY, SETTINGS: ACCEPT})
    assert accepted.passed
    assert "Accepted: It times the clock." in str(accepted)
    stale = audit({"test_a.py": "def test_it(): pass"})
    assert (stale.verdict, places(stale, "stale_acceptance")) == ("fail_contract", [f"{SETTINGS}:3"])
    with pytest.raises(VerdictError, match=r"audit of shop: stale_acceptance: 1 violated$"):
        stale.require_pass()


def test_an_acceptance_that_needs_reports_is_not_stale_without_them(audit):
    assert audit(
        {"test_a.py": "def test_it(): pass", SETTINGS: ACCEPT.replace("real_sleep", "orphan_test")}
    ).passed


@pytest.mark.parametrize("files", [{}, {"Makefile": "all:", SETTINGS: "# Nothing yet."}])
def test_an_audit_of_nothing_does_not_pass(write, files):
    assert cli("audit", write(files)).returncode == 3


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (ACCEPT.replace("It times the clock.", " "), "accept.1.reason"),
        (ACCEPT.replace("real_sleep", "real_slep"), "did you mean 'real_sleep'"),
        (UNIQUE.replace("key", "pattern"), "exactly one group"),
        (UNIQUE.replace('key = "', 'pattern = "('), "not a regular expression"),
        ("exclud = []", "did you mean 'exclude'"),
    ],
)
def test_bad_settings_are_refused(audit, settings, words):
    with pytest.raises(InputError, match=words):
        audit({SETTINGS: settings})


def test_a_missing_folder_or_report_is_refused(audit):
    with pytest.raises(InputError, match="no folder"):
        wb.audit("missing")
    with pytest.raises(InputError, match="no report matches"):
        audit(SLEEPY, reports="**/*.xml")


def test_values_are_compared_across_formats(audit, places):
    ids = {
        "ids/a.json": '{"locks": {\n"a": 16}}',
        "ids/b.toml": "[locks]\nb = 7\nc = 16",
        "ids/c.yml": "locks: {d: 0x10}",
    }
    assert places(audit({**ids, SETTINGS: UNIQUE}), "collision") == ["ids/b.toml:3", "ids/c.yml:1"]


def test_a_rule_that_matches_nothing_does_not_pass(audit):
    assert audit({"test_a.py": "def test_it(): pass", SETTINGS: UNIQUE}).verdict == "invalid_run"


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        (".github/workflows/a.yml", "on: [", "not valid YAML"),
        (".github/workflows/a.yml", "- a list", "not a workflow"),
        (".github/workflows/a.yml", ALIASES, "over the limit"),
        (".github/workflows/a.yml", "[" * 500 + "]" * 500, "over the limit"),
        (
            ".github/workflows/a.yml",
            "on: push\njobs:\n" + "".join(f"  j{n}: {{needs: j{n + 1}}}\n" for n in range(2000)),
            "500 jobs",
        ),
        ("test_b.py", "def test_it(:\n    time.sleep(1)", "cannot be parsed"),
        ("test_b.py", "#" * (5 << 20), "over the limit"),
        ("bad.xml", "<testsuite><testcase", "not valid XML"),
        ("bad.xml", "<coverage/>", "not a JUnit report"),
        ("bad.xml", '<!DOCTYPE a [<!ENTITY b "c">]><testsuite name="&b;"/>', "DOCTYPE"),
        ("bad.xml", "<testsuite>" * 5000, "over the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_file_is_named_and_the_rest_is_audited(audit, places, path, text, words):
    report = '<testsuite><testcase classname="test_a" name="test_it"/></testsuite>'
    result = audit({**SLEEPY, "r.xml": report, path: text}, reports="*.xml")
    (found,) = result.of_kind("unreadable")
    assert (found.path, found.severity) == (path, "doubt")
    assert words in found.message
    assert places(result, "real_sleep") == ["test_a.py:3"]


def test_an_unclosed_string_is_scanned_once(write):
    root = write({"a.test.js": "it('a')\nawait sleep(5)\n" + '"\\' * 500_000})
    done = subprocess.run([*COMMAND, "audit", root], capture_output=True, text=True, timeout=60, check=False)
    assert "a.test.js:2" in done.stdout


def test_only_the_repositorys_own_files_are_read(write, places, tmp_path):
    names = ("test_a.py", "ignored/test_a.py", "node_modules/test_a.py", "samples/test_a.py")
    files = dict.fromkeys(names, SLEEPY["test_a.py"])
    root = write({**files, ".gitignore": "ignored", SETTINGS: 'exclude = ["samples"]'})
    (tmp_path / "outside.py").write_text(SLEEPY["test_a.py"])
    (root / "test_link.py").symlink_to(tmp_path / "outside.py")
    subprocess.run(["git", "init", "--quiet", root], check=True)
    assert places(wb.audit(root), "real_sleep") == ["test_a.py:3"]


def test_users_text_stays_text(audit):
    result = audit({**SLEEPY, SETTINGS: ACCEPT.replace("It times", r"<img src=x> [red]\u001b")})
    assert "&lt;img src=x&gt;" in result.document()._repr_html_()
    assert r"\<img src=x\>" in result.markdown()
    assert r"[red]\x1b" in str(result)
    assert list(result.to_frame()["kind"]) == ["orphan_test", "non_blocking_gate", "real_sleep"]
