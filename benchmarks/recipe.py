"""The default recipe beside `optimizer=adam`, each with its own defaults. Nothing is timed."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from tempfile import mkdtemp

import netspec
from benchmarks.cases import CHECKED_ON, CHOSEN_ON, SPEC, Case
from benchmarks.measuring import Finding
from netspec.runs.folder import Run


def recipe(folder: Path, rounds: int) -> Iterator[Finding]:
    """Each round has its own seed."""
    for name, case in (CHOSEN_ON | CHECKED_ON).items():
        weights = case.after and _trained(case.after, folder, "adam", 0, None)
        ours, adams = (
            [_error(_trained(case, folder, optimizer, seed, weights)) for seed in range(rounds)]
            for optimizer in ("muon", "adam")
        )
        measured = " / ".join(f"{mean(e):.3g} ({min(e):.3g}–{max(e):.3g})" for e in (ours, adams))
        yield Finding(f"Test error: {name}", measured, "≤ Adam's", mean(ours) <= max(adams))


def _trained(case: Case, folder: Path, optimizer: str, seed: int, weights: Run | None) -> Run:
    graph = netspec.load(SPEC, **case.settings, optimizer=optimizer)
    start = {"weights": weights, "fresh": graph.outputs[0].node} if weights else {}
    run = netspec.train(graph, data=case.arrays(), seed=seed, out=mkdtemp(dir=folder), **start)
    assert run
    return run


def _error(run: Run) -> float:
    """In percent, of the accuracy or the mean IoU; for a regression, the mean absolute error."""
    score = run.evaluation.main
    return score.mae or 100 * (1 - (score.mean_iou or score.accuracy or 0))
