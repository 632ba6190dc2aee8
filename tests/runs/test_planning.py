"""What is settled or refused before a framework is needed."""

import json

import numpy as np
import pytest

import netspec
from netspec import TrainingError
from netspec.ir.recipe import Recipe
from netspec.tasks import main_task, tasks_of
from netspec.training import hardware
from netspec.training.hardware import Cluster, Devices, check_precision, choose_precision
from netspec.training.schedules import learning_rates
from tests.runs.small import finish, start, write_bars, write_spec
from tests.support import net


def tasks(body):
    graph = net(body)
    return tasks_of(graph, graph.recipe or Recipe())


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("flatten; dense(3, act=softmax)", "classes probabilities cross_entropy"),
        ("flatten; dense(3)", "classes logits cross_entropy"),
        ("flatten; dense(3); log_softmax", "classes log_probabilities cross_entropy"),
        ("flatten; dense(1); sigmoid", "binary flags cross_entropy"),
        ("flatten; dense(5); rbf(3)", "classes distances rbf"),
        ("conv(3, 1, act=softmax)", "classes probabilities cross_entropy 4 4"),
        ("conv(3, 4, act=softmax)", "classes probabilities cross_entropy"),
        ("conv(3, 1, act=softmax); global_avgpool", "classes probabilities cross_entropy"),
        ("conv(3, 1, act=relu); global_avgpool", "classes values cross_entropy"),
        ("flatten; dense(2); train(loss=mae)", "regression logits mae"),
        ("flatten; dense(3, act=softmax); output(loss=mse)", "classes probabilities mse"),
        ("flatten; dense(3, act=softmax); dropout(0.1)", "classes probabilities cross_entropy"),
        (
            "flatten; concat { repeat 2 { branch { dense(1); sigmoid } } }",
            "binary flags cross_entropy",
        ),
    ],
)
def test_the_task_follows_from_the_output(ending, expected):
    (task,) = tasks(f"input(4x4x1); {ending}")
    assert [task.kind, task.gives, task.loss, *map(str, task.positions)] == expected.split()


def test_googlenet_is_judged_by_its_main_head():
    graph = netspec.load("googlenet", aux=True)
    found = tasks_of(graph, graph.recipe)
    assert [task.weight for task in found] == [1, 0.3, 0.3]
    assert found[main_task(found)].name == "main"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("input(4x4x1); filter(gaussian)", "no parameters"),
        ("input(4); dense(1)", "one plain number"),
        ("input(4); dense(3, act=tanh)", "ends with tanh"),
        ("input(4); dense(1, act=softmax)", "no classes to choose"),
        ("input(4); dense(3, act=softmax); rescale(2)", "neither probabilities nor logits"),
        ("input(4); dense(3); output(weight=0)", "weight=0"),
        ("input(4); dense(3); train(loss=mse, label_smoothing=0.1)", "needs a cross-entropy"),
        ("input(4); dense(3); train(optimizer=adam, momentum=0.9)", "not for adam"),
        ("input(4); dense(3); train(optimizer=sgd, nesterov=true)", "`nesterov` needs"),
        ("input(4); dense(3); train(augment=[flip])", "works on images"),
        ("input(4x4x1); random_flip; conv(3, 1); relu; conv(2, 1)", "not the labels"),
        ("input(4x4x1); random_flip; flatten; dense(3)", "no data is named"),
        ("input(4x4x1); random_contrast(0.1); conv(2, 1)", "no data is named"),
        ("input(4); dense(3)", "no data is named"),
    ],
)
def test_a_net_that_cannot_be_trained_is_refused_with_the_reason(body, reason):
    with pytest.raises(TrainingError, match=reason):
        netspec.train(net(body))


def test_a_net_without_a_spec_is_sent_to_import():
    with pytest.raises(TrainingError, match="netspec import"):
        netspec.train(netspec.load("lenet5").model_copy(update={"sources": ()}))


def test_wrong_options(cli):
    with pytest.raises(TrainingError, match="`epochs` must be a whole number of at least 1"):
        netspec.train("lenet5", epochs=0)
    for wrong in (["--lr", "nan"], ["--batch", 0], ["--device", "tpu"], ["--seed", -1]):
        assert cli("train", "lenet5", *wrong).status == 2


def test_a_failed_expectation_stops_training(cli, tmp_path):
    spec = write_spec(tmp_path, middle="expect params == 1")
    result = cli("train", spec, "--data", write_bars(tmp_path), "--out", tmp_path / "run")
    assert (result.status, result.stdout) == (1, "")
    assert "`params == 1` fails" in result.stderr
    assert not (tmp_path / "run").exists()


def test_cheap_refusals_load_no_framework(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    script = f"""
import sys, netspec
for options in [dict(out={str(tmp_path)!r}), dict(data="nowhere"), dict(weights="nothing.h5")]:
    try:
        netspec.train("lenet5", **options)
    except netspec.NetspecError as error:
        print(error.diagnostics[0].message)
print("keras" in sys.modules)
"""
    taken, data, weights, loaded = finish(start("-c", script))[0].splitlines()
    assert taken.endswith("is taken")
    assert "nowhere" in data
    assert "nothing.h5" in weights
    assert loaded == "False"
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def rates(recipe, epochs, steps):
    found = net(f"input(1); dense(2); train(epochs={epochs}, {recipe})").recipe
    return np.concatenate([learning_rates(found, 8, epoch, steps) for epoch in range(epochs)])


def test_schedules():
    assert list(rates("schedule=constant", 2, 1)) == [8, 8]
    assert list(rates("schedule=step(2, 0.5)", 5, 1)) == [8, 8, 4, 4, 2]
    assert list(rates("warmup=2", 3, 2)) == [2, 4, 6, 8, 8, 8]
    # cos 0°, 60° and 120°, after one epoch of warm-up.
    expected = [8 / 3, 16 / 3, 8, 8, 6, 2]
    np.testing.assert_allclose(rates("schedule=cosine, warmup=1", 2, 3), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("spec", "devices", "expected"),
    [
        ("lenet_keras", Devices("tensorflow", "cpu", ""), "mixed_bfloat16"),
        ("lenet_keras", Devices("jax", "cpu", ""), "float32"),
        ("lenet5", Devices("tensorflow", "cpu", ""), "float32"),
        ("resnet_cifar", Devices("tensorflow", "cpu", ""), "mixed_bfloat16"),
        ("alexnet", Devices("jax", "gpu", "", capability=9), "mixed_bfloat16"),
        ("alexnet", Devices("jax", "gpu", "", capability=7.5), "mixed_float16"),
        ("alexnet", Devices("jax", "gpu", "", capability=6.1), "float32"),
    ],
)
def test_precision_is_chosen_by_rule(spec, devices, expected, monkeypatch):
    analysis = netspec.analyze(spec)
    graph, work = analysis.graph, (analysis.totals.macs, analysis.graph.recipe.batch)
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: True)
    assert choose_precision(devices, graph, tasks_of(graph, graph.recipe), *work) == expected
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: False)
    if devices.kind == "cpu":
        assert choose_precision(devices, graph, tasks_of(graph, graph.recipe), *work) == "float32"


def test_volumes_are_not_trained_in_16_bits_on_tensorflows_cpu():
    graph = net("input(4x4x4x1); conv(2, 3)")
    with pytest.raises(TrainingError, match="3D tensors"):
        check_precision("mixed_bfloat16", Devices("tensorflow", "cpu", ""), graph)


def test_a_batch_beyond_the_main_memory_is_refused(monkeypatch):
    monkeypatch.setattr(hardware.os, "sysconf", lambda _: 2**15)  # 1 GiB
    cpu, mebibyte = Devices("tensorflow", "cpu", ""), 2**18
    hardware.check_memory(cpu, mebibyte, 1000, "float32")
    with pytest.raises(TrainingError, match=r"(?s)2\.0 GiB.*--batch 256"):
        hardware.check_memory(cpu, mebibyte, 2048, "float32")


def test_an_idle_gpu_is_explained(monkeypatch):
    cpu = Devices("tensorflow", "cpu", "")
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: False)
    assert not hardware.unseen_gpu_note(cpu)
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "CUDA libraries may be missing" in hardware.unseen_gpu_note(cpu)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES" in hardware.unseen_gpu_note(cpu)


def test_the_chief_is_found_in_tf_config(monkeypatch):
    def place(cluster, role, index):
        task = {"type": role, "index": index}
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
        return Cluster.of_environment()

    assert place({"worker": ["a", "b"]}, "worker", 0) == (2, True)
    assert place({"worker": ["a", "b"]}, "worker", 1) == (2, False)
    assert place({"chief": ["c"], "worker": ["a", "b"]}, "worker", 0) == (3, False)
    with pytest.raises(TrainingError, match="TF_CONFIG"):
        place({"worker": ["a", "b"]}, "worker", 2)
