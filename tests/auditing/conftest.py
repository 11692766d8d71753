from textwrap import dedent

import pytest

import workbench as wb


@pytest.fixture
def write(tmp_path):
    """Writes files into a repository, and returns its folder."""
    root = tmp_path / "shop"
    root.mkdir()

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return root

    return write


@pytest.fixture
def audit(write):
    return lambda files, **options: wb.audit(write(files), **options)


@pytest.fixture
def places():
    def places(result, kind, severity="violation"):
        return [found.place for found in result.of_kind(kind) if found.severity == severity]

    return places
