"""The Keras module: a function for each block, and `build_model`."""

from collections.abc import Iterator, Mapping, Sequence

from netspec.codegen.assembling import Framework, module
from netspec.codegen.keras.naming import named_steps
from netspec.codegen.keras.steps import node_steps
from netspec.codegen.names import portable
from netspec.codegen.python import INDENT, Call, call, flat, form_of, heading, names_in, statement
from netspec.codegen.writing import Place, Writer, notes, preparation, remark, respelling
from netspec.ir.graph import Graph
from netspec.ir.shapes import shape_text
from netspec.passes.nesting import Step
from netspec.passes.structure import Definition

_KERAS = Framework("Keras 3", "keras", ("layers", "ops"))
_POSITIONAL = {
    "Attention": ("heads", "key_size"),
    "Depthwise": ("kernel_size",),
    "Conv": ("filters", "kernel_size"),
    "Dense|RBF": ("units",),
    "Pooling|Subsample": ("pool_size",),
    "Padding": ("pad", "mode"),
    "Cropping": ("cropping",),
    "Dropout": ("rate",),
    "Table|Lookup": ("size",),
    "Power": ("exponent",),
    "Activation": ("activation",),
    "Group|Shuffle": ("groups",),
    "Slice": ("start", "stop"),
    "Re(shape|siz)|UpSampling": ("size", "size"),
}


def generate(graph: Graph) -> str:
    """The source of a module that needs only Keras 3, and whose `build_model()` makes the net."""
    return _Module(graph).source()


class _Module:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        owners = {node.shares for node in graph.nodes}
        steps = []
        # By the position of a step:
        self._layers: list[Call] = []
        self._names: list[str] = []
        self._shapes: list[str] = []
        for node, named in named_steps(graph):
            shaped_from = max(i for i, (_, step) in enumerate(named) if not step.keeps_shape)
            for index, (name, (layer, role, _)) in enumerate(named):
                is_shared = not role and (node.shares or node.name in owners)
                steps.append(Step(node, role, (form_of(layer), is_shared and (name, node.shares))))
                self._layers.append(layer)
                self._names.append(name)
                self._shapes.append(shape_text(node.shape) if index >= shaped_from else "")
        self._used = {"keras", *(name for layer in self._layers for name in names_in(layer))}
        ends = [*(node.name for node in graph.inputs), *(each.node for each in graph.outputs)]
        reserved = (*_KERAS.names, "name", *self._used)
        writer = self._writer = Writer(graph, steps, ends, reserved, _POSITIONAL)
        self._functions = {
            each: writer.names.fresh(portable(each.block).lower())
            for each in writer.definitions[:-1]
        }
        self._shared = {
            name: writer.names.fresh(f"shared_{name.lower()}")
            for (node, role, _), name in zip(steps, self._names, strict=True)
            if not role and node.name in owners
        }

    def source(self) -> str:
        *blocks, net = self._writer.definitions
        parts = [*map(self._function, blocks), self._build_model(net)]
        recursion = _recursion_limit(self._graph)
        used = self._used | ({"sys"} if recursion else set())
        return module(self._graph, _KERAS, used, parts, recursion)

    def _function(self, definition: Definition) -> list[str]:
        writer = self._writer
        scope = writer.scope(definition)
        body = writer.body(definition, scope, INDENT, self._statement, returns=True)
        tensors = map(flat, writer.variables(range(definition.tensors)))
        parameters = [*tensors, *writer.parameters(definition, scope), "*", "name"]
        return [*heading(f"def {self._functions[definition]}", parameters, ":"), *body]

    def _build_model(self, net: Definition) -> list[str]:
        writer, graph = self._writer, self._graph
        body = writer.body(net, writer.scope(net), INDENT, self._statement, returns=False)
        inputs = writer.variables(node.name for node in graph.inputs)
        outputs = writer.variables(net.results)
        ends = [each[0] if len(each) == 1 else each for each in (inputs, outputs)]
        model = call("keras.Model", *ends, name=portable(graph.name))
        return ["def build_model() -> keras.Model:", *body, *statement(f"{INDENT}return ", model)]

    def _statement(self, place: Place) -> Iterator[str]:
        writer, first = self._writer, place.first
        start, operands = writer.start(place), writer.variables(first.operands)
        shape = remark(self._shapes[at] for at in place.steps.values()) * (not first.results[1:])
        if first.does is None:
            yield from statement(start, operands[0])
        elif calls := place.calls:
            real = {case: each.frame.name for case, each in calls.items() if each.frame}
            names = {case: portable(name) for case, name in real.items()}
            yield from self._notes(place, real, names)
            function = self._functions[next(iter(calls.values())).definition]
            made = writer.call(place, function, *operands).given(name=self._name(place, names))
            yield from statement(start, made, remark=shape)
        else:
            applied_to = [operands] if operands[1:] else operands
            yield from self._layer(place, start, applied_to, shape)

    def _layer(
        self, place: Place, start: str, operands: Sequence[object], shape: str
    ) -> Iterator[str]:
        writer, positions = self._writer, place.steps
        step, shared = (
            writer.steps[place.first.last],
            self._shared.get(self._names[place.first.last]),
        )
        if shared and step.node.shares:
            yield from statement(start, call(shared, *operands), remark=shape)
            return
        names = {case: self._names[at] for case, at in positions.items()}
        yield from notes(place, [preparation(step)])
        if not step.role:
            real = {case: writer.steps[at].node.name for case, at in positions.items()}
            yield from self._notes(place, real, names)
        layer = writer.expression(place.scope, {n: self._layers[at] for n, at in positions.items()})
        assert isinstance(layer, Call)
        layer = layer.given(name=self._name(place, names))
        if shared:
            yield from statement(f"{place.indent}{shared} = ", layer)
            yield from statement(start, call(shared, *operands), remark=shape)
        else:
            yield from statement(start, layer, operands, shape)

    def _name(self, place: Place, names: Mapping[int, str]) -> object:
        """Within a block, the part after the name of its call."""
        own = {case: _own(place.cases[case].within, name) for case, name in names.items()}
        return place.scope.text(own, "{name}_" if place.first.within else "")

    def _notes(
        self, place: Place, real: Mapping[int, str], names: Mapping[int, str]
    ) -> Iterator[str]:
        texts = []
        for case, each in place.cases.items():
            label = real[case].removeprefix(f"{each.within}.")
            texts.append(
                respelling(label, label.replace(".", "_") == _own(each.within, names[case]))
            )
        return notes(place, texts)


def _own(call_name: str, name: str) -> str:
    return name[len(portable(call_name)) + 1 :] if call_name else name


def _recursion_limit(graph: Graph) -> list[str]:
    """The lines that let Keras make and load a net too deep for Python's default of 1000."""
    depths: dict[str, int] = {}
    for node in graph.nodes:
        before = max((depths[name] for name in node.inputs), default=0)
        depths[node.name] = before + len(node_steps(graph, node))
    deepest = max(depths.values())
    if deepest < 700:
        return []
    return [
        "# Keras walks a model recursively.",
        f"sys.setrecursionlimit(max(sys.getrecursionlimit(), {deepest + 1000}))",
    ]
