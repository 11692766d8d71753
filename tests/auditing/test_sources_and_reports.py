import pytest

GUARDED = "try:\n    import pika\nexcept ImportError:\n    pika = None\n"
SLEEPS = "import time\ndef test_it():\n    time.sleep(1)\n"
TEST = "def test_it(): pass\n"


@pytest.mark.parametrize(
    ("path", "text", "kind", "line"),
    [
        ("tests/marks.py", f"{GUARDED}needs = pytest.mark.skipif(not pika, reason='')", "silent_skip", 5),
        ("test_a.py", f"{GUARDED}def test_it():\n    if not pika:\n        pytest.skip()", "silent_skip", 6),
        ("test_a.py", GUARDED.replace("pika = None", "raise SkipTest()") + TEST, "silent_skip", 4),
        ("test_a.py", f"{GUARDED}@pytest.mark.skipif(WINDOWS)\n{TEST}", "silent_skip", None),
        ("a.test.js", "const m = await import('m').catch(() => null)\nit.runIf(m)('a')", "silent_skip", 2),
        (
            "a.test.js",
            "try { m = require('m') } catch {}\n;(m ? it : it.skip)('a'); it('b')",
            "silent_skip",
            2,
        ),
        ("a.test.js", "try { m = require('m') } catch {}\nit.skipIf(isWindows)('a')", "silent_skip", None),
        ("test_a.py", SLEEPS, "real_sleep", 3),
        (
            "test_a.py",
            "from asyncio import sleep as nap\nasync def test_it():\n  await nap(1)",
            "real_sleep",
            3,
        ),
        ("tests/integration/test_a.py", SLEEPS, "real_sleep", None),
        ("test_a.py", SLEEPS.replace("(1)", "(0)"), "real_sleep", None),
        ("test_a.py", SLEEPS.replace("def", "@patch('time.sleep')\ndef"), "real_sleep", None),
        ("test_a.py", SLEEPS.replace("def", "@pytest.mark.connected\ndef"), "real_sleep", None),
        ("test_a.py", SLEEPS.replace("    ", "    while busy(): "), "real_sleep", None),
        ("test_a.py", SLEEPS.replace("    ", "    def slow_handler(): "), "real_sleep", None),
        ("a.test.ts", "it('a', async () => {\n  // await sleep(9)\n})", "real_sleep", None),
        ("a.test.ts", "vi.useFakeTimers()\nit('a', async () => { await sleep(9) })", "real_sleep", None),
        ("test/a.ts", "test('a', async () => {\n  await sleep(9)\n})", "real_sleep", 2),
        (
            "test/a.ts",
            "test('a', async () => {\n  connect('amqp://localhost'); await sleep(9)\n})",
            "real_sleep",
            None,
        ),
        ("a_test.go", "func TestA(t *T) {\n\ttime.Sleep(time.Second)\n}", "real_sleep", 2),
        ("a_test.go", "func TestA(t *T) {\n\tfor {\n\t\ttime.Sleep(time.Second)\n\t}\n}", "real_sleep", None),
        ("ATest.java", "@Test void a() {\n  Thread.sleep(50);\n}", "real_sleep", 2),
        ("run.sh", "pytest || [ $? -eq 5 ]", "empty_suite", 1),
        ("run.sh", "pytest\nif [ $? -eq 5 ]; then\n  exit 1\nfi", "empty_suite", None),
        ("package.json", '{"scripts": {"test": "jest --passWithNoTests"}}', "empty_suite", 1),
        ("vitest.config.ts", "// passWithNoTests: true is left out on purpose", "empty_suite", None),
    ],
)
def test_what_a_source_file_shows(audit, places, path, text, kind, line):
    result = audit({path: text, "test_other.py": TEST})
    assert places(result, kind) == ([f"{path}:{line}"] if line else [])
    assert not result.of_kind("unreadable")


def report(*cases):
    return f'<testsuite name="pytest">{"".join(cases)}</testsuite>'


def case(classname="test_a", name="test_it", inside="", more=""):
    return f'<testcase classname="{classname}" name="{name}" {more}>{inside}</testcase>'


@pytest.mark.parametrize(
    ("ran", "orphan", "text", "reported"),
    [
        ("bus/a_test.go", "db/a_test.go", "func TestA(t *T) {}", case("example.com/shop/bus", "TestA/sub")),
        ("src/test/java/x/ATest.java", "src/test/java/y/ATest.java", "@Test", case("x.ATest$Inner")),
        ("Bus/RelayTests.cs", "Bus/InboxTests.cs", "[Fact]", case("Shop.Tests.RelayTests")),
        ("spec/a_spec.rb", "spec/b_spec.rb", "it 'a'", case("a", more='file="./spec/a_spec.rb"')),
        ("ui/a.test.js", "a.test.js", "it('a')", case("a", more=r'file="D:\build\ui\a.test.js"')),
        ("tests/test_a.py", "shop/tests.py", TEST, case("tests.test_a") + case("tests.test_gone")),
    ],
)
def test_each_runner_names_its_files_its_own_way(audit, places, ran, orphan, text, reported):
    result = audit({ran: text, orphan: text, "r.xml": report(reported)}, reports="r.xml")
    assert places(result, "orphan_test") == [f"{orphan}:1"]


def test_twins_are_told_apart_by_where_the_report_is(audit, places):
    files = {"a/test_a.py": TEST, "b/test_a.py": TEST, "b/r.xml": report(case()), "r.xml": report(case())}
    assert places(audit(files, reports="b"), "orphan_test") == ["a/test_a.py:1"]
    unsure = audit(files, reports="r.xml")
    assert places(unsure, "orphan_test", "doubt") == ["a/test_a.py:1", "b/test_a.py:1"]
    assert unsure.verdict == "invalid_run"


@pytest.mark.parametrize(
    ("cases", "flaky"),
    [
        ([case(inside="<flakyFailure/>")], True),
        ([case(inside="<failure/>"), case()], True),
        ([case(), case()], True),  # As pytest-rerunfailures writes it.
        ([case(), case(inside="<failure/>")], False),
        ([case(name="test_it[1]"), case(name="test_it[2]")], False),
    ],
)
def test_a_pass_on_a_retry(audit, places, cases, flaky):
    result = audit({"test_a.py": f"import os\n{TEST}", "r.xml": report(*cases)}, reports="r.xml")
    assert places(result, "masked_flake") == ["test_a.py:2"] * flaky
