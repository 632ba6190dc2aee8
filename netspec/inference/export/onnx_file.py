"""`.onnx`: written from the Graph, quantized and run by onnxruntime."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime

from netspec.backend import changed, hushed
from netspec.codegen.onnx.model import onnx_model
from netspec.data.examples import Array
from netspec.diagnostics import ModelError
from netspec.inference.export.description import DESCRIPTION_KEY, description
from netspec.inference.export.formats import Batch, Runner
from netspec.inference.export.source import Source
from netspec.ir.graph import Graph
from netspec.ir.layers import Input

_ERRORS_ONLY = 3


def write(source: Source, path: Path, calibration: Sequence[Batch] | None) -> None:
    model = onnx_model(_with_standardisation(source), source.weights)
    model.metadata_props.add(key=DESCRIPTION_KEY, value=description(source, channels_first=True))
    path.write_bytes(model.SerializeToString())
    if calibration is not None:
        with _failing_to("quantize"):
            _quantize(source, path, calibration)


def _with_standardisation(source: Source) -> Graph:
    """The net, with inputs that state what training has settled, so that `import` finds it."""
    nodes = dict(source.graph.by_name)
    for node, fitting in zip(source.graph.inputs, source.fittings, strict=True):
        if fitting.scaling.is_standardised:
            mean, std = (each.squeeze().tolist() for each in fitting.scaling.statistics)
            layer = Input(shape=node.shape, mean=mean, std=std)
            nodes[node.name] = node._replace(layer=layer)
    return source.graph.changed(nodes=(*nodes.values(),))


def runner(source: Source, path: Path) -> Runner:
    with _failing_to("load"):
        session = _session(path, onnxruntime.SessionOptions())
    outputs = [each.name for each in source.graph.outputs]

    def run(batch: Batch) -> Batch:
        with _failing_to("run"):
            results = session.run(outputs, _feed(source, batch))
        return [np.moveaxis(each, 1, -1) for each in results]

    return run


def _session(path: Path, options: Any) -> Any:
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _feed(source: Source, batch: Batch) -> dict[str, Array]:
    pairs = zip(source.graph.inputs, batch, strict=True)
    return {node.name: np.ascontiguousarray(np.moveaxis(each, -1, 1)) for node, each in pairs}


def _quantize(source: Source, path: Path, calibration: Sequence[Batch]) -> None:
    """Weights for each output channel, and the results between layers. The ends stay float32."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = (_feed(source, batch) for batch in calibration)

        def get_next(self) -> dict[str, Array] | None:
            return next(self.feeds, None)

    unlogged = changed(logging.disable, logging.WARNING, logging.root.manager.disable)
    with TemporaryDirectory() as folder, unlogged, hushed():
        # The basic level folds batch norms and constants, and keeps to standard operators.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = folded = str(Path(folder, "folded.onnx"))
        _session(path, options)
        # With the full range of weights, sums saturate on an x86 CPU that lacks VNNI.
        quantization.quantize_static(
            folded,
            path,
            Reader(),
            per_channel=True,
            extra_options={
                "TensorQuantOverrides": _with_one_scale(options.optimized_model_filepath)
            },
            reduce_range=True,
        )


def _with_one_scale(path: str) -> dict[str, list[dict[str, object]]]:
    """The kernels of grouped transposed convolutions, which have no axis of output channels."""
    return {
        node.input[1]: [{}]
        for node in onnx.load(path).graph.node
        if node.op_type == "ConvTranspose"
        and any(each.name == "group" and each.i > 1 for each in node.attribute)
    }


@contextmanager
def _failing_to(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # those of onnxruntime have no class in common
        raise ModelError(f"onnxruntime cannot {action} this net", notes=[str(error)]) from error
