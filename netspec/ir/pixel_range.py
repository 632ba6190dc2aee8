"""The range of pixels that an input expects, where the spec states it or the net shows it."""

from collections.abc import Iterator

from netspec.ir.graph import Graph, Node
from netspec.ir.layers import Input, Layer, Pad, Rescale, Trait
from netspec.ir.walks import chain_after

EIGHT_BITS = (0.0, 255.0)
# 1/255, 1/127.5, and one over ImageNet's deviations of about 58 all lie below this.
_PIXEL_FACTOR = 1 / 50
DEEP_SPAN = 512
"""A range that is wider is not meant for pixels of 8 bits."""


def pixel_range(graph: Graph, node: Node) -> tuple[float, ...] | None:
    """For the input `node`. None if nothing says that it is other than 0..1."""
    assert isinstance(node.layer, Input)
    if node.layer.range:
        return node.layer.range
    # A later step may stretch the divided pixels again, by their deviation.
    factor = least = 1.0
    for layer in first_rescales(graph, node):
        factors = layer.factor if isinstance(layer.factor, tuple) else (layer.factor,)
        factor *= max(map(abs, factors))
        least = min(least, factor)
    if 0 < least < 1 / DEEP_SPAN:
        return 0, round(1 / least)
    return EIGHT_BITS if least < _PIXEL_FACTOR else None


def first_rescales(graph: Graph, node: Node) -> Iterator[Rescale]:
    """Those that the input `node` meets before anything else changes its scale."""
    for reader in chain_after(graph, node.name):
        if isinstance(reader.layer, Rescale):
            yield reader.layer
        elif not keeps_scale(reader.layer):
            return


def keeps_scale(layer: Layer) -> bool:
    return isinstance(layer, Pad) or any(map(layer.has, (Trait.PASSES_VALUES, Trait.TRAINING_ONLY)))
