import pytest

import netspec
from netspec import SpecError, limits
from tests.support import spec_of

BLOCKS = """
block endless() { relu; endless }
block doubling(n) { if n > 0 { doubling(n - 1); doubling(n - 1) } else { relu } }
block deep(n) { if n > 1 { residual { repeat 1 { deep(n - 1) } } } }
"""
RUNAWAYS = {
    "huge loop": ("repeat 10 ** 12 { relu }", "steps"),
    "nested empty loops": ("repeat 999 { repeat 999 { repeat 999 { } } }", "steps"),
    "huge range": ("for n in range(10 ** 12) { }", "items"),
    "tower of powers": ("dense(9 ** 9 ** 9)", "number"),
    "long number": ("dense(" + "9" * 5000 + ")", "number"),
    "huge exponent": ("dense(1e999999999K)", "number"),
    "huge tensor": ("repeat 200 { concat(here) }", "values"),
    "endless recursion": ("endless", "calls nest"),
    "doubling recursion": ("doubling(100)", "steps"),
    "one call too deep": (f"deep({limits.CALL_DEPTH + 1})", "calls nest"),
    "brackets": ("dense(" + "(" * 5000 + "1" + ")" * 5000 + ")", "brackets nest"),
    "signs": ("dense(" + "-" * 10_000 + "1)", "nests too deeply"),
    "doubling list": ("let a = [1]\n" + "let a = [a, a]\n" * 100, "items"),
    "doubling string": ('let a = "x"\n' + "let a = a + a\n" * 100, "items"),
    "layers": (f"repeat {limits.LAYERS} {{ relu }}", "layers"),
    "source": ("#" * limits.SOURCE_BYTES, "bytes"),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_spec_is_refused(name):
    body, cause = RUNAWAYS[name]
    with pytest.raises(SpecError) as raised:
        netspec.loads(BLOCKS + spec_of(f"input(4)\n{body}"))
    (diagnostic,) = raised.value.diagnostics
    assert cause in diagnostic.message
    assert len(str(diagnostic)) < 2000


def test_calls_may_nest_to_the_limit():
    graph = netspec.loads(BLOCKS + spec_of(f"input(4); deep({limits.CALL_DEPTH})"))
    assert len(graph.nodes) == limits.CALL_DEPTH


def test_a_use_cycle_is_named(tmp_path):
    (tmp_path / "a.net").write_text('use "b.net"\nnet A { input(1) }')
    (tmp_path / "b.net").write_text('use "a.net"')
    with pytest.raises(SpecError, match=r"a\.net → .*b\.net → .*a\.net"):
        netspec.load(tmp_path / "a.net")
