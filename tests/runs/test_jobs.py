"""The recipes of docs/jobs.md, run as they are written."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

import netspec
from netspec import NetspecError
from netspec.runs.folder import Run
from tests.runs.small import bars, load_model
from tests.support import net

PAGE = (Path(__file__).parents[2] / "docs/jobs.md").read_text()


@pytest.fixture(autouse=True)
def random(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


def blocks(title, language):
    section = PAGE.partition(f"## {title}\n")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def follow(title, cli):
    """The result of each command."""
    for spec in blocks(title, "net"):
        Path(f"{spec.split()[1].lower()}.net").write_text(spec)
    results = [cli(*shlex.split(line)[1:]) for line in blocks(title, "sh")[0].splitlines()]
    assert [each.status for each in results] == [0] * len(results), results
    return results


def save(pixels, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(pixels)).save(path)


def spots(random, size=(32, 32), count=1):
    """A faint square covers 2.4% of a training image."""
    mask = np.zeros(size, bool)
    for top, left in random.integers(0, np.subtract(size, 5), (count, 2)):
        mask[top : top + 5, left : left + 5] = True
    return random.integers(60, 120, size) + 40 * mask, mask


def iou(found, mask):
    return (found & mask).sum() / (found | mask).sum()


def test_segmentation(cli, random):
    masks = []
    for number in range(80):
        image, mask = spots(random)
        save(image, f"scans/images/{number}.png")
        save(255 * mask, f"scans/masks/{number}_mask.png")
        masks.append(mask)
    trained, evaluated, _ = follow("Segmentation", cli)
    assert re.search(r"Test mean IoU: 9\d.*\n.*commonest class would score 97\.56%", trained.stdout)
    assert re.search(r"Class +Count +Precision +Recall +Dice +IoU", evaluated.stdout)
    found = np.array([Image.open(f"found/{number}.png") for number in range(80)])
    assert set(np.unique(found)) == {0, 255}
    assert iou(found > 0, np.array(masks)) > 0.8

    # Tiles give what the net gives for the whole of a large image.
    image, mask = spots(random, (75, 110), count=9)
    save(image, "large.png")
    (answer,) = netspec.predict("run", "large.png", out="found")
    whole = netspec.loads(Path("lesions.net").read_text().replace("32x32", "75x110"))
    expected = netspec.run(whole, "large.png", weights="run").outputs[0].argmax(-1)
    assert np.mean((np.array(Image.open(answer.mask)) > 0) == expected) > 0.999
    assert np.array_equal(
        netspec.predict("run", np.uint8(image)[None])[0].values > 0,
        np.array(Image.open(answer.mask)) > 0,
    )
    with pytest.raises(NetspecError, match="was not made by netspec"):
        netspec.predict("run", "scans/images", out="scans/images")
    netspec.report("run", "report.html")
    assert Path("report.html").read_text().count(": predicted") == 6


def test_an_unpadded_net_covers_the_whole_image_and_leaves_out_255(random):
    y = random.integers(1, 4, (30, 12, 12)).astype("u1")
    x = 255 * np.eye(3, dtype="u1")[y - 1]
    y[:, 4] = 255
    body = "input(12x12x3); conv(3, 3, act=softmax); train(lr=0.05, batch=8, augment=[flip])"
    run = netspec.train(net(body), data=(x, y))
    score = run.evaluation.main
    assert (score.accuracy, score.mean_iou, np.sum(score.confusion)) == (1, 1, 3 * 9 * 10)
    assert np.array_equal(netspec.predict(run, x[0])[0].values, x[0].argmax(-1) + 1)


def test_images_with_a_table_of_labels(cli, random):
    names, lines, truth = np.array(["-blue", "green", "red"]), ["id,tags"], {}
    for number in range(150):
        image, flags = random.integers(0, 60, (16, 16, 3)), random.random(3) < 0.4
        for channel in np.flatnonzero(flags):
            image[2:6, 2 + 4 * channel : 5 + 4 * channel, 2 - channel] = 255
        save(image, f"photos/pictures/{number:03}.png")
        lines.append(f"{number},{' '.join(names[flags])}")
        truth[f"photos/pictures/{number:03}.png"] = ";".join(names[flags])
    Path("photos/labels.csv").write_text("\n".join(lines))
    Path("photos/pictures/broken.png").write_text("no picture")
    trained, evaluated, predicted = follow("Images with a table of labels", cli)
    assert "Test mean F1: 100.00%" in trained.stdout
    assert re.search(r"green +\d+ +100.0% +100.0% +100.0%", evaluated.stdout)
    assert "broken.png" in predicted.stderr
    rows = list(csv.DictReader(io.StringIO(predicted.stdout)))
    assert list(rows[0])[:3] == ["file", "label", "score"]
    assert {row["file"]: row["labels"].removeprefix("'") for row in rows} == truth
    assert "'-blue" in {row["label"] for row in rows}
    red = next(row for row in rows if row["labels"] == "red")
    heat = np.array(Image.open(red["heatmap"]), int)[..., 1]
    assert heat[2:6, 10:13].mean() > heat[9:].mean() + 60


def test_signals(cli, random):
    lines, steps = ["time,subject,x,y,z,activity"], np.arange(100)
    for subject in range(10):
        for speed, name in ((0.1, "rest"), (0.6, "walk"), (2.0, "run")):
            values = 300 * np.sin(speed * steps[:, None] + random.random(3) * 6) + [0, 980, 0]
            lines += [
                f"{len(lines) + t},s{subject},{x:.1f},{y:.1f},{z:.1f},{name}"
                for t, (x, y, z) in enumerate(values)
            ]
    Path("motion.csv").write_text("\n".join(lines))
    trained, _, predicted = follow("Signals", cli)
    assert "Test accuracy: 100.00% (18 of 18)" in trained.stdout
    rows = list(csv.DictReader(io.StringIO(predicted.stdout)))
    assert [(row["row"], row["label"]) for row in rows[:8:7]] == [("0", "rest"), ("112", "walk")]


def test_arrays(capsys):
    names = {}
    exec(blocks("Arrays", "python")[0], names)
    score, price = names["score"], names["price"][300:]
    assert score.r2 > 0.99
    assert score.baseline_mae == pytest.approx(np.abs(price - price.mean()).mean())
    assert score.r2 == pytest.approx(1 - score.rmse**2 / price.var())
    with pytest.raises(NetspecError, match="give the same arrays again"):
        netspec.evaluate(names["run"])
    netspec.report(names["run"], "report.html")
    assert "Predicted against true" in Path("report.html").read_text()


def test_fine_tuning(cli):
    keras.utils.set_random_seed(0)
    body = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.Flatten()]
    model = keras.Sequential([keras.Input((8, 8, 1)), *body, keras.layers.Dense(100)])
    model.save("model.keras")
    for number, (pixels, label) in enumerate(zip(*bars(90), strict=True)):
        save(pixels, f"flowers/{'abc'[label]}/{number}.png")
    _, trained, _ = follow("Fine-tuning", cli)
    run = Run("run")
    assert (run.test_accuracy, run.record.settings) == (1, {"classes": "3"})
    assert "Starting afresh: dense1" in trained.stderr
    assert "finished already" in cli("train", "model.net", "--out", "run", "--resume").stderr

    # Adam's first step moves each weight by its rate.
    Path("adam.net").write_text(
        Path("model.net").read_text().rstrip("}\n") + "\ntrain(optimizer=adam)\n}"
    )
    once = netspec.train("adam.net", weights="model.weights.h5", data="flowers", lr=0.02, epochs=1)
    kernel, _, _, bias = load_model(once).get_weights()
    assert np.abs(kernel - model.get_weights()[0]).max() == pytest.approx(0.002, rel=0.02)
    assert np.abs(bias).max() == pytest.approx(0.02, rel=0.02)


def test_a_class_of_one_in_twenty_is_learned_and_the_headline_does_not_flatter(cli, random):
    y = (np.arange(1000) % 20 == 0) * 1
    x = random.normal(size=(1000, 4)) * 0.5 + y[:, None] * 0.8
    np.savez("rare.npz", x=x, y=y)
    Path("rare.net").write_text("net R { input(4); dense(2, act=softmax); train(lr=0.005) }")
    printed = cli("train", "rare.net", "--data", "rare.npz", "--out", "run").stdout
    assert re.search(r"Balanced accuracy: [89]\d.*commonest class would score 95\.00%", printed)
    found = json.loads(cli("evaluate", "run", "--format", "json").stdout)
    recalls = [each["recall"] for each in found["classes"]]
    assert found["balanced_accuracy"] == pytest.approx(np.mean(recalls))
