"""The `search(...)` statement: the values that a search gives the net's parameters."""

from collections.abc import Callable

from netspec.diagnostics import Span, SpecError, did_you_mean, listed
from netspec.elaborate.scopes import UNDEFINED, Scope, Tensor
from netspec.ir.layers.arguments import UnknownNameError
from netspec.ir.recipe import Recipe
from netspec.ir.values import Symbol, brief
from netspec.syntax import tree

Choices = dict[str, list[object]]


def is_search(call: tree.Apply, scope: Scope) -> bool:
    """The word is not reserved: a bare `search` may also apply a parameter of that name."""
    name = call.callee.name
    return name.lower() == "search" and bool(call.arguments or scope.lookup(name) is UNDEFINED)


def choices_of(
    call: tree.Apply, net: tree.Definition, value_of: Callable[[tree.Expr], object]
) -> Choices:
    example = f"write `search({net.parameters[0].name.name if net.parameters else 'NAME'}=[...])`"
    if not call.arguments:
        raise SpecError("`search` names no parameter", call.span, help=example)
    choices: Choices = {}
    for span, name, expr in call.arguments:
        if name is None:
            raise SpecError("`search` takes only keywords", span, help=example)
        if name in choices:
            raise SpecError(f"`{name}` is given twice", span)
        check_parameter(net, name, span)
        value = value_of(expr)
        if isinstance(value, Symbol):
            raise UnknownNameError(value)
        if type(value) is not list:
            message = f"the choices of `{name}` must be a list, not {brief(value)}"
            raise SpecError(message, expr.span, help="put them in square brackets")
        choices[name] = checked(name, value, expr.span)
    return choices


def checked(name: str, values: list[object], span: Span) -> list[object]:
    if not values:
        raise SpecError(f"`{name}` has no choices", span, label="this list is empty")
    if _holds_tensor(values):
        raise SpecError(f"a tensor cannot be a choice of `{name}`", span)
    return values


def check_parameter(net: tree.Definition, name: str, span: Span) -> None:
    known = [parameter.name.name for parameter in net.parameters]
    if name in known:
        return
    help = did_you_mean(name, known) or f"it has {listed(known, 'and') if known else 'none'}"
    if span is not net.span and name in Recipe.model_fields:
        help = f"add `{name}` to the net's parameters, and write `train({name}={name})`"
    raise SpecError(f"`{net.name.name}` has no parameter `{name}`", span, help=help)


def _holds_tensor(value: object) -> bool:
    if isinstance(value, Symbol):
        value = (value.positional, value.keywords)
    if isinstance(value, list | tuple):
        return any(map(_holds_tensor, value))
    return isinstance(value, Tensor)
