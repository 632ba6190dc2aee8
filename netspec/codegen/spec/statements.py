"""The statements of a spec that is being written, and their text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from netspec.ir.layers import Layer

WIDTH = 100
_LONGEST_PATH = 5
"""The most statements of a path on one line."""


@dataclass
class Argument:
    name: str
    text: str
    default: str | None
    """The text that leaving it out would mean; None if it must be given."""
    positional: bool = False
    form: str = "{}"
    """The expression in which the text stands."""

    def __str__(self) -> str:
        return ("" if self.positional else f"{self.name}=") + self.form.format(self.text)


@dataclass(eq=False)
class Statement:
    head: str
    arguments: list[Argument] = field(default_factory=list)
    body: "list[Statement] | None" = None
    nodes: list[str] = field(default_factory=list)
    """The nodes that it makes after those of its body, in order."""
    layer: Layer | None = None
    """The layer that it calls, or that joins the paths in its body."""
    label: str = ""
    uses_labels: bool = False
    is_module: bool = False
    """Whether its body is a module of the source, whose labels are its own."""

    def walk(self) -> "Iterator[Statement]":
        """Itself and all inside it, in the order in which they make their nodes."""
        for inner in self.body or ():
            yield from inner.walk()
        yield self

    @property
    def movable(self) -> bool:
        """Whether it would mean the same inside a block or a loop."""
        return not any(each.label or each.uses_labels for each in self.walk())

    def header(self) -> str:
        texts = [str(a) for a in self.arguments if a.form.format(a.text) != a.default]
        call = f"{self.head}({', '.join(texts)})" if texts else self.head
        call = f"{self.head} {texts[0]}" if self.head in ("repeat", "from") else call
        return f"{self.label}: {call}" if self.label else call

    def _may_be_one_line(self) -> bool:
        body = self.body or []
        if self.head in ("branch", "residual"):
            flat = (
                each.body is None or (each.head == "repeat" and "\n" not in str(each))
                for each in body
            )
            return len(body) <= _LONGEST_PATH and all(flat)
        if all(each.head == "branch" and len(each.body or ()) <= 1 for each in body):
            return all(each._may_be_one_line() for each in body)
        flat = (each.body is None for each in body)
        return len(body) <= 3 and all(flat) and not self.head.startswith(("net ", "block "))

    def lines(self, indent: str = "") -> Iterator[str]:
        header = indent + self.header()
        if self.body is None:
            yield header
            return
        if self._may_be_one_line():
            line = " ".join(filter(None, (header, "{", "; ".join(map(str, self.body)), "}")))
            if len(line) <= WIDTH and "\n" not in line:
                yield line
                return
        yield header + " {"
        for each in self.body:
            yield from each.lines(indent + "  ")
        yield indent + "}"

    def __str__(self) -> str:
        return "\n".join(self.lines())


def nodes_of(statements: Sequence[Statement]) -> list[str]:
    return [name for statement in statements for each in statement.walk() for name in each.nodes]


@lru_cache(maxsize=1024)
def call_of(layer: Layer) -> Statement:
    """A layer's statement, with every argument that could become a block's parameter."""
    fields = type(layer).model_fields
    defaults = type(layer).model_construct()
    by_position = [key for key, _ in layer.arguments()].count(None)
    arguments = [
        Argument(
            name,
            layer.spell_argument(name),
            None if info.is_required() or info.default is None else defaults.spell_argument(name),
            positional=name in layer.positional()[:by_position],
        )
        for name, info in sorted(fields.items(), key=lambda item: item[0] in layer.keyword_only)
        if getattr(layer, name) is not None
    ]
    return Statement(layer.kind, arguments, layer=layer)
