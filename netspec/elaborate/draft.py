"""The graph while it grows, and the step that finishes it."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod

from netspec import limits
from netspec.diagnostics import Diagnostic, Span, SpecError, counted
from netspec.elaborate.budget import (
    STEPS_FOR_A_NEW_SHAPE,
    STEPS_FOR_A_REPLAY,
    STEPS_FOR_SHARING,
    Budget,
    LimitError,
)
from netspec.elaborate.choices import Choices
from netspec.elaborate.faults import size_error, with_context
from netspec.elaborate.replays import Replays
from netspec.elaborate.scopes import Tensor
from netspec.ir.figures import RESULT_FIGURES
from netspec.ir.graph import Expectation, Frame, Node, Output, Region
from netspec.ir.layers import Input, Layer, Merge, Weight
from netspec.ir.recipe import Objective, Recipe
from netspec.ir.shapes import Shape, ShapeError, shape_text
from netspec.ir.walks import leading_to, with_first_owners


class Draft:
    """`resized` replaces the spatial sizes of inputs, for trials of other sizes.

    With `replays`, it is for the figures of one setting among many.
    """

    def __init__(
        self, budget: Budget, resized: Mapping[Shape, Shape], replays: Replays | None = None
    ) -> None:
        self._budget = budget
        self._resized = resized
        self.nodes: list[Node] = []
        self.by_name: dict[str, Node] = {}
        self.outputs: dict[str, Output] = {}
        self.regions: dict[str, Region] = {}
        self.expectations: list[Expectation] = []
        self.recipe: tuple[Recipe, Span] | None = None
        self.search: Span | None = None
        self.choices: Choices | None = None
        self.replays = replays
        self._owners: dict[str, str] = {}
        self._shapes: dict[tuple[object, ...], Shape] = {}

    def add(
        self, name: str, layer: Layer, inputs: Sequence[Node], span: Span, frame: Frame | None
    ) -> Node:
        if len(self.nodes) >= limits.LAYERS:
            raise _too_many_layers(span)
        if isinstance(layer, Input):
            sizes = layer.shape[:-1]
            shape = self._resized.get(sizes, sizes) + layer.shape[-1:]
        else:
            shape = self._output_shape(layer, inputs, span)
        if prod(shape) > limits.NUMBER:
            raise LimitError(f"this tensor is past the limit of {limits.NUMBER:.0e} values", span)
        names = tuple([node.name for node in inputs])
        node = Node(name, layer, names, shape, span, frame)
        self.nodes.append(node)
        self.by_name[name] = node
        return node

    def extend(self, nodes: Sequence[Node], span: Span) -> None:
        """With nodes that are known to be sound."""
        if len(self.nodes) + len(nodes) > limits.LAYERS:
            raise _too_many_layers(span)
        self._budget.spend(STEPS_FOR_A_REPLAY * len(nodes), span)
        self.nodes += nodes
        self.by_name.update([(node.name, node) for node in nodes])

    @property
    def extras(self) -> object:
        """It changes with all that a statement may leave behind, other than nodes and names."""
        return len(self.outputs), len(self.expectations), len(self._owners), self.recipe is None

    def _output_shape(self, layer: Layer, inputs: Sequence[Node], span: Span) -> Shape:
        key = (layer, *[node.shape for node in inputs])
        shape = self._shapes.get(key)
        self._budget.spend(len(inputs) + (0 if shape else STEPS_FOR_A_NEW_SHAPE), span)
        if shape:
            return shape
        try:
            shape = self._shapes[key] = layer.output_shape(*[node.shape for node in inputs])
        except ShapeError as cause:
            self._budget.left -= len(self.nodes)  # the error traces the sizes back
            raise size_error(cause, span, isinstance(layer, Merge), inputs, self.by_name) from None
        return shape

    def name_region(
        self, name: str, result: Node, start: int, members: Mapping[str, object]
    ) -> Tensor:
        """Give a name to the nodes from `start` on."""
        self.regions[name] = Region(start, len(self.nodes), result.name)
        return Tensor(name, result, start, len(self.nodes), members)

    def mark_output(self, name: str | None, node: Node, objective: Objective, span: Span) -> None:
        if earlier := self.outputs.get(node.name):
            notes = [f"it is first marked at {earlier.span}"]
            raise SpecError(f"`{node.name}` is marked as an output twice", span, notes=notes)
        self.outputs[node.name] = Output(name or node.name, node.name, objective, span)

    def share_weights(self, original: Tensor, start: int, span: Span) -> None:
        """Let the nodes from `start` on use the weights of those that `original` holds."""
        self._budget.spend(STEPS_FOR_SHARING * (len(self.nodes) - start), span)
        firsts = [*filter(self._weights, self.nodes[original.start : original.stop])]
        agains = [*filter(self._weights, self.nodes[start:])]
        if [node.layer for node in firsts] != [node.layer for node in agains]:
            raise SpecError(
                f"`{original.name}` makes other layers on this input, so it cannot be reused",
                span,
                help="give it an input with as many channels as the first time",
            )
        for first, again in zip(firsts, agains, strict=True):
            was, now = (self.by_name[node.inputs[0]].shape for node in (first, again))
            # Weights with an axis for the inputs and none for a window act on the last axis alone.
            any_rank = self._weights(first)[0].axes == ("outputs", "inputs")
            same_input = was[-1] == now[-1] and (len(was) == len(now) or any_rank)
            if not same_input or self._weights(first) != self._weights(again):
                raise SpecError(
                    f"the weights of `{first.name}` were made for {shape_text(was)},"
                    f" and do not fit {shape_text(now)}",
                    span,
                    help="the channels and the number of axes must be the same",
                )
            self._owners[again.name] = self._owners.get(first.name, first.name)

    def _weights(self, node: Node) -> tuple[Weight, ...]:
        shapes = [self.by_name[name].shape for name in node.inputs]
        return node.layer.weights(*shapes) if shapes else ()

    def finish(self, last: Node) -> list[Diagnostic]:
        """Settle the outputs, drop what reaches none of them, and warn of that."""
        assert last.span
        if not self.outputs:
            self.mark_output(None, last, Objective.model_construct(), last.span)
        live = {node.name for node in leading_to(self.nodes, self.outputs)}
        if last.name not in live:
            help = "mark it with `output`, or remove the layers after the last mark"
            error = Diagnostic(f"`{last.name}` reaches no output", last.span, help=help)
            raise SpecError.of([with_context(error, last.frame)])
        warnings = self._drop_all_but(live) if len(live) < len(self.nodes) else []
        if self._owners:
            self.nodes = with_first_owners(self.nodes, lambda n: self._owners.get(n.name, n.name))
        return warnings

    def _drop_all_but(self, live: set[str]) -> list[Diagnostic]:
        dead = [node for node in self.nodes if node.name not in live]
        positions = [*accumulate((node.name in live for node in self.nodes), initial=0)]

        def moved(region: Region) -> Region:
            return Region(positions[region.start], positions[region.stop], region.result)

        self.nodes = [node for node in self.nodes if node.name in live]
        self.regions = {name: moved(r) for name, r in self.regions.items() if r.result in live}
        for index, each in enumerate(self.expectations):
            if each.region:
                region = moved(each.region)
                counts_remain = region.start < region.stop and each.figure not in RESULT_FIGURES
                applies = each.applies and (region.result in live or counts_remain)
                self.expectations[index] = each._replace(region=region, applies=applies)
        return _unreached(dead)


def _too_many_layers(span: Span) -> LimitError:
    return LimitError(f"the net is past the limit of {limits.LAYERS:,} layers", span)


def _unreached(dead: Sequence[Node]) -> list[Diagnostic]:
    """One warning for each dead end, at the layer where it leaves the rest of the net."""
    chains: dict[str, list[Node]] = {}
    for node in dead:
        chain = next((chains[name] for name in node.inputs if name in chains), [])
        chain.append(node)
        chains[node.name] = chain
    firsts = {node.span: chains[node.name] for node in dead if chains[node.name][0] is node}
    warnings = []
    for first, *rest in [*firsts.values()][: limits.ERRORS]:
        notes = (f"it takes {counted(len(rest), 'later layer')} with it",)
        warning = Diagnostic(
            f"`{first.name}` reaches no output, so it is left out",
            first.span,
            notes=notes if rest else (),
            help="merge its result back in, mark it with `output`, or remove it",
            severity="warning",
        )
        warnings.append(with_context(warning, first.frame))
    return warnings
