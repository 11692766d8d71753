"""The values are those that the expression evaluator of GitHub's runner defines."""

import pytest

from workbench.auditing.expressions import condition
from workbench.auditing.operands import Value


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("true == 'true'", False),
        ("false == 'false'", False),
        ("false != 'false'", True),
        ("true == '1'", True),
        ("null == false && null == 0 && null == '' && false == ' '", True),
        ("'0' == ''", False),
        ("'1.0' == '1'", False),
        ("'1.0' == 1 && '0x10' == 16 && 0o17 == 15 && -2.5e1 == '-25'", True),
        ("'1_0' == 10", False),
        ("'Main' == 'MAIN'", True),
        ("'10' < '9' && '10' > 9 && true > false && 2 >= 2", True),
        ("'a' < 1 || 'a' >= 1 || NaN", False),
        ("0 == 1 < 0", True),
        ("!'a' == 'b'", False),
        ("'false' && '0' && fromJSON('[]') && fromJSON('{}')", True),
        ("fromJSON('[]') == fromJSON('[]')", False),
        ("(0 || 'b') == 'b' && ('a' && 'c') == 'c'", True),
        ("""contains(fromJSON('["pull_request_target"]'), 'pull_request')""", False),
        ("""contains('["pull_request_target"]', 'pull_request')""", True),
        ("""contains(fromJSON('["PUSH", 1]'), 'push') && contains(fromJSON('[1]'), true)""", True),
        ("""contains(fromJSON('{"a": "a"}'), 'a') || startsWith(fromJSON('["a"]'), '')""", False),
        ("startsWith(true, 'TR') && endsWith(1.50, '.5') && contains('a', null)", True),
        ("""join(fromJSON('["a", 1, null]'), '+') == 'a+1+'""", True),
        ("format('{{{0}}} {1}''s', 'a', false) == '{a} false''s'", True),
        ("toJSON(false) && toJSON('a') == '\"a\"' && toJSON(1) == '1' && !fromJSON('false')", True),
        ("""fromJSON('{"A": [{"b": 2}]}').a[0]['b'] == 2 && fromJSON('{}').a.b == null""", True),
        ("""contains(fromJSON('[{"n": "a"}, {}]').*.n, 'a')""", True),
        ("case(false, 'a', true, 'b', 'c') == 'b' && case(false, 'a', 'c') == 'c'", True),
        ("", True),
        ("${{ false }}", False),
        ("${{ false }} && ${{ false }}", True),
        ("${{ vars.A }} == 'no'", True),
        ("${{ '}}' == 'a' }}", False),
        ("vars.A && false", False),
        ("vars.A || 'a'", True),
        ("(vars.A || 'a') == 'a'", None),
        ("hashFiles('a') != ''", None),
        ("fromJSON('[') || format('{1}', 0) || contains('a') || case()", None),
        ("true true", None),
        ("${{ false", None),
    ],
)
def test_the_truth_of_a_condition(text, truth):
    assert condition(text, lambda _: Value()).truth is truth
