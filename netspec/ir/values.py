"""The values of the language, beyond Python's own numbers, strings, lists and tuples."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from netspec.diagnostics import Span
from netspec.ir.shapes import shape_text


@dataclass(frozen=True, slots=True)
class Symbol:
    """A name that nothing defines, such as `relu` or `leaky_relu(0.1)`, in lower case."""

    name: str
    positional: tuple[object, ...] = ()
    keywords: tuple[tuple[str, object], ...] = ()
    span: Span | None = field(default=None, compare=False)

    def __str__(self) -> str:
        arguments = [*map(spell, self.positional), *(f"{k}={spell(v)}" for k, v in self.keywords)]
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name


class Choice(NamedTuple):
    """A checked symbol, such as `Choice("leaky_relu", (0.1,))`, with its defaults filled in."""

    name: str
    args: tuple[float, ...] = ()

    def __str__(self) -> str:
        return str(Symbol(self.name, self.args))


def spell(value: object) -> str:
    """A value as a spec writes it."""
    match value:
        case bool():
            return str(value).lower()
        case str():
            return json.dumps(value, ensure_ascii=False)
        case float():
            return repr(value).removesuffix(".0")
        case Choice():
            return str(value)
        case list():
            return f"[{', '.join(map(spell, value))}]"
        case tuple() if len(value) > 1 and all(type(n) is int and n >= 0 for n in value):
            return shape_text(value)
        case tuple():
            return _in_parentheses(value)
    return str(value)


def expression(value: object) -> str:
    """Like `spell`, but a string is an expression already, as in the settings of `load`."""
    return value if isinstance(value, str) else spell(value)


def expressions(settings: Mapping[str, object]) -> dict[str, str]:
    return {name: expression(value) for name, value in settings.items()}


def _in_parentheses(value: object) -> str:
    if type(value) is not tuple:
        return spell(value)
    return f"({', '.join(map(_in_parentheses, value))}{',' if len(value) == 1 else ''})"


def brief(value: object) -> str:
    """A value as an error quotes it: short, however large it is."""
    if type(value) in (list, tuple):
        assert isinstance(value, list | tuple)
        if len(value) > 8 or any(isinstance(item, list | Symbol) for item in value):
            return f"a list of {len(value):,}"
    text = spell(value)
    return text if len(text) <= 40 else f"{text[:39]}…"


def whole(value: object) -> int | None:
    """The integer that a value stands for: itself, or a float within 1e-9 of one."""
    if type(value) is int:
        return value
    if isinstance(value, float) and abs(value - round(value)) <= 1e-9:
        return round(value)
    return None
