"""Whether an exported file answers as its source does."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from netspec.data.examples import Array
from netspec.diagnostics import ModelError
from netspec.inference.export.formats import Batch, Format, Runner
from netspec.inference.export.source import Source
from netspec.ir.graph import Graph
from netspec.ir.layers import Linear, LogSoftmax
from netspec.ir.meaning import Kind, meanings
from netspec.passes.logits import expose_logits

TOLERANCE = 1e-4
"""As a share of an output's size."""

# An output shows little unless the examples move it by this many times what is allowed.
_TELLING = 10


def check(source: Source, form: Format, runner: Runner, batch: Batch, is_float: bool) -> float:
    """The largest difference on these examples. Raises ModelError if a float file differs.

    A softmax that is flat, or saturated, hides what comes before it. The net is then exported once
    more, without it, and that file must agree too.
    """
    difference, hidden = _compare(source, form, runner, batch, is_float)
    bare = _unsquashed(source.graph, hidden)
    if is_float and bare.nodes != source.graph.nodes:
        twin, target = Source(bare, source.weights, source.origin), form.load()
        with TemporaryDirectory() as folder:
            target.write(twin, path := Path(folder, f"logits{form.suffix}"), None)
            _compare(twin, form, target.runner(twin, path), batch, is_float)
    return difference


def _compare(
    source: Source, form: Format, runner: Runner, batch: Batch, is_float: bool
) -> tuple[float, list[str]]:
    """The largest difference, and the outputs that hardly depend on the example."""
    largest, hidden, found = 0.0, [], meanings(source.graph)
    for output, wanted, given in zip(
        source.graph.outputs, source(batch), runner(batch), strict=True
    ):
        if not np.isfinite(wanted).all():
            raise ModelError(
                f"the output `{output.name}` of {source.graph.name} is not finite,"
                " so no export of it can be checked",
                notes=["its weights or its activations have overflowed"],
            )
        difference = float(np.abs(given - wanted).max()) if given.shape == wanted.shape else np.inf
        allowed = TOLERANCE * _size(wanted, found[output.node].kind)
        if not np.isfinite(difference) or (is_float and difference > allowed):
            raise ModelError(
                f"the {form.suffix} file does not answer as {source.graph.name} does in Keras,"
                " so it is not kept",
                notes=[
                    f"in {form.runtime}, the output `{output.name}` differs by {difference:.3g};"
                    f" rounding explains up to {allowed:.3g}"
                ],
            )
        largest = max(largest, difference)
        if np.ptp(wanted, axis=0).max() <= _TELLING * allowed:
            hidden.append(output.name)
    return largest, hidden


def _size(values: Array, kind: Kind) -> float:
    """Probabilities carry the rounding errors of their logits, which grow with those."""
    top = float(np.abs(values).max())
    if kind not in ("probabilities", "flags"):
        return top
    logarithms = np.log(np.abs(values).clip(np.finfo(np.float32).tiny))
    return (1 if kind == "flags" else top) * max(1, float(np.ptp(logarithms)))


def _unsquashed(graph: Graph, outputs: list[str]) -> Graph:
    ends = {output.node for output in graph.outputs if output.name in outputs}
    bare = expose_logits(graph, outputs)
    nodes = (
        node._replace(layer=Linear())
        if node.name in ends and isinstance(node.layer, LogSoftmax)
        else node
        for node in bare.nodes
    )
    return bare.changed(nodes=tuple(nodes))
