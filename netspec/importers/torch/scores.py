"""Finds each softmax between two products, whether it is one operator or spelled out."""

import re
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx.operator_schemas import normalize_function

from netspec.importers.torch.nodes import in_place, operator_of

PRODUCTS = {"matmul", "bmm", "mm", "einsum", "scaled_dot_product_attention"}
_KEEPS_THE_ORDER = {
    "view",
    "reshape",
    "unflatten",
    "flatten",
    "contiguous",
    "clone",
    "to",
    "type_as",
}


@dataclass
class Scores:
    """softmax(scale · query · key + terms) · value, with the tokens on the last axis but one."""

    nodes: list[Any]
    """From the first product to the second. No other node reads any but the last."""
    query: Any
    key: Any
    value: Any = None
    transposed: bool = False
    """Whether the key has its tokens last."""
    scale: float = 1
    terms: list[tuple[Any, tuple[int, ...]]] = field(default_factory=list)
    """Each with the shape that the scores have where it is added."""
    dropout: float = 0


def find_scores(graph: Any) -> dict[Any, Scores]:
    """By their first node. Their nodes move together, behind everything that they read."""
    found = {}
    for node in list(graph.nodes):
        if node.op == "call_function" and (scores := _fused(node) or _spelled_out(node)):
            found[node] = scores
            for each in scores.nodes[:-1]:
                scores.nodes[-1].prepend(each)
    return found


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _fused(node: Any) -> Scores | None:
    if operator_of(node) != "scaled_dot_product_attention":
        return None
    given = normalize_function(
        node.target, node.args, node.kwargs, normalize_to_only_use_kwargs=True
    ).kwargs
    if given["is_causal"] or given["enable_gqa"] or given["dropout_p"]:
        return None
    query, key, mask = given["query"], given["key"], given["attn_mask"]
    scale = _shape(query)[-1] ** -0.5 if given["scale"] is None else given["scale"]
    terms = [(mask, (*_shape(node)[:-1], _shape(key)[-2]))] if mask else []
    return Scores([node], query, key, given["value"], scale=scale, terms=terms)


def _spelled_out(node: Any) -> Scores | None:
    if not (product := _product(node)):
        return None
    query, key, transposed = product
    scores, normalised = Scores([node], query, key, transposed=transposed), False
    while len(users := [each for each in node.users if "_assert" not in operator_of(each)]) == 1:
        before, node = node, users[0]
        scores.nodes.append(node)
        operator = operator_of(node)
        if normalised and (product := _product(node)):
            scores.value = product[1]
            fits = product[0] is before and product[2] and scores.value is not before
            fits = fits and _shape(node)[:-1] == _shape(before)[:-1]
            return scores if fits and _undisturbed(scores) else None
        traced = node.meta.get("val")
        if not isinstance(traced, torch.Tensor) or traced.dtype != before.meta["val"].dtype:
            return None
        if traced.shape[-2:] != _shape(before)[-2:] or traced.numel() != before.meta["val"].numel():
            return None
        if operator == "softmax" and not normalised and node.args[1] in (-1, traced.ndim - 1):
            normalised = True
        elif operator == "dropout" and normalised and not node.args[2] and not scores.dropout:
            scores.dropout = node.args[1]
        elif operator in _KEEPS_THE_ORDER and node.args[0] is before:
            continue
        elif normalised or not _take_arithmetic(scores, node, before):
            return None
    return None


def _take_arithmetic(scores: Scores, node: Any, before: Any) -> bool:
    others = [each for each in node.args if each is not before]
    if node.kwargs or len(others) != 1:
        return False
    operator, (other,) = operator_of(node), others
    if operator == "add" and isinstance(other, torch.fx.Node):
        scores.terms.append((other, _shape(node)))
        return True
    if operator in ("mul", "div") and is_number(other) and other and not scores.terms:
        scores.scale *= other if operator == "mul" else 1 / other
        return True
    return False


def _product(node: Any) -> tuple[Any, Any, bool] | None:
    """Both factors of a stack of matrix products, and whether they meet as in `a @ b`."""
    if operator_of(node) in ("matmul", "bmm"):
        left, right = node.args
        return (left, right, True) if min(len(_shape(left)), len(_shape(right))) > 2 else None
    if operator_of(node) == "einsum":
        equation = node.args[0].replace(" ", "")
        for transposed, right in ((True, r"\3(\w)"), (False, r"(\w)\3")):
            match = re.fullmatch(rf"([\w.]+)(\w)(\w),\1{right}->\1\2\4", equation)
            letters = "".join(match.groups()).replace(".", "") if match else ""
            if letters and len(set(letters)) == len(letters):
                return node.args[1][0], node.args[1][1], transposed
    return None


def _undisturbed(scores: Scores) -> bool:
    """Whether nothing writes into what they read while the scores are worked out."""
    node, read = scores.nodes[0], set()
    while node is not scores.nodes[-1]:
        if node in scores.nodes:
            read |= {each.meta["val"].untyped_storage() for each in node.all_input_nodes}
        elif in_place(node) and node.meta["val"].untyped_storage() in read:
            return False
        node = node.next
    return True


def _shape(node: Any) -> tuple[int, ...]:
    return tuple(node.meta["val"].shape)
