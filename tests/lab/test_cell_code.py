import pytest

import workbench as wb
from workbench.lab.cell_code import module_text


def test_a_stage_takes_its_newest_definition_and_what_that_uses():
    cells = [
        "import functools, os.path\nimport json\nLIMIT = 1\nevent = make_a_run()",
        "def dedupe(context, emit): return 'old'",
        "this is not python",
        "LIMIT = 2; print('side effect')\n@functools.cache\ndef helper(event):\n    return event * LIMIT  # why",
        "def dedupe(context, emit):\n    return helper(21), os.sep",
    ]
    text, module = module_text(cells, ["dedupe"]), {}
    exec(text, module)
    assert module["dedupe"](None, None) == (42, "/")
    assert "# why" in text
    assert not any(word in text for word in ("json", "side effect", "make_a_run", "old"))
    with pytest.raises(wb.InputError, match="no cell defines `order`"):
        module_text(cells, ["order"])


def test_later_changes_to_what_a_stage_reads_come_along():
    cells = [
        "CONFIG = {'a': 0}\nSEEN = []\nN = 1\ndef order(): return CONFIG, SEEN, N",
        "CONFIG['a'] = 1\nSEEN.append(2)\nN += 1\nN = N * 2\nif N:\n    CONFIG['b'] = 3\nCONFIG.keys()",
    ]
    exec(module_text(cells, ["order"]), module := {})
    assert module["order"]() == ({"a": 1, "b": 3}, [2], 4)
