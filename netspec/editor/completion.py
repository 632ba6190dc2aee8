"""The words that may stand at the cursor."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from netspec.editor.cursor import BUILT_IN, Call, Cursor
from netspec.editor.hover import SEARCH, declaration, markdown, reference
from netspec.editor.scanner import Binding, is_naming_targets
from netspec.elaborate.operators import FUNCTIONS
from netspec.ir.figures import FIGURES
from netspec.ir.layers import LAYERS, Merge
from netspec.ir.layers.arguments import (
    ACTIVATIONS,
    INITIALIZERS,
    ArgumentError,
    Arguments,
    Checked,
    UnknownNameError,
)
from netspec.ir.recipe import AUGMENTATIONS, LOSSES, SCHEDULES
from netspec.ir.values import Symbol

Items = Iterator[types.CompletionItem]

_TOP_LEVEL = ("net", "block", "let", "use")
_STATEMENTS = (
    "residual",
    "reuse",
    "branch",
    "repeat",
    "for",
    "if",
    "else",
    "let",
    "from",
    "expect",
)
_KINDS = {"label": Kind.Reference, "function": Kind.Function}
_ATTRIBUTES = ("shape", "channels", "height", "width")
_SYMBOLS = ACTIVATIONS | INITIALIZERS | SCHEDULES | LOSSES | AUGMENTATIONS


def completions(cursor: Cursor) -> list[types.CompletionItem]:
    """The likeliest first."""
    items: dict[str, types.CompletionItem] = {}
    for item in _candidates(cursor):
        item.sort_text = f"{len(items):06}"
        items.setdefault(item.label, item)
    return [*items.values()]


def _candidates(cursor: Cursor) -> Items:
    bracket, typed = cursor.bracket, cursor.word.text
    previous = bracket.word(-1)
    is_parameter = cursor.before.open_parameters is not None and not previous
    is_new_name = previous in _TOP_LEVEL or bracket.word(0) == "use" or is_parameter
    if (typed and not typed.isidentifier()) or is_new_name or is_naming_targets(bracket):
        return
    if prefix := cursor.prefix:
        for item in _statements(cursor) if cursor.starts_statement else _bound(cursor.values):
            if item.label.startswith(prefix):
                item.label = item.label.removeprefix(prefix)
                yield item
    elif cursor.starts_statement:
        at_top = len(cursor.before.brackets) == 1
        yield from _plain(_TOP_LEVEL, Kind.Keyword) if at_top else _statements(cursor)
    elif previous == ".":
        if not bracket.word(-2)[:1].isdigit():
            yield from _bound(cursor.members())
            yield from _plain(_ATTRIBUTES, Kind.Property)
    elif previous == "expect":
        yield from _plain(FIGURES, Kind.Property)
        yield from _tensors(cursor)
    elif cursor.is_figure:
        yield from _plain(FIGURES, Kind.Property)
    elif previous == "from" or (cursor.call and _takes_tensors(cursor.call, cursor)):
        yield from _tensors(cursor)
    else:
        if cursor.call:
            yield from _arguments(cursor.call, cursor)
        yield from _bound(cursor.values)
        yield from _plain(["here", "true", "false"], Kind.Keyword)
        yield from _plain(FUNCTIONS, Kind.Function)


def _plain(labels: Iterable[str], kind: Kind) -> Items:
    return (types.CompletionItem(label, kind=kind) for label in labels)


def _bound(bindings: Mapping[str, Binding]) -> Items:
    for name, binding in reversed([*bindings.items()]):
        about = markdown(declaration(binding)) if binding.kind == "function" else None
        kind = _KINDS.get(binding.kind, Kind.Variable)
        yield types.CompletionItem(name, kind=kind, detail=binding.kind, documentation=about)


def _tensors(cursor: Cursor) -> Items:
    """Labels first; any other name may hold one."""
    return iter(sorted(_bound(cursor.values), key=lambda item: item.kind != Kind.Reference))


def _takes_tensors(call: Call, cursor: Cursor) -> bool:
    word = call.callee.lower()
    is_merge = word in LAYERS and issubclass(LAYERS[word], Merge)
    return call.is_statement and call.callee not in cursor.blocks and (is_merge or word == "reuse")


def _statements(cursor: Cursor) -> Items:
    for name, block in cursor.blocks.items():
        about = markdown(declaration(block.binding))
        yield types.CompletionItem(name, kind=Kind.Function, detail="block", documentation=about)
    for name, model in BUILT_IN.items():
        yield types.CompletionItem(name, kind=Kind.Class, documentation=markdown(reference(model)))
    yield types.CompletionItem("search", kind=Kind.Class, documentation=markdown(SEARCH))
    yield from _plain(_STATEMENTS, Kind.Keyword)


def _arguments(call: Call, cursor: Cursor) -> Items:
    """The keywords that are left, and the symbols that the argument at the cursor takes."""
    models: Iterable[type[Arguments]] = ()
    keyword_only: Iterable[str] = ()
    if (parameters := cursor.parameters_of(call)) is not None:
        # A block's `act` most likely ends up as a layer's.
        names, models = [*parameters], BUILT_IN.values()
    elif not call.is_statement:
        names = [*_SYMBOLS.get(call.callee.lower(), ())]
    elif model := BUILT_IN.get(call.callee.lower()):
        names, models, keyword_only = model.positional(), [model], sorted(model.keyword_only)
    else:
        return
    earlier = call.arguments.earlier
    keywords = [words[0].text for words in earlier if words[1:] and words[1].text == "="]
    left = names[len(earlier) - len(keywords) :]
    if cursor.starts_argument:
        sign = "" if cursor.is_keyword else "="
        unused = (name for name in (*left, *keyword_only) if name not in keywords)
        yield from _plain((name + sign for name in unused), Kind.Field)
    if call.arguments.word(1) == "=":
        current = call.arguments.word(0).lower()
    else:
        current = left[0] if left and not keywords else ""
    for each in models:
        yield from _plain(_symbols(each, current), Kind.EnumMember)


@cache
def _symbols(model: type[Arguments], argument: str) -> list[str]:
    """An argument's check lists its choices when it meets an unknown name, so it is given one."""
    field = model.model_fields.get(argument)
    for check in field.metadata if field else ():
        try:
            if isinstance(check, Checked):
                check.check(Symbol(""))
        except ArgumentError as error:
            return error.known if isinstance(error, UnknownNameError) else []
    return []
