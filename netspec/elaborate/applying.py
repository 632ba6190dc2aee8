"""Applies a call to the current tensor: a layer, a merge, a block, or a built-in statement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from netspec import limits
from netspec.diagnostics import Span, SpecError, listed
from netspec.elaborate import calls
from netspec.elaborate.budget import (
    Budget,
    LimitError,
)
from netspec.elaborate.choices import choices_of, is_search
from netspec.elaborate.draft import Draft
from netspec.elaborate.expressions import Bindings, Evaluator, as_tensor, blaming
from netspec.elaborate.faults import RECOVERABLE, Faults, no_layer
from netspec.elaborate.flow import Flow, known
from netspec.elaborate.program import STATEMENTS
from netspec.elaborate.scopes import (
    FAILED,
    Block,
    CascadeError,
    Namespace,
    Scope,
)
from netspec.ir.graph import Frame, Node
from netspec.ir.layers import LAYERS, Input, Layer, Merge, activation_layer
from netspec.ir.layers.arguments import ACTIVATIONS, Arguments, choose
from netspec.ir.recipe import Objective, Recipe
from netspec.ir.shapes import shape_text
from netspec.ir.values import Symbol
from netspec.syntax import tree

_Model = TypeVar("_Model", bound=Arguments)
_Members = Mapping[str, object]

_LABEL_KEYWORDS = {keyword for model in LAYERS.values() for keyword in model.labels}
MERGES = {
    kind: model.model_construct() for kind, model in LAYERS.items() if issubclass(model, Merge)
}


class Applier:
    def __init__(
        self,
        net: tree.Definition,
        flow: Flow,
        evaluator: Evaluator,
        draft: Draft,
        budget: Budget,
        faults: Faults,
    ) -> None:
        self._net = net
        self._flow = flow
        self._evaluator = evaluator
        self._draft = draft
        self._budget = budget
        self._faults = faults
        self._depth = 0
        self._repeatable: dict[str, Layer | tuple[Block, Bindings]] = {}
        self._parameter_names: dict[int, list[str]] = {}

    def apply(self, call: tree.Apply, scope: Scope, name: str | None = None) -> _Members | None:
        """Apply a layer, a block or a built-in call. For a block, return its labels."""
        self._flow.refuse_around_branches(call.span)
        block = scope.top.block(call.callee.name)
        word = call.callee.name.lower()
        model = LAYERS.get(word)
        if not block and (word == "residual" or word in MERGES):
            self._merge(word, call, scope, name)
        elif not (block or model or word in STATEMENTS or is_search(call, scope)):
            self._add(self._layer_in_value(call, scope), call.span, scope, name)
        elif call.body:
            takers = listed((f"`{kind}`" for kind in (*MERGES, "residual")), "and")
            help = f"only {takers} take one"
            raise SpecError(f"`{call.callee.name}` takes no body in braces", call.span, help=help)
        elif block:
            values = self._evaluator.arguments(block.definition.parameters, block.top, call, scope)
            if name or not self._draft.replays:  # a label lets the caller reach into the call
                return self._call(block, values, call, scope, name)
            self._replay(block, values, call, scope)
        elif model:
            layer = self._construct(model, call, scope)
            self._add(layer, call.span, scope, name, self._labelled_inputs(layer, call, scope))
        elif word == "reuse":
            return self._reuse(call, scope, name)
        elif word == "output":
            objective = self._construct(Objective, call, scope)
            self._draft.mark_output(name, self._flow.current(call.span), objective, call.span)
        else:
            try:
                (self._train if word == "train" else self._search)(call, scope)
            except RECOVERABLE as error:  # here, so that the current tensor stays known
                self._faults.record(error, scope)
        return None

    def _labelled_inputs(self, layer: Layer, call: tree.Apply, scope: Scope) -> list[Node]:
        """The tensors that keywords such as `keys=` name."""
        return [
            self._evaluator.tensor(each.value, scope).node
            for keyword in layer.labels
            for each in call.arguments
            if (each.keyword or "").lower() == keyword
        ]

    def _add(
        self, layer: Layer, span: Span, scope: Scope, name: str | None, others: Sequence[Node] = ()
    ) -> None:
        inputs = [] if type(layer) is Input else [self._flow.current(span), *others]
        if name and inputs:
            self._repeatable[name] = layer
        name = name or scope.names.numbered(layer.kind)
        self._flow.here = self._draft.add(name, layer, inputs, span, scope.frame)

    def _construct(self, model: type[_Model], call: tree.Apply, scope: Scope) -> _Model:
        names = self._parameter_names.get(id(call))
        if names is None:
            names = self._parameter_names[id(call)] = calls.model_names(model, call)
        given = self._evaluator.values(names, call, scope)
        for value in given.values():
            if type(value) is list or (type(value) is tuple and len(value) > 4):
                self._budget.weigh(value, call.span)
        return calls.construct(model, call, given)

    def _layer_in_value(self, call: tree.Apply, scope: Scope) -> Layer:
        """The activation that a parameter holds, as in `block unit(act) { act }`."""
        word = call.callee.name
        value = scope.lookup(word)
        if value is FAILED:
            raise CascadeError
        if isinstance(value, Symbol) and not (call.arguments or call.body):
            with blaming(f"`{word}`:", call.span):
                return activation_layer(choose(value, ACTIVATIONS))
        raise no_layer(call.callee, scope)

    def _merge(self, word: str, call: tree.Apply, scope: Scope, name: str | None) -> None:
        ends: list[object] = []
        if call.body and call.arguments:
            raise SpecError(f"`{word}` takes arguments or a body, but not both", call.span)
        if is_residual := word == "residual":
            if not call.body:
                raise SpecError("`residual` needs a body in braces", call.span)
            word, ends = "add", [self._flow.side_path(call.body, scope), self._flow.here]
        elif call.body:
            self._flow.side_path(call.body, scope, ends)
        elif call.arguments:
            ends = [self._flow.here, *self._merged_tensors(call, scope)]
        if not ends:
            help = f"write `{word}(LABEL)`, or `{word} {{ branch {{ ... }} branch {{ ... }} }}`"
            raise SpecError(f"`{word}` has nothing to merge", call.span, help=help)
        inputs = [known(end, call.span) for end in ends]
        if name:
            self._repeatable[name] = MERGES[word]
        name = name or scope.names.numbered(word)
        self._flow.here = self._draft.add(name, MERGES[word], inputs, call.span, scope.frame)
        if is_residual and inputs[0].shape != inputs[1].shape:
            body, shortcut = (shape_text(each.shape) for each in inputs)
            help = "to repeat the smaller, write `add { branch { ... } branch { } }`"
            raise SpecError(
                f"the body of `residual` turns {shortcut} into {body}", call.span, help=help
            )

    def _merged_tensors(self, call: tree.Apply, scope: Scope) -> Iterator[Node]:
        for argument in call.arguments:
            if argument.keyword:
                raise SpecError(f"`{call.callee.name}` takes only labels", argument.span)
            value = self._evaluator.value(argument.value, scope)
            for each in value if isinstance(value, list | tuple) else [value]:
                yield as_tensor(each, argument.span).node

    def _call(
        self,
        called: Block,
        values: Bindings,
        call: tree.Apply,
        scope: Scope,
        name: str | None,
    ) -> _Members:
        if self._depth >= limits.CALL_DEPTH:
            raise LimitError(
                f"block calls nest past the limit of {limits.CALL_DEPTH}",
                call.span,
                help="a block that calls itself needs an `if` that ends the recursion",
            )
        if name:
            self._repeatable[name] = (called, values)
        block, top = called
        name, start = name or scope.names.numbered(block.name.name), len(self._draft.nodes)
        frame = Frame(scope.frame, call.span, values, name, block.name.name)
        inner = Scope(top, Namespace(f"{name}.", block.body.labels), frame)
        inner.values.update(values)
        self._depth += 1
        self._flow.run(block.body.statements, inner)
        self._depth -= 1
        if type(self._flow.here) is Node:
            self._draft.name_region(name, self._flow.here, start, inner.labels)
        return inner.labels

    def _replay(self, block: Block, values: Bindings, call: tree.Apply, scope: Scope) -> None:
        """Like `_call`, which it leaves out if an equal call has been run before."""
        draft, flow = self._draft, self._flow
        source, name = flow.here, scope.names.numbered(block.definition.name.name)
        assert draft.replays
        key = type(source) is Node and draft.replays.key(block.definition, values, source.shape)
        if not (key and type(source) is Node):
            self._call(block, values, call, scope, name)
        elif nodes := draft.replays.nodes(key, name, source):
            draft.extend(nodes, call.span)
            flow.here = nodes[-1]
        else:
            start, extras = len(draft.nodes), draft.extras
            self._call(block, values, call, scope, name)
            made = draft.nodes[start:]
            is_plain = extras == draft.extras and not self._faults.occurred
            # `reuse(here, ...)` would ask for a labelled merge by its name.
            if (
                is_plain
                and made
                and made[-1] is flow.here
                and made[-1].name not in self._repeatable
            ):
                draft.replays.remember(key, name, source, made)

    def _reuse(self, call: tree.Apply, scope: Scope, name: str | None) -> _Members | None:
        if call.arguments[1:] and self._reuse_merge(call, scope, name):
            return None
        names = calls.parameter_names(call, ["label"], _LABEL_KEYWORDS)
        if "label" not in names:
            raise calls.missing(call, ["label"], ["LABEL"])
        argument = call.arguments[names.index("label")]
        original = self._evaluator.tensor(argument.value, scope)
        repeated = self._repeatable.get(original.name)
        if isinstance(repeated, Merge):
            repeated = None
        if repeated is None or (original.start == original.stop and isinstance(repeated, Layer)):
            raise SpecError(
                f"`{argument.value.span.text}` labels no layer or block call",
                argument.span,
                help="to reuse several layers, put them in a block and label its call",
            )
        calls.parameter_names(call, ["label"], getattr(repeated, "labels", ()))
        start, members = len(self._draft.nodes), None
        if isinstance(repeated, Layer):
            earlier = [self._draft.by_name[each] for each in original.node.inputs[1:]]
            others = self._labelled_inputs(repeated, call, scope) or earlier
            self._add(repeated, call.span, scope, name, others)
        else:
            members = self._call(*repeated, call, scope, name)
        self._flow.current(call.span)
        self._draft.share_weights(original, start, call.span)
        return members

    def _reuse_merge(self, call: tree.Apply, scope: Scope, name: str | None) -> bool:
        """`reuse(LABEL, A, ...)` shares a merge's own weights. False for any other label."""
        label, *others = call.arguments
        original = None if label.keyword else self._evaluator.tensor(label.value, scope)
        if not (original and isinstance(merge := self._repeatable.get(original.name), Merge)):
            return False
        self._merge(merge.kind, call._replace(arguments=tuple(others)), scope, name)
        alone = replace(original, start=original.stop - 1)
        self._draft.share_weights(alone, len(self._draft.nodes) - 1, call.span)
        return True

    def _train(self, call: tree.Apply, scope: Scope) -> None:
        if self._draft.recipe:
            notes = [f"the first is at {self._draft.recipe[1]}"]
            raise SpecError("a net has at most one `train`", call.span, notes=notes)
        self._draft.recipe = self._construct(Recipe, call, scope), call.span

    def _search(self, call: tree.Apply, scope: Scope) -> None:
        first, self._draft.search = self._draft.search, call.span
        if scope.frame:
            help = "move it into the net, whose parameters it speaks of"
            raise SpecError("`search` stands in a block or a loop", call.span, help=help)
        if first:
            notes = [f"the first is at {first}"]
            raise SpecError("a net has at most one `search`", call.span, notes=notes)
        if not self._draft.replays:
            self._draft.choices = choices_of(
                call, self._net, lambda expr: self._evaluator.value(expr, scope)
            )
