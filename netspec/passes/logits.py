"""Takes the last softmax or sigmoid off outputs, since losses are exact only on logits."""

from collections.abc import Iterable

from netspec.ir.graph import Graph, Node
from netspec.ir.layers import Activation, Linear, Regularized, Sigmoid, Softmax, Trait
from netspec.ir.meaning import meanings
from netspec.ir.walks import back_through, sole_readers


def expose_logits(graph: Graph, output_names: Iterable[str]) -> Graph:
    """The net in which those of these outputs give logits for which nothing else changes.

    `meanings` of the result tells which they are. A dropout after the softmax or sigmoid goes
    with it. Names, weights and the order of the outputs stay.
    """
    wanted, found, sole = set(output_names), meanings(graph), sole_readers(graph)
    ends = {output.node for output in graph.outputs if output.name in wanted}
    ends -= {name for node in graph.nodes for name in node.inputs}
    chains = [
        back_through(graph, name, _is_transparent)
        for name in ends
        if found[name].kind in ("probabilities", "flags")
    ]
    chains = [
        chain
        for chain in chains
        if _squashes(chain[-1]) and all(node.name in sole for node in chain[1:])
    ]
    # One layer stands for all the nodes that share its weights, so all must lose the activation.
    squashing = {chain[-1].name for chain in chains}
    keeping = {_owner(node) for node in graph.nodes if node.name not in squashing}
    chains = [chain for chain in chains if _owner(chain[-1]) not in keeping]
    bare = {node.name: _bare(node) for chain in chains for node in chain}
    return graph.changed(
        nodes=tuple(bare.get(node.name, node) for node in graph.nodes),
        logits=graph.logits | {chain[-1].name for chain in chains},
    )


def _is_transparent(node: Node) -> bool:
    layer = node.layer
    return layer.has(Trait.VIEW) or (
        layer.has(Trait.TRAINING_ONLY) and not layer.has(Trait.MOVES_PIXELS)
    )


def _squashes(node: Node) -> bool:
    layer = node.layer
    penalized = isinstance(layer, Regularized) and layer.has_activity_penalty
    return isinstance(layer.ending or layer, Softmax | Sigmoid) and not penalized


def _owner(node: Node) -> str:
    return node.shares or node.name


def _bare(node: Node) -> Node:
    if isinstance(node.layer, Activation) or node.layer.has(Trait.TRAINING_ONLY):
        return node._replace(layer=Linear())
    return node._replace(layer=node.layer.without_ending())
