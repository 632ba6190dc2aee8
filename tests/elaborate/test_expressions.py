import pytest
from hypothesis import given
from hypothesis import strategies as st

import netspec
from tests.support import spec_of


def value_of(expression, before="input(6x8x3)"):
    """What a block is given, which its frame records."""
    graph = netspec.loads("block probe(x) { relu }\n" + spec_of(f"{before}\nprobe({expression})"))
    return graph.nodes[-1].frame.values[0][1]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("122_304", 122304),
        ("4.1M", 4_100_000),
        ("1.5K + 1G", 1_000_001_500),
        ("1e-4", 0.0001),
        ("-2 ** 2", -4),
        ("2 ** 3 ** 2", 512),
        ("2 ** -1", 0.5),
        ("-7 // 2", -4),
        ("7x7 // 2", (3, 3)),
        ("2 * (3, 4) + 1x2", (7, 10)),
        ("-(1, 2)", (-1, -2)),
        ("(5,)", (5,)),
        ("[1, 2] + [3] * 2", [1, 2, 3, 3]),
        ("[1, 2, 3, 4][1:-1]", [2, 3]),
        ("[1, 2, 3][::-1][0]", 3),
        ("1 < 2 < 2", False),
        ("0 or 5 and 6", 6),
        ("false and 1 / 0", False),
        ("not 1 == 2", True),
        ("1 if 2 > 3 else 4 if True else 5", 4),
        ("2 in [1, 2] and 3 not in [1, 2]", True),
        ('"a" + "b" == "ab"', True),
        ("relu == ReLU", True),
        ("leaky_relu(0.1) == leaky_relu(0.2)", False),
        ("range(1, 10, 4)", [1, 5, 9]),
        ("len(2x3x4) + sum([1, 2]) + min(4, 2) + MAX([7, 8])", 16),
        ("zip([1, 2], [3, 4, 5])", [(1, 3), (2, 4)]),
        ("enumerate([7, 8], 1)", [(1, 7), (2, 8)]),
        ("index([18, 34], 34)", 1),
        ("[round(2.5), round(2.567, 1), ceil(2.1), floor(-2.1)]", [2, 2.6, 3, -3]),
        ("ceil(100 * 0.55)", 55),
        ("ceil(5x7 / 2)", (3, 4)),
        ("[here.shape, here.height, here.width, here.channels]", [(6, 8, 3), 6, 8, 3]),
    ],
)
def test_value(expression, expected):
    value = value_of(expression)
    assert (value, type(value)) == (expected, type(expected))


SIGNS = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "==", "and", "or", "if 0 else"])
EXPRESSIONS = st.recursive(
    st.integers(0, 9).map(str),
    lambda inner: (
        st.builds("{} {} {}".format, inner, SIGNS, inner)
        | st.builds("-({})".format, inner)
        | st.builds("(not {})".format, inner)
        | st.builds("({}) ** 2".format, inner)
    ),
    max_leaves=8,
)


@given(EXPRESSIONS)
def test_operators_mean_what_they_do_in_python(expression):
    try:
        expected = eval(expression)
    except ZeroDivisionError:
        with pytest.raises(netspec.SpecError, match="division by zero"):
            value_of(expression)
    else:
        assert value_of(expression) == expected


def test_a_nearly_whole_float_serves_as_an_integer():
    assert value_of("here.shape", "input(4); dense(100 * 0.55)") == (55,)
