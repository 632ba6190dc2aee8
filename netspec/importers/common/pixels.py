"""What pixels a model expects: as its first layers show, as `--pixels` says, or as assumed."""

from math import isclose
from typing import NamedTuple

import numpy as np

from netspec.diagnostics import Diagnostic, ModelError, counted, listed
from netspec.importers.common.builder import Imported
from netspec.importers.conventions import CONVENTIONS, Pixels
from netspec.ir import layers
from netspec.ir.graph import Node
from netspec.ir.layers import Input
from netspec.ir.pixel_range import EIGHT_BITS, keeps_scale, pixel_range

Range = tuple[float, ...]

_UNIT, _SIGNED = (0.0, 1.0), (-1.0, 1.0)
_DEEP_BITS = (10, 12, 14, 16)
_SMALLEST_FLAT_PICTURE = 8 * 8


class _Shown(NamedTuple):
    range: Range
    by: str
    """The node that shows it."""


class _Scaling(NamedTuple):
    """A tensor as input·factor + offset, on average over its channels."""

    factor: float = 1
    offset: float = 0

    def then(self, factor: object, offset: object) -> "_Scaling":
        times, plus = (float(np.mean(np.asarray(each, float))) for each in (factor, offset))
        return _Scaling(self.factor * times, self.offset * times + plus)

    def source_range(self) -> Range | None:
        """The one range of pixels for which this is a usual preparation."""
        if not self.factor:
            return None
        spread, centre = 1 / abs(self.factor), -self.offset / self.factor
        for bits in _DEEP_BITS:  # to 0..1 or to -1..1
            if isclose(spread + centre, 2**bits, rel_tol=1e-3) and 0 <= centre < 1.01 * spread:
                return 0.0, 2.0**bits - 1
        if (50 < spread < 260 and -1 < centre < 256) or (0.99 < spread <= 50 and 20 < centre < 235):
            return EIGHT_BITS
        if isclose(spread, 1 / 127.5, rel_tol=0.01) and -1.01 < centre < -0.05:
            return _SIGNED
        if isclose(spread, 1 / 255, rel_tol=0.01) or (spread < 1.01 and 0.05 < centre < 0.95):
            return _UNIT
        return None


def with_pixels(imported: Imported, pixels: Pixels | None) -> Imported:
    """The model with inputs that say what they expect. Raises ModelError."""
    if pixels is not None and pixels not in CONVENTIONS:
        raise ModelError(f"pixels are {listed(list(CONVENTIONS))}, not {pixels!r}")
    graph = imported.graph
    pictures = _pictures(graph.inputs) or (list(graph.inputs) if pixels else [])
    changed: dict[str, Node] = {}
    assumptions = []
    for node in graph.inputs:
        if not pixels and _states_more_than_a_range(node):
            continue
        shown = _shown(imported, node) if node in pictures or _may_be_picture(node) else None
        if pixels and node in pictures:
            layer = _chosen(node, pixels, shown)
        elif imported.convention and node in pictures:
            layer = Input(shape=node.shape, **imported.convention)
        elif shown:
            layer = Input(shape=node.shape, range=shown.range)
        else:
            assumptions += [_assumption(imported, node)] if node in pictures else []
            continue
        changed[node.name] = node._replace(layer=layer)
    nodes = tuple(changed.get(node.name, node) for node in graph.nodes)
    return imported._replace(graph=graph.changed(nodes=nodes), assumptions=tuple(assumptions))


def _pictures(inputs: tuple[Node, ...]) -> list[Node]:
    """The inputs that are likeliest to take images; a model may take other numbers beside them."""
    return [node for node in inputs if node.shape[2:]] or [*filter(_may_be_picture, inputs)]


def _states_more_than_a_range(node: Node) -> bool:
    return node.layer.model_copy(update={"range": None}) != Input(shape=node.shape)


def _may_be_picture(node: Node) -> bool:
    return len(node.shape) > 1 or node.shape[0] >= _SMALLEST_FLAT_PICTURE


def _chosen(node: Node, pixels: Pixels, shown: _Shown | None) -> Input:
    convention = CONVENTIONS[pixels]
    if shown and convention != {"range": shown.range}:
        raise ModelError(
            f"--pixels {pixels} contradicts the model:"
            f" `{shown.by}` shows that it takes plain pixels of {_text(shown.range)}",
            help="leave the option out",
        )
    if "mean" in convention and (len(node.shape) < 2 or node.shape[-1] != 3):
        raise ModelError(
            f"--pixels {pixels} is for colour images, and the input `{node.name}`"
            f" has {counted(node.shape[-1], 'channel')}",
            help="give the spec's `input` its own `mean` and `std`",
        )
    return Input(shape=node.shape, **convention)


def _assumption(imported: Imported, node: Node) -> Diagnostic:
    assumed = pixel_range(imported.graph, node) or _UNIT
    return Diagnostic(
        f"the model does not show what pixels it expects, so {_text(assumed)} is assumed",
        notes=(f"for `{node.name}`",),
        help=f"if it was trained on others, choose --pixels {listed(list(CONVENTIONS))}",
        severity="warning",
    )


def _text(bounds: Range) -> str:
    return "..".join(f"{bound:g}" for bound in bounds)


def _shown(imported: Imported, start: Node) -> _Shown | None:
    """Follows the input for as long as its values are only scaled, moved or blended."""
    assert isinstance(start.layer, Input)
    scalings = {start.name: _Scaling()}
    hints = [_Shown(start.layer.range, start.name)] if start.layer.range else []
    for node in imported.graph.nodes:
        if not (node.inputs and all(name in scalings for name in node.inputs)):
            continue
        layer, scaling = node.layer, scalings[node.inputs[0]]
        shapes = imported.graph.input_shapes(node)
        if isinstance(layer, layers.Rescale):
            scaling = scalings[node.name] = scaling.then(layer.factor, layer.offset)
        elif {"mean", "variance"} <= {each.name for each in layer.weights(*shapes)}:
            # Statistics of other numbers than an image's say nothing about pixels.
            scaling = _standardized(imported, node, scaling) if start.shape[2:] else scaling
        elif keeps_scale(layer):
            scalings[node.name] = scaling
        if found := scaling.source_range():
            return _Shown(found, node.name)
        if isinstance(layer, layers.RandomBrightness) and scaling == _Scaling():
            hints.append(_Shown((0.0, layer.white), node.name))
    return next(iter(hints), None)


def _standardized(imported: Imported, node: Node, scaling: _Scaling) -> _Scaling:
    try:
        arrays = imported.weights[node.name]()
    except ModelError:  # a file without its weights
        return scaling
    mean, variance = arrays["mean"], arrays["variance"]
    if not np.mean(variance) > 0:
        return scaling
    return scaling.then(1, -mean).then(np.mean(variance) ** -0.5, 0)
