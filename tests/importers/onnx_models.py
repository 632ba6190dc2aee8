"""Small ONNX models from text, and onnxruntime as their oracle."""

import re

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

from tests.importers.converting import assert_close, imported_model, outputs_of


def write_onnx(path, shape, body, opset=17, inputs="x", outputs="y", **constants):
    """`body` is ONNX's own text syntax. A tuple in `constants` is the shape of random weights."""
    declared = ", ".join(f"float[{shape}] {name}" for name in inputs.split())
    results = ", ".join(f"float[] {name}" for name in outputs.split())
    nodes = re.sub(r";\s*", "\n", body)
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "my" : 1]>'
    model = parser.parse_model(f"{header} net ({declared}) => ({results}) {{ {nodes} }}")
    random = np.random.default_rng(0)
    for name, value in constants.items():
        if isinstance(value, tuple):
            value = random.uniform(0.2, 1, value) * random.choice([-1, 1], value)
            value = np.abs(value) if name == "variance" else value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == float else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def channels_last(array):
    return np.moveaxis(array, 1, -1)


def check_against_runtime(path, move_input=channels_last, move_output=channels_last, **options):
    """The imported graph, once its model has given what onnxruntime gives."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.intra_op_num_threads = 1
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, settings)
    random = np.random.default_rng(1)
    feeds = {
        each.name: random.normal(0, 2, [n if isinstance(n, int) else 2 for n in each.shape])
        for each in session.get_inputs()
    }
    feeds = {name: array.astype(np.float32) for name, array in feeds.items()}
    graph, model = imported_model(path, **options)
    actual = outputs_of(model, [move_input(array) for array in feeds.values()])
    assert_close(actual, [move_output(array) for array in session.run(None, feeds)])
    return graph
