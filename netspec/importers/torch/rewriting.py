"""Changes to a program that keep its results, and leave it with operators that can be read."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.fx.node import map_arg

from netspec.importers.torch.nodes import operator_of

_ATEN = torch.ops.aten


def inline_autocasts(graph: Any) -> None:
    """Code that only turns mixed precision off is traced as a program of its own."""
    wrapper = torch.ops.higher_order.wrap_with_autocast
    for node in graph.find_nodes(op="call_function", target=wrapper):
        _, _, enabled, _, body, *operands = node.args
        if not enabled:
            inner = graph.owning_module.get_submodule(body.target).graph
            given = zip(inner.find_nodes(op="placeholder"), operands, strict=True)
            with graph.inserting_before(node):
                results = graph.graph_copy(inner, dict(given))
            for user in list(node.users):
                user.replace_all_uses_with(results[user.args[1]])
                graph.erase_node(user)
            graph.erase_node(node)


def join_written_parts(graph: Any, writers: Iterable[Any]) -> None:
    """After `x[:, a:b] = y`, the readers of x get x[:, :a], y and x[:, b:] joined."""
    for writer in writers:
        if not isinstance(writer.meta.get("val"), torch.Tensor):
            continue
        target, written, following = writer.args[0], writer, writer.next
        while target.op == "call_function" and operator_of(target) in ("slice", "alias"):
            given: list[Any] = [*target.args, *(0, None, None, 1)[len(target.args) - 1 :]]
            whole, axis, start, stop, step = given
            length = whole.meta["val"].shape[axis]
            start, stop, _ = slice(start, stop).indices(length)
            if step != 1 or whole.op == "placeholder":
                break
            parts = [written]
            with graph.inserting_before(writer):
                for place, (first, last) in ((0, (0, start)), (2, (stop, length))):
                    if first < last:
                        part = _added(writer, _ATEN.slice.Tensor, whole, axis, first, last)
                        parts.insert(place, _added(writer, _ATEN.clone.default, part))
            if parts[1:]:
                with graph.inserting_before(following):
                    written = _added(writer, _ATEN.cat.default, parts, axis)
                written.meta["val"] = whole.meta["val"]  # it takes that tensor's place in memory
                whole.replace_all_uses_with(written, lambda user, last=written: user > last)
            target = whole


def _added(beside: Any, operator: Any, *args: Any) -> Any:
    node = beside.graph.call_function(operator, args)
    node.meta = beside.meta | {"val": operator(*map_arg(args, lambda each: each.meta["val"]))}
    return node
