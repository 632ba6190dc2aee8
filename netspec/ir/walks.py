"""The ways through a graph. Nodes are in order, each after those that it reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from netspec.ir.graph import Graph, Node


class _Wired(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def inputs(self) -> Sequence[str]: ...


_Node = TypeVar("_Node", bound=_Wired)


def readers(graph: Graph) -> dict[str, list[Node]]:
    """For each node, those that read it. One that reads it twice is there twice."""
    found: dict[str, list[Node]] = {node.name: [] for node in graph.nodes}
    for node in graph.nodes:
        for name in node.inputs:
            found[name].append(node)
    return found


def sole_readers(graph: Graph) -> dict[str, Node]:
    """For each node that is no output and is read exactly once, the node that reads it."""
    outputs = {output.node for output in graph.outputs}
    return {
        name: nodes[0]
        for name, nodes in readers(graph).items()
        if len(nodes) == 1 and name not in outputs
    }


def leading_to(nodes: Sequence[_Node], names: Iterable[str]) -> list[_Node]:
    """The named nodes and all that they depend on, in order."""
    wanted = set(names)
    for node in reversed(nodes):
        if node.name in wanted:
            wanted.update(node.inputs)
    return [node for node in nodes if node.name in wanted]


def chain_after(graph: Graph, name: str) -> Iterator[Node]:
    """The sole reader of a node, then the sole reader of that, and so on."""
    sole = sole_readers(graph)
    while node := sole.get(name):
        yield node
        name = node.name


def back_through(graph: Graph, name: str, passes: Callable[[Node], bool]) -> list[Node]:
    """From a node backwards over those with one input that pass, to the first that does not."""
    chain = [graph.by_name[name]]
    while len(chain[-1].inputs) == 1 and passes(chain[-1]):
        chain.append(graph.by_name[chain[-1].inputs[0]])
    return chain


def with_first_owners(nodes: Iterable[Node], owner: Callable[[Node], str]) -> list[Node]:
    """The nodes, linked so that of those with one `owner`, the first holds the weights."""
    firsts: dict[str, str] = {}
    linked = []
    for node in nodes:
        first = firsts.setdefault(owner(node), node.name)
        shares = None if first == node.name else first
        linked.append(node if shares == node.shares else node._replace(shares=shares))
    return linked
