"""The typed IR: a flat, immutable, ordered list of nodes. Every back end reads only this."""

from functools import cached_property
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, InstanceOf

from netspec.diagnostics import Diagnostic, Source, Span
from netspec.ir.display import shown
from netspec.ir.layers import Layer
from netspec.ir.recipe import Objective, Recipe
from netspec.ir.shapes import Shape


class Frame:
    """One block call or one pass of a loop. The nodes made in it share the same object."""

    __slots__ = ("block", "name", "parent", "span", "values")

    def __init__(
        self,
        parent: "Frame | None",
        span: Span,
        values: tuple[tuple[str, object], ...],
        name: str = "",
        block: str = "",
    ) -> None:
        self.parent = parent
        self.span = span
        """The call, or the loop's header. All passes of a loop have the same span."""
        self.values = values
        """The arguments of a call, or the loop's variables (`repeat` counts from 1)."""
        self.name = name
        """The full name of a call, such as `basic3.conv_bn2`; empty for a loop's pass."""
        self.block = block
        """The name of the block that is called; empty for a loop's pass."""

    @property
    def path(self) -> "tuple[Frame, ...]":
        """The frames from the outermost to this one."""
        frames = [self]
        while frames[-1].parent:
            frames.append(frames[-1].parent)
        return tuple(reversed(frames))


class Module(NamedTuple):
    """One call of a class in the code that an imported model comes from."""

    call: str
    kind: str


class Node(NamedTuple):
    """One application of a layer. `inputs` names earlier nodes."""

    name: str
    layer: Layer
    inputs: tuple[str, ...]
    shape: Shape
    span: Span | None = None
    frame: Frame | None = None
    shares: str | None = None
    """The earlier node whose weights this one uses, if it has none of its own."""

    @property
    def kind(self) -> str:
        return self.layer.kind

    @property
    def path(self) -> tuple[Frame, ...]:
        """The block calls and loop passes that made this node, outermost first."""
        return self.frame.path if self.frame else ()


class Output(NamedTuple):
    """An output of the net: its own name, and the name of the node that gives it."""

    name: str
    node: str
    objective: Objective
    span: Span | None = None


class Region(NamedTuple):
    """What a label or a block call holds: `nodes[start:stop]`, and the node that is its result."""

    start: int
    stop: int
    result: str


class Expectation(NamedTuple):
    """One comparison of an `expect` statement."""

    text: str
    span: Span
    subject: str
    """The full name of the label; empty for the whole net."""
    region: Region | None
    figure: str
    operator: str
    value: float | Shape
    precision: float = 0
    """For `~`: the worth of the last digit written."""
    applies: bool = True


class Graph(BaseModel):
    """A net with every loop unrolled and every shape known. Each node reaches an output."""

    model_config = ConfigDict(frozen=True, defer_build=True, arbitrary_types_allowed=True)

    name: str
    nodes: tuple[InstanceOf[Node], ...]
    outputs: tuple[InstanceOf[Output], ...]
    regions: InstanceOf[dict[str, Region]] = {}
    """By full name: every label and every block call."""
    expectations: tuple[InstanceOf[Expectation], ...] = ()
    recipe: InstanceOf[Recipe] | None = None
    sources: tuple[InstanceOf[Source], ...] = ()
    """The spec, then the files that it uses."""
    settings: dict[str, str] = {}
    """The net's parameters that were overridden, each as an expression."""
    warnings: tuple[InstanceOf[Diagnostic], ...] = ()
    logits: InstanceOf[frozenset[str]] = frozenset()
    """The nodes that a pass has taken a softmax or a sigmoid off."""
    refusal: InstanceOf[Diagnostic] | None = None
    """For a model that can only be analyzed, as one with foreign rows: why it cannot be built."""

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def inputs(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if not node.inputs)

    def input_shape(self, node: Node) -> Shape:
        """The shape of a node's first input; for an input, its own."""
        return self.by_name[node.inputs[0]].shape if node.inputs else node.shape

    def input_shapes(self, node: Node) -> tuple[Shape, ...]:
        """The shapes of all a node's inputs; for an input, its own."""
        return tuple([self.by_name[name].shape for name in node.inputs]) or (node.shape,)

    def changed(self, **fields: object) -> Self:
        """A copy with other fields. `model_copy` would keep the old nodes in `by_name`."""
        copy = self.model_copy(update=fields)
        vars(copy).pop("by_name", None)
        return copy

    def _repr_svg_(self) -> str | None:
        return shown("Graph", self)

    def __repr__(self) -> str:
        return f"<Graph {self.name}: {len(self.nodes)} layers>"

    __str__ = __repr__
