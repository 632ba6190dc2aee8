"""How the layers of each family are shown. A family that is not listed is shown as `other`."""

from typing import NamedTuple

from netspec.ir.layers import Layer


class Colour(NamedTuple):
    fill: str
    stroke: str


class Look(NamedTuple):
    colour: Colour
    named: bool = False
    """Whether a box is worth a line for a name that the spec did not give it."""
    touches_up: bool = False
    """Whether a picture may make the layer a note on the one before."""


FAMILIES = {
    "input": Look(Colour("#f1f3f6", "#5b6575")),
    "convolution": Look(Colour("#d9e8fb", "#2f6db8"), named=True),
    "pooling": Look(Colour("#fde4cb", "#c96a12"), named=True),
    "dense": Look(Colour("#d8f0dc", "#2c8747"), named=True),
    "attention": Look(Colour("#f8dcf3", "#a53f96"), named=True),
    "tables": Look(Colour("#e2e8ea", "#4f6d78"), named=True),
    "normalization": Look(Colour("#e9e0f8", "#7a55bd"), touches_up=True),
    "dropout": Look(Colour("#ece6df", "#877663"), touches_up=True),
    "reshaping": Look(Colour("#d6f1f1", "#1c868a")),
    "merge": Look(Colour("#fbdde3", "#c2415f")),
    "activation": Look(Colour("#fdf4c6", "#a08308"), touches_up=True),
}
"""In the order of the reference, where other families follow."""

LOOKS = FAMILIES | {
    "other": Look(Colour("#e6f0cf", "#66801f"), named=True),
    "foreign": Look(Colour("#ececec", "#b3261e"), named=True),
    "block": Look(Colour("#e1e5f2", "#4c5a8f")),
    "output": Look(Colour("#ffffff", "#1c2430")),
}
"""A folded block that mixes families is a `block`. The keys are also CSS classes."""


def shown_family(layer: Layer) -> str:
    return layer.family if layer.family in (*FAMILIES, "foreign") else "other"


def touches_up(layer: Layer) -> bool:
    return LOOKS[shown_family(layer)].touches_up
