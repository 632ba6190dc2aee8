"""The tensor that flows through a net's statements, and the paths that branch off it."""

from collections.abc import Callable, Iterable

from netspec.diagnostics import Span, SpecError
from netspec.elaborate.draft import Draft
from netspec.elaborate.scopes import FAILED, CascadeError, Scope, Tensor
from netspec.ir.graph import Node
from netspec.syntax import tree


class Flow:
    """After an error the current tensor is unknown, and what needs it stays silent."""

    def __init__(
        self, draft: Draft, run: Callable[[Iterable[tree.Statement], Scope], None]
    ) -> None:
        self._draft = draft
        self.run = run
        """Takes the current tensor through some statements."""
        self.here: object = None
        """A Node, or None before the first input, or FAILED."""
        self.branches: list[object] | None = None
        """Directly inside a merge: the results of its branches so far."""

    def current(self, span: Span) -> Node:
        return known(self.here, span)

    def tensor(self, span: Span) -> Tensor:
        node, end = self.current(span), len(self._draft.nodes)
        return Tensor(node.name, node, end, end, {})

    def refuse_around_branches(self, span: Span) -> None:
        if self.branches is not None:
            help = "only `for`, `repeat`, `if` and `let` may stand around the branches"
            raise SpecError("this stands in a merge, but outside any `branch { }`", span, help=help)

    def side_path(self, body: tree.Body, scope: Scope, ends: list[object] | None = None) -> object:
        """Run a body, and return its result with the current tensor left as it was."""
        start, outer = self.here, self.branches
        self.branches = ends
        self.run(body.statements, scope.inner())
        end, self.here, self.branches = self.here, start, outer
        return end


def known(tensor: object, span: Span) -> Node:
    if type(tensor) is Node:
        return tensor
    if tensor is FAILED:
        raise CascadeError
    help = "start the net with an input, such as `input(28x28x1)`"
    raise SpecError("there is no tensor here yet", span, help=help)
