"""Which candidate gets the next trial."""

from collections.abc import Collection, Mapping

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from netspec.data.examples import Array
from netspec.ir.values import expression
from netspec.searching.rounds import Job
from netspec.searching.space import Candidate, Listing, Settings

# Until so many have scores, there is too little to model.
_SPREAD_OUT = 8
_JITTER = 0.05


class Chooser:
    """First the spec's own defaults. Then large candidates that differ from those tried, as the
    best of a family usually fills its budget. Then the nearest to what Optuna's TPE proposes."""

    def __init__(self, listing: Listing, defaults: Settings, seed: int) -> None:
        self.candidates, self._seed = listing.candidates, seed
        self.keys = [Job(0, each.settings).key for each in self.candidates]
        self._default = Job(0, defaults).key
        self._ranks: dict[str, dict[str, int]] = {}
        self._axes: dict[str, BaseDistribution] = {}
        for name, values in listing.choices.items():
            numbers = [each for each in values if isinstance(each, int | float)]
            is_ordered = len(numbers) == len(values)
            ordered = sorted(numbers) if is_ordered else values
            self._ranks[name] = {expression(each): rank for rank, each in enumerate(ordered)}
            self._axes[name] = (
                IntDistribution(0, len(values) - 1)
                if is_ordered
                else CategoricalDistribution(range(len(values)))
            )
        self._places = np.array([self._place(each.settings) for each in self.candidates])
        costs = np.array([(each.macs, each.params) for each in self.candidates], float)
        self._macs = costs[:, 0]
        jitter = np.random.default_rng(seed).normal(0, _JITTER, len(costs))
        self._promise = np.log1p(costs) @ (2 / 3, 1 / 3) + jitter

    def next(
        self,
        taken: Collection[str],
        scored: Mapping[str, tuple[Settings, float]] = {},
        most_macs: float = np.inf,
    ) -> Candidate | None:
        """None if all are `taken`. Both are by key, and a greater score is better."""
        is_free = np.array([key not in taken for key in self.keys])
        is_free &= self._macs <= max(most_macs, self._macs.min())
        if not is_free.any():
            return None
        if self._default in self.keys and is_free[place := self.keys.index(self._default)]:
            return self.candidates[place]
        appeal = self._promise.copy()
        if len(scored) >= _SPREAD_OUT:
            appeal -= 4 * self._distances(self._proposal(scored.values(), len(taken)))
        elif tried := [place for place, key in enumerate(self.keys) if key in taken]:
            appeal += np.min([self._distances(self._places[each]) for each in tried], axis=0)
        return self.candidates[int(np.where(is_free, appeal, -np.inf).argmax())]

    def _place(self, settings: Settings) -> list[int]:
        return [ranks[expression(settings[name])] for name, ranks in self._ranks.items()]

    def _distances(self, place: Array) -> Array:
        """Of each candidate from a place: 1 if they are as unlike as can be in every parameter."""
        spans = [
            max(1, axis.high) if isinstance(axis, IntDistribution) else 1
            for axis in self._axes.values()
        ]
        distances: Array = np.minimum(1, np.abs(self._places - place) / spans).mean(axis=1)
        return distances

    def _proposal(self, scored: Collection[tuple[Settings, float]], turn: int) -> Array:
        """From a study of one round alone, since scores of unlike rounds do not compare."""
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=self._seed + turn)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        for settings, score in scored:
            place = dict(zip(self._axes, self._place(settings), strict=True))
            study.add_trial(
                optuna.create_trial(params=place, distributions=self._axes, value=score)
            )
        proposed = study.ask(self._axes).params
        return np.array([proposed[name] for name in self._axes])
