"""The layers that `netspec export` has named in metadata, as their operators do not show them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from netspec.codegen.onnx.marks import Mark, digest
from netspec.importers.common.builder import Builder
from netspec.importers.common.layout import View, channels_last
from netspec.importers.common.steps import Array, Constant
from netspec.ir.layers import LAYERS, Activation, Exp, Power, Trait


def mark_on(proto: Any) -> Mark | None:
    """None too for one that this release cannot read, which leaves the operators to speak."""
    with suppress(ValueError):
        if (mark := Mark.on(proto)) and mark.kind in LAYERS and mark.layer():
            return mark
    return None


def find_marks(nodes: Sequence[Any]) -> tuple[dict[str, Mark], set[str]]:
    """By result, the marks that still hold; and the results that only their layers use."""
    makers = {name: node for node in nodes for name in node.output}
    marks, inner = {}, set()
    for node in nodes:
        if not (mark := mark_on(node)):
            continue
        group, names = {}, [node.output[0]]
        while names:
            name = names.pop()
            if name in makers and name not in group and name not in mark.inputs:
                group[name] = makers[name]
                names += makers[name].input
        if digest(group.values()) == mark.digest:
            marks[node.output[0]] = mark
            inner |= group.keys() - {node.output[0]}
    return marks, inner


def read_marked(
    builder: Builder, mark: Mark, views: Sequence[View], constants: Mapping[str, Constant]
) -> View:
    layer, axis = mark.layer(), 0 if mark.channels_first else -1
    on_values = isinstance(layer, Activation | Power | Exp) or layer.has(Trait.TRAINING_ONLY)
    if on_values and len(views[0].shape) == 1:  # which may be flattened maps, in another order
        return views[0]._replace(step=builder.add(layer, views[0].step))
    steps = [channels_last(builder, view, axis) for view in views]
    declared = layer.weights(*(step.shape for step in steps))
    stored = {name: (constants[key], order) for name, (key, order) in mark.weights.items()}

    def weights() -> dict[str, Array]:
        # The file lacks only what changes no result.
        arrays: dict[str, Array] = {each.name: np.zeros(each.shape, "f4") for each in declared}
        for name in arrays.keys() & stored.keys():
            constant, order = stored[name]
            array = constant.load().reshape(arrays[name].transpose(order).shape)
            arrays[name] = array.transpose(np.argsort(order))
        return arrays

    key = tuple(mark.weights.values()) or None
    return View.of(builder.add(layer, *steps, weights=weights if declared else None, key=key), axis)
