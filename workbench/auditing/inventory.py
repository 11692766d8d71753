"""Which files hold tests, and which of those are unit tests."""

import re

from workbench.auditing.repository import Repository
from workbench.auditing.settings import Settings
from workbench.auditing.text import matches

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
# A name that runners collect, and the text that tells a test from a helper with such a name.
_CONVENTIONS = [
    (re.compile(name), re.compile(content, re.M))
    for name, content in {
        r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$": r"^[ \t]*(?:(?:async )?def test|class (?:Test|test_))",
        r"(?:[.-](?:test|spec)|(?:^|/)__tests__/.*)\.[cm]?[jt]sx?$": r"\b(?:it|test|describe)[.(]",
        r"(?:^|/)test/[^/]*\.[cm]?[jt]sx?$": r"^(?:it|test|describe)\(",
        r"_test\.go$": r"^func Test(?!Main\()",
        r"(?:Tests?|IT|Spec)\.(?:java|kt|scala|groovy|cs|php)$": (
            r"\A(?![\s\S]*\babstract class)[\s\S]*(?:@\w*Test\b|\[(?:Fact|Theory|Test)|function test|Spec\b)"
        ),
        r"_(?:spec|test)\.(?:rb|exs)$": r"\b(?:it|test|describe|specify)\b|def test_",
        r"(?:^|/)tests/[^/]*\.rs$": r"#\[[\w:]*test",
    }.items()
]
_NOT_UNIT_PATH = re.compile(
    r"(?i:(?<![a-z])(?:integration|e2e|tc|smoke|acceptance|functional|funtests|system|browser|docker|stress"
    r"|bench(?:marks?)?|perf(?:ormance)?|drills?)(?![a-z]))|IT\.\w+$|IntegrationTests?\b"
)
_NOT_UNIT_TEXT = re.compile(r"[tT]estcontainers|@playwright/test|go:build.*integration|@SpringBootTest")
_LOCAL_BROKER = re.compile(r"amqps?://(?:[^/\s@]{0,80}@)?(?:localhost|127\.0\.0\.1)")
_MOCKS = re.compile(r"(?:vi|jest)\.mock\(|\bpatch\b|monkeypatch|Mock\(")
_BROKER = re.compile(r"(?i)rabbit|amqp|\bpika\b")


def find_tests(repository: Repository, settings: Settings) -> list[str]:
    def holds_tests(path: str) -> bool:
        return matches(path, settings.tests) or any(
            name.search(path) and content.search(repository.text(path)) for name, content in _CONVENTIONS
        )

    return list(filter(holds_tests, repository.paths))


def is_unit(path: str, text: str, settings: Settings) -> bool:
    if _LOCAL_BROKER.search(text) and not _MOCKS.search(text):
        return False
    return not (
        matches(path, settings.not_unit) or _NOT_UNIT_PATH.search(path) or _NOT_UNIT_TEXT.search(text)
    )


def needs_a_broker(path: str, text: str, settings: Settings) -> bool:
    return not is_unit(path, text, settings) and bool(_BROKER.search(text))
