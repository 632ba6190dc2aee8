import json

import pytest

from netspec.inference.export.measuring import Export
from netspec.runs.results import Evaluation
from netspec.tasks.scores import Score
from netspec.views.text.export_results import export_json, export_text
from netspec.views.text.run_results import evaluation_json, evaluation_text


@pytest.mark.parametrize(
    ("left_out", "second_line"),
    [
        (0, "Test accuracy: 50.00%"),
        (1, "1 example that the model has seen is left out"),
        (1200, "1,200 examples that the model has seen are left out"),
    ],
)
def test_examples_that_are_left_out_are_counted(left_out, second_line):
    score = {"output": "out", "kind": "classes", "loss": 1, "accuracy": 0.5}
    evaluation = Evaluation(data="d", examples=4, outputs=[score], left_out=left_out)
    assert evaluation_text(evaluation).split("\n")[:2] == ["4 examples of d", second_line]
    assert json.loads(evaluation_json(evaluation))["left_out"] == left_out


def test_an_export_that_has_lost_its_foreground_shows_it():
    common = {"output": "out", "kind": "classes", "loss": 1, "by_position": True}
    blind, exact = (
        Score(**common, class_names=("0", "1"), accuracy=accuracy, confusion=((98, 0), found))
        for accuracy, found in ((0.98, (2, 0)), (1, (0, 2)))
    )
    export = Export("a.tflite", "LiteRT", "int8", 1, 1, 1, blind, exact, 1, 1, "a.json", ())
    lines, figures = export_text(export).splitlines(), json.loads(export_json(export))
    assert (lines[3], *lines[5:7]) == (
        "Test mean IoU: 49.00%",
        "In Keras:",
        "  Test mean IoU: 100.00%",
    )
    assert (figures["accuracy"], figures["mean_iou"], figures["source_mean_iou"]) == (0.98, 0.49, 1)
