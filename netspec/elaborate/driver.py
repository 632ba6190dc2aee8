"""One elaboration from start to end."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from netspec import limits
from netspec.diagnostics import Diagnostic, Span, SpecError
from netspec.elaborate.budget import Budget, LimitError
from netspec.elaborate.choices import Choices, check_parameter, checked
from netspec.elaborate.draft import Draft
from netspec.elaborate.faults import Faults, SizeError
from netspec.elaborate.input_sizes import suggest
from netspec.elaborate.program import NoNetError, Program, Reader, gather
from netspec.elaborate.replays import Replays
from netspec.elaborate.scopes import FAILED
from netspec.elaborate.statements import Unroller
from netspec.elaborate.warnings import mistakes
from netspec.ir.figures import RESULT_FIGURES
from netspec.ir.graph import Graph, Node
from netspec.ir.shapes import Shape
from netspec.syntax import tree
from netspec.syntax.parser import MissingFileError, parse, parse_expression, read_text

_PYTHON_FRAMES = 40 * limits.CALL_DEPTH


class UnfinishedError(SpecError):
    """A spec with errors. `graph` holds the layers that did work out, if any, and no outputs."""

    graph: Graph


def elaborate(
    text: str,
    path: str = "<spec>",
    settings: Mapping[str, str] | None = None,
    read: Reader = read_text,
) -> Graph:
    """The graph of a spec. Raises SpecError with every independent error, and the warnings.

    `settings` overrides the net's parameters with expressions. `read` fetches used files.
    """
    return Template(text, path, read).graph(settings or {})


class Template:
    """A spec that is read once, and then gives a net for each setting of its parameters."""

    def __init__(self, text: str, path: str = "<spec>", read: Reader = read_text) -> None:
        with _room_to_unroll():
            self._program = gather(parse(text, path), read)
        self.sources = self._program.sources
        self._replays = Replays()
        self.steps = 0
        """The work that `attempt` has done so far."""

    @classmethod
    def of(cls, graph: Graph) -> "Template":
        """From the texts that a net was loaded from, whatever the files hold by now."""
        texts = {Path(source.path): source.text for source in graph.sources}

        def read(path: Path) -> str:
            if path not in texts:
                raise MissingFileError(f"`{graph.name}` was not loaded from {path}")
            return texts[path]

        return cls(graph.sources[0].text, graph.sources[0].path, read)

    @property
    def net(self) -> tree.Definition:
        if self._program.net is None:
            help = "write the layers inside `net Name { ... }`"
            raise NoNetError("this file has no net", Span(self.sources[0], 0, 0), help=help)
        return self._program.net

    def graph(self, settings: Mapping[str, str]) -> Graph:
        with _room_to_unroll():
            return _Elaboration(self._program, self.net, settings).graph()

    def attempt(self, settings: Mapping[str, str]) -> Graph:
        """Like `graph`, but only good for figures: with no warnings, hints, frames or regions."""
        budget = Budget()
        try:
            with _room_to_unroll():
                return _Elaboration(self._program, self.net, settings).bare_graph(
                    budget, self._replays
                )
        finally:
            self.steps += limits.STEPS - budget.left

    def choices(self, settings: Mapping[str, str], over: Mapping[str, str]) -> Choices:
        """Those of the `search` statement, with the expressions of `over` in their place.

        The net itself need not be valid, since other settings may mend it.
        """
        with _room_to_unroll():
            return _Elaboration(self._program, self.net, settings).choices(over)


@contextmanager
def _room_to_unroll() -> Iterator[None]:
    """Lets calls nest to their limit, and spares the collector a heap that only grows."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        with limits.own_recursion_limit(_PYTHON_FRAMES):
            yield
    finally:
        if collecting:
            gc.enable()


class _Elaboration:
    def __init__(self, program: Program, net: tree.Definition, settings: Mapping[str, str]) -> None:
        self._program = program
        self._net = net
        self._settings = dict(settings)
        self._overrides = {name: self._override(name, text) for name, text in settings.items()}

    def _override(self, name: str, text: str) -> tree.Expr:
        check_parameter(self._net, name, self._net.span)
        return parse_expression(text, f"--set {name}")

    def _unroll(self, draft: Draft, budget: Budget, faults: Faults) -> object:
        unroller = Unroller(self._program, draft, budget, faults, bool(self._overrides))
        unroller.net(self._overrides)
        return unroller.here

    def choices(self, over: Mapping[str, str]) -> Choices:
        budget = Budget()
        draft, faults = Draft(budget, {}), Faults(budget)
        unroller = Unroller(self._program, draft, budget, faults, bool(self._overrides))
        scope = unroller.net(self._overrides)
        if faults.occurred and draft.choices is None and (draft.search or not over):
            self.graph()
        choices = draft.choices or {}
        for name, text in over.items():
            expr = _list_expression(text, f"--over {name}")
            check_parameter(self._net, name, expr.span)
            if (value := unroller.value(expr, scope)) is FAILED:
                own = [
                    d for at, d in faults.by_span.items() if at and at.source is expr.span.source
                ]
                raise SpecError.of(own or [*faults.by_span.values()])
            choices[name] = checked(name, value if type(value) is list else [value], expr.span)
        return choices

    def bare_graph(self, budget: Budget, replays: Replays) -> Graph:
        draft, faults = Draft(budget, {}, replays), Faults(budget)
        last = self._unroll(draft, budget, faults)
        if faults.occurred:
            raise SpecError.of([*faults.by_span.values()])
        self._finish(draft, last)
        graph = self._graph_of(draft)
        # The draft is part of a cycle, and the collector would take long over its nodes.
        draft.nodes, draft.by_name = [], {}
        return graph

    def graph(self) -> Graph:
        budget = Budget()
        draft, faults = Draft(budget, {}), Faults(budget)
        found = list(self._program.diagnostics)
        try:
            last = self._unroll(draft, budget, faults)
        except LimitError as error:
            # Errors use up steps too, so after one, running out of them says nothing new.
            exhausted = faults.by_span and budget.left < 0
            limit = () if exhausted else error.diagnostics
            raise SpecError.of([*found, *faults.by_span.values(), *limit]) from None
        found += self._with_suggestions(faults, budget)
        if faults.occurred:
            unfinished = UnfinishedError.of(found)
            unfinished.graph = self._graph_of(draft).model_copy(
                update={"outputs": (), "expectations": ()}
            )
            raise unfinished
        found += self._finish(draft, last)
        graph = self._graph_of(draft)
        return graph.model_copy(update={"warnings": (*found, *mistakes(graph))})

    def _finish(self, draft: Draft, last: object) -> list[Diagnostic]:
        if not isinstance(last, Node):
            help = "start it with an input, such as `input(28x28x1)`"
            raise SpecError("this net is empty", self._net.span, help=help)
        warnings = draft.finish(last)
        _check_whole_net_figures(draft)
        return warnings

    def _graph_of(self, draft: Draft) -> Graph:
        return Graph.model_construct(
            name=self._net.name.name,
            nodes=tuple(draft.nodes),
            outputs=tuple(draft.outputs.values()),
            regions=draft.regions,
            expectations=tuple(draft.expectations),
            recipe=draft.recipe[0] if draft.recipe else None,
            sources=tuple(self._program.sources),
            settings=self._settings,
        )

    def _with_suggestions(self, faults: Faults, spent: Budget) -> Iterator[Diagnostic]:
        budget = Budget(min(spent.left, limits.STEPS // 4))
        for span, diagnostic in faults.by_span.items():
            hint = ""
            if error := faults.size_errors.get(span):
                hint = suggest(error, partial(self._trial, faults, budget, error.root.shape[:-1]))
            yield diagnostic._replace(help="; or ".join(filter(None, (hint, diagnostic.help))))

    def _trial(self, known: Faults, budget: Budget, old: Shape, new: Shape) -> Exception | None:
        """What goes wrong with other input sizes, leaving aside the errors that are not of size."""
        faults = Faults(budget, fail_fast=True)
        try:
            self._unroll(Draft(budget, {old: new}), budget, faults)
        except SizeError as error:
            return error.cause
        except LimitError as error:
            return error
        fresh = [each for span, each in faults.by_span.items() if span not in known.by_span]
        return SpecError.of(fresh) if fresh else None


def _list_expression(text: str, path: str) -> tree.Expr:
    """A shell takes `8,16` more kindly than `[8, 16]`."""
    with suppress(SpecError):
        bare = parse_expression(f"[{text}]", path)
        if isinstance(bare, tree.Display) and len(bare.items) > 1:
            return bare
    return parse_expression(text, path)


def _check_whole_net_figures(draft: Draft) -> None:
    for each in draft.expectations:
        if not each.region and each.figure in RESULT_FIGURES and len(draft.outputs) > 1:
            if not each.applies:
                continue
            message = f"a net with {len(draft.outputs)} outputs has no single `{each.figure}`"
            raise SpecError(message, each.span, help=f"name one: `expect LABEL: {each.text}`")
