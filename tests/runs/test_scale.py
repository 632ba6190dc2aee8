"""Several devices and several workers give the weights of one, at the same global batch."""

import json
import socket

import numpy as np
import pytest

import netspec
from netspec.runs.folder import Run
from tests.runs.small import bars, finish, start, weights_of, write_bars, write_spec

TWO_CPUS = """
import sys, tempfile, tensorflow as tf, netspec.cli
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
with tempfile.TemporaryDirectory() as folder:  # a process can train more than once
    net = netspec.loads("net First { input(8x8x1); flatten; dense(3) }")
    netspec.train(net, data=sys.argv[4], epochs=1, device="cpu", out=folder)
netspec.cli.main(sys.argv[1:])
"""

MIXED = "augment=[mixup, cutmix, erase]"

ON_JAX = """
import sys, jax, netspec
spec, data, folder = sys.argv[1:]

def interrupt(event):
    if hasattr(event, "seconds"):
        raise KeyboardInterrupt

try:
    netspec.train(spec, data=data, device="cpu", out=folder + "/two", progress=interrupt)
except KeyboardInterrupt:
    netspec.train(spec, device="cpu", out=folder + "/two", resume=True)
jax.local_devices = lambda backend: jax.devices(backend)[:1]
from netspec.training.engines import on_jax
on_jax._python_loop = on_jax._compiled_loop  # the loop that a GPU takes must give the same
netspec.train(spec, data=data, device="cpu", out=folder + "/one")
"""


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """The command, and the weights that it gives on one device."""
    folder = tmp_path_factory.mktemp("scale")
    spec = write_spec(folder, "optimizer=sgd, momentum=0.9, weight_decay=0.1, augment=[shift(1)]")
    data = write_bars(folder)
    alone = netspec.train(spec, data=data, device="cpu", out=folder / "alone")
    return ("train", spec, "--data", data, "--device", "cpu"), alone


def assert_alike(two, one):
    assert (two.metrics.devices, one.metrics.devices) == (2, 1)
    np.testing.assert_allclose(weights_of(two.folder), weights_of(one.folder), atol=1e-4)
    for column in ("loss", "accuracy", "val_loss"):
        found, expected = ([getattr(e, column) for e in run.history] for run in (two, one))
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_two_devices_on_tensorflow(case, tmp_path):
    command, alone = case
    assert "2 × CPU" in finish(start("-c", TWO_CPUS, *command, "--out", tmp_path))[1]
    assert_alike(Run(tmp_path), alone)


@pytest.mark.slow
def test_the_default_recipe_on_two_devices_and_on_pytorch(tmp_path):
    pytest.importorskip("torch")
    spec, data = write_spec(tmp_path, MIXED), write_bars(tmp_path)
    command = ("train", spec, "--data", data, "--device", "cpu", "--out")
    alone = netspec.train(spec, data=data, device="cpu", out=tmp_path / "one")
    finish(start("-c", TWO_CPUS, *command, tmp_path / "two"))
    assert_alike(Run(tmp_path / "two"), alone)
    finish(start("-m", "netspec", *command, tmp_path / "torch", KERAS_BACKEND="torch"))
    assert Run(tmp_path / "torch").test_accuracy > 0.9


@pytest.mark.parametrize(
    "recipe",
    ["optimizer=sgd, momentum=0.9, augment=[flip]", pytest.param(MIXED, marks=pytest.mark.slow)],
)
def test_two_devices_on_jax_with_a_resume(recipe, tmp_path):
    pytest.importorskip("jax")
    spec = write_spec(tmp_path, recipe, "dropout(0.2)")
    two = {"KERAS_BACKEND": "jax", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    assert finish(start("-c", ON_JAX, spec, write_bars(tmp_path), tmp_path, **two))[1] == ""
    assert_alike(Run(tmp_path / "two"), Run(tmp_path / "one"))
    assert netspec.evaluate(tmp_path / "one").accuracy == Run(tmp_path / "one").test_accuracy > 0.9


def on_two_workers(command, folder):
    """The standard output of each."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    workers = [
        start(
            *("-m", "netspec", *command, "--out", folder / f"worker{index}"),
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index in range(2)
    ]
    try:
        return [finish(worker)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


def test_two_workers_of_which_only_the_chief_writes(case, tmp_path):
    command, alone = case
    chief, other = on_two_workers(command, tmp_path)
    assert ("Test accuracy" in chief, other) == (True, "")
    assert [path.name for path in tmp_path.iterdir()] == ["worker0"]
    assert_alike(Run(tmp_path / "worker0"), alone)


@pytest.mark.parametrize("replicas", ["devices", "workers"])
def test_an_overflow_of_float16_on_one_replica_skips_the_step_on_all(replicas, tmp_path):
    # Each replica has one example, and only the few bright ones make a gradient overflow.
    x, y = bars(240)
    x[np.arange(240) % 8 > 0] //= 64
    np.savez(tmp_path / "few_bright.npz", x=x, y=y)
    body = "input(8x8x1); rescale(64); flatten; dense(8); dense(3); train(batch=2, lr=0.01)"
    command = ("train", write_spec(tmp_path, body=body), "--data", tmp_path / "few_bright.npz")
    command += ("--device", "cpu", "--precision", "mixed_float16", "--epochs", 4)
    if replicas == "workers":
        on_two_workers(command, tmp_path)
    else:
        finish(start("-c", TWO_CPUS, *command, "--out", tmp_path / "worker0"))
    run = Run(tmp_path / "worker0")
    assert (run.metrics.devices, run.metrics.precision) == (2, "mixed_float16")
    assert run.test_accuracy > 0.9
