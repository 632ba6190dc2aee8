"""Operators that only move, cut or pad values."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any

from netspec.importers.common import layout, operations
from netspec.importers.common.layout import View, inner_axis
from netspec.importers.common.operations import on_maps
from netspec.importers.common.rules import Rules, with_ranks
from netspec.importers.common.steps import UnsupportedError
from netspec.importers.torch.calls import Call
from netspec.importers.torch.capturing import BATCH
from netspec.importers.torch.nodes import operator_of
from netspec.ir import layers

RULES = Rules[Call]()

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}


@RULES.reads("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze")
@RULES.reads("view_as", "reshape_as")
def _reshape(call: Call) -> View:
    call.arguments.require("dtype", None)
    x, shape = call.x, call.result_shape("size", "sizes", "shape", "dim", "start_dim", "end_dim")
    call.arguments.get("other")
    return operations.reshaped(call.builder, x, shape)


@RULES.reads("permute")
def _permute(call: Call) -> View:
    rank = len(call.x.shape) + 1
    order = [axis % rank - 1 for axis in call.arguments["dims"][1:]]
    return layout.transpose(call.builder, call.x, order)


@RULES.reads("transpose")
def _transpose(call: Call) -> View:
    order, first, second = list(range(len(call.x.shape))), call.axis("dim0"), call.axis("dim1")
    order[first], order[second] = second, first
    return layout.transpose(call.builder, call.x, order)


@RULES.reads("expand", "expand_as")
def _expand(call: Call) -> View:
    if call.result_shape("size", "other", "implicit") != call.x.shape:
        raise UnsupportedError("it repeats values")
    return call.x


@RULES.reads("cat", "concat", "concatenate")
def _concatenate(call: Call) -> View:
    views = call.views("tensors")
    return operations.concatenate(call.builder, views, inner_axis(call.arguments["dim"], views[0]))


@RULES.reads("stack")
def _stack(call: Call) -> View:
    """The values lie as if the tensors were joined along the axis that the new one precedes."""
    views, shape = call.views("tensors"), call.result_shape()
    axis = inner_axis(call.arguments["dim"], views[0]._replace(shape=shape))
    if axis == len(views[0].shape):
        views = [layout.reshape(view, (*view.shape, 1)) for view in views]
    return layout.reshape(operations.concatenate(call.builder, views, axis), shape)


@RULES.reads("slice")
def _slice(call: Call) -> View:
    part = slice(*(call.arguments[name] for name in ("start", "end", "step")))
    if call.arguments["dim"] == 0 and part.indices(BATCH + 1) == (0, BATCH + 1, 1):
        return call.x
    return operations.cut(call.builder, call.x, {call.axis(): part})


@RULES.reads("narrow")
def _narrow(call: Call) -> View:
    start = call.arguments["start"] % call.x.shape[call.axis()]
    part = slice(start, start + call.arguments["length"])
    return operations.cut(call.builder, call.x, {call.axis(): part})


@RULES.reads("select")
def _select(call: Call) -> View:
    return operations.cut(call.builder, call.x, {call.axis(): call.arguments["index"]})


@RULES.reads("chunk", "split", "split_with_sizes", "tensor_split")
def _split(call: Call) -> Sequence[View]:
    for name in ("chunks", "split_size", "split_sizes", "sections"):
        call.arguments.get(name)
    sizes = [part.shape[call.axis() + 1] for part in call.node.meta["val"]]
    return operations.split(call.builder, call.x, call.axis(), sizes)


@RULES.reads("unbind")
def _unbind(call: Call) -> Sequence[View]:
    x, axis = call.x, call.axis()
    return [operations.cut(call.builder, x, {axis: index}) for index in range(x.shape[axis])]


@RULES.reads("pad", "constant_pad_nd")
def _pad(call: Call) -> View:
    call.arguments.require("mode", *_PAD_MODES)
    cells, rank = call.arguments["pad"], len(call.x.shape)
    if any(cells[2 * rank :]):
        raise UnsupportedError("it pads the batch axis")
    last_first = [*zip(cells[::2], cells[1::2], strict=True), *[(0, 0)] * rank][:rank]
    mode = _PAD_MODES[call.arguments.get("mode", "constant")]
    if call.arguments.get("value") == -inf and all(map(partial(_outruns, cells), call.node.users)):
        mode = "edge"
    else:
        call.arguments.require("value", None, 0)
    return operations.pad(call.builder, call.x, last_first[::-1], mode)


def _outruns(cells: Sequence[int], reader: Any) -> bool:
    """Whether it is max pooling, each of whose windows reaches past this much padding."""
    is_pool = operator_of(reader) in with_ranks("max_pool#d")
    return is_pool and max(cells) < min(reader.args[1]) and not any([*reader.args[3:4], [0]][0])


@RULES.reads("channel_shuffle")
def _channel_shuffle(call: Call) -> View:
    return on_maps(call.builder, call.x, layers.Shuffle(groups=call.arguments["groups"]), 0)


@RULES.reads("pixel_shuffle")
def _pixel_shuffle(call: Call) -> View:
    """PyTorch has the cells of a tile together; netspec's order has them apart."""
    view, factor = _images(call), call.arguments["upscale_factor"]
    if (maps := view.shape[0] // factor**2) > 1:
        view = on_maps(call.builder, view, layers.Shuffle(groups=maps), 0)
    return on_maps(call.builder, view, layers.DepthToSpace(factor=factor), 0)


@RULES.reads("pixel_unshuffle")
def _pixel_unshuffle(call: Call) -> View:
    x, factor = _images(call), call.arguments["downscale_factor"]
    view = on_maps(call.builder, x, layers.SpaceToDepth(factor=factor), 0)
    if x.shape[0] > 1:
        return on_maps(call.builder, view, layers.Shuffle(groups=factor**2), 0)
    return view


def _images(call: Call) -> View:
    if len(call.x.shape) != 3:
        raise UnsupportedError("netspec moves tiles only in 2D maps")
    return call.x
