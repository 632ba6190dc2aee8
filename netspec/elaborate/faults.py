"""Collects a spec's errors, each once, with the calls and loop passes that led to it."""

from collections.abc import Iterator, Mapping, Sequence

from netspec import limits
from netspec.diagnostics import Diagnostic, Span, SpecError, counted, did_you_mean
from netspec.elaborate.budget import Budget, LimitError
from netspec.elaborate.calls import CallError
from netspec.elaborate.operators import FUNCTIONS
from netspec.elaborate.program import STATEMENTS
from netspec.elaborate.scopes import CascadeError, Function, FunctionError, Scope, Tensor
from netspec.ir.graph import Frame, Node
from netspec.ir.layers import LAYERS
from netspec.ir.layers.arguments import UnknownNameError
from netspec.ir.shapes import Shape, ShapeError, TooSmallError, shape_text
from netspec.ir.values import brief
from netspec.spellings import layer_hint
from netspec.syntax import tree

RECOVERABLE = (SpecError, CallError, UnknownNameError, CascadeError, FunctionError)

_STEPS_FOR_A_CASCADE = 5
_STEPS_FOR_AN_ERROR = 2000


class SizeError(SpecError):
    """A layer that cannot take its inputs, with what is needed to look for sizes that work."""

    cause: ShapeError
    inputs: Sequence[Node]
    root: Node


class Faults:
    """`fail_fast` ends the elaboration at a size error, for trials of other input sizes."""

    def __init__(self, budget: Budget, fail_fast: bool = False) -> None:
        self._budget = budget
        self._fail_fast = fail_fast
        self.by_span: dict[Span | None, Diagnostic] = {}
        self.size_errors: dict[Span | None, SizeError] = {}
        self.occurred = False

    def record(self, error: Exception, scope: Scope) -> None:
        """Note an error and go on. An error past a limit is raised again instead."""
        self.occurred = True
        if isinstance(error, FunctionError):
            self.record(error.cause, error.scope)
            return
        if isinstance(error, LimitError):
            if error.diagnostics[0].notes:
                raise error
            raise LimitError.of([with_context(error.diagnostics[0], scope.frame)])
        known = isinstance(error, CascadeError)
        self._budget.left -= _STEPS_FOR_A_CASCADE if known else _STEPS_FOR_AN_ERROR
        if known:
            return
        if isinstance(error, SizeError):
            if self._fail_fast:
                raise error
            self.size_errors.setdefault(error.diagnostics[0].span, error)
        faults: Sequence[object] = [error]
        if isinstance(error, CallError | SpecError):
            faults = error.faults if isinstance(error, CallError) else error.diagnostics
        for fault in faults:
            assert isinstance(fault, Diagnostic | UnknownNameError)
            if fault.span not in self.by_span and len(self.by_span) < limits.ERRORS:
                diagnostic = fault if isinstance(fault, Diagnostic) else _unknown(fault, scope)
                self.by_span[fault.span] = with_context(diagnostic, scope.frame)


def _unknown(error: UnknownNameError, scope: Scope) -> Diagnostic:
    names = [*scope.visible()][: limits.NESTING]
    is_call = error.span and error.span.text.endswith(")")
    hidden = is_call and error.written in names
    if is_call:
        names = [*FUNCTIONS, *(name for name in names if type(scope.lookup(name)) is Function)]
    help = did_you_mean(error.written, [*error.known, *names]) or error.help
    if error.written.lower() == "prelu":
        help = "`prelu` has weights, so it is a layer on a line of its own"
    if error.written in names or error.written in scope.names.labels:
        help = f"`{error.written}` is not yet defined, or not visible, where it is written"
    elif hidden:
        help = f"`{error.written}` is a value here, not a function"
    elif error.written in scope.top.aliases:
        help = f"`{error.written}` is a used file; write `{error.written}.NAME`"
    return Diagnostic(str(error), error.span, help=help)


def no_layer(callee: tree.Name, scope: Scope) -> SpecError:
    """The error for a statement that names no layer and no block."""
    (span, word), top = callee, scope.top
    alias, _, own = word.rpartition(".")
    if alias in top.aliases:
        return top.lacks(alias, "block", callee)
    if alias:
        help = layer_hint(own) or did_you_mean(alias, top.aliases)
        ways = f'write `from LABEL` to go on from a label, or `use "FILE" as {alias}` for a block'
        return SpecError(f"`{word}` is not a layer", span, help=help or ways)
    if type(value := scope.lookup(word)) is Tensor:
        help = f"go on from it with `from {word}`, or apply it again with `reuse({word})`"
        return SpecError(f"`{word}` is a label, not a layer", span, help=help)
    if type(value) is Function:
        help = "it gives a value, for an argument or a `let`; for layers, write a `block`"
        return SpecError(f"`{word}` is a function, not a layer", span, help=help)
    known = [*LAYERS, *STATEMENTS, "search", "branch", "repeat", *[*top.blocks][:200]]
    owners = (f"write `{alias}.{word}`" for alias in top.aliases if top.block(f"{alias}.{word}"))
    help = next(owners, "") or layer_hint(word) or did_you_mean(word, known)
    return SpecError(f"unknown layer or block `{word}`", span, help=help)


def with_context(diagnostic: Diagnostic, frame: Frame | None) -> Diagnostic:
    frames = frame.path[::-1] if frame else ()
    if len(frames) > 8:
        skipped = f"… {len(frames) - 6} more calls and loops …"
        chain = [*map(_describe, frames[:4]), skipped, *map(_describe, frames[-2:])]
    else:
        chain = [*map(_describe, frames)]
    return diagnostic._replace(notes=(*diagnostic.notes, *chain))


def _describe(frame: Frame) -> str:
    if frame.block:
        values = ", ".join(f"{name}={brief(value)}" for name, value in frame.values)
        return f"in {frame.block}({values}), called at {frame.span}"
    values = ", ".join(f"{name} = {brief(value)}" for name, value in frame.values)
    return f"in the loop at {frame.span}, with {values.replace('repeat = ', 'pass ')}"


def size_error(
    cause: ShapeError, span: Span, merge: bool, inputs: Sequence[Node], nodes: Mapping[str, Node]
) -> SizeError:
    ancestry = [*_ancestry(inputs[0], nodes)][::-1]
    notes, label = [], ""
    if merge:
        origins = {node.shape: node for node in reversed(inputs)}
        notes = [
            f"{shape_text(shape)} comes from `{node.name}` at {node.span}"
            for shape, node in reversed(origins.items())
        ][:6]
    else:
        label = f"receives {shape_text(inputs[0].shape)}"
    if isinstance(cause, TooSmallError) and len(sizes := _sizes_so_far(ancestry)) > 1:
        if len(sizes) > 14:
            sizes[4:-8] = [f"({counted(len(sizes) - 12, 'more size')})"]
        notes.append(f"sizes so far: {' → '.join(sizes)}")
    if isinstance(cause, TooSmallError) and _looks_channels_first(shape := ancestry[0].shape):
        last = shape_text((*shape[1:], shape[0]))
        notes.append(f"shapes have the channels last: is {shape_text(shape)} meant as {last}?")
    error = SizeError(str(cause), span, label=label, notes=notes, help=cause.help)
    error.cause, error.inputs, error.root = cause, inputs, ancestry[0]
    return error


def _looks_channels_first(shape: Shape) -> bool:
    return len(shape) == 3 and shape[0] in (1, 3) and shape[1] == shape[2] > 3


def _ancestry(node: Node, nodes: Mapping[str, Node]) -> Iterator[Node]:
    yield node
    while node.inputs:
        node = nodes[node.inputs[0]]
        yield node


def _sizes_so_far(ancestry: Sequence[Node]) -> list[str]:
    sizes: list[str] = []
    for sides in (node.shape[:-1] for node in ancestry if len(node.shape) > 1):
        text = shape_text(sides[:1] if len(set(sides)) == 1 else sides)
        if sizes[-1:] != [text]:
            sizes.append(text)
    return sizes
