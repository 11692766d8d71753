"""The README and the tutorial run as they are written, and no page names a link or a command that is gone.

In those two pages, a block is one of:
- `sh`: commands, each of which exits 0 unless it ends in `# exits N`;
- `text`: lines that the last command printed, in order, where `…` stands for anything;
- a file, whose first line is a comment with its name, or a `diff` of that file;
- `python`: a script.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import EXAMPLES, ROOT, write

from workbench.cli import workbench
from workbench.search.suites import plan_suite

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "runs/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.M | re.S)
# .ci/run covers installing.
SET_UP = ("make", "source", "mkdir")
# It takes minutes, so it only goes through preflight. tests/services runs its faults.
SLOW_SUITE = ["workbench", "suite", "examples/service/naive.toml"]


def read(page):
    return page.read_text(encoding="utf-8")


def execute(words, status=0):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        words, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == status, f"{shlex.join(words)}\n{done.stdout}{done.stderr}"
    return done.stdout


def assert_shows(output, excerpt):
    lines = (" ".join(line.split()) for line in output.splitlines())
    for wanted in excerpt.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(wanted.split()).split("…")))
        if pattern != ".*":
            assert any(re.fullmatch(pattern, line) for line in lines), f"no {wanted!r} in order in\n{output}"


def patch(path, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] or "\n" for line in lines if line[0] != other) for other in "+-")
    assert old in read(path)
    write(path, read(path).replace(old, new))


def follow(page):
    """Does what the page says, and returns the commands that it ran."""
    output, ran = "", []
    for language, body in BLOCK.findall(read(page)):
        if named := re.match(r"# (\S+\.\w+)\n", body):
            apply = patch if language == "diff" else write
            apply(Path(named[1]), body[named.end() :])
        elif language == "python":
            output = execute(["python", "-c", body])
        elif language == "text":
            assert_shows(output, body)
        else:
            assert language == "sh"
            for line in body.splitlines():
                words = shlex.split(line, comments=True)
                if words == SLOW_SUITE:
                    assert plan_suite(words[-1], {}).kind == "service"
                elif words[0] not in SET_UP:
                    exits = re.search(r"# exits (\d)", line)
                    output = execute(words, int(exits[1]) if exits else 0)
                    ran.append(words[1])
    return ran


@pytest.mark.long
def test_the_readme_runs():
    shutil.copytree(EXAMPLES, "examples")
    assert {"run", "explain", "sql"} <= set(follow(ROOT / "README.md"))


@pytest.mark.long
def test_the_tutorial_runs():
    assert {"run", "explain", "shrink", "suite"} <= set(follow(ROOT / "docs/tutorial.md"))
    assert "<testsuite" in read(Path("junit.xml"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", read(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", read(page)))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        yield (page.parent / name if name else page).resolve(), anchor


def test_every_link_and_anchor_resolves():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in ROOT.glob("docs/*.md")} <= dict(links(ROOT / "README.md")).keys()


def complaint(line, is_whole):
    """Why the command would refuse this line. A mention in a sentence may leave out its arguments."""
    words = shlex.split(line.replace("drill NAME", "drill outbox"), comments=True)[1:]
    command = workbench
    while isinstance(command, click.Group) and words and words[0] in command.commands:
        command = command.commands[words.pop(0)]
    if isinstance(command, click.Group):
        return None if words in ([], ["--help"]) else "no such command"
    try:
        command.make_context("workbench", [word for word in words if word != "--help"])
    except (click.MissingParameter, click.BadOptionUsage) as error:
        return error.format_message() if is_whole else None
    except click.UsageError as error:
        return error.format_message()
    return None


def test_every_command_in_the_docs_parses():
    whole = r"^ *(?:(?:- )?run: )?(workbench .+)$"
    found = []
    for page in PAGES:
        prose = BLOCK.sub("", read(page))
        code = [body for _, body in BLOCK.findall(read(page))] + re.findall(r"^    .+$", prose, re.M)
        found += [(page.name, line, True) for line in re.findall(whole, "\n".join(code), re.M)]
        found += [(page.name, line, False) for line in re.findall(r"`(workbench [^`]+)`", prose)]
    assert len(found) > 60
    assert [(name, line, why) for name, line, is_whole in found if (why := complaint(line, is_whole))] == []


@pytest.mark.parametrize(
    "line", ["workbench rn", "workbench run --sead 1", "workbench drill nope", "workbench explain latest"]
)
def test_a_wrong_command_would_be_noticed(line):
    assert complaint(line, is_whole=True)
