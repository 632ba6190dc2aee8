"""Collects the layers that a reader finds, and everything that it cannot import."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from netspec.diagnostics import Diagnostic, ModelError, listed
from netspec.importers.common.concatenations import chain_concatenations
from netspec.importers.common.foreign import Cost, Stored, give_weights
from netspec.importers.common.refusal import Fault, last_exact, named, refusal
from netspec.importers.common.simplifying import simplify
from netspec.importers.common.steps import Bias, Fragment, Step, UnsupportedError, Weights
from netspec.ir.foreign import Foreign
from netspec.ir.graph import Graph, Module, Node, Output
from netspec.ir.layers import Layer, Linear
from netspec.ir.recipe import Objective
from netspec.ir.shapes import Shape, ShapeError
from netspec.limits import LAYERS

NO_SUCH_LAYER = "netspec has no such layer"
ROUNDED = "a cast to 16 bits is left out, so values keep more digits"
COPIED = "weights that unlike layers share become copies"

NO_LAYER = (UnsupportedError, ShapeError, ValidationError)
"""What a rule raises if its layer cannot do what a node does."""

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading a file raises when a part of it is missing or of the wrong type."""


class Imported(NamedTuple):
    graph: Graph
    weights: dict[str, Weights]
    """By node name."""
    remarks: tuple[str, ...]
    """What a reader of the spec must know to feed it, such as a change of layout."""
    files: tuple[Path, ...] = ()
    """Those beside the model that hold its weights."""
    assumptions: tuple[Diagnostic, ...] = ()
    """What the model does not show, and the spec must settle."""
    modules: Mapping[str, tuple[Module, ...]] | None = None
    """By node name, the modules of the source that it lies in."""
    convention: Mapping[str, Any] | None = None
    """The arguments of `input` for its images, if its makers state them."""
    own_sizes: str | None = None
    """If `--input` overrides sizes that the model fixes: the option that would leave them."""


class Settings:
    """The attributes of a source node. One that no rule reads must not be passed over."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self.unread = dict(values)

    def __getitem__(self, name: str) -> Any:
        self.unread.pop(name, None)
        return self._values[name]

    def get(self, name: str, default: Any = None) -> Any:
        """`default` stands for an absent setting only: a saved None has a meaning of its own."""
        self.unread.pop(name, None)
        return self._values.get(name, default)

    def require(self, name: str, *allowed: object) -> None:
        """Refuse any value but these, the first of which is the default."""
        if (value := self.get(name, allowed[0])) not in allowed:
            raise UnsupportedError(f"netspec cannot express {name}={value}")

    def finish(self) -> None:
        if self.unread:
            given = [f"{name}={str(value)[:60]}" for name, value in self.unread.items()]
            raise UnsupportedError(f"netspec cannot express {listed(given, 'and')}")


class Builder:
    def __init__(self, source: str, cut: bool = False) -> None:
        """If the model is `cut`, only the nodes that lead to its results matter."""
        self.source, self._cut = source, cut
        self.remarks: list[str] = []
        self.own_sizes: str | None = None
        self.modules: tuple[Module, ...] = ()
        """Those of the source that the next steps lie in."""
        self.counted: set[Hashable] = set()
        """The keys of the arrays that layers hold, which no foreign row counts again."""
        self._steps: list[Step] = []
        self._bare: dict[Hashable, Step] = {}
        self._faults: list[Fault] = []
        """Those that have no row."""
        self._foreign: dict[Step, Fault | None] = {}
        self._stored: dict[Step, Sequence[Stored]] = {}
        self._warnings: dict[str, dict[str, None]] = {}
        self._name = ""
        self._failed = False

    @contextmanager
    def node(self, name: str, kind: str) -> Iterator[None]:
        """Names the steps of one source node, and notes why it failed, if it does."""
        self._name, self._failed, fatal = name, False, True
        try:
            yield
            return
        except UnsupportedError as error:
            reason, fatal = str(error), False
        except ShapeError as error:
            reason = str(error)
        except ValidationError as error:
            first = error.errors()[0]
            reason = " ".join((*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")))
        except MALFORMED as error:
            reason = f"it is malformed ({error!r})"
        self._faults.append(Fault(name, kind, reason, fatal and kind != "output"))
        self._failed = True

    def require_no_fault(self) -> None:
        if self._faults:
            raise ModelError.of([refusal(self.source, self._faults)])

    def foreign(self, op: str, reads: Sequence[Step], shape: Shape, cost: Cost) -> Step:
        """A row for the last node, which has failed or reads what no layer can."""
        fault = self._faults.pop() if self._failed else None
        if not (fault or any(self._foreign.values())):
            fault = Fault(self._name, op, NO_SUCH_LAYER, fatal=False)
        if fault and shape:  # so the source itself finds nothing wrong with it
            fault = fault._replace(fatal=False)
        self._failed = False
        reason = fault.reason if fault else ""
        layer = Foreign(op=op, shape=shape, stored=None, macs=cost.macs, reason=reason)
        # A row without inputs would pass for an input.
        step = self.add(layer, *(reads or self._steps[:1]))
        step.trained |= bool(cost.stored)
        self._foreign[step] = fault
        if cost.stored is not None:
            self._stored[step] = cost.stored
        return step

    def warn(self, message: str, name: str = "") -> None:
        self._warnings.setdefault(message, {})[name or self._name] = None

    def add(
        self,
        layer: Layer,
        *inputs: Step,
        weights: Weights | None = None,
        key: Hashable = None,
        arithmetic: bool = False,
    ) -> Step:
        if len(self._steps) >= 3 * LAYERS:
            raise ModelError(f"{self.source} has more than {LAYERS:,} layers")
        shapes = [step.shape for step in inputs] or [layer.__dict__["shape"]]
        trained = bool(weights) or any(step.trained for step in inputs)
        shape = layer.output_shape(*shapes)
        step = Step(self._name, layer, list(inputs), shape, None, key, arithmetic, trained)
        step.modules = self.modules
        if weights:
            step.take_weights(weights)
        self._steps.append(step)
        return step

    def once(self, layer: Layer, source: Step, instead_of: Step | None = None) -> Step:
        """Like `add`, for a rearrangement that all readers of one step can share."""
        if (key := (layer, instead_of or source)) not in self._bare:
            self._bare[key] = self.add(layer, source)
        return self._bare[key]

    @contextmanager
    def ahead_of(self, step: Step) -> Iterator[None]:
        """For steps that an earlier one is to read after all."""
        start, shared, self._bare = len(self._steps), self._bare, {}
        self._name, self.modules = step.name, step.modules
        yield
        steps, place = self._steps, self._steps.index(step)
        self._steps = steps[:place] + steps[start:] + steps[place:start]
        self._bare, self.modules = shared, ()

    def finish(self, name: str, results: Sequence[tuple[str, Step]]) -> Imported:
        """The simplified graph, with a `refusal` if nodes have failed. Raises ModelError."""
        ends: list[Step] = []
        for self._name, step in results:
            ends.append(self.add(Linear(), step) if step in ends else step)
        chain_concatenations(self._steps)
        self._keep_lone_biases()
        steps, kept = simplify(self._steps, ends + ([] if self._cut else [*self._foreign]))
        ends, read = kept[: len(ends)], {each for step in steps for each in step.inputs}
        loose = set(kept) - read - set(ends)
        faults = [*filter(None, map(self._fault_of, steps)), *self._faults]
        refused = refusal(self.source, faults, last_exact(steps, ends)) if faults else None
        if refused and (not ends or any(each.fatal for each in faults)):
            raise ModelError.of([refused])
        stored = ((step, self._stored[step]) for step in steps if step in self._stored)
        give_weights(stored, self.counted)
        names = dict(zip(steps, unique_names([step.name for step in steps]), strict=True))
        ends += [step for step in steps if step in loose]
        labels = [label for label, _ in results] + [step.name for step in ends[len(results) :]]
        outputs = tuple(
            Output(label, names[end], Objective())
            for label, end in zip(unique_names(labels), ends, strict=True)
        )
        nodes = tuple(self._nodes(names))
        if self._cut:
            self._forget({step.name for step in self._steps} - {step.name for step in steps})
        warnings = tuple(self._diagnostics())
        graph = Graph(name=name, nodes=nodes, outputs=outputs, warnings=warnings, refusal=refused)
        weights = {names[step]: step.weights for step in steps if step.weights}
        modules = {name: step.modules for step, name in names.items()}
        return Imported(
            graph, weights, tuple(self.remarks), modules=modules, own_sizes=self.own_sizes
        )

    def _keep_lone_biases(self) -> None:
        """After a foreign product, a bias has no layer to take it in, and is still a weight."""
        for step in self._steps:
            if isinstance(step.layer, Bias) and step.inputs[0] in self._foreign:
                self._stored[step] = [Stored(step.key or step, step.shape[-1:])]
                step.layer = Foreign(op=step.layer.op, shape=step.shape)
                step.weights, step.key, step.arithmetic = None, None, False

    def _fault_of(self, step: Step) -> Fault | None:
        if isinstance(layer := step.layer, Fragment):
            step.layer = Foreign(op=layer.op, shape=step.shape, reason=NO_SUCH_LAYER)
            return Fault(step.name, layer.op, NO_SUCH_LAYER, fatal=False)
        return self._foreign.get(step)

    def _forget(self, names: set[str]) -> None:
        for warned in self._warnings.values():
            for name in names.intersection(warned):
                del warned[name]

    def _nodes(self, named: dict[Step, str]) -> Iterator[Node]:
        owners: dict[Hashable, Step] = {}
        for step, name in named.items():
            owner = owners.setdefault(step.key, step) if step.key else step
            if owner.layer != step.layer:
                self.warn(COPIED, step.name)
                owner = step
            yield Node(
                name=name,
                layer=step.layer,
                inputs=tuple(named[each] for each in step.inputs),
                shape=tuple(map(int, step.shape)),  # some are NumPy's
                shares=None if owner is step else named[owner],
            )

    def _diagnostics(self) -> Iterator[Diagnostic]:
        for message, names in self._warnings.items():
            if names:
                yield Diagnostic(message, notes=(f"in {named([*names], 3)}",), severity="warning")


def plain_name(name: str) -> str:
    """In the style of a spec's own: `/layer1/conv1/Conv` becomes `layer1_conv1_Conv`."""
    spaced = "".join(c if f"_{c}".isidentifier() else " " for c in name)
    return "_".join(spaced.split()) or "layer"


def unique_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, int] = {}
    for name in names:
        stem = unique = plain_name(name)
        while unique in taken:
            taken[stem] += 1
            unique = f"{stem}_{taken[stem]}"
        taken[unique] = 1
    return list(taken)
