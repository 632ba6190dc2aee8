"""Small nets of kinds that other tools get wrong, with values worked out from the definitions."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import netspec
from netspec.training.model import build_model
from tests.codegen.agreement import as_arrays, assert_same_figures
from tests.support import net

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_case_builds_to_its_figures_and_values(case):
    graph = net(case["body"])
    model, analysis = build_model(graph), netspec.analyze(graph)
    assert_same_figures(graph, model)
    assert analysis.totals._asdict().items() >= case.get("totals", {}).items()
    if "shape" in case:
        assert model.output.shape == (None, *case["shape"])
    if "field" in case:
        assert analysis.rows[-1].receptive_field == tuple(case["field"])
    if "input" in case:
        x = np.reshape(case["input"], (1, *graph.inputs[0].shape)).astype("float32")
        np.testing.assert_allclose(as_arrays(model(x))[0].ravel(), case["output"], rtol=1e-6)
