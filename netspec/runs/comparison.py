"""Several runs side by side."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from netspec.analysis import Analysis
from netspec.diagnostics import SpecError
from netspec.elaborate import Template
from netspec.runs.folder import Run

_OPTIONS = {"label_column", "group_column", "window_step", "weights", "fresh", "freeze"}
_TIMES = {"epochs", "training_seconds", "images_per_second", "device_name", "precision"}


class Side(NamedTuple):
    """One run. A figure that it lacks is None; an unfinished run has no test scores."""

    run: str
    net: str
    finished: bool
    settings: dict[str, str]
    """Every parameter of its net, as an expression."""
    recipe: dict[str, Any]
    """With the data, and the options of `train` that no recipe has."""
    cost: dict[str, int | None]
    time: dict[str, Any]
    scores: dict[str, float | None]


class Comparison:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = tuple(map(_side, runs))
        self.differences = {
            group: _differing([getattr(side, group) for side in self.runs])
            for group in ("settings", "recipe")
        }
        """The names of the `settings`, and of the keys of the `recipe`, that are not the same."""
        self.same_test = all(_test_alike(runs[0], run) for run in runs[1:])
        """Whether all were tested on the same examples, so that their scores compare."""

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(side.run for side in self.runs)}>"


def _side(run: Run) -> Side:
    record, analysis = run.record, Analysis(run.graph)
    cost = {"params": analysis.totals.params, "macs": analysis.totals.macs}
    device: dict[str, int | None] = {"ram": None, "flash": None}
    with suppress(SpecError):
        device = {"ram": analysis.footprint.ram, "flash": analysis.footprint.flash}
    recipe = record.recipe | record.options.model_dump(mode="json", include=_OPTIONS)
    recipe |= {"data": record.data, "examples": record.examples["train"]}
    return Side(
        str(run.folder),
        record.net,
        run.finished,
        _parameters(run),
        recipe,
        cost | device,
        *_results(run),
    )


def _parameters(run: Run) -> dict[str, str]:
    defaults = {
        name.name: " ".join(default.span.text.split())
        for _, name, default in Template.of(run.graph).net.parameters
        if default
    }
    return defaults | run.record.settings


def _results(run: Run) -> tuple[dict[str, Any], dict[str, float | None]]:
    if not run.finished:
        history = run.history
        seconds = round(sum(each.seconds for each in history), 3)
        scores = history[-1].model_dump(include={"val_accuracy", "val_loss"}) if history else {}
        return {"epochs": len(history), "training_seconds": seconds}, scores
    metrics, main = run.metrics, run.evaluation.main
    scores = {name: value for name, value in metrics if name.startswith(("val_", "test_"))}
    scores |= {f"test_{name}": getattr(main, name) for name in ("mae", "r2")}
    scores["test_mean_f1"] = main.mean_f1 if main.counts else None
    return metrics.model_dump(include=_TIMES), scores


def _differing(groups: Sequence[dict[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for group in groups for name in group)
    return [n for n in names if any(group.get(n) != groups[0].get(n) for group in groups)]


def _test_alike(one: Run, other: Run) -> bool:
    if min(one.record.format, other.record.format) == 1:  # which kept no list of its examples
        facts = [(r.record.data, r.record.examples, r.recipe.seed) for r in (one, other)]
        return facts[0] == facts[1]
    return np.array_equal(np.sort(one.ledger.tested), np.sort(other.ledger.tested))
