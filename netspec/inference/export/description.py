"""What the user of an exported file must know: how to make its inputs, and read its outputs."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from netspec.data.flat_rows import unflattened
from netspec.data.preprocessing import Fitting
from netspec.inference.export.formats import STACKED
from netspec.inference.export.source import Source
from netspec.ir.meaning import meanings
from netspec.ir.shapes import Shape, shape_text
from netspec.tasks import Task

DESCRIPTION_KEY = "netspec.description"
"""Its name among the metadata of a file that holds it."""


def description(source: Source, channels_first: bool, feeding: str = STACKED) -> str:
    """As JSON. Shapes are those of the file, without the batch axis."""
    graph, found = source.graph, meanings(source.graph)
    tasks = {task.name: task for task in source.tasks}

    def in_file(shape: Shape) -> Shape:
        return (shape[-1], *shape[:-1]) if channels_first else shape

    inputs = [
        {
            "name": node.name,
            "shape": in_file(node.shape),
            **_preparation(fitting, channels_first, feeding),
        }
        for node, fitting in zip(graph.inputs, source.fittings, strict=True)
    ]
    outputs = [
        {
            "name": output.name,
            "shape": in_file(graph.by_name[output.node].shape),
            "gives": found[output.node].kind,
            **_classes(tasks.get(output.name)),
        }
        for output in graph.outputs
    ]
    fields = {"net": graph.name, "channels": "first" if channels_first else "last"}
    return json.dumps(fields | {"inputs": inputs, "outputs": outputs}, indent=1, ensure_ascii=False)


def _classes(task: Task | None) -> dict[str, Any]:
    """A name for each channel. One value for two classes speaks for the second."""
    names = task.class_names if task else ()
    if task and len(names) > task.shape[-1]:
        return {"class_names": names[1:], "otherwise": names[0]}
    return {"class_names": names}


def _preparation(fitting: Fitting, channels_first: bool, feeding: str) -> dict[str, Any]:
    """Both steps of the scaling come to one factor and one offset."""
    scaling = fitting.scaling
    span = scaling.white - scaling.black
    channels = max(len(scaling.factor), len(scaling.offset))
    factors, offsets = (each * (channels // len(each)) for each in (scaling.factor, scaling.offset))
    factor = [each / span for each in factors]
    offset = [b - scaling.black * a for a, b in zip(factor, offsets, strict=True)]
    steps = [*_placing(fitting)] if len(fitting.shape) == 3 else []
    pixels = None if scaling.kind == "numbers" else (scaling.black, scaling.white)
    if pixels:
        how = ", dividing 8-bit ones by 255" * (scaling.kind == "unit")
        steps.append(f"take the pixels as numbers from {scaling.black:g} to {scaling.white:g}{how}")
    if scaling.bgr:
        steps.append("reverse the channels, from RGB to BGR")
    if {*factor} != {1} or any(offset):
        steps.append("multiply by `factor`, then add `offset`" + " (by channel)" * (channels > 1))
    if channels_first and len(fitting.shape) > 1:
        steps.append("move the channels to the front")
    columns = unflattened(np.array([fitting.columns]), fitting.shape, fitting.row_order)
    return {
        "fit": fitting.fit,
        "fit_to": fitting.fitted_shape[:-1],
        "columns": columns.ravel().tolist(),
        "pixels": pixels,
        "bgr": scaling.bgr,
        "factor": factor,
        "offset": offset,
        "steps": [*steps, feeding],
    }


def _placing(fitting: Fitting) -> Iterator[str]:
    size = shape_text(fitting.fitted_shape[:2])
    if fitting.fit == "resize":
        yield f"resize the image to {size} (height x width)"
    else:
        box = fitting.trained_size or fitting.fitted_shape[:2]
        box = box if all(map(int.__le__, box, fitting.fitted_shape)) else fitting.fitted_shape[:2]
        yield f"if the image exceeds {size}, shrink it in proportion to fit {shape_text(box)}"
        yield f"centre it on a black ground of {size} (height x width)"
    if fitting.fitted_shape != fitting.shape:
        yield f"cut out the central {shape_text(fitting.shape[:2])}"
