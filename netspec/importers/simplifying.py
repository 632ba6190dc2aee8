"""Folds steps into their neighbours, as a person would write them. Every fold is exact."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from netspec.importers.steps import Array, Fragment, Step, decimal
from netspec.layers import (
    Activation,
    AvgPool,
    BatchNorm,
    Conv,
    Deconv,
    Dense,
    Depthwise,
    Filter,
    GroupNorm,
    Input,
    Layer,
    LayerNorm,
    MaxPool,
    Pad,
    Rescale,
    Scale,
)
from netspec.layers.arguments import LINEAR
from netspec.shapes import ShapeError, shortest

_NEVER_NEGATIVE = ("relu", "relu6", "sigmoid", "hard_sigmoid", "softmax")
_BIAS = Fragment(op="Bias")


def simplify(steps: Sequence[Step], ends: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """The steps that are left, in order, and those among them that give the outputs."""
    net = _Net(steps, ends)
    for fold in (net.fold_arithmetic, net.fold_padding, net.fold_activations):
        fold()
        net.tidy()
    for group in net.groups():
        layers = {step.layer.canonical((step.inputs or [step])[0].shape) for step in group}
        # One layer on inputs of several sizes stays as it is, if they would respell it apart.
        if len(layers) == 1:
            _set_layer(group, layers.pop())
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
        self.steps = [s for s in self.steps if s in self._readers or isinstance(s.layer, Input)]
        self._outputs = Counter(self.ends)

    def groups(self) -> list[list[Step]]:
        """Steps that share weights must stay alike, so they are folded together or not at all."""
        groups: dict[Hashable, list[Step]] = {}
        for step in self.steps:
            groups.setdefault((step.key, step.layer) if step.key else step, []).append(step)
        return list(groups.values())

    def _only_reader(self, step: Step) -> Step | None:
        readers = self._readers.get(step, [])
        return readers[0] if len(readers) == 1 and not self._outputs[step] else None

    def fold_arithmetic(self) -> None:
        for step in self.steps:
            if step in self._folded:
                continue
            last = step
            while (reader := self._only_reader(last)) and _absorb(step, reader):
                self._folded[reader], last = step, reader
            if step.layer == _BIAS and step.weights:
                step.layer = Rescale(factor=1, offset=[decimal(n) for n in step.weights()[0]])
                step.weights = step.key = None

    def fold_padding(self) -> None:
        for group in self.groups():
            if layer := _agreed(group, _padded):
                _set_layer(group, layer)
                for step in group:
                    step.inputs = list(step.inputs[0].inputs)

    def fold_activations(self) -> None:
        for group in self.groups():
            if layer := _agreed(group, self._activated):
                _set_layer(group, layer)
                self._folded |= {self._readers[step][0]: step for step in group}

    def _activated(self, step: Step) -> Layer | None:
        reader = self._only_reader(step)
        if reader and isinstance(reader.layer, Activation) and _has_open_act(step.layer):
            return step.layer.model_copy(update={"act": reader.layer.activation})
        return None


def _has_open_act(layer: Layer) -> bool:
    return bool(layer.__dict__.get("act") == LINEAR)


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
    is_bias = reader.layer == _BIAS
    if isinstance(layer, BatchNorm | GroupNorm | LayerNorm):

        def weights() -> list[Array]:
            (gamma, beta, *statistics), (numbers,) = own(), extra()
            folded = [gamma, beta + numbers] if is_bias else [gamma * numbers, beta * numbers]
            return folded + statistics

    elif is_bias and isinstance(layer, Conv | Deconv | Dense | Depthwise | Scale):
        step.layer = layer.model_copy(update={"bias": True})

        def weights() -> list[Array]:
            kernel, *bias = own()
            return [kernel, sum(bias, extra()[0])]

    else:
        return False
    step.weights, step.key = weights, step.key and reader.key and (step.key, reader.key)
    return True


def _padded(step: Step) -> Layer | None:
    """The step's layer with the zeros before it as its own padding, if that is the same."""
    layer = step.layer
    if not isinstance(layer, Conv | Depthwise | Filter | MaxPool | AvgPool):
        return None
    zeros = step.inputs[0]
    if not isinstance(zeros.layer, Pad):
        return None
    source, axes = zeros.inputs[0], layer.window(zeros.shape)
    sides = [
        (axis.before + before, axis.after + after)
        for axis, (before, after) in zip(axes, zeros.layer.sides(source.shape), strict=True)
    ]
    update: dict[str, object] = {"pad": shortest(sides)}
    if isinstance(layer, MaxPool) and source.layer.activation.name not in _NEVER_NEGATIVE:
        return None
    if isinstance(layer, AvgPool):
        if not layer.count_pad and any(axis.before or axis.after for axis in axes):
            return None
        update["count_pad"] = True
    folded = layer.model_copy(update=update)
    try:
        return folded if folded.output_shape(source.shape) == step.shape else None
    except ShapeError:
        return None
