"""Weights that go on to another task than their last layer has learned."""

import numpy as np
import pytest

import netspec
from netspec.runs.folder import Options
from netspec.training.planning import plan_run
from tests.support import net

NUMBERS = "input(4); dense(8); head: dense(1); train(loss=mse)"
X = np.random.default_rng(0).normal(size=(600, 4))
OLD, NEW = X[:300], X[300:]


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    data = OLD, 250_000 + 20_000 * OLD[:, 0]
    return netspec.train(net(NUMBERS), data=data, epochs=2, out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    ("body", "y", "fresh"),
    [
        (NUMBERS, 260_000 + 5_000 * NEW[:, 0], ()),
        (NUMBERS, 500_000 + 20_000 * NEW[:, 0], ("head",)),
        (NUMBERS, np.append(NEW[1:, 0], 300_000), ("head",)),
        ("input(4); dense(8); head: dense(1, act=sigmoid)", NEW[:, 0] > 0, ("head",)),
    ],
)
def test_a_head_stays_only_for_like_targets(prices, body, y, fresh):
    options = Options(data="(arrays)", weights=str(prices.folder))
    assert plan_run(net(body), options, None, arrays=(NEW, y)).loaded.fresh == fresh


def test_targets_in_other_units_are_learned(prices, tmp_path):
    run = netspec.train(net(NUMBERS), data=(NEW, 30 + 4 * NEW[:, 1]), weights=prices, out=tmp_path)
    assert run.evaluation.main.r2 > 0.9


def test_a_net_of_which_nothing_stays_loaded_takes_the_full_rate(prices):
    graph, data = net("input(4); head: dense(1); train(loss=mse)"), (NEW, NEW[:, 0])
    options = Options(data="(arrays)", weights=str(prices.folder), fresh=("head",))
    loaded, plain = (
        plan_run(graph, each, None, arrays=data) for each in (options, Options(data="(arrays)"))
    )
    assert loaded.recipe.lr == plain.recipe.lr
