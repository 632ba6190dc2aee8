import pytest

import netspec
from netspec import catalogue
from netspec.analysis.folding import SCREENFUL, Group, at_depth, overview, row_counts, tree
from tests.support import net

NESTED = """
block inner() { dense(3); relu }
block outer() { repeat 2 { inner }; dropout(0.1) }
net N { input(3); outer; last: dense(1) }
"""


def names(parts):
    return [part.name for part in parts]


def test_each_depth_opens_one_more_level_of_calls():
    top = tree(netspec.analyze(netspec.loads(NESTED)))
    assert names(at_depth(top, 0)) == names(at_depth(top, 1)) == ["input1", "outer1", "last"]
    assert names(at_depth(top, 2))[1:4] == ["outer1.inner1", "outer1.inner2", "outer1.dropout1"]
    assert row_counts(top) == [3, 5, 7]
    assert (top[1].layers, top[1].cost.params, top[1].shape) == (5, 2 * (9 + 3), (3,))


def test_a_call_has_the_shape_of_its_result_and_not_of_its_last_layer():
    spec = "block side() { x: dense(5); dense(2); output; from x }\n"
    analysis = netspec.analyze(netspec.loads(spec + "net N { input(3); side; dense(1); output }"))
    assert tree(analysis)[1].shape == (5,)


@pytest.mark.parametrize("spec", catalogue.shipped())
def test_the_rows_add_up_to_the_totals_at_every_depth(spec):
    analysis = netspec.analyze(spec)
    top = tree(analysis)
    counts = row_counts(top)
    for depth, count in enumerate(counts, 1):
        parts = at_depth(top, depth)
        assert len(parts) == count
        assert sum(part.cost.params for part in parts) == analysis.totals.params
        assert sum(part.cost.macs for part in parts) == analysis.totals.macs
    assert tuple(at_depth(top, len(counts))) == analysis.rows


@pytest.mark.parametrize(
    "body",
    [
        "input(8x8x2); repeat 500 { conv(2, 1) }; flatten; dense(1)",
        "input(8x8x2); repeat 300 { maxpool(2); conv(2, 1); upsample(2) }",
    ],
)
def test_a_long_net_without_blocks_is_folded_into_runs(body):
    analysis = netspec.analyze(net(body))
    parts = overview(analysis, tree(analysis))
    assert len(parts) <= SCREENFUL
    assert sum(part.layers if isinstance(part, Group) else 1 for part in parts) == len(
        analysis.rows
    )
    assert sum(part.cost.params for part in parts) == analysis.totals.params


def test_only_as_many_runs_are_folded_as_need_be():
    analysis = netspec.analyze("resnet", depth=152)
    parts = overview(analysis, tree(analysis))
    assert [part.name for part in parts if "…" in part.name] == ["unit12…unit47"]


def test_calls_at_the_limit_of_depth():
    spec = "block f(n) { dense(1); if n { f(n - 1) } }\nnet N { input(1); f(199) }"
    top = tree(netspec.analyze(netspec.loads(spec)))
    assert top[1].cost.params == 200 * 2
    assert len(at_depth(top, 201)) == 201
