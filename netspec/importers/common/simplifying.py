"""Folds steps into their neighbours, as a person would write them. Every fold is exact."""

from collections.abc import Callable, Hashable, Sequence

from netspec.importers.common.padding import plainest, with_cuts, with_zeros
from netspec.importers.common.steps import Array, Bias, Penalty, Step, decimal
from netspec.ir.layers import (
    Activation,
    Add,
    Crop,
    Deconv,
    Layer,
    MaxPool,
    Pad,
    Regularized,
    Rescale,
)
from netspec.ir.layers.arguments import LINEAR
from netspec.ir.layers.normalization import ChannelAffine


def simplify(steps: Sequence[Step], ends: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """The steps that are left, in order, and those among them that give the outputs."""
    net = _Net(steps, ends)
    net.fold_arithmetic()
    net.fold_padding()
    for join in (_cropped, _activated, _penalized):
        net.fold_readers(join)
    net.put_shortcuts_last()
    for group in net.groups():
        if layer := _agreed(group, _canonical):
            _set_layer(group, layer)
    return net.steps, net.ends


class _Net:
    def __init__(self, steps: Sequence[Step], ends: Sequence[Step]) -> None:
        self.steps, self.ends = list(steps), list(ends)
        self._folded: dict[Step, Step] = {}
        self.tidy()

    def tidy(self) -> None:
        """Lead around the steps that were folded away, and drop what nothing reads."""
        self.ends = [self._folded.get(step, step) for step in self.ends]
        self._readers: dict[Step, list[Step]] = {step: [] for step in self.ends}
        for step in reversed(self.steps):
            if step in self._readers:
                step.inputs = [self._folded.get(each, each) for each in step.inputs]
                for each in step.inputs:
                    self._readers.setdefault(each, []).append(step)
        self.steps = [step for step in self.steps if step in self._readers]
        self._outputs = set(self.ends)

    def groups(self) -> list[list[Step]]:
        """Steps that share weights must stay alike, so they are folded together or not at all."""
        groups: dict[Hashable, list[Step]] = {}
        for step in self.steps:
            groups.setdefault((step.key, step.layer) if step.key else step, []).append(step)
        return list(groups.values())

    def _only_reader(self, step: Step) -> Step | None:
        readers = self._readers.get(step, [])
        return readers[0] if len(readers) == 1 and step not in self._outputs else None

    def fold_arithmetic(self) -> None:
        for step in self.steps:
            if step in self._folded:
                continue
            last = step
            while (reader := self._only_reader(last)) and _absorb(step, reader):
                self._folded[reader], last = step, reader
                step.result_of = reader.result_of
            if isinstance(step.layer, Bias) and step.weights:
                step.layer = Rescale(factor=1, offset=[decimal(n) for n in step.weights()["bias"]])
                step.weights = step.key = None
        self.tidy()

    def fold_padding(self) -> None:
        for group in self.groups():
            if layer := _agreed(group, _padded):
                _set_layer(group, layer)
                for step in group:
                    step.inputs = list(step.inputs[0].inputs)
        self.tidy()

    def put_shortcuts_last(self) -> None:
        """x + f(x) as f(x) + x, which is how `residual` has it."""
        for step in self.steps:
            if isinstance(step.layer, Add) and len(step.inputs) == 2:
                first, second = map(self._only_reader, step.inputs)
                if second and not first:
                    step.inputs.reverse()

    def fold_readers(self, join: Callable[[Step, Layer], Layer | None]) -> None:
        """Let a step take in its only reader, where `join` has one layer for the two."""

        def joined(step: Step) -> Layer | None:
            reader = self._only_reader(step)
            return join(step, reader.layer) if reader else None

        for group in self.groups():
            if layer := _agreed(group, joined):
                for step in group:
                    (reader,) = self._readers[step]
                    step.layer, step.shape, self._folded[reader] = layer, reader.shape, step
                    step.result_of = reader.result_of
        self.tidy()


def _cropped(step: Step, reader: Layer) -> Layer | None:
    if not (isinstance(step.layer, Deconv) and isinstance(reader, Crop)):
        return None
    shape = step.inputs[0].shape
    axes = zip(step.layer.spread(shape), reader.sides(step.shape), strict=True)
    return with_cuts(step.layer, shape, [(a.before + b, a.after + e) for a, (b, e) in axes])


def _activated(step: Step, reader: Layer) -> Layer | None:
    if isinstance(reader, Activation) and step.layer.__dict__.get("act") == LINEAR:
        return step.layer.model_copy(update={"act": reader.activation})
    return None


def _penalized(step: Step, reader: Layer) -> Layer | None:
    layer = step.layer
    if isinstance(reader, Penalty) and isinstance(layer, Regularized):
        return layer.model_copy(update={"activity_l1": reader.l1, "activity_l2": reader.l2})
    return None


def _padded(step: Step) -> Layer | None:
    if not (step.inputs and isinstance(zeros := step.inputs[0].layer, Pad)):
        return None
    source = step.inputs[0].inputs[0]
    # Max pooling never sees its padding. That is as good as repeating the edge, and as zeros if
    # no value is below 0.
    if isinstance(step.layer, MaxPool) and zeros.mode == "edge":
        zeros = zeros.model_copy(update={"mode": "zeros"})
    elif isinstance(step.layer, MaxPool) and not source.layer.never_negative:
        return None
    return with_zeros(step.layer, zeros, source.shape)


def _canonical(step: Step) -> Layer:
    shape = (step.inputs or [step])[0].shape
    return plainest(step.layer, shape).canonical(shape)


def _agreed(group: list[Step], proposal: Callable[[Step], Layer | None]) -> Layer | None:
    layers = set(map(proposal, group))
    return layers.pop() if len(layers) == 1 else None


def _set_layer(group: list[Step], layer: Layer) -> None:
    for step in group:
        step.layer = layer


def _absorb(step: Step, reader: Step) -> bool:
    """Take a learned offset into a bias, or a learned factor into a normalization's own."""
    layer, own, extra = step.layer, step.weights, reader.weights
    if not (own and extra and reader.arithmetic and layer.activation == LINEAR):
        return False
    if not vars(layer).get("per_channel", True):
        return False
    shifts = isinstance(reader.layer, Bias)
    if shifts and "bias" in layer.__dict__:
        step.layer = layer.model_copy(update={"bias": True})
    effects = {each.effect: each.name for each in step.declared if each.effect}
    scalable = isinstance(layer, ChannelAffine) and "scales" in effects
    if not ("shifts" in effects if shifts else scalable):
        return False

    def weights() -> dict[str, Array]:
        arrays = own()
        if shifts:
            return arrays | {effects["shifts"]: arrays.get(effects["shifts"], 0) + extra()["bias"]}
        factor = extra()["factor"]
        return arrays | {name: arrays[name] * factor for name in effects.values()}

    step.take_weights(weights)
    step.key = step.key and reader.key and (step.key, reader.key)
    return True
