"""One training in a fresh process, by netspec or by a peer's script."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import NETSPEC, PEERS, process
from netspec.runs.folder import Run

_ON_CPU = {"CUDA_VISIBLE_DEVICES": "", "KERAS_BACKEND": "tensorflow"}


class Trained(NamedTuple):
    seconds: float
    """Of the whole process."""
    training_seconds: float
    rate: float
    accuracy: float
    precision: str
    examples_seen: int = 0


def by_netspec(*arguments: object, **environment: str) -> Trained:
    with tempfile.TemporaryDirectory() as out:
        run = process(NETSPEC, "train", *arguments, "--out", out, **_ON_CPU | environment)
        finished = Run(Path(out))
        seen = len(finished.history) * finished.record.examples["train"]
        trained = _trained(run.seconds, Path(out, "metrics.json").read_text())
        return trained._replace(examples_seen=seen)


def by_peer(script: str, *arguments: object, **environment: str) -> Trained:
    run = process(sys.executable, PEERS / f"{script}.py", *arguments, **_ON_CPU | environment)
    return _trained(run.seconds, run.output)


def _trained(seconds: float, report: str) -> Trained:
    metrics = json.loads(report)
    figures = (metrics[name] for name in ("training_seconds", "images_per_second", "test_accuracy"))
    return Trained(seconds, *figures, metrics.get("precision", "float32"))
