"""Attention as a step, which takes in the dense layers around it once their readers are known."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from netspec.importers.common.arranging import Arranger, Indexed
from netspec.importers.common.builder import Builder
from netspec.importers.common.steps import Array, Fragment, Step
from netspec.importers.torch.attention import Core, Part
from netspec.importers.torch.cells import each_once
from netspec.importers.torch.constants import holding
from netspec.ir.layers import Attention, BatchNorm, Concat, Conv, Dense


class Projections:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._cores: dict[Step, Core] = {}
        self._orders: dict[Step, Array] = {}
        """For each step that picks channels of its input, which ones."""
        self._readers: dict[Step, set[Step | None]] = defaultdict(set)
        self._keys: Counter[object] = Counter()

    def add(self, core: Core) -> Step:
        query, *others = core.parts
        together = all(each.step is query.step for each in others)
        inputs = [*map(self._pick, [core.parts] if together else [[query], others])]
        table = core.table
        step = self._builder.add(
            holding(
                self._builder, Attention(**core.arguments, project=False), [table] if table else []
            ),
            *inputs,
            weights=table and (lambda: {"table": table.load()}),
            key=table and table.name,
        )
        self._cores[step] = core
        return step

    def _pick(self, parts: Sequence[Part]) -> Step:
        steps = list(dict.fromkeys(part.step for part in parts))
        starts = dict(zip(steps, np.cumsum([0, *(each.shape[-1] for each in steps)]), strict=False))
        order = np.concatenate([starts[part.step] + part.channels.ravel() for part in parts])
        step = self._builder.add(Concat(), *steps) if steps[1:] else steps[0]
        if np.array_equal(order, np.arange(step.shape[-1])):
            return step
        shape = (*step.shape[:-1], len(order))
        step = self._builder.add(Fragment(op="a choice of channels", shape=shape), step)
        self._orders[step] = order
        return step

    def finish(self, ends: Sequence[Step]) -> None:
        waiting: list[tuple[Step, Step | None]] = [(end, None) for end in ends]
        while waiting:
            step, reader = waiting.pop()
            if step not in self._readers:
                waiting += [(each, step) for each in step.inputs]
                self._keys[step.key] += 1
            self._readers[step].add(reader)
        for step, core in self._cores.items():
            if step in self._readers and not self._fuse(step, core):
                step.inputs = [self._spelled_out(self._reordered(each)) for each in step.inputs]

    def _fuse(self, step: Step, core: Core) -> bool:
        """The dense layer after it becomes all of it, if no weight is lost or repeated that way."""
        last, *others = self._readers[step]
        (query, key, value), sources = core.parts, {part.step for part in core.parts}
        if others or not last or any(type(each.layer) is not Dense for each in (last, *sources)):
            return False
        between = {step, *step.inputs} - sources
        between |= {each for pick in between & {*self._orders} for each in pick.inputs} - sources
        for source in sources:
            taken = [part.channels.ravel() for part in core.parts if part.step is source]
            if self._readers[source] - between or not each_once(
                np.concatenate(taken), source.shape[-1]
            ):
                return False
        biases = {each.layer.__dict__["bias"] for each in sources}
        keys = tuple(
            each.key for each in (step, last, query.step, key.step, value.step) if each.key
        )
        if key.step.inputs != value.step.inputs or len(biases) > 1:
            return False
        if len({each.layer.is_frozen for each in (step, last, *sources) if each.weights}) > 1:
            return False
        if len({self._keys[each] for each in keys}) > 1:  # some are shared with other layers
            return False
        output = last.weights

        def weights() -> dict[str, Array]:
            assert output
            arrays, read = output(), {each: each.weights() for each in sources if each.weights}
            for name, part in zip(("query", "key", "value"), core.parts, strict=True):
                rows = part.channels.ravel()
                arrays |= {f"{name}_{kind}": each[rows] for kind, each in read[part.step].items()}
            return arrays | ({"table": core.table.load()} if core.table else {})

        last.layer = Attention(
            **core.arguments,
            units=last.shape[-1],
            frozen=last.layer.is_frozen,
            qkv_bias=biases.pop(),
            bias=last.layer.__dict__["bias"],
        )
        last.inputs = list(dict.fromkeys([*query.step.inputs, *key.step.inputs]))
        last.name, last.key = step.name.rpartition(".")[0] or "attention", keys
        last.modules = step.modules
        last.take_weights(weights)
        return True

    def _reordered(self, pick: Step) -> Step:
        """The layer that makes the channels can as well make them in the order that is needed."""
        if pick not in self._orders:
            return pick
        order, chain = self._orders[pick], [pick, pick.inputs[0]]
        while isinstance(chain[-1].layer, BatchNorm):
            chain += chain[-1].inputs
        maker = chain[-1].layer
        if not (
            each_once(order, chain[1].shape[-1])
            and (type(maker) is Dense or (type(maker) is Conv and maker.groups == 1))
            and all(self._readers[step] == {reader} for reader, step in pairwise(chain))
            and all(self._keys[step.key] == 1 for step in chain if step.key)
        ):
            return pick
        for step in chain:
            _reorder(step, order)
        return chain[1]

    def _spelled_out(self, pick: Step) -> Step:
        if pick not in self._orders:
            return pick
        source = Indexed.of(pick.inputs[0])
        with self._builder.ahead_of(pick):
            return Arranger(self._builder).step(
                source._replace(index=source.index[..., self._orders[pick]])
            )


def _reorder(step: Step, order: Array) -> None:
    if read := step.weights:
        step.take_weights(lambda: {name: each[order] for name, each in read().items()})
