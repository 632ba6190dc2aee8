"""The PyTorch module: a class for each block and for the net, and `build_model`."""

import re
from collections.abc import Iterator

from netspec.codegen.assembling import Framework, module
from netspec.codegen.definitions import definitions
from netspec.codegen.names import Namespace, portable
from netspec.codegen.python import (
    INDENT,
    WIDTH,
    Call,
    Name,
    call,
    flat,
    form_of,
    heading,
    names_in,
    statement,
)
from netspec.codegen.scopes import Scope
from netspec.codegen.torch.emitters.table import Formula
from netspec.codegen.torch.naming import RESERVED, Paths
from netspec.codegen.torch.steps import steps_by_node
from netspec.codegen.writing import Place, Writer, notes, preparation, remark, respelling
from netspec.ir.graph import Graph, Node
from netspec.ir.layers import Regularized
from netspec.ir.shapes import shape_text
from netspec.passes.nesting import Step
from netspec.passes.structure import Definition, Invocation, Statement, unrolled

_TORCH = Framework("PyTorch", "torch", ("Tensor", "nn"))
_POSITIONAL = {
    r"(nn\.|Standardized)Conv|Linear|RBF": ("in_channels", "out_channels", "kernel_size"),
    "Attention": ("heads", "key_size"),
    "Positions|Table|Lookup": ("size",),
    "Power": ("exponent",),
    "ClassToken": ("in_channels",),
    "SparseConv": ("in_channels", "table", "kernel_size"),
    "GroupNorm": ("groups", "in_channels"),
    r"(Batch|Layer)Norm|PReLU|Global|^Scale|Standardize|Subsample|Filter": ("in_channels", "size"),
    "Pool": ("kernel_size",),
    "Pad": ("pad",),
    "Drop": ("rate",),
    "Shuffle": ("groups",),
    "Slice": ("start", "stop"),
    "Reshape|Resize": ("size",),
}
_BODY = INDENT * 2


def generate(graph: Graph) -> str:
    """The source of a module that needs only PyTorch, and whose `build_model()` makes the net."""
    return _Module(graph).source()


class _Module:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._paths = graph, Paths(graph)
        steps = []
        # By the position of a step:
        self._code: list[Call | Formula | None] = []
        self._submodules: list[str] = []
        self._shapes: list[str] = []
        for node, own in steps_by_node(graph):
            for at, (code, role) in enumerate(own, start=1):
                is_reused = bool(node.shares and not role)
                form = form_of(code) if isinstance(code, Call) else code
                steps.append(Step(node, role, (form, is_reused)))
                self._code.append(code)
                owner = node.shares or node.name
                path = self._paths.beside(node.name, role) if role else self._paths.of_node(owner)
                self._submodules.append(path)
                self._shapes.append(
                    shape_text([node.shape[-1], *node.shape[:-1]]) * (at == len(own))
                )
        self._used = {"nn", *(name for code in self._code for name in names_in(code))}
        inputs = [node.name for node in graph.inputs]
        reserved = (*_TORCH.names, "self", *definitions("torch"))
        writer = Writer(graph, steps, inputs if inputs[1:] else (), reserved, _POSITIONAL)
        self._writer = writer
        # The net comes first, so that it keeps its name.
        order = [writer.definitions[-1], *writer.definitions[:-1]]
        self._classes = {each: self._class_name(each.block or graph.name) for each in order}

    def _class_name(self, name: str) -> str:
        words = "".join(word[:1].upper() + word[1:] for word in portable(name).split("_"))
        return self._writer.names.fresh(words, joint="")

    def source(self) -> str:
        net = self._writer.definitions[-1]
        parts = [*map(self._class, self._writer.definitions)]
        made = statement(f"{INDENT}return ", call(self._classes[net]))
        parts.append(["def build_model() -> nn.Module:", *made])
        return module(self._graph, _TORCH, self._used, parts)

    def _class(self, definition: Definition) -> list[str]:
        writer = self._writer
        statements = [each for made in definition.calls for each in unrolled(made.body)]
        paths = [self._path(each) for each in statements if self._has_module(each)]
        # A parameter may become an attribute, beside the submodules.
        scope = writer.scope(definition, (*RESERVED, *(path.split(".")[0] for path in paths)))
        is_chain = definition.results == (0,) and all(map(self._is_link, statements))
        made = writer.body(definition, scope, _BODY, lambda p: self._made(p, is_chain), False)
        method = scope.in_method(Namespace((), writer.names))
        forward = [] if is_chain else self._forward(definition, method)
        holders = {path[: dot.start()]: None for path in paths for dot in re.finditer(r"\.", path)}
        return [
            f"class {self._classes[definition]}(nn.{'Sequential' if is_chain else 'Module'}):",
            *heading(f"{INDENT}def __init__", ["self", *writer.parameters(definition, scope)], ":"),
            f"{_BODY}super().__init__()",
            *(f"{_BODY}self.{name} = {name}" for name in method.stored),
            *(
                line
                for h in holders
                for line in statement(f"{_BODY}self.{h} = ", call("nn.Module"))
            ),
            *made,
            *forward,
        ]

    def _forward(self, definition: Definition, scope: Scope) -> list[str]:
        writer = self._writer
        inputs = [each for each in definition.calls[0].body.values() if self._is_input(each)]
        tensors = writer.variables([*range(definition.tensors), *(e.results[0] for e in inputs)])
        body = writer.body(definition, scope, _BODY, self._applied, returns=True)
        return ["", *heading(f"{INDENT}def forward", ["self", *map(flat, tensors)], ":"), *body]

    def _is_input(self, each: Statement) -> bool:
        return isinstance(each.does, int) and self._code[each.does] is None

    def _has_module(self, each: Statement) -> bool:
        """Whether `__init__` makes one for it."""
        if not isinstance(each.does, int):
            return each.does is not None
        node, role, _ = self._writer.steps[each.does]
        return isinstance(self._code[each.does], Call) and bool(role or not node.shares)

    def _is_link(self, each: Statement) -> bool:
        """Whether nn.Sequential would apply it rightly."""
        is_own = self._has_module(each) and "." not in self._path(each)
        return each.results == (0,) and (self._is_input(each) or (is_own and each.operands == (0,)))

    def _path(self, each: Statement) -> str:
        """Of its submodule, from the class that it stands in."""
        frame = each.does.frame if isinstance(each.does, Invocation) else None
        path = self._paths.of_call(frame.name) if frame else self._submodules[each.last]
        return path[len(self._paths.of_call(each.within)) + 1 :] if each.within else path

    def _attribute(self, place: Place) -> object:
        return place.scope.text({case: self._path(each) for case, each in place.cases.items()})

    def _shape(self, place: Place) -> str:
        shape = remark(self._shapes[at] for at in place.steps.values())
        return "" if place.first.results[1:] else shape

    def _made(self, place: Place, with_shapes: bool) -> Iterator[str]:
        writer, first = self._writer, place.first
        if self._is_input(first):
            step, shape = writer.steps[first.last], self._shapes[first.last]
            taken = f"The input `{step.node.name}` is Nx{shape}."
            yield from notes(place, [taken, preparation(step)])
        if not self._has_module(first):
            return
        yield from notes(
            place, (text for each in place.cases.values() for text in self._said(each))
        )
        made: object
        if calls := place.calls:
            made = writer.call(place, self._classes[next(iter(calls.values())).definition])
        else:
            made = writer.expression(
                place.scope, {n: self._code[i] for n, i in place.steps.items()}
            )
        path, shape = self._attribute(place), self._shape(place) * with_shapes
        if isinstance(path, str):
            yield from statement(f"{place.indent}self.{path} = ", made, remark=shape)
        else:
            is_nested = any("." in self._path(each) for each in place.cases.values())
            adding = call("self.set_submodule" if is_nested else "self.add_module", path, made)
            yield from statement(place.indent, adding, remark=shape)

    def _said(self, each: Statement) -> Iterator[str]:
        node, role, _ = self._writer.steps[each.last]
        frame = each.does.frame if isinstance(each.does, Invocation) else None
        if frame or not role:
            label = (frame or node).name.removeprefix(f"{each.within}.")
            yield respelling(label, label == self._path(each))
        if not frame and not role:
            yield _left_to_training(node)

    def _applied(self, place: Place) -> Iterator[str]:
        writer, first = self._writer, place.first
        start, operands = writer.start(place), writer.variables(first.operands)
        code, shape = self._code[first.last], self._shape(place)
        if first.does is None or self._is_input(first):
            if operands or place.returns:
                yield from statement(start, (operands or writer.variables(first.results))[0])
        elif isinstance(code, Formula) and not place.calls:
            formula = _written(code, operands, WIDTH - len(start))
            self._used.update([formula.function] if isinstance(formula, Call) else ())
            yield from statement(start, formula, remark=shape)
        elif isinstance(path := self._attribute(place), str):
            yield from statement(start, call(f"self.{path}", *operands), remark=shape)
        else:
            yield from statement(start, call("self.get_submodule", path), operands, shape)


def _written(formula: Formula, tensors: list[Name], room: int) -> Name | Call:
    indices = formula.indices or [""] * len(tensors)
    texts = [tensor.text + index for tensor, index in zip(tensors, indices, strict=True)]
    if formula.short and len(texts) == 2 and len(short := formula.short.format(*texts)) <= room:
        return Name(short)
    names = [*map(Name, texts)]
    return call(formula.function, *[names] if formula.takes_list else names, *formula.args)


def _left_to_training(node: Node) -> str:
    """PyTorch keeps penalties and constraints in the training loop, and not in a module."""
    terms = Regularized.for_training - {"bias_init"} if isinstance(node.layer, Regularized) else ()
    given = [f"{key}={text}" for key, text in node.layer.arguments() if key in terms]
    return f"Left to the training loop: {', '.join(given)}." if given else ""
