"""Converts between the declared weights of a net and the `state_dict` of its PyTorch module."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from netspec.codegen.torch.naming import torch_names
from netspec.ir import layers
from netspec.ir.graph import Graph
from netspec.ir.layers.weights import Role, Weight
from netspec.ir.shapes import Shape

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

COUNTER = "num_batches_tracked"
"""Batch normalisation's count of steps, which is no weight and has no effect."""

_USUAL_ORDER: tuple[Role, ...] = ("kernels", "outputs", "inner", "inputs", "window", "positions")
_ORDERS: dict[type[layers.Layer], tuple[Role, ...]] = {
    layers.Deconv: ("inputs", "kernels", "outputs", "window")
}
_KEYS = {
    **dict.fromkeys(("kernel", "gamma", "slope", "factor", "coefficient"), "weight"),
    "beta": "bias",
    "mean": "running_mean",
    "variance": "running_var",
}
_KEYS_OF: dict[type[layers.Layer], dict[str, str]] = {
    layers.Attention: {
        f"{prefix}{name}": f"{prefix[:-1] or 'output'}.{key}"
        for prefix in ("query_", "key_", "value_", "")
        for name, key in (("kernel", "weight"), ("bias", "bias"))
    }
}


class _Layout(NamedTuple):
    """The tensor `key` is the weight with its axes in this `order`, reshaped to this `shape`."""

    key: str
    weight: Weight
    order: tuple[int, ...]
    shape: Shape


def torch_shapes(layer: layers.Layer, input_shapes: Sequence[Shape]) -> dict[str, Shape]:
    """The shapes in the `state_dict` of the layer's own module, less the counter."""
    return {layout.key: layout.shape for layout in _layouts(layer, input_shapes)}


def to_torch(
    layer: layers.Layer, input_shapes: Sequence[Shape], arrays: Mapping[str, Array]
) -> dict[str, Array]:
    """The `state_dict` of the layer's own module. Raises ValueError for other arrays than its."""
    import numpy as np

    layouts = _layouts(layer, input_shapes)
    _check(layer, {each.weight.name: each.weight.shape for each in layouts}, arrays)
    state = {
        key: np.array(arrays[weight.name].transpose(order).reshape(shape), order="C")
        for key, weight, order, shape in layouts
    }
    if type(layer) is layers.Lookup:
        return {key: np.rint(each).astype("int64") for key, each in state.items()}
    return state | {COUNTER: np.array(0, "int64")} if type(layer) is layers.BatchNorm else state


def from_torch(
    layer: layers.Layer, input_shapes: Sequence[Shape], state: Mapping[str, Array]
) -> dict[str, Array]:
    """The inverse of `to_torch`."""
    arrays = {key: array for key, array in state.items() if key != COUNTER}
    _check(layer, torch_shapes(layer, input_shapes), arrays)
    found = {}
    for key, weight, order, _ in _layouts(layer, input_shapes):
        back = sorted(range(len(order)), key=order.__getitem__)
        sizes = [weight.shape[axis] for axis in order]
        found[weight.name] = arrays[key].reshape(sizes).transpose(back)
    if type(layer) is layers.Lookup:
        return {name: each.astype("float32") for name, each in found.items()}
    return found


def state_dict(graph: Graph, weights: Mapping[str, Mapping[str, Array]]) -> dict[str, Array]:
    """That of the whole module, from the weights by node."""
    names, nodes = torch_names(graph), graph.by_name
    return {
        f"{names[name]}.{key}": array
        for name, arrays in weights.items()
        for key, array in to_torch(
            nodes[name].layer, graph.input_shapes(nodes[name]), arrays
        ).items()
    }


def _check(layer: layers.Layer, wanted: dict[str, Shape], arrays: Mapping[str, Array]) -> None:
    if (given := {name: array.shape for name, array in arrays.items()}) != wanted:
        raise ValueError(f"{layer} has weights of the shapes {wanted}, not {given}")


def _layouts(layer: layers.Layer, input_shapes: Sequence[Shape]) -> list[_Layout]:
    roles, keys = _ORDERS.get(type(layer), _USUAL_ORDER), _KEYS_OF.get(type(layer), _KEYS)
    layouts = []
    for weight in layer.weights(*input_shapes):
        order = [axis for role in roles for axis, own in enumerate(weight.axes) if own == role]
        shape = tuple(weight.shape[axis] for axis in order)
        if {*weight.axes} == {"window", "outputs"}:  # each output reads one channel
            shape = (shape[0], 1, *shape[1:])
        layouts.append(_Layout(keys.get(weight.name, weight.name), weight, (*order,), shape))
    return layouts
