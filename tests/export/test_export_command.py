"""`netspec export`: its sources, its figures, its check and its refusals."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from safetensors import safe_open

import netspec
from netspec import DataError, ModelError, NetspecError, SpecError
from netspec.data.ledger import among
from netspec.data.survey import survey_of
from netspec.inference.export import formats, onnx_file
from netspec.inference.export.description import DESCRIPTION_KEY
from netspec.inference.export.source import Source
from netspec.runs.folder import Run
from tests.export.nets import SUFFIXES
from tests.runs.small import bars, load_model
from tests.support import net, spec_of

BODY = """
input(8x8x1, range=(-1, 1)); conv(4, 3x3, act=relu); batchnorm; flatten; dense(3, act=softmax)
train(batch=16, epochs=3, lr=0.01)
"""
X, Y = bars(150)
NAMES = np.array(["top", "middle", "bottom"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A fifth of its labels are wrong, so that no accuracy is simply 1."""
    root = tmp_path_factory.mktemp("export")
    np.savez(root / "bars.npz", x=X, y=NAMES[np.where(np.arange(150) % 5, Y, 0)])
    return netspec.train(net(BODY), data=root / "bars.npz", out=root / "run")


@pytest.fixture
def without_data(run, tmp_path):
    record = Path(shutil.copytree(run.folder, tmp_path / "moved"), "run.json")
    record.write_text(record.read_text().replace("bars.npz", "gone.npz"))
    return record.parent


def described(result):
    if result.description != result.path:
        return json.loads(result.description.read_text())
    if result.path.suffix == ".safetensors":
        with safe_open(result.path, "numpy") as file:
            return json.loads(file.metadata()[DESCRIPTION_KEY])
    entries = {each.key: each.value for each in onnx.load(result.path).metadata_props}
    return json.loads(entries[DESCRIPTION_KEY])


def answer(graph, path, x):
    return formats.format_of(path).load().runner(Source(graph, {}), path)([x.astype("float32")])[0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_one_example_gives_one_answer_by_the_description(run, suffix, tmp_path):
    pixels = np.random.default_rng(3).integers(0, 256, (8, 8), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "one.png")
    result = netspec.export(run, tmp_path / f"net{suffix}")
    (taken,), (given,) = (described(result)[side] for side in ("inputs", "outputs"))
    found = answer(
        run.graph,
        result.path,
        pixels[None, ..., None] * np.array(taken["factor"]) + taken["offset"],
    )
    expected = np.array(load_model(run)(pixels[None, ..., None] / 127.5 - 1))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    (predicted,) = netspec.predict(run, tmp_path / "one.png")
    assert given["class_names"][found.argmax()] == predicted.label
    assert found.max() == pytest.approx(predicted.score, abs=1e-4)
    assert result.accuracy == result.source_accuracy == pytest.approx(run.test_accuracy)


def test_the_command_reports_the_file(run, cli, tmp_path):
    done = cli("export", run.folder, "-o", tmp_path / "a.onnx", "--format", "json")
    figures = json.loads(done.stdout)
    assert figures["bytes"] == (tmp_path / "a.onnx").stat().st_size
    assert figures["max_difference"] < 1e-5 < figures["latency_ms"]
    assert 0.5 < figures["accuracy"] == pytest.approx(run.test_accuracy)
    text = cli("export", run.folder, "-o", tmp_path / "a.onnx").stdout
    assert f"{figures['bytes']:,} bytes" in text
    assert f"Test accuracy: {run.test_accuracy:.2%}" in text


def test_a_spec_has_the_seeded_weights_of_run_and_says_so(cli, tmp_path):
    (tmp_path / "a.net").write_text("net A(width=2) { input(5); dense(width) }")
    done = cli(
        *("export", tmp_path / "a.net", "--set", "width=3"),
        *("-o", tmp_path / "a.onnx", "--format", "json"),
    )
    assert "random and seeded" in done.stderr
    assert json.loads(done.stdout)["accuracy"] is None
    graph, x = netspec.load(tmp_path / "a.net", width=3), np.arange(5.0)
    found = answer(graph, tmp_path / "a.onnx", x[None])[0]
    np.testing.assert_allclose(found, netspec.run(graph, x).outputs[0], atol=1e-5)


def test_weights_bring_their_classes_and_only_a_run_that_fits_its_data(run, tmp_path):
    assert netspec.export(net(BODY), tmp_path / "a.onnx", weights=run).accuracy == run.test_accuracy
    alone = shutil.copy(run.folder / "model.keras", tmp_path)
    other = net(BODY.replace(", act=softmax", ""))
    for index, (graph, weights) in enumerate([(net(BODY), alone), (other, run)]):
        result = netspec.export(graph, tmp_path / f"{index}.onnx", weights=weights)
        assert result.accuracy is None
        assert described(result)["outputs"][0]["class_names"] == sorted(NAMES)


def test_the_description_states_what_the_input_expects(tmp_path):
    graph = net("input(4x4x3, mean=[0.5, 0.25, 0], std=0.5, bgr=true); maxpool(2)")
    (found,) = described(netspec.export(graph, tmp_path / "a.onnx"))["inputs"]
    assert (found["shape"], found["bgr"]) == ([3, 4, 4], True)
    assert found["factor"] == pytest.approx([2 / 255] * 3)
    assert found["offset"] == pytest.approx([-1, -0.5, 0])


def test_int8_is_calibrated_on_the_training_examples_alone(run, tmp_path, monkeypatch):
    met, write = [], onnx_file.write
    monkeypatch.setattr(onnx_file, "write", lambda *given: (met.extend(given[2]), write(*given)))
    result = netspec.export(run, tmp_path / "a.onnx", int8=True)
    pixels = np.rint((np.concatenate([x for (x,) in met]) + 1) * 127.5).astype("uint8")
    assert among(survey_of(pixels).ids, run.ledger.trained).all()
    assert len(pixels) == result.calibration_examples == run.record.examples["train"]
    stored = [each for each in onnx.load(result.path).graph.initializer if len(each.dims) > 1]
    assert {each.data_type for each in stored} == {onnx.TensorProto.INT8}
    assert 0 < result.max_difference < 0.1
    assert result.accuracy == run.test_accuracy


def test_data_that_has_moved(run, without_data, tmp_path):
    result = netspec.export(without_data, tmp_path / "a.onnx")
    assert result.accuracy is None
    assert "no longer at" in result.notes[0]
    with pytest.raises(DataError, match="give its new place with --data"):
        netspec.export(without_data, tmp_path / "b.onnx", int8=True)
    np.savez(tmp_path / "other.npz", x=bars(30, seed=1)[0], y=NAMES[Y[:30]])
    with pytest.raises(DataError, match="holds no example that the run"):
        netspec.export(without_data, tmp_path / "b.onnx", int8=True, data=tmp_path / "other.npz")
    result = netspec.export(without_data, tmp_path / "b.onnx", int8=True, data=run.record.data)
    assert result.test_examples == run.evaluation.examples


def test_a_run_of_format_1(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 256, (100, 12), np.uint8), random.integers(0, 2, 100)
    data, old = tmp_path / "noise.npz", Path(__file__).parents[1] / "runs/format-1-unfinished"
    np.savez(data, x=np.concatenate([x, x[:30]]), y=np.concatenate([y, y[:30]]))
    folder = Path(shutil.copytree(old, tmp_path / "run"))
    netspec.train(folder / "spec/noise.net", data=data, out=folder, resume=True)
    result = netspec.export(folder, tmp_path / "a.onnx", int8=True, data=data)
    assert result.calibration_examples >= Run(folder).record.examples["train"]
    assert result.source_accuracy == Run(folder).test_accuracy
    (taken,) = described(result)["inputs"]
    assert (taken["pixels"], taken["factor"]) == ([0, 1], [1])
    assert "dividing 8-bit ones by 255" in taken["steps"][0]


@pytest.mark.parametrize(
    "ending",
    [
        "dense(3)",
        "rescale(1e-9); dense(3)",
        "rescale(1e-9); dense(3, act=softmax)",
        "rescale(1e-9); dense(3, act=sigmoid)",
        "rescale(1e-9); dense(3); log_softmax",
        "rescale(1e3, 1e6); dense(3, act=softmax)",
    ],
)
def test_a_file_that_differs_is_not_kept_even_behind_flat_outputs(ending, tmp_path, monkeypatch):
    graph, write = net(f"input(6); first: dense(4); {ending}"), onnx_file.write
    netspec.export(graph, tmp_path / "good.onnx")

    def faulty(source, path, calibration):
        kernel = source.weights["dense1"]["kernel"] * 1.01
        weights = source.weights | {"dense1": source.weights["dense1"] | {"kernel": kernel}}
        write(Source(source.graph, weights), path, calibration)

    monkeypatch.setattr(onnx_file, "write", faulty)
    before = (tmp_path / "good.onnx").read_bytes()
    for name in ("good.onnx", "bad.onnx"):
        with pytest.raises(ModelError, match="does not answer as Case does"):
            netspec.export(graph, tmp_path / name, force=True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_a_spec_must_meet_its_expectations(tmp_path):
    with pytest.raises(SpecError):
        netspec.export(net("input(3); dense(2); expect params == 7"), tmp_path / "a.onnx")


def test_other_content_is_replaced_only_by_force(tmp_path):
    graph, path = net("input(3); dense(2)"), tmp_path / "a.onnx"
    path.write_text("mine")
    with pytest.raises(NetspecError, match="would be overwritten"):
        netspec.export(graph, path)
    assert path.read_text() == "mine"
    assert netspec.export(graph, path, force=True).bytes == netspec.export(graph, path).bytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.net -o a.bin", "end it in .onnx"),
        ("a.net -o a.onnx --int8", "--int8 needs the data of a run"),
        ("a.net -o a.onnx --data mnist-5k", "--data needs the data of a run"),
        ("a.net -o a.onnx --weights none.h5", "there is no weights file"),
        (". -o a.onnx", "is no run folder"),
        ("RUN -o a.onnx --weights RUN", "has its own weights"),
        ("RUN -o a.onnx --set width=2", "it is for a spec"),
        ("RUN -o a.onnx --data none.npz", "there is no data set or path"),
        ("m.keras -o a.onnx", "convert it with `netspec import"),
    ],
)
def test_refusals(arguments, message, run, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.net").write_text(spec_of("input(3); dense(2)"))
    done = cli("export", *(run.folder if each == "RUN" else each for each in arguments.split()))
    assert done.status
    assert message in done.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["a.net"]
