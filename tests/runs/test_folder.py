"""The run folder: what it holds, resuming, and the commands that use it."""

import json
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import netspec
from netspec import DataError, TrainingError
from netspec.runs import recording
from netspec.runs.folder import Run
from netspec.runs.results import Epoch
from netspec.tasks.scores import Score
from netspec.training.epochs import EpochRunner
from netspec.training.events import Decoding
from netspec.views.text.run_results import evaluation_text
from netspec.views.text.training_progress import TrainingProgress
from tests.runs.small import bars, finish, load_model, start, weights_of, write_bars, write_spec

NAMES = ("high", "low [b]", "middle")
OF_CLASS = ("high", "middle", "low [b]")
SPEC = """
use "../common/parts.net"
net Bars(width=2) {
  input(8x8x1); body(width); dense(3, act=softmax)
  train(data="images", fit=pad, batch=16, epochs=3, lr=0.012)
}
"""


def write_images(folder, x, y):
    for index, (pixels, label) in enumerate(zip(x, y, strict=True)):
        (folder / OF_CLASS[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / OF_CLASS[label] / f"{index}.png")
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on an image folder. It has been moved, and its spec is gone."""
    root = tmp_path_factory.mktemp("folder")
    write_images(root / "nets/images", *bars(90))
    (root / "common").mkdir()
    (root / "common/parts.net").write_text("block body(n) { conv(n, 3x3); flatten }")
    (root / "nets/bars.net").write_text(SPEC)
    graph = netspec.load(root / "nets/bars.net", width=3)
    netspec.train(graph, seed=4, out=root / "first", tensorboard=True)
    shutil.rmtree(root / "common")
    (root / "nets/bars.net").unlink()
    return Run((root / "first").rename(root / "moved"))


def test_the_folder_holds_the_whole_run(run):
    assert {path.name for path in run.folder.iterdir()} == {
        *("spec", "run.json", "model.py", "model.keras", "history.csv", "metrics.json"),
        *("evaluation.json", "curves.png", "tensorboard", "examples.npz"),
    }
    assert (run.folder / "model.py").read_text() == netspec.build(run.graph)
    assert netspec.build(run.folder / "spec/nets/bars.net", width=3) == netspec.build(run.graph)
    assert run.graph.nodes[1].shape == (6, 6, 3)
    record = run.record
    assert (record.format, record.class_names) == (2, NAMES)
    assert record.recipe.items() >= {"seed": 4, "lr": 0.012, "optimizer": "muon"}.items()
    assert record.versions["tensorflow"] == tf.__version__
    assert Image.open(run.folder / "curves.png").width > 500


def test_the_rate_leaves_the_first_epoch_out(run):
    metrics = json.loads((run.folder / "metrics.json").read_text())
    seconds = sum(epoch.seconds for epoch in run.history[1:])
    expected = 2 * run.record.examples["train"] / seconds
    assert metrics["images_per_second"] == pytest.approx(expected, rel=1e-3)
    assert (metrics["backend"], metrics["precision"]) == ("tensorflow", "float32")


def test_tensorboard_gets_each_epoch(run):
    (log,) = (run.folder / "tensorboard/validation").iterdir()
    events = [tf.compat.v1.Event.FromString(r.numpy()) for r in tf.data.TFRecordDataset(str(log))]
    found = [(e.step, v.simple_value) for e in events for v in e.summary.value if v.tag == "loss"]
    np.testing.assert_allclose(found, [(e.epoch, e.val_loss) for e in run.history], rtol=1e-5)


def test_evaluate_never_counts_what_the_run_was_trained_on(run, cli):
    own = json.loads(cli("evaluate", run.folder, "--format", "json").stdout)
    assert own["accuracy"] == run.test_accuracy == 1
    assert own["examples"] == run.record.examples["test"] < 30
    assert netspec.evaluate(run, data=run.record.data).examples == own["examples"]


def test_evaluate_on_the_runs_own_data_once_it_has_changed(run):
    extra = Path(run.record.data, "high", "extra.png")
    Image.new("L", (8, 8)).save(extra)
    counts = run.record.examples
    try:
        for data in (None, run.record.data):
            found = netspec.evaluate(run, data=data)
            assert found.examples == counts["test"] + 1
            assert found.left_out == counts["train"] + counts["validation"]
    finally:
        extra.unlink()


def test_decoding_shows_a_bar_on_a_terminal_only(run, tmp_path, monkeypatch, capsys):
    events = []
    netspec.evaluate(run, data=write_images(tmp_path, *bars(120, seed=7)), progress=events.append)
    assert events[:2] == [Decoding(100, 120), Decoding(120, 120)]
    assert "all of it is scored" in events[2].text
    monkeypatch.setenv("TERM", "xterm")
    for terminal in (0, 1):
        monkeypatch.setenv("TTY_COMPATIBLE", str(terminal))
        with TrainingProgress() as progress:
            progress(events[0])
        assert ("100 of 120" in capsys.readouterr().err) == terminal


def test_evaluate_on_other_data(run, cli, tmp_path):
    x, y = bars(12, seed=1)
    y[0] = 1  # one image of `high` is filed under `middle`
    result = cli("evaluate", run.folder, "--data", write_images(tmp_path, x, y))
    rows = [line.split() for line in result.stdout.splitlines()]
    assert "accuracy: 91.67% (11 of 12)" in result.stdout
    assert ["high", "3", "75.0%", "100.0%", "85.7%"] in rows
    assert ["2", "middle", "1", "·", "4"] in rows
    (mistake,) = netspec.evaluate(run, data=tmp_path).main.mistakes
    assert (mistake.actual, mistake.predicted) == ("middle", "high")
    assert mistake.thumbnail.startswith("data:image/png;base64,iVBOR")


def test_many_classes_are_listed_by_their_worst_confusions(run):
    matrix = np.eye(30, dtype=int)
    matrix[3, 7] = 1234
    names = [f"c{number}" for number in range(30)]
    score = Score(
        output="o",
        kind="classes",
        loss=1,
        accuracy=0.1,
        class_names=names,
        confusion=matrix.tolist(),
    )
    text = evaluation_text(run.evaluation.model_copy(update={"outputs": (score,)}))
    assert text.splitlines()[-1].split() == ["c3", "c7", "1,234"]


def test_predict_gives_the_saved_models_probabilities(run, cli, tmp_path):
    x, _ = bars(3, seed=2)
    files = [tmp_path / f"{index}.png" for index in range(3)]
    for pixels, file in zip(x, files, strict=True):
        Image.fromarray(pixels).convert("RGB").save(file)
    found = json.loads(cli("predict", run.folder, *files, "--format", "json").stdout)
    assert [(each["file"], each["label"]) for each in found] == list(
        zip(map(str, files), OF_CLASS, strict=True)
    )
    expected = np.max(load_model(run)(x[..., None] / 255), axis=1)
    np.testing.assert_allclose([each["score"] for each in found], expected, rtol=1e-5)
    assert f"{files[2]}  low [b] (" in cli("predict", run.folder, files[2]).stdout
    with pytest.raises(DataError, match=r"nothing\.png"):
        netspec.predict(run, "nothing.png")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run.json", '{"format": 3}', "has run format 3"),
        ("run.json", '{"format": 1, "net"', "run.json is damaged"),
        ("run.json", None, "is no run folder"),
        ("metrics.json", None, "has not finished"),
        ("model.keras", "PK", "model.keras"),
    ],
)
def test_a_damaged_folder_is_named(run, name, text, message, cli, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "copy")
    (copy / name).write_text(text) if text else (copy / name).unlink()
    result = cli("evaluate", copy)
    assert result.status == 1
    assert message in result.stderr


def test_a_run_is_never_overwritten(run, cli):
    before = {path: path.stat().st_mtime_ns for path in run.folder.rglob("*")}
    assert "is taken" in cli("train", "lenet5", "--out", run.folder).stderr
    assert "another net" in cli("train", "lenet5", "--out", run.folder, "--resume").stderr
    again = cli("train", run.folder / "spec/nets/bars.net", "--out", run.folder, "--resume")
    assert (again.status, "finished already" in again.stderr) == (0, True)
    assert {path: path.stat().st_mtime_ns for path in run.folder.rglob("*")} == before


def test_resuming_ends_as_the_unbroken_run_does(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = "augment=[flip, shift(1), rotate(9), mixup, cutmix, erase], patience=9"
    spec, data = write_spec(tmp_path, recipe, "dropout(0.3)"), write_bars(tmp_path)
    unbroken = netspec.train(spec, data=data, seed=3)

    whole = EpochRunner.epoch

    def interrupted(fitting, index):
        return whole(fitting, index) if index < 2 else signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(EpochRunner, "epoch", interrupted)
        result = cli("train", spec, "--data", data, "--seed", 3)
    assert result.status == 130
    assert result.stderr.endswith(f"netspec train {spec} --out runs/case-2 --resume\n")
    broken = Run("runs/case-2")
    assert (broken.finished, len(broken.history)) == (False, 2)
    assert "add --resume" in cli("train", spec, "--data", data, "--out", broken.folder).stderr
    with pytest.raises(TrainingError, match="began with batch=16, and cannot go on with 8"):
        netspec.train(spec, batch=8, resume=True)
    np.savez("other.npz", **dict(zip("xy", bars(120, seed=9), strict=True)))
    with pytest.raises(TrainingError, match="not the data that the run began on"):
        netspec.train(spec, data="other.npz", resume=True)

    assert "resumed after 2 epochs" in cli("train", spec, "--resume").stderr
    assert np.array_equal(weights_of(broken.folder), weights_of(unbroken.folder))
    assert [e.loss for e in broken.history] == [e.loss for e in unbroken.history]


def test_a_run_is_resumed_only_once_it_has_stopped_and_follows_its_data(tmp_path):
    spec, data, out = write_spec(tmp_path), write_bars(tmp_path), tmp_path / "run"

    def resume_meanwhile(event):
        if isinstance(event, Epoch):
            with pytest.raises(TrainingError, match="another process is training"):
                netspec.train(spec, out=out, resume=True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        netspec.train(spec, data=data, out=out, progress=resume_meanwhile)
    moved = data.rename(tmp_path / "moved.npz")
    run = netspec.train(spec, data=moved, out=out, resume=True)
    assert netspec.evaluate(run).accuracy == run.test_accuracy
    moved.unlink()
    with pytest.raises(DataError, match="no longer at"):
        netspec.evaluate(run)


def test_an_interrupt_that_lands_in_a_finalizer_still_stops_the_run(tmp_path):
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def interrupt(event):
        if isinstance(event, Epoch):
            Finalized()

    spec, out = write_spec(tmp_path), tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        netspec.train(spec, data=write_bars(tmp_path), out=out, progress=interrupt)
    assert len(Run(out).history) == 1


def test_an_overflow_in_the_last_step_does_not_finish_the_run(tmp_path):
    body = "input(8x8x1); flatten; dense(9); dense(9); dense(3); train(epochs=1, validation=0)"
    spec, out = write_spec(tmp_path, body=body), tmp_path / "run"
    with pytest.raises(TrainingError, match="not finite"):
        netspec.train(spec, data=write_bars(tmp_path), batch=128, lr=1e20, out=out)
    assert not Run(out).finished


def test_a_stored_run_of_format_1_still_opens(tmp_path):
    """Trained on `bars` as image files. It lacks the plot and model.py, which nothing reads."""
    stored = Run(Path(__file__).with_name("format-1"))
    assert (stored.test_accuracy, len(stored.history), stored.evaluation.examples) == (1, 3, 9)
    assert netspec.evaluate(stored, data=write_images(tmp_path, *bars(6, seed=5))).accuracy == 1
    assert netspec.predict(stored, tmp_path / "middle/1.png")[0].label == "middle"


def test_resuming_after_a_kill(tmp_path):
    spec, out = write_spec(tmp_path, "augment=[shift(1)]", "dropout(0.3)"), tmp_path / "run"
    command = ("-m", "netspec", "train", spec, "--data", write_bars(tmp_path), "--device", "cpu")
    command += ("--epochs", 30, "--batch", 2)
    process = start(*command, "--out", out)
    while not ((out / "run.json").exists() and len(Run(out).history) >= 2):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert not Run(out).finished
    (out / ".1234.checkpoint.npz").write_text("half written")
    finish(start(*command, "--out", out, "--resume"))
    finish(start(*command, "--out", tmp_path / "unbroken"))
    assert [epoch.epoch for epoch in Run(out).history] == list(range(1, 31))
    assert not list(out.glob(".*"))
    assert np.array_equal(weights_of(out), weights_of(tmp_path / "unbroken"))


@pytest.mark.parametrize("resume", [False, True])
def test_a_kill_just_before_the_record_leaves_a_folder_that_can_be_used(
    resume, tmp_path, monkeypatch
):
    spec, data, out = write_spec(tmp_path), write_bars(tmp_path), tmp_path / "run"

    def killed(*_):
        (out / ".99.run.json").write_text("{")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(recording, "write_json", killed)
        with pytest.raises(KeyboardInterrupt):
            netspec.train(spec, data=data, out=out)
    assert (out / "model.py").exists()
    assert netspec.train(spec, data=data, out=out, resume=resume, epochs=1).finished
    assert not list(out.glob(".*"))


@pytest.mark.parametrize("name", ["model.py", "spec/mine.net", "history.csv"])
def test_somebodys_own_file_is_no_false_start(name, tmp_path):
    (tmp_path / "spec").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(TrainingError, match="is taken"):
        netspec.train("lenet5", out=tmp_path)
