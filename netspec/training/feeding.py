"""Brings a part of the data to the device, many batches at a time."""

from collections.abc import Iterable, Iterator
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from netspec.analysis import Analysis
from netspec.data.parts import Part
from netspec.training.augmentation import Preparation
from netspec.training.engines import Batch, Engine, Tensor


class _Limits(NamedTuple):
    """For one call: long enough to hide its cost, short enough for progress and Ctrl-C."""

    steps: int
    macs: float
    values: float


_LIMITS = {"cpu": _Limits(256, 1e10, 2e6), "gpu": _Limits(1024, 4e12, 6e7)}
_RESIDENT_BYTES = 2**30


class Chunk(NamedTuple):
    batches: Batch
    """Stacked on a first axis of `Feed.length`, of which the first `steps` count."""
    first: int
    steps: int
    examples: int


class Feed:
    """Every chunk has one shape, so nothing is compiled twice.

    The last batch is filled up with examples from the start, which have no share in the loss.
    """

    def __init__(
        self, part: Part, batch: int, preparation: Preparation, analysis: Analysis, engine: Engine
    ) -> None:
        self._part, self.batch = part, batch
        self.steps = ceil(len(part) / batch)
        calls = ceil(self.steps / _steps_a_call(analysis, batch, engine.devices.kind))
        self.length = ceil(self.steps / calls)
        self._width = ceil(batch / engine.devices.replicas) * engine.devices.replicas
        self._preparation = preparation
        preparation.fit(*next(iter(part.batches(np.zeros(1, int), 1))))
        self._prepare = engine.compile(self._stacked)
        # Outside XLA, TensorFlow can pick bytes only on the host, and would copy the part there.
        self._pick = engine.compile(_rows, with_xla=True)
        self._resident = None
        if engine.devices.kind == "gpu" and part.arrays and _bytes(part) <= _RESIDENT_BYTES:
            self._resident = [list(map(ops.convert_to_tensor, side)) for side in part.arrays]

    def chunks(
        self, random: np.random.Generator | None = None, most_steps: int | None = None
    ) -> Iterator[Chunk]:
        """One pass, or the start of one: shuffled and augmented by `random`, or else in order."""
        steps = min(self.steps, most_steps or self.steps)
        calls, count = ceil(steps / self.length), len(self._part)
        places = np.arange(calls * self.length * self.batch).reshape(-1, self.batch)
        spare = ((0, 0), (0, self._width - self.batch))
        real = np.pad(places < min(count, steps * self.batch), spare)
        shares = (real / real.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)
        order = random.permutation(count) if random else np.arange(count)
        picks = order[np.pad(places, spare, "wrap") % count].astype(np.int32)
        seeds = random.integers(2**31, size=calls) if random else np.zeros(calls)
        for call, arrays in enumerate(self._examples(picks.reshape(calls, -1))):
            rows = slice(call * self.length, (call + 1) * self.length)
            seed = np.asarray(seeds[call], np.int32)
            draws = self._preparation.mixing.draws(
                np.random.default_rng(int(seed)), shares[rows].size
            )
            batches = self._prepare(arrays, shares[rows], seed, draws)
            examples = int(real[rows].sum())
            yield Chunk(batches, rows.start, min(self.length, steps - rows.start), examples)

    def _examples(self, picks: np.ndarray) -> Iterable[Any]:
        """The inputs and labels for each row of `picks`."""
        if self._resident:
            return (self._pick(self._resident, row) for row in picks)
        return self._part.batches(picks.ravel(), picks.shape[1])

    def _stacked(
        self, arrays: list[list[Tensor]], shares: Tensor, seed: Tensor, draws: Batch
    ) -> Batch:
        inputs, labels = ([ops.convert_to_tensor(each) for each in side] for side in arrays)
        draws = {key: ops.convert_to_tensor(each) for key, each in draws.items()}
        batches = {
            key: ops.reshape(each, (self.length, self._width, *each.shape[1:]))
            for key, each in self._preparation(inputs, labels, seed, draws).items()
        }
        return batches | {"share": ops.convert_to_tensor(shares)}


def inference_batch(analysis: Analysis, batch: int) -> int:
    """Without gradients, a small net can take more examples at once than it is trained on."""
    return max(batch, min(256, 2**22 // sum(row.neurons for row in analysis.rows)))


def _steps_a_call(analysis: Analysis, batch: int, device: str) -> int:
    graph, limits = analysis.graph, _LIMITS[device]
    ends = [*graph.inputs, *(graph.by_name[output.node] for output in graph.outputs)]
    by_size = limits.values / (batch * sum(prod(node.shape) for node in ends))
    by_work = limits.macs / (batch * max(1, analysis.totals.macs))
    return max(1, int(min(limits.steps, by_size, by_work)))


def _rows(arrays: list[list[Tensor]], picks: Tensor) -> list[list[Tensor]]:
    return [[ops.take(each, picks, axis=0) for each in side] for side in arrays]


def _bytes(part: Part) -> int:
    return sum(array.nbytes for side in part.arrays or () for array in side)
