"""The operators of a program's nodes."""

from typing import Any

import torch


def operator_of(node: Any) -> str:
    """Without its overload, or the underscore of an in-place form."""
    return _full_name(node).removesuffix("_") if in_place(node) else _full_name(node)


def in_place(node: Any) -> bool:
    name = _full_name(node)
    return node.op == "call_function" and name.endswith("_") and not name.endswith("__")


def is_random(node: Any) -> bool:
    if "dropout" in operator_of(node) and node.args[2:3] == (False,):  # it is not training
        return False
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _full_name(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]
