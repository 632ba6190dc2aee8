import re

import pytest

import netspec
from netspec import catalogue
from netspec.analysis.explain import explain
from tests.support import net


def steps(graph, name):
    return dict(explain(graph, graph.by_name[name]))


def test_lenet_c1_reads_as_on_the_slides():
    c1 = steps(netspec.load("lenet5"), "C1")
    assert c1["size"] == "(32 − 5 + 2·0)/1 + 1 = 28"
    assert c1["params"] == "6·(5·5·1) + 6 = 156"
    assert c1["connections"] == "156·784 = 122,304"
    assert c1["as dense"] == f"4,704·1,024 + 4,704 = {4704 * 1025:,} parameters"


def test_a_size_that_is_rounded_down_says_so():
    size = steps(netspec.load("alexnet"), "lower1.conv1")["size"]
    assert size.startswith("(224 − 11 + 2·3)/4 + 1 = 55.75, rounded down to 55")


def test_a_size_just_below_a_whole_number_is_not_shown_as_whole():
    size = steps(net("input(5000x1); p: maxpool(1, stride=5000)"), "p")["size"]
    assert "= 1.9998, rounded down to 1" in size


def test_axes_that_differ_are_named_and_lost_cells_counted():
    pool = steps(net("input(7x8x1); p: maxpool(2x2)"), "p")
    assert pool["height"].endswith("= 3.5, rounded down to 3 (1 cell lost)")
    assert pool["width"].endswith("= 4")
    assert "as dense" not in pool


def test_shared_weights_name_their_owner():
    graph = net("input(4); a: dense(4); b: reuse(a)")
    assert steps(graph, "b")["params"] == "4·4 + 4 = 20, shared with a and counted there"


def test_concat_and_flatten():
    graph = net("x: input(2x3x4); conv(5, 1); c: concat(x); f: flatten")
    assert steps(graph, "c")["channels"] == "5 + 4 = 9"
    assert steps(graph, "f")["neurons"] == "2·3·9 = 54"


@pytest.mark.parametrize("spec", catalogue.shipped())
def test_every_equation_is_true_and_gives_the_figure(spec):
    analysis = netspec.analyze(spec)
    for row in analysis.rows:
        for name, text in explain(analysis.graph, row.node):
            if name.lower() in row.cost._fields and " = " in text:
                left, right = text.replace(",", "").replace("·", "*").split(" = ")
                assert re.fullmatch(r"[\d*+() ]+", left)
                assert eval(left) == int(right) == getattr(row.cost, name.lower())
