"""The sizes of a model's inputs, with those that it leaves open taken from `--input`."""

import re
from collections.abc import Sequence

from netspec.diagnostics import ModelError, counted
from netspec.shapes import Shape, shape_text

OpenShape = Sequence[int | None]


def input_shapes(declared: Sequence[tuple[str, OpenShape]], given: str | None) -> list[Shape]:
    """Shapes are channels-last. `given` has one for each input, with commas between them."""
    example = ",".join(shape_text(_example(shape)) for _, shape in declared)
    help = f"give it channels-last and without the batch axis, such as --input {example}"
    if given is None:
        for name, shape in declared:
            if not shape or None in shape:
                raise ModelError(f"the input `{name}` has the open shape {_text(shape)}", help=help)
        return [tuple(size or 0 for size in shape) for _, shape in declared]
    texts = [text.strip() for text in given.split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}([xX×][1-9][0-9]{0,8})*", text) for text in texts):
        raise ModelError(f"--input {given} is not a shape", help=help)
    shapes = [tuple(map(int, re.split("[xX×]", text))) for text in texts]
    if len(shapes) != len(declared):
        raise ModelError(
            f"--input gives {counted(len(shapes), 'shape')} for {counted(len(declared), 'input')}",
            help=help,
        )
    for (name, shape), sizes in zip(declared, shapes, strict=True):
        fits = all(fixed in (None, size) for fixed, size in zip(shape, sizes, strict=False))
        if shape and not (fits and len(shape) == len(sizes)):
            raise ModelError(
                f"--input {shape_text(sizes)} does not fit the input `{name}`,"
                f" which is {_text(shape)}",
                help=help
                if None in shape
                else "--input sets only sizes that the model leaves open",
            )
    return shapes


def _text(shape: OpenShape) -> str:
    return shape_text([size or "?" for size in shape]) or "?"


def _example(shape: OpenShape) -> list[int]:
    *positions, channels = shape or (None, None, None)
    return [*(size or 224 for size in positions), channels or 3]
