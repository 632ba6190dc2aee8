"""The memory that a net needs for a batch. docs/analyze.md states the method."""

from math import prod
from typing import Literal, NamedTuple

from netspec.analysis.result import Analysis
from netspec.diagnostics import SpecError
from netspec.ir.graph import Graph, Node
from netspec.ir.layers import Trait
from netspec.ir.recipe import Recipe

Dtype = Literal["float32", "float16", "bfloat16", "float64", "int8"]

BYTES: dict[Dtype, int] = {"float32": 4, "float16": 2, "bfloat16": 2, "float64": 8, "int8": 1}


class TrainingMemory(NamedTuple):
    """An estimate for one training step, in bytes."""

    optimizer: str
    weights: int
    gradients: int
    optimizer_state: int
    activations: int
    """Every layer's result, kept for the backward pass."""
    activation_gradients: int

    @property
    def total(self) -> int:
        held = self.weights + self.gradients + self.optimizer_state
        return held + self.activations + self.activation_gradients


class Memory(NamedTuple):
    """Sizes in bytes.

    In int8 they are those of a microcontroller, which takes one example at a time: there are `ram`
    and `flash`, and no `training`. If it cannot run the net, `lacks` says why in their place.
    """

    batch: int
    dtype: Dtype
    weights: int
    peak_activations: int | None = None
    peak_layer: str | None = None
    training: TrainingMemory | None = None
    ram: int | None = None
    flash: int | None = None
    lacks: str | None = None

    @property
    def inference(self) -> int | None:
        return self.peak_activations and self.weights + self.peak_activations


def memory(analysis: Analysis, batch: int = 1, dtype: Dtype = "float32") -> Memory:
    if batch < 1 or dtype not in BYTES:
        raise ValueError(f"the batch must be at least 1, and the dtype one of {', '.join(BYTES)}")
    graph, totals, size = analysis.graph, analysis.totals, BYTES[dtype]
    stored = totals.params + totals.frozen
    if dtype == "int8":
        return _on_device(analysis, Memory(batch, dtype, stored))
    views = {node.name for node in graph.nodes if node.layer.has(Trait.VIEW)}
    idle = {node.name for node in graph.nodes if node.layer.has(Trait.TRAINING_ONLY)}
    peak, layer = _peak(graph, views | idle)
    recipe = graph.recipe or Recipe.model_construct()
    # Mixed precision keeps the weights, and all that updates them, in float32.
    full = max(size, BYTES["float32"])
    kept = sum(row.neurons for row in analysis.rows if row.name not in views)
    kept += sum(_inner_values(graph, node) for node in graph.nodes)
    training = TrainingMemory(
        recipe.optimizer,
        weights=stored * full,
        gradients=totals.params * full,
        optimizer_state=_optimizer_state(analysis, recipe) * full,
        activations=kept * batch * size,
        activation_gradients=_peak(graph, views)[0] * batch * size,
    )
    return Memory(batch, dtype, stored * size, peak * batch * size, layer, training)


def _on_device(analysis: Analysis, counted: Memory) -> Memory:
    try:
        needs = analysis.footprint
    except SpecError as error:
        return counted._replace(lacks=error.diagnostics[0].message)
    return counted._replace(
        weights=needs.weights,
        peak_activations=needs.activations,
        peak_layer=needs.peak_layer,
        ram=needs.ram,
        flash=needs.flash,
    )


def _optimizer_state(analysis: Analysis, recipe: Recipe) -> int:
    """How many numbers the optimizer keeps."""
    graph, params = analysis.graph, analysis.totals.params
    if recipe.optimizer == "muon":
        return 2 * params - sum(
            prod(weight.shape)
            for node in graph.nodes
            if analysis.by_name[node.name].cost.params
            for weight in node.layer.weights(*graph.input_shapes(node))
            if weight.trained and weight.is_kernel
        )
    if recipe.optimizer in ("adam", "adamw"):
        return 2 * params
    return params * ((recipe.optimizer == "rmsprop") + bool(recipe.momentum))


def _peak(graph: Graph, views: set[str]) -> tuple[int, str]:
    """The most values alive at once when the layers run in order, and the layer that runs then."""
    count = len(graph.nodes)
    maker: dict[str, int] = {}
    last_read: dict[int, int] = {}
    for step, node in enumerate(graph.nodes):
        maker[node.name] = maker[node.inputs[0]] if node.name in views else step
        for name in (*node.inputs, node.name):
            last_read[maker[name]] = step
    last_read |= {maker[output.node]: count - 1 for output in graph.outputs}
    changes = [0] * (count + 1)
    for step, last in last_read.items():
        node = graph.nodes[step]
        # All inputs arrive before the first layer runs.
        changes[step if node.inputs else 0] += prod(node.shape)
        changes[last + 1] -= prod(node.shape)
    alive, peak = 0, (0, "")
    for node, change in zip(graph.nodes, changes, strict=False):
        alive += change
        if (now := alive + _inner_values(graph, node)) > peak[0]:
            peak = now, node.name
    return peak


def _inner_values(graph: Graph, node: Node) -> int:
    return node.layer.inner_values(*graph.input_shapes(node))
