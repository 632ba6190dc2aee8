"""A module as a graph of ATen operators. `torch.export` traces it without computing anything."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from netspec.diagnostics import ModelError
from netspec.importers.torch.rewriting import inline_autocasts
from netspec.ir.shapes import Shape, shape_text

BATCH = 2
"""With one example, an operator could mix the batch with another axis unnoticed."""


class Source(NamedTuple):
    module: Any
    name: str
    label: str
    """What messages call it."""
    config: Mapping[str, Any]
    """What is known of `input_size` (channels first), `mean` and `std`, as timm keeps them."""


def config_of(module: Any) -> Mapping[str, Any]:
    """timm's own, or the size of the images in the `config` of a model of transformers."""
    config = getattr(module, "config", None)
    size, channels = (getattr(config, name, None) for name in ("image_size", "num_channels"))
    sizes = (size, size) if isinstance(size, int) else size
    known = {"input_size": (channels, *sizes)} if sizes and channels else {}
    return getattr(module, "pretrained_cfg", known)


@contextmanager
def reported(message: str, help: str = "") -> Iterator[None]:
    """Around a library's or a model's own code, which may raise anything."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(message, notes=[f"{type(error).__name__}: {reason}"], help=help) from error


def capture(source: Source, shapes: Sequence[Shape], batch: int = BATCH) -> Any:
    """The program for inputs of these shapes, which have their channels first."""
    module = source.module
    like = next((each for each in module.parameters() if each.is_floating_point()), torch.empty(0))
    modes = {each: each.training for each in module.modules()}
    sizes = " and ".join(shape_text((*shape[1:], shape[0])) for shape in shapes)
    help = "if it takes another size, give --input, channels-last and without the batch axis"
    try:
        with reported(f"cannot trace {source.label} on an input of {sizes}", help):
            examples = tuple(like.new_empty((batch, *shape)) for shape in shapes)
            # Training makes a module drop what it has worked out from its weights and kept.
            module.train()
            module.eval()
            program = torch.export.export(module, examples, strict=False)
    finally:
        for each, training in modes.items():
            each.training = training
    inline_autocasts(program.graph)
    program.graph.eliminate_dead_code()
    return program
