from xml.etree import ElementTree

import pytest
from PIL import Image

from netspec.runs.results import Epoch
from netspec.views.drawing.curves import Axis, charts, picture, plot_curves
from tests.views.drawing.geometry import SVG

NAN = float("nan")


def history(**columns):
    rest = {"lr": 1, "seconds": 1, "images_per_second": 1}
    return [
        Epoch(epoch=epoch, **dict(zip(columns, row, strict=True)), **rest)
        for epoch, row in enumerate(zip(*columns.values(), strict=True), 1)
    ]


def test_curves_leave_out_what_was_not_measured():
    (loss,) = charts(history(loss=[2, NAN]))
    assert loss.series == {"training": [(1, 2)]}
    assert Axis.around([3, 47]).ticks == [0, 10, 20, 30, 40, 50]


def test_large_ticks_are_written_short():
    svg = ElementTree.fromstring(picture(*charts(history(loss=[250_000, 0]))).svg)
    assert {"0", "50K", "250K"} <= {text.text for text in svg.iter(f"{SVG}text")}


def test_a_point_lies_at_the_labels_of_its_epoch_and_value():
    svg = ElementTree.fromstring(picture(*charts(history(loss=[50, 20, 0]))).svg)
    labels = {text.text: text for text in svg.iter(f"{SVG}text")}
    dot = [*svg.iter(f"{SVG}circle")][1]
    assert dot.findtext(f"{SVG}title") == "epoch 2: 20"
    assert dot.get("cx") == labels["2"].get("x")
    assert float(dot.get("cy")) == pytest.approx(float(labels["20"].get("y")), abs=4)


@pytest.mark.parametrize(
    ("columns", "colours"),
    [
        ({"loss": [2, 1], "val_loss": [3, 2], "accuracy": [0.1, 0.5]}, [True, True]),
        ({"loss": [0]}, [True, False]),
        ({"loss": [NAN]}, [False, False]),
    ],
)
def test_the_file_shows_each_part_in_its_colour(tmp_path, columns, colours):
    plot_curves(history(**columns), tmp_path / "curves.png")
    with Image.open(tmp_path / "curves.png") as image:
        found = {colour for _, colour in image.convert("RGB").getcolors(1 << 24)}
    assert [(0x1F, 0x5F, 0xB0) in found, (0xA8, 0x54, 0x0A) in found] == colours
