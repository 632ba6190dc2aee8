import os

import pytest

import netspec
from netspec import SpecError, limits
from netspec.diagnostics import Source
from netspec.syntax.size import check_size
from tests.support import net, spec_of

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
    "doubling string": ('let a = "x"\n' + "let a = a + a\n" * 100, "characters"),
    "long string": ('let a = "' + "x" * 5000 + '"', "characters"),
    "search in a string": (f'let a = "{"ab" * 2000}"; repeat 50K {{ let b = "aa" in a }}', "steps"),
    "far names": ("if true {" * 190 + "repeat 50K { let b = [x, x, x, x] }" + "}" * 190, "steps"),
    # The syntax error at the end shows that these are refused before they are parsed.
    "written layers": ("relu\n" * limits.LAYERS + "?", "layers"),
    "written items": ("let a = [" + "1, " * (limits.LIST_LENGTH + 1) + "?]", "items"),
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


def test_only_calls_count_as_written_layers(monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 3)
    body = 'input(4) # a; b\nlet c = "d; e"\nif true { f: dense(\n  c,\n  act=relu,\n) } relu'
    check_size(Source("a.net", spec_of(body)))
    with pytest.raises(SpecError, match=r"a\.net:8:1"):
        check_size(Source("a.net", spec_of(f"{body}\ntanh")))


@pytest.mark.parametrize("layers", ["maxpool(2, pad=same)", "maxpool(1, 9); upsample(to=7)"])
def test_a_field_of_thousands_of_digits_is_left_out(layers, cli, tmp_path):
    path = tmp_path / "a.net"
    path.write_text(spec_of(f"input(7x1); repeat 3000 {{ {layers} }}"))
    assert netspec.analyze(path).rows[-1].receptive_field is None
    assert cli("analyze", path).status == 0


def test_a_field_stays_exact_far_past_the_limit_on_numbers():
    analysis = netspec.analyze(net("input(7x1); repeat 900 { maxpool(2, pad=same) }"))
    assert analysis.rows[-1].receptive_field == (2**900,)


def test_a_zero_may_have_any_exponent():
    assert netspec.analyze(net(f"input(4); expect params ~ 0e{'9' * 30}")).passed


def test_an_expectation_in_a_loop_is_reported_once():
    analysis = netspec.analyze(net("input(4); repeat 50 { expect params == 1 }"))
    assert (len(analysis.expectations), len(analysis.failures)) == (50, 1)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_use_does_not_wait_on_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "b.net")
    (tmp_path / "a.net").write_text('use "b.net"\nnet A { input(1) }')
    with pytest.raises(SpecError, match="not a regular file"):
        netspec.load(tmp_path / "a.net")


def test_a_use_cycle_is_named(tmp_path):
    (tmp_path / "a.net").write_text('use "b.net"\nnet A { input(1) }')
    (tmp_path / "b.net").write_text('use "a.net"')
    with pytest.raises(SpecError, match=r"a\.net → .*b\.net → .*a\.net"):
        netspec.load(tmp_path / "a.net")
