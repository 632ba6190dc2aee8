"""The Keras layers that stand for one node, in the order in which they are applied."""

from functools import lru_cache
from typing import NamedTuple

from netspec.codegen.emitters import activation, emit, penalty
from netspec.codegen.python import Call, call
from netspec.graph import Graph, Node
from netspec.layers import Activation, Layer, Merge, Regularized, Subsample, activation_layer
from netspec.shapes import Shape


class Step(NamedTuple):
    layer: Call
    role: str = ""
    """What is added to the node's name. The main step, which holds any weights, has none."""
    keeps_shape: bool = False


def node_steps(graph: Graph, node: Node) -> tuple[Step, ...]:
    if len(node.inputs) == 1 and isinstance(node.layer, Merge):
        return (Step(call("layers.Identity")),)
    return _steps(node.layer, graph.input_shape(node), node.shape)


@lru_cache(maxsize=4096)
def _steps(layer: Layer, shape: Shape, output: Shape) -> tuple[Step, ...]:
    pad, main, crop = emit(layer, shape, output)
    steps = [Step(each, role) for each, role in ((pad, "pad"), (main, ""), (crop, "crop")) if each]

    def give_last(**keywords: object) -> None:
        steps[-1] = steps[-1]._replace(layer=steps[-1].layer.given(**keywords))

    act = layer.activation
    if act.name != "linear" and not isinstance(layer, Activation):
        if isinstance(layer, Regularized | Subsample) and not crop and not act.args:
            give_last(activation=activation(act.name))
        else:
            apart = emit(activation_layer(act), output, output).main
            steps.append(Step(apart, act.name, keeps_shape=True))
    if isinstance(layer, Regularized):
        give_last(activity_regularizer=penalty(layer.activity_l1, layer.activity_l2))
    return tuple(steps)
