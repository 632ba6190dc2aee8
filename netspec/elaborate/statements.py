"""Runs a net's statements: binds names, unrolls loops and chooses arms."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from netspec.diagnostics import SpecError, counted, listed
from netspec.elaborate.applying import MERGES, Applier
from netspec.elaborate.budget import (
    CHARACTERS_A_STEP,
    STEPS_FOR_A_PASS,
    Budget,
    LimitError,
    steps_for,
)
from netspec.elaborate.draft import Draft
from netspec.elaborate.expectations import expectation
from netspec.elaborate.expressions import Bindings, Evaluator, blaming
from netspec.elaborate.faults import RECOVERABLE, Faults
from netspec.elaborate.flow import Flow
from netspec.elaborate.operators import as_sequence
from netspec.elaborate.program import Library, Program
from netspec.elaborate.scopes import (
    FAILED,
    UNDEFINED,
    Function,
    Namespace,
    Scope,
    TopScope,
)
from netspec.ir.graph import Frame
from netspec.ir.layers.arguments import natural
from netspec.ir.values import brief
from netspec.syntax import tree


class Unroller:
    """`overridden` says that some parameters are set, so the net is not the one described."""

    def __init__(
        self, program: Program, draft: Draft, budget: Budget, faults: Faults, overridden: bool
    ) -> None:
        assert program.net
        self._program, self._net = program, program.net
        self._draft = draft
        self._budget = budget
        self._faults = faults
        self._overridden = overridden
        self._flow = Flow(draft, self._run)
        self._evaluator = Evaluator(budget, self._flow.tensor)
        self._applier = Applier(self._net, self._flow, self._evaluator, draft, budget, faults)

    @property
    def here(self) -> object:
        return self._flow.here

    def net(self, settings: Mapping[str, tree.Expr]) -> Scope:
        """Runs the net, and returns the scope of its body."""
        net = self._net
        tops: dict[Library, TopScope] = {}
        for library in self._program.libraries:
            aliases = {alias: tops[used] for alias, used in library.aliases.items()}
            top = tops[library] = TopScope(library.blocks, aliases)
            self._run(library.constants, top)
        scope = Scope(top, Namespace("", net.body.labels))
        for parameter in net.parameters:
            if value := settings.get(parameter.name.name, parameter.default):
                self._run([tree.Let(parameter.span, parameter.name, value)], scope)
        self._run(net.body.statements, scope)
        return scope

    def value(self, expr: tree.Expr, scope: Scope) -> object:
        """FAILED after an error, which is recorded."""
        inner = scope.inner()
        self._run([tree.Let(expr.span, tree.Name(expr.span, ""), expr)], inner)
        return inner.values[""]

    def _run(self, statements: Iterable[tree.Statement], scope: Scope) -> None:
        for_names = len(scope.names.prefix) // CHARACTERS_A_STEP
        for statement in statements:
            try:
                self._budget.spend(steps_for(statement) + for_names, statement.span)
                _RULES[type(statement)](self, statement, scope)
            except RECOVERABLE as error:
                self._faults.record(error, scope)
                self._spoil(statement, scope)
            except RecursionError:
                raise LimitError("this nests too deeply to work out", statement.span) from None

    def _spoil(self, statement: tree.Statement, scope: Scope) -> None:
        """Mark as unknown all that a failed statement would have made."""
        if isinstance(statement, tree.Let):
            scope.values[statement.name.name] = FAILED
        elif not isinstance(statement, tree.Expect):
            self._flow.here = FAILED
            if self._flow.branches is not None:
                self._flow.branches.append(FAILED)
            labels = [label for body in tree.bodies(statement) for label in body.labels]
            if isinstance(statement, tree.Labelled):
                labels.append(statement.label.name)
            for label in labels:
                scope.bind_label(label, FAILED)

    def _let(self, statement: tree.Let, scope: Scope) -> None:
        _, name, value, parameters = statement
        if parameters is None:
            scope.values[name.name] = self._evaluator.value(value, scope)
        else:
            scope.values[name.name] = Function(parameters, value, scope)

    def _from(self, statement: tree.From, scope: Scope) -> None:
        self._flow.refuse_around_branches(statement.span)
        self._flow.here = self._evaluator.tensor(statement.tensor, scope).node

    def _labelled(self, statement: tree.Labelled, scope: Scope) -> None:
        self._flow.refuse_around_branches(statement.span)
        label, inner = statement.label, statement.statement
        name, start = scope.claim(label.name, label.span), len(self._draft.nodes)
        members = None
        if type(inner) is tree.Apply:
            members = self._applier.apply(inner, scope, name)
        elif type(inner) is not tree.Here:
            _RULES[type(inner)](self, inner, scope)
        result = self._flow.current(statement.span)
        scope.bind_label(label.name, self._draft.name_region(name, result, start, members or {}))

    def _if(self, statement: tree.If, scope: Scope) -> None:
        chosen = statement.otherwise
        for condition, body in statement.arms:
            if self._evaluator.truth(condition, scope):
                chosen = body
                break
        if chosen:
            self._run(chosen.statements, scope.inner(conditional=True))

    def _repeat(self, statement: tree.Repeat, scope: Scope) -> None:
        with blaming("the count of `repeat`", statement.times.span):
            times = natural(self._evaluator.value(statement.times, scope))
        self._loop(statement, times, ((("repeat", n + 1),) for n in range(times)), scope)

    def _for(self, statement: tree.For, scope: Scope) -> None:
        with blaming("what `for` runs over", statement.values.span):
            values = as_sequence(self._evaluator.value(statement.values, scope))
        passes = (tuple(_unpack(statement.target, value)) for value in values)
        self._loop(statement, len(values), passes, scope)

    def _loop(
        self, loop: tree.Repeat | tree.For, count: int, passes: Iterable[Bindings], scope: Scope
    ) -> None:
        labels = loop.body.labels
        names = len(labels) + (_count_names(loop.target) if type(loop) is tree.For else 1)
        self._budget.spend((count + 2) * (STEPS_FOR_A_PASS + names), loop.span)
        made: dict[str, list[object]] = {label: [] for label in labels}
        for values in passes:
            inner = scope.loop_pass(Frame(scope.frame, loop.span, values))
            self._run(loop.body.statements, inner)
            for label, value in inner.labels.items():
                made[label] += value if isinstance(value, list) else [value]
        for label, tensors in made.items():
            if tensors or scope.lookup(label) is UNDEFINED:
                scope.bind_label(label, FAILED if FAILED in tensors else tensors)

    def _expect(self, statement: tree.Expect, scope: Scope) -> None:
        subject = statement.subject and self._evaluator.tensor(statement.subject, scope)
        as_written = scope.conditional or not self._overridden
        for check in statement.checks:
            try:
                value = self._evaluator.value(check.value, scope)
                self._draft.expectations.append(expectation(check, value, subject, as_written))
            except RECOVERABLE as error:
                self._faults.record(error, scope)

    def _branch(self, statement: tree.Branch, scope: Scope) -> None:
        if self._flow.branches is None:
            help = f"put the branches inside {listed(f'`{kind} {{ }}`' for kind in MERGES)}"
            raise SpecError("this `branch` stands in no merge", statement.span, help=help)
        self._flow.branches.append(self._flow.side_path(statement.body, scope))

    def _apply(self, statement: tree.Apply, scope: Scope) -> None:
        self._applier.apply(statement, scope)


def _count_names(target: tree.Name | tree.Unpacking) -> int:
    return 1 if isinstance(target, tree.Name) else sum(map(_count_names, target.targets))


def _unpack(target: tree.Name | tree.Unpacking, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(target, tree.Name):
        yield target.name, value
    elif isinstance(value, list | tuple) and len(value) == len(target.targets):
        for part, item in zip(target.targets, value, strict=True):
            yield from _unpack(part, item)
    else:
        names = counted(len(target.targets), "name")
        raise SpecError(f"{brief(value)} does not unpack into {names}", target.span)


_RULES: dict[type, Callable[[Unroller, Any, Scope], object]] = {
    tree.Apply: Unroller._apply,
    tree.Labelled: Unroller._labelled,
    tree.Let: Unroller._let,
    tree.From: Unroller._from,
    tree.Branch: Unroller._branch,
    tree.Repeat: Unroller._repeat,
    tree.For: Unroller._for,
    tree.If: Unroller._if,
    tree.Expect: Unroller._expect,
}
