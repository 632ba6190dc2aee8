"""The figures that an expectation may speak of, and the signs that compare them."""

import operator
from collections.abc import Callable
from typing import Any

SHAPE_FIGURES = ("shape", "receptive_field")
RESULT_FIGURES = (*SHAPE_FIGURES, "neurons")
DEVICE_FIGURES = ("ram", "flash")
WHOLE_NET_FIGURES = ("depth", *DEVICE_FIGURES)
_COUNTS = ("kernels", "params", "frozen", "connections", "macs", "flops")
FIGURES = (*RESULT_FIGURES, *_COUNTS, *WHOLE_NET_FIGURES)

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
}
