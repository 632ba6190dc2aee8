"""Run folders that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import netspec
from netspec import DataError
from netspec.runs.folder import Options, Run
from netspec.training.planning import plan_run

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.integers(0, 256, (100, 12), np.uint8), RANDOM.integers(0, 2, 100)
# What that release's unbroken run gave. It divided these signals by 255.
LOSSES = [0.8121041434151786, 0.6599665323893229, 0.6682649158296131]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Stopped after one epoch, and finished now. Its data has 30 examples twice."""
    root = tmp_path_factory.mktemp("old")
    shutil.copytree(Path(__file__).with_name("format-1-unfinished"), root / "run")
    np.savez(root / "noise.npz", x=np.concatenate([X, X[:30]]), y=np.concatenate([Y, Y[:30]]))
    spec = root / "run/spec/noise.net"
    return netspec.train(spec, data=root / "noise.npz", out=root / "run", resume=True)


def test_it_resumes_as_it_would_have_but_scores_nothing_that_it_trained_on(run):
    np.testing.assert_allclose([epoch.loss for epoch in run.history], LOSSES, rtol=1e-4)
    assert run.record.format == 1
    assert run.evaluation.left_out == 13 - run.evaluation.examples > 0
    assert netspec.evaluate(run).main.confusion == run.evaluation.main.confusion


def test_it_does_not_leak_into_a_changed_copy_or_a_later_run(run, tmp_path):
    np.savez(tmp_path / "copy.npz", x=X[::-1], y=Y[::-1])
    assert netspec.evaluate(run, data=tmp_path / "copy.npz").examples <= run.evaluation.examples
    options = Options(data=str(tmp_path / "copy.npz"), weights=str(run.folder), seed=5)
    data = plan_run(run.graph, options, None).data
    assert len(data.train) > 80
    assert data.train.arrays[0][0].dtype == np.uint8


def test_without_its_data_it_refuses_what_may_be_a_copy(run, tmp_path):
    moved = Path(shutil.copytree(run.folder, tmp_path / "run"))
    record = moved / "run.json"
    record.write_text(record.read_text().replace("noise.npz", "gone.npz"))
    np.savez(tmp_path / "copy.npz", x=X, y=Y)
    with pytest.raises(DataError, match="may hold examples that the run"):
        netspec.evaluate(Run(moved), data=tmp_path / "copy.npz")
    assert netspec.evaluate(moved, data=tmp_path / "copy.npz", unseen=True).examples == len(X)
    np.savez(tmp_path / "few.npz", x=X[:9], y=Y[:9])
    events = []
    netspec.evaluate(moved, data=tmp_path / "few.npz", progress=events.append)
    assert "cannot tell what it was trained on" in str(events)
    assert netspec.evaluate(moved, data=run.record.data).examples == run.evaluation.examples


def test_without_the_run_that_it_started_from_it_refuses(run, tmp_path):
    moved = Path(shutil.copytree(run.folder, tmp_path / "run"))
    fields = json.loads((moved / "run.json").read_text())
    fields["options"]["weights"] = str(tmp_path / "parent")
    (moved / "run.json").write_text(json.dumps(fields))
    with pytest.raises(DataError, match="the run that it started from is no longer at"):
        netspec.evaluate(moved)
    with pytest.raises(DataError, match="may hold examples"):
        plan_run(run.graph, Options(data=run.record.data, weights=str(moved)), None)
