import subprocess
import sys

SCRIPT = """
import sys
import workbench.views.charts, workbench.views.notebooks
assert "rfc3987_syntax" not in sys.modules

from jsonschema import FormatChecker
assert FormatChecker().conforms("http://example.org/a", "iri")
assert not FormatChecker().conforms("no iri", "iri")
assert sys.modules["rfc3987_syntax"].__file__
"""


def test_the_iri_grammars_load_only_once_an_iri_is_checked():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
