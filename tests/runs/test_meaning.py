"""Classes keep their names, and numbers their units, from the data to every answer."""

import numpy as np
import pytest

import netspec
from netspec import DataError
from netspec.runs.folder import Options
from netspec.training.planning import plan_run
from tests.runs.small import bars, load_model
from tests.support import net

RANDOM = np.random.default_rng(0)
NAMES = np.array(["ant", "bee", "cow"])
HEADS = """
input(8x8x1); f: flatten
dense(3, act=softmax); dropout(0.1); a: output
from f; dense(3, act=softmax); b: output
train(lr=0.05, batch=16, epochs=3)
"""


def saved(folder, name="data", **arrays):
    np.savez(folder / f"{name}.npz", **arrays)
    return folder / f"{name}.npz"


@pytest.fixture(scope="module")
def animals(tmp_path_factory):
    root, (x, y) = tmp_path_factory.mktemp("animals"), bars(90)
    return netspec.train(
        net(HEADS), data=saved(root, x=x, a=NAMES[y], b=NAMES[y]), out=root / "run"
    )


def test_every_output_knows_its_classes_by_name(animals, tmp_path):
    x, y = (each[np.arange(30) % 3 > 0] for each in bars(30, seed=1))
    found = netspec.evaluate(animals, data=saved(tmp_path, x=x, a=NAMES[y], b=NAMES[y]))
    assert [(each.accuracy, each.class_names) for each in found.outputs] == [(1, (*NAMES,))] * 2
    results = netspec.run(animals.graph, x[0], weights=animals).results
    assert [each.channels[each.ranking[0]] for each in results] == ["bee", "bee"]
    shares = np.array(load_model(animals)(x[..., None] / 255)[0])
    assert found.main.loss == pytest.approx(-np.log(shares[range(20), y]).mean(), rel=1e-3)


def test_a_loaded_head_keeps_its_names(animals, tmp_path):
    def plan(names, **options):
        x, y = bars(60, seed=2)
        data = saved(tmp_path, x=x, y=np.array(names)[y])
        return plan_run(
            net(HEADS), Options(data=str(data), weights=str(animals.folder), **options), None
        )

    fewer = plan(["cow", "bee", "cow"])
    assert [task.class_names for task in fewer.tasks] == [(*NAMES,)] * 2
    assert set(fewer.data.train.arrays[1][0]) == {1, 2}
    with pytest.raises(DataError, match=r"(?s)`wasp`.*ant, bee and cow.*--fresh dense1"):
        plan(["ant", "wasp", "cow"])
    renamed = plan(["ant", "wasp", "cow"], fresh=("dense1", "dense2"))
    assert renamed.tasks[0].class_names == ("ant", "cow", "wasp")


def test_whole_number_signals_are_scaled_by_no_later_guess(tmp_path):
    y = np.arange(120) % 2
    x = (20 + 40 * y[:, None] + RANDOM.integers(-5, 6, (120, 6))).astype(np.uint8)
    graph = net("input(6x1); flatten; dense(2, act=softmax); train(epochs=1)")
    run = netspec.train(graph, data=saved(tmp_path, x=x, y=y), out=tmp_path / "run")
    scaling = run.preprocessing.inputs[0].scaling
    assert 1 / scaling.factor[0] == pytest.approx(x.std(), rel=0.05)
    expected = np.array(
        load_model(run)(x[:1, :, None] * np.array(scaling.factor) + scaling.offset)
    )[0]
    for given in (x[0], x[0].tolist(), x[0] * 1.0):
        np.testing.assert_allclose(
            netspec.run(graph, given, weights=run).outputs[0], expected, atol=1e-6
        )
    with pytest.raises(DataError, match="another scale"):
        netspec.run(graph, x[0] * 1000.0, weights=run)


@pytest.mark.parametrize(
    ("ending", "factors", "offsets"),
    [
        ("flatten; dense(2)", [3e4, 1e-4], [1e6, 0]),
        ("conv(2, 3); global_avgpool", [500, 20], [-3000, 40]),
        ("flatten; dense(2, act=relu, init=0.1, bias_init=1)", [1e3, 1e3], [5e3, 5e3]),
    ],
)
def test_targets_of_any_size_are_learned_and_given_in_their_units(
    tmp_path, ending, factors, offsets
):
    x = RANDOM.normal(size=(300, 3, 2))
    y = x.mean(axis=1) * factors + offsets
    graph = net(
        f"input(3x2); {ending}; train(loss=mse, lr=0.0125, batch=16, epochs=8, schedule=cosine)"
    )
    data = saved(tmp_path, x=x, y=y)
    run = netspec.train(graph, data=data, out=tmp_path / "run")
    errors = np.array(load_model(run)(x)) - y
    assert (errors.std(axis=0) + np.abs(errors.mean(axis=0)) < 0.05 * y.std(axis=0)).all()
    assert run.evaluation.main.rmse < 0.05 * y.std(axis=0).max()
    assert (
        np.abs(netspec.run(graph, x[0], weights=run).outputs[0] - y[0]) < 0.2 * y.std(axis=0)
    ).all()
    if "relu" not in ending:
        again = netspec.train(graph, data=data, weights=run, lr=1e-6, epochs=1, out=tmp_path / "b")
        assert again.history[0].val_loss ** 0.5 < 0.05 * y.std(axis=0).max()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("dense(2, act=sigmoid)", "ends with sigmoid, which gives 0 to 1"),
        ("residual { dense(2) }", "does not end with weights that could be scaled"),
    ],
)
def test_targets_that_a_net_cannot_reach(tmp_path, ending, message):
    x = RANDOM.normal(size=(30, 2))
    with pytest.raises(DataError, match=message):
        netspec.train(
            net(f"input(2); {ending}; train(loss=mse)"), data=saved(tmp_path, x=x, y=x * 1e4)
        )
