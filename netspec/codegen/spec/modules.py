"""Finds the modules of an imported model that can be blocks: one tensor goes in, one comes out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from netspec.codegen.spec.statements import Statement, call_of
from netspec.codegen.spec.structure import Item, Structure, identifier
from netspec.ir.graph import Graph, Module
from netspec.ir.layers import LAYERS

Modules = Mapping[str, tuple[Module, ...]]
"""By node name, the modules that it lies in, outermost first."""


def _block_name(module: Module) -> str:
    """Built-in names may be written in any case, so a class called Conv would hide `conv`."""
    name = identifier(module.kind)
    return (
        f"{name}Block"
        if name.lower() in LAYERS
        or name.lower() in ("residual", "output", "reuse", "train", "search", "repeat")
        else name
    )


def items_of(graph: Graph, modules: Modules) -> list[Item]:
    """The nodes in order, with each such module as one item under the name of its result."""
    readers = Counter(name for node in graph.nodes for name in node.inputs)
    readers.update(output.node for output in graph.outputs)
    shared = {name for node in graph.nodes if node.shares for name in (node.name, node.shares)}

    def grouped(items: Sequence[Item], depth: int) -> list[Item]:
        members: dict[Module, list[Item]] = defaultdict(list)
        for item in items:
            if item.inputs and len(path := modules.get(item.name, ())) > depth:
                members[path[depth]].append(item)
        changed: dict[str, Item | None] = {}
        for module, inside in members.items():
            names = [item.name for item in inside]
            reads = Counter(name for item in inside for name in item.inputs)
            sources = tuple(reads.keys() - names)
            closed = all(reads[name] == readers[name] for name in names[:-1])
            changed |= dict.fromkeys(names)
            inside = grouped(inside, depth + 1)
            if len(sources) == 1 and closed and len(inside) > 1 and shared.isdisjoint(names):
                body = Structure(inside, [names[-1]], *sources).block()
                statement = Statement(_block_name(module), body=body, is_module=True)
                inside = [Item(names[-1], sources, statement)]
            changed |= {item.name: item for item in inside}
        return [kept for item in items if (kept := changed.get(item.name, item))]

    items = [
        Item(
            node.name,
            node.inputs,
            replace(call_of(node.layer), nodes=[node.name], uses_labels=node.name in shared),
            len({*graph.input_shapes(node)}) > 1,
        )
        for node in graph.nodes
    ]
    return grouped(items, 0)
