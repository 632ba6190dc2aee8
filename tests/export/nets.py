"""Nets with random weights, and their answers by the NumPy definitions."""

import random
from importlib.util import find_spec
from math import prod

import numpy as np

from netspec.inference.export.formats import FORMATS
from netspec.runs.matching import weighted_nodes
from tests.codegen import oracle
from tests.strategies import KINDS, STRUCTURES, random_spec


def random_weights(graph):
    """None has a value that could hide a mistake, and kernels keep deep nets' values in range."""
    generator, weights = np.random.default_rng(1), {}
    for name, node in weighted_nodes(graph).items():
        weights[name] = arrays = {}
        for weight in node.layer.weights(*graph.input_shapes(node)):
            values = generator.random(weight.shape, np.float32) * 2 - 1
            if node.kind == "filter":
                values = np.flip(node.layer.kernel)[..., None] * np.ones(weight.shape)
            elif weight.name == "indices":
                values = np.rint(99 * values)
            elif weight.name == "variance":
                values = 1 + values / 2
            elif weight.name.endswith("kernel"):
                values *= (3 / prod(weight.shape[1:])) ** 0.5
            elif weight.name in ("bias", "beta", "mean"):
                values *= 0.3
            arrays[weight.name] = np.asarray(values, np.float32)
    return weights


def random_batch(graph, examples=2):
    generator = np.random.default_rng(0)
    return [generator.normal(0, 2, (examples, *n.shape)).astype("float32") for n in graph.inputs]


def by_definition(graph, weights, batch):
    values = {node.name: x.astype(float) for node, x in zip(graph.inputs, batch, strict=True)}
    for node in graph.nodes:
        if node.inputs:
            own = weights.get(node.shares or node.name, {})
            examples = zip(*(values[name] for name in node.inputs), strict=True)
            values[node.name] = np.array([oracle.forward(node.layer, x, own) for x in examples])
    return [values[output.node] for output in graph.outputs]


def difference(found, expected):
    """The largest over all outputs, as a share of the output's size, or of 1 if that is less."""
    assert [each.shape for each in found] == [each.shape for each in expected]
    pairs = zip(found, expected, strict=True)
    return np.max([np.abs(a - b).max() / max(1, np.abs(b).max()) for a, b in pairs])


def random_text(seed):
    generator = random.Random(seed)
    common = ("conv", "depthwise", "deconv", "maxpool", "avgpool", "dense", "flatten", "reuse")
    kinds = generator.choices((*KINDS, *STRUCTURES, *common * 3), k=generator.randint(2, 7))
    return random_spec(generator, kinds, generator.choice((2, 2, 2, 1, 3, 0)))


def answers(source, suffix, folder, batch, calibration=None):
    """Those of an exported file in its runtime."""
    target, path = FORMATS[suffix].load(), folder / f"net{suffix}"
    target.write(source, path, calibration)
    return target.runner(source, path)(batch)


SUFFIXES = [suffix for suffix, form in FORMATS.items() if all(map(find_spec, form.needs))]
"""The formats whose runtimes are installed."""
