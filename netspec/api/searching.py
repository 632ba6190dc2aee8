"""Searching a net's settings: listing those that fit, and training them to find the best."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from netspec.api.specs import Spec, template_of
from netspec.diagnostics import TrainingError
from netspec.extras import require
from netspec.ir.graph import Graph
from netspec.ir.values import expression, expressions
from netspec.searching.schedule import Clock, seconds_of
from netspec.searching.space import SAMPLE, Listing, Space

if TYPE_CHECKING:
    from netspec.api.devices import Location
    from netspec.data.readers.arrays import Arrays
    from netspec.searching.results import Search
    from netspec.training.events import Listener

Over = Mapping[str, str | Iterable[object]]
"""By parameter: its choices, or an expression for their list."""


def candidates(
    spec: Spec, /, *, over: Over | None = None, sample: int = SAMPLE, seed: int = 0
) -> Listing:
    """The settings that keep the spec's budgets, with their figures. It loads no framework.

    Of a larger space than `sample`, so many settings are drawn by `seed`. To hold a parameter
    still, pass what `load` gives. Raises SpecError.
    """
    _check_counts(sample=sample)
    return space_of(spec, {}, over).listing(sample, seed)


def search(
    spec: Spec | Space,
    /,
    *,
    over: Over | None = None,
    data: Location | Arrays | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    window_step: int | None = None,
    time: float | str | None = None,
    trials: int | None = None,
    epochs: int | None = None,
    out: Location | None = None,
    storage: str | None = None,
    sample: int = SAMPLE,
    seed: int | None = None,
    precision: str = "auto",
    device: str = "auto",
    progress: Listener | None = None,
    own_process: bool = False,
) -> Search:
    """Train the candidates briefly, the better ones for longer, and the best as a whole run.

    `time` is in seconds, or a text such as `"10m"`; `trials` is the most candidates to try, and
    `epochs` the most for the winner. The same call goes on with a search that was broken off.
    With the URL of a `storage`, several processes share it. The rest is as for `train`.
    """
    clock = Clock(None if time is None else seconds_of(time))
    _check_counts(trials=trials, sample=sample, window_step=window_step)
    if time is None and trials is None:
        help = "pass --time 10m or --trials 20; or --no-train, to list the candidates"
        raise TrainingError("a search that trains needs a limit", help=help)
    space = spec if isinstance(spec, Space) else space_of(spec, {}, over)
    require("search", "a search that trains", "optuna")
    from netspec.api.devices import unheard
    from netspec.api.search_session import Wishes, conduct

    options = {
        "label_column": label_column,
        "group_column": group_column,
        "window_step": window_step,
        "epochs": epochs,
        "seed": seed,
    }
    wishes = Wishes(data, options, trials, out, storage, sample, precision, device, own_process)
    return conduct(space, wishes, clock, progress or unheard)


def space_of(spec: Spec, settings: Mapping[str, object], over: Over | None) -> Space:
    lists = {
        name: each if isinstance(each, str) else f"[{', '.join(map(expression, each))}]"
        for name, each in (over or {}).items()
    }
    fixed = (spec.settings if isinstance(spec, Graph) else {}) | expressions(settings)
    return Space(template_of(spec), fixed, lists)


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise TrainingError(f"`{name}` must be at least 1, not {count}")
