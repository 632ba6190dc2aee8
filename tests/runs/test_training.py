"""Whole runs of every kind of task."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import netspec
from netspec import TrainingError
from netspec.training.epochs import EpochRunner
from netspec.training.hardware import Devices
from netspec.training.model import build_model
from tests.runs.small import bars, finish, load_model, start, weights_of, write_bars, write_spec
from tests.support import nearly_equal_parts, net

RANDOM = np.random.default_rng(0)


def trained(tmp_path, body, options=None, **arrays):
    np.savez(tmp_path / "data.npz", **arrays)
    return netspec.train(
        net(body), data=tmp_path / "data.npz", out=tmp_path / "run", **options or {}
    )


def test_lenet5_trains_on_the_shipped_digits_in_a_quiet_process(tmp_path):
    out = tmp_path / "run"
    process = start("-m", "netspec", "train", "lenet5", "--epochs", 4, "--out", out)
    stdout, stderr = finish(process)
    accuracy = json.loads((out / "metrics.json").read_text())["test_accuracy"]
    assert accuracy > 0.9
    assert stdout.splitlines()[-1].startswith(f"Test accuracy: {accuracy:.2%}")
    firsts = [line.split()[0] for line in stderr.splitlines()]
    assert firsts[-7:] == ["Training", "Device:", "Run", "1/4", "2/4", "3/4", "4/4"]
    assert len(firsts) <= 10  # notes on the data and on a GPU, and no framework's log


@pytest.mark.parametrize(
    ("recipe", "optimizer", "uses_xla"),
    [
        (
            "optimizer=sgd, momentum=0.9, nesterov=true, weight_decay=0.1",
            lambda: keras.optimizers.SGD(0.05, 0.9, nesterov=True, weight_decay=0.1),
            False,
        ),
        ("optimizer=adamw", lambda: keras.optimizers.AdamW(0.05), True),
    ],
)
def test_the_weights_are_those_of_kerass_own_steps(
    recipe, optimizer, uses_xla, tmp_path, monkeypatch
):
    """With penalties, a constraint, weighted outputs and a last batch that is not full."""
    body = f"""
    input(8x8x1); scale; maxpool(3x3, stride=2); flatten
    trunk: dense(6, act=tanh, l2=0.01, max_norm=1); dense(3, act=softmax); output
    from trunk; dense(3, act=softmax, bias_l1=0.01); output(weight=0.3)
    train({recipe}, lr=0.05, batch=8, epochs=2, seed=5, label_smoothing=0.1)
    """
    # What a single GPU runs.
    monkeypatch.setattr(Devices, "is_xla_gpu", uses_xla)
    x, y = bars(21)
    parts = nearly_equal_parts(x, y)
    run = trained(tmp_path, body, **parts)

    keras.utils.set_random_seed(5)
    model = build_model(net(body))
    losses = [keras.losses.CategoricalCrossentropy(label_smoothing=0.1) for _ in range(2)]
    model.compile(optimizer(), losses, loss_weights=[1, 0.3], run_eagerly=True)
    for epoch in range(2):
        for rows in np.split(np.random.default_rng([5, epoch]).permutation(21), [8, 16]):
            model.train_on_batch(parts["x_train"][rows, ..., None] / 255, [np.eye(3)[y[rows]]] * 2)
    for found, expected in zip(load_model(run).get_weights(), model.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)
    main = np.array(model(x[..., None] / 255)[0])
    assert run.test_accuracy == pytest.approx(np.mean(main.argmax(-1) == y))
    validated = np.array(model(parts["x_val"][..., None] / 255)[0])
    assert run.history[-1].val_accuracy == pytest.approx(np.mean(validated.argmax(-1) == y))
    assert run.metrics.test_loss == pytest.approx(-np.log(main[range(21), y]).mean(), rel=1e-3)


def test_binary_regression_and_flags_from_two_inputs(tmp_path):
    body = """
    a: input(2); b: input(1); both: concat(a)
    dense(1, act=sigmoid); sign: output
    from both; dense(1); total: output(loss=mse)
    from both; dense(2, act=sigmoid); flags: output(weight=0.5)
    train(lr=0.1, batch=20, epochs=8)
    """
    a, b = RANDOM.normal(size=(300, 2)), RANDOM.normal(size=(300, 1))
    labels = {"sign": (b[:, 0] > 0) * 1, "total": a.sum(1) + 2, "flags": (a > 0) * 1}
    sign, total, flags = trained(tmp_path, body, a=a, b=b, **labels).evaluation.outputs
    assert min(sign.accuracy, flags.accuracy) > 0.9
    assert np.shape(sign.confusion) == (2, 2)
    assert total.accuracy is None
    assert total.mae <= total.rmse < 0.1


def test_a_class_for_each_position_in_float16(tmp_path):
    body = """
    input(10x10x1); conv(2, 3x3, act=softmax)
    train(lr=0.2, batch=8, epochs=6, augment=[flip, shift(2)])
    """
    y = RANDOM.integers(0, 2, (80, 10, 10), np.uint8)
    run = trained(tmp_path, body, {"precision": "mixed_float16"}, x=255 * y, y=y)
    assert run.test_accuracy > 0.99
    assert np.sum(run.evaluation.main.confusion) == run.evaluation.examples * 8 * 8
    assert {layer.dtype_policy.name for layer in load_model(run).layers} == {"float32"}
    assert keras.config.dtype_policy().name == "float32"


def test_patience_stops_early_and_keeps_the_best_epoch(tmp_path):
    x, y = bars(30)
    wrong = (y + 1) % 3  # so that the validation loss rises from the first epoch on
    body = "input(8x8x1); flatten; dense(3); train(patience=2, epochs=9, lr=0.05, batch=8)"
    parts = nearly_equal_parts(x, wrong) | {"y_train": y}
    run = trained(tmp_path, body, **parts)
    assert (run.metrics.epochs, run.metrics.kept_epoch) == (3, 1)
    np.savez(tmp_path / "val.npz", x_val=parts["x_val"], y_val=wrong)
    kept = netspec.evaluate(run, data=tmp_path / "val.npz").main.loss
    assert kept == pytest.approx(run.history[0].val_loss, rel=1e-5)


def test_a_loss_that_overflows_stops_the_run_with_a_cause(tmp_path):
    body = "input(2); rescale(1); dense(1); train(loss=mse, optimizer=sgd, lr=1, batch=2)"
    with pytest.raises(TrainingError, match=r"(?s)in epoch 1.*reach 1000.*--lr 0.1"):
        trained(
            tmp_path, body, x=np.linspace(900, 1000, 120).reshape(60, 2), y=RANDOM.normal(size=60)
        )
    assert not (tmp_path / "run").exists()


def test_out_of_memory_names_a_batch_to_try(cli, tmp_path, monkeypatch):
    def exhaust(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(EpochRunner, "epoch", exhaust)
    out = tmp_path / "run"
    result = cli("train", write_spec(tmp_path), "--data", write_bars(tmp_path), "--out", out)
    assert result.status == 1
    assert "ran out of memory with batches of 16" in result.stderr
    assert "--batch 8" in result.stderr
    assert not out.exists()


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="there is a GPU")
def test_asking_for_a_missing_gpu(cli, tmp_path):
    result = cli("train", "lenet5", "--device", "gpu", "--out", tmp_path / "run")
    assert result.status == 1
    assert 'pip install "tensorflow[and-cuda]' in result.stderr


def test_fine_tuning_reports_what_is_fresh_and_what_is_frozen(cli, tmp_path):
    spec, data = write_spec(tmp_path, "validation=0"), write_bars(tmp_path)
    first = netspec.train(spec, data=data, epochs=1, out=tmp_path / "first")
    assert first.history[0].val_loss is None
    x, y = bars(60, seed=1)
    np.savez(data, x=x, y=y % 2)
    spec.write_text(spec.read_text().replace("dense(3", "dense(2"))
    result = cli(
        *("train", spec, "--data", data, "--weights", first.folder, "--out", tmp_path / "second"),
        *("--freeze", "stem"),
    )
    assert "Starting afresh: head" in result.stderr
    assert "Frozen: stem (1 layer, 40 parameters)" in result.stderr
    before, after = load_model(first), load_model(tmp_path / "second")
    for name, same in (("stem", True), ("batchnorm1", False)):
        kernels = [model.get_layer(name).get_weights()[0] for model in (before, after)]
        assert np.array_equal(*kernels) == same
    assert after.get_layer("stem").trainable


@pytest.mark.slow
def test_pytorch_trains_and_one_seed_gives_one_result(tmp_path):
    spec = write_spec(tmp_path, "augment=[flip, shift(1), rotate(5), zoom(0.1)]", "dropout(0.1)")
    for out in ("a", "b"):
        command = ("train", spec, "--data", write_bars(tmp_path), "--out", tmp_path / out)
        assert "torch" in finish(start("-m", "netspec", *command, KERAS_BACKEND="torch"))[1]
    assert netspec.evaluate(tmp_path / "a").accuracy > 0.7
    assert np.array_equal(weights_of(tmp_path / "a"), weights_of(tmp_path / "b"))
