"""The statistics of a saved model are those of its own weights, on the training part."""

import numpy as np
import pytest

import netspec
from netspec.training.batch_statistics import BatchStatistics
from tests.runs.small import bars, finish, load_model, start, write_spec

X, Y = bars(45)
PIXELS = X[..., None] / 255
SHARED = """
input(8x8x1); stem: conv(16, 1, bias=false); dropout(0.5); gaussian_noise(0.5)
shared: batchnorm; relu; maxpool(2x2); reuse(shared)
flatten; last: batchnorm(center=false, scale=false); dense(3)
train(lr=0.05, batch=45, epochs=2)
"""


def write_case(folder, body):
    (x_val, y_val), (x_test, y_test) = bars(30, seed=1), bars(30, seed=2)
    parts = {"x_val": x_val, "y_val": y_val, "x_test": x_test, "y_test": y_test}
    np.savez(folder / "bars.npz", x_train=X, y_train=Y, **parts)
    return write_spec(folder, body=body), folder / "bars.npz"


def trained(folder, body, out="run", **options):
    spec, data = write_case(folder, body)
    return netspec.train(spec, data=data, out=folder / out, **options)


def weights(run):
    return {layer.name: layer.get_weights() for layer in load_model(run).layers}


def assert_statistics(found, *applications, tolerance=1e-4):
    values = np.concatenate([each.reshape(-1, each.shape[-1]) for each in applications])
    for array, expected in zip(found[-2:], (values.mean(0), values.var(0)), strict=True):
        np.testing.assert_allclose(array, expected, atol=tolerance * np.abs(expected).max())


def assert_those_of_numpy(run, tolerance=1e-4):
    found = weights(run)
    gamma, beta = found["shared"][:2]

    def normalised(x):
        return (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 1e-5) * gamma + beta

    first = PIXELS * found["stem"][0].ravel()
    second = normalised(first).clip(0).reshape(45, 4, 2, 4, 2, 16).max((2, 4))
    assert_statistics(found["shared"], first, second, tolerance=tolerance)
    assert_statistics(found["last"], normalised(second).reshape(45, -1), tolerance=tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("mixed_bfloat16", 3e-2)])
def test_random_layers_are_off_and_a_shared_layer_pools_its_uses(precision, tolerance, tmp_path):
    assert_those_of_numpy(trained(tmp_path, SHARED, precision=precision), tolerance)


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.slow)])
def test_the_other_back_ends(backend, tmp_path):
    pytest.importorskip(backend)
    spec, data = write_case(tmp_path, SHARED)
    command = ("train", spec, "--data", data, "--out", tmp_path / "run")
    finish(start("-m", "netspec", *command, KERAS_BACKEND=backend))
    assert_those_of_numpy(tmp_path / "run")


@pytest.mark.parametrize("batch", [2, 16])
def test_each_example_counts_once_whatever_the_batch(batch, tmp_path):
    body = "input(8x8x1); flatten; norm: batchnorm; dense(3); train(epochs=1)"
    assert_statistics(weights(trained(tmp_path, body, batch=batch))["norm"], PIXELS.reshape(45, -1))


def test_the_examples_are_augmented(tmp_path):
    body = "input(8x8x1); flatten; norm: batchnorm; dense(3); train(epochs=1, augment=[shift(2)])"
    mean = weights(trained(tmp_path, body))["norm"][-2]
    # Shifts of -2 to 2 move 1.2 of 8 rows out on average, and as many columns.
    assert mean.mean() < 0.9 * PIXELS.mean()


def test_a_frozen_layer_keeps_its_statistics_and_normalises_by_them(tmp_path):
    body = "input(8x8x1); stem: conv(2, 1); held: batchnorm; free: batchnorm; flatten; dense(3)"
    body += "; train(lr=0.1, batch=16, epochs=1)"
    first = trained(tmp_path, body, "first")
    found = weights(trained(tmp_path, body, weights=first, freeze="held"))
    np.testing.assert_array_equal(found["held"], weights(first)["held"])
    (kernel, bias), (gamma, beta, mean, variance) = found["stem"], found["held"]
    held = (PIXELS * kernel.ravel() + bias - mean) / np.sqrt(variance + 1e-5) * gamma + beta
    assert_statistics(found["free"], held)


@pytest.mark.parametrize(
    ("recipe", "epochs"), [("batch=3", [1, 2, 5]), ("batch=3, patience=9", [1, 2, 3, 4, 5])]
)
def test_a_long_run_pays_only_at_its_start_and_for_epochs_that_may_be_kept(
    recipe, epochs, tmp_path, monkeypatch
):
    """An epoch has 15 steps, and the averages are trusted from 20 / (1 - 0.5)."""
    events, recomputed = [], []

    def note(*_):
        recomputed.append(events[-1].epoch)

    monkeypatch.setattr(BatchStatistics, "recompute", note)
    body = f"input(8x8x1); batchnorm(momentum=0.5); flatten; dense(3); train(epochs=5, {recipe})"
    trained(tmp_path, body, progress=events.append)
    assert recomputed == epochs
