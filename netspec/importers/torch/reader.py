"""Walks an exported program, node by node."""

import inspect
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.fx.node import map_arg
from torch.fx.operator_schemas import normalize_function

from netspec.diagnostics import ModelError
from netspec.importers.common.builder import NO_LAYER, NO_SUCH_LAYER, Builder, Imported, Settings
from netspec.importers.common.ends import Cuts, Declared, Value, foreign_results, open_inputs
from netspec.importers.common.foreign import Cost, Opaque
from netspec.importers.common.layout import View
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import Constant, UnsupportedError
from netspec.importers.torch import arithmetic, constants, moving, weighted, windows
from netspec.importers.torch.calls import Call
from netspec.importers.torch.capturing import BATCH, Source, capture
from netspec.importers.torch.cells import Cells
from netspec.importers.torch.constants import Trained
from netspec.importers.torch.foreign import Costs, traced_results
from netspec.importers.torch.nodes import in_place, operator_of
from netspec.importers.torch.operations import ACROSS_THE_BATCH
from netspec.importers.torch.rewriting import join_written_parts
from netspec.importers.torch.spelling import Speller
from netspec.importers.torch.tables import Tables
from netspec.importers.torch.tokens import Tokens
from netspec.ir.graph import Module

RULES = Rules(arithmetic.RULES | moving.RULES | weighted.RULES | windows.RULES)

_UNUSED = "parameters that inference does not use are left out"
_SHARED = "it shares a parameter with a layer of another kind"
_TAKE_TABLES = ("add", "addcmul", "cat", "concat", "mul")
_DROPS_PATHS = "stochastic depth is left out, since only training shows it"


def read_module(
    source: Source, input_shape: str | None = None, until: Sequence[str] = ()
) -> Imported:
    return _Reader(source, until).read(input_shape)


class _Reader:
    """A node's value is a View, Cells, an Opaque, a Constant, or a list of them."""

    def __init__(self, source: Source, until: Sequence[str]) -> None:
        self._source = source
        self._builder = Builder(source.label, cut=bool(until))
        self._cuts = Cuts(self._builder, until)
        self._holders: dict[Hashable, str] = {}
        """By the key of a tensor that a layer holds, the operator that reads it."""
        self._values: dict[Any, Any] = {}
        self._sharing: dict[object, list[Any]] = defaultdict(list)
        """By storage, the nodes whose results lie in it."""
        self._overwritten: dict[Any, list[Any]] = defaultdict(list)
        """By node, those that have since written into a part of its result."""
        self._claimed: dict[Hashable, str] = {}
        """The same for the node at hand, until it is known to make layers."""

    def read(self, input_shape: str | None) -> Imported:
        inputs = open_inputs(self._builder, self._declared(input_shape), input_shape)
        trace = partial(capture, self._source, [view.shape for view in inputs])
        program, self._costs = trace(), Costs(trace)
        self._read_placeholders(program, inputs)
        is_fixed = Tables(program.graph, self._values).is_fixed
        writers = [node for node in program.graph.nodes if in_place(node) and not is_fixed(node)]
        join_written_parts(program.graph, writers)
        self._tokens = Tokens(self._builder, program.graph, self._values, self._rule)
        self._speller = Speller(self._builder, self._tokens, self._rule, self._claim)
        *nodes, output = program.graph.nodes
        for node in nodes:
            if node.op == "call_function" and not operator_of(node).startswith("_assert"):
                self._read_node(node)
            self._track_memory(node)
        self._builder.modules = ()
        ends = self._cuts.ends([*self._results(program, output)], channels_first=True)
        self._tokens.projections.finish([step for _, step in ends])
        imported = self._builder.finish(self._source.name, ends)
        return imported._replace(convention=self._convention(inputs))

    def _declared(self, given: str | None) -> list[Declared]:
        """The module fixes no size, so `--input` comes before its configuration."""
        wanted = inspect.signature(self._source.module.forward).parameters.values()
        names = [each.name for each in wanted if each.kind < each.VAR_POSITIONAL] or ["input"]
        if given is None:
            return [Declared(names[0], self._source.config.get("input_size", ()), True, "float")]
        names += ["input"] * given.count(",")
        return [Declared(name, (), True, "float") for name in names[: given.count(",") + 1]]

    def _convention(self, inputs: list[View]) -> dict[str, Any] | None:
        mean, std = map(self._source.config.get, ("mean", "std"))
        if mean and std and [view.shape[0] for view in inputs] == [len(mean)]:
            return {"range": (0, 1), "mean": tuple(mean), "std": tuple(std)}
        return None

    def _read_placeholders(self, program: Any, inputs: list[View]) -> None:
        module, views = self._source.module, iter(inputs)
        tensors = dict(module.named_parameters(remove_duplicate=False))
        tensors |= dict(module.named_buffers(remove_duplicate=False)) | program.constants
        placeholders = program.graph.find_nodes(op="placeholder")
        used: dict[Any, Constant] = {}
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            if spec.target is None:
                self._values[node] = next(views)
            elif node.users:
                tensor = tensors[spec.target]
                self._values[node] = used.setdefault(
                    tensor, constants.stored(node, spec.target, tensor)
                )
                self._costs.tensors[node] = tensor
                self._costs.constants.add(node)
        for name, parameter in module.named_parameters():
            if parameter not in used:
                self._builder.warn(_UNUSED, name.rpartition(".")[0] or name)
        for name, each in module.named_modules():
            rate = getattr(each, "drop_prob", getattr(each, "p", 0))
            if type(each).__name__ in ("DropPath", "StochasticDepth") and rate:
                self._builder.warn(_DROPS_PATHS, name)

    def _read_node(self, node: Any) -> None:
        name, self._builder.modules = _place(node)
        with self._builder.node(name, operator_of(node)):
            self._values[node] = self._apply(node)
        if self._values.get(node) is None:
            self._values[node] = self._foreign(node)
        elif all(isinstance(each, Constant) for each in _flat(self._values[node])):
            self._costs.constants.add(node)
            return
        else:
            self._holders |= self._claimed
            self._builder.counted.update(self._held(node))
            self._costs.pay(node)
        if node.target is not operator.getitem:
            self._cuts.note(name, _flat(self._values[node]))
        for call, (path, _) in node.meta.get("nn_module_stack", {}).items():
            if "@" not in call:  # which marks a module's later calls
                self._cuts.alias(path, _flat(self._values[node]))

    def _held(self, node: Any) -> list[Hashable]:
        """An operator such as `type_as` takes no numbers from its second tensor."""
        source = node.args[0] if operator_of(node).endswith("_as") else node
        return [
            each.key
            for each in self._costs.stored(source)
            if source is node or source in self._costs.constants
        ]

    def _foreign(self, node: Any) -> Any:
        results, cost = traced_results(node), self._costs.of(node)
        reads = self._reads(node.all_input_nodes)
        values = foreign_results(self._builder, operator_of(node), reads, results, cost, BATCH)
        return values if isinstance(node.meta.get("val"), list | tuple) else values[0]

    def _reads(self, nodes: Sequence[Any]) -> list[Any]:
        """Their values, and what has been written into them."""
        writers = [writer for each in nodes for writer in self._overwritten.get(each, ())]
        values = (value for each in (*nodes, *writers) for value in _flat(self._values.get(each)))
        return [Opaque(v.step, v.shape) if isinstance(v, Cells) else v for v in values]

    def _apply(self, node: Any) -> Any:
        """None if it is only what it reads that keeps it from being a layer."""
        if constant := self._tokens.tables.constant(node):
            return constant
        if any(each not in self._values for each in node.all_input_nodes):
            raise UnsupportedError(NO_SUCH_LAYER)  # a branch or a loop, with a program of its own
        read = {each: self._values[each] for each in node.all_input_nodes}
        if node.target is operator.getitem:
            return read[node.args[0]][node.args[1]]
        if operator_of(node).endswith("_as"):
            shape = tuple(node.args[1].meta["val"].shape)  # all that it takes from that tensor
            read = {
                node.args[1]: Constant(shape, partial(np.zeros, shape, "f4")),
                node.args[0]: read[node.args[0]],
            }
        if any(isinstance(each, Opaque) for each in read.values()):
            if operator_of(node) not in RULES and not Speller.knows(node):
                raise UnsupportedError(NO_SUCH_LAYER)
            return None
        self._require_intact(node.all_input_nodes)
        if all(isinstance(each, Constant) for each in read.values()):
            return self._rule(node, read)
        self._claimed = {}
        try:
            return self._recognised(node, read)
        except NO_LAYER:
            if self._tokens.attends(node) or not Speller.knows(node):
                raise
        self._claimed = {}
        return self._speller.read(node, read)

    def _recognised(self, node: Any, read: Mapping[Any, Any]) -> Any:
        """As a part of a pattern, or else as the operator's own layer."""
        if any(isinstance(each, Trained) for each in read.values()):
            self._claim(node, operator_of(node))
            takes_table = operator_of(node) in _TAKE_TABLES and not self._tokens.attends(node)
            if takes_table and self._costs.has_other_uses(node):
                raise UnsupportedError(_SHARED)
        with suppress(*NO_LAYER):
            if value := self._tokens.read(node, self._usual):
                return value
        return self._usual(node)

    def _claim(self, node: Any, kind: str) -> None:
        for key in self._held(node):
            if self._claimed.setdefault(key, self._holders.get(key, kind)) != kind:
                raise UnsupportedError(_SHARED)

    def _usual(self, node: Any) -> Any:
        made, traced = self._rule(node, self._values), node.meta["val"]
        pairs = zip(made, traced, strict=True) if isinstance(made, list) else [(made, traced)]
        for view, tensor in pairs:
            if isinstance(view, View) and (BATCH, *view.shape) != tuple(tensor.shape):
                raise UnsupportedError("it changes the batch axis")
        return made

    def _rule(self, node: Any, values: Mapping[Any, Any]) -> Any:
        read = [values[each] for each in node.all_input_nodes]
        name = operator_of(node)
        if getattr(node.target, "namespace", "") != "aten":
            raise UnsupportedError(NO_SUCH_LAYER)
        if all(isinstance(each, Constant) for each in read):
            return constants.fold(node, name, dict(zip(node.all_input_nodes, read, strict=True)))
        if name not in RULES:
            raise UnsupportedError(NO_SUCH_LAYER)
        if any(isinstance(each, Cells) for each in read):
            raise UnsupportedError(ACROSS_THE_BATCH)
        args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
        named = normalize_function(node.target, args, kwargs, normalize_to_only_use_kwargs=True)
        call = Call(self._builder, node, name, Settings(named.kwargs))
        views = RULES.apply(name, call, integer=False)
        call.arguments.finish()
        return views if isinstance(node.meta["val"], list | tuple) else views[0]

    def _track_memory(self, node: Any) -> None:
        """An operator that works in place also changes every other view of its tensor."""
        if not isinstance(traced := node.meta.get("val"), torch.Tensor):
            if node.op == "call_function" and node.is_impure() and node in self._values:
                for other in node.all_input_nodes:
                    self._overwritten[other].append(node)
            return
        earlier = self._sharing[traced.untyped_storage()]
        if in_place(node):
            for other in earlier:
                if _cells(other.meta["val"]) == _cells(traced):
                    self._values[other] = self._values[node]
                else:
                    self._overwritten[other].append(node)
        earlier.append(node)

    def _require_intact(self, nodes: Sequence[Any]) -> None:
        if any(each in self._overwritten for each in nodes):
            raise UnsupportedError("it reads a tensor that was changed in place through a view")

    def _results(self, program: Any, output: Any) -> Iterator[tuple[str, Value]]:
        nodes = output.args[0]
        if not nodes:
            raise ModelError(f"{self._source.label} returns no tensor")
        returned = program.call_spec.out_spec.unflatten(nodes)
        keys = {v: k for k, v in returned.items()} if isinstance(returned, dict) else {}
        for node in filter(None, nodes):
            name = str(keys.get(node, "output"))
            with self._builder.node(name, "output"):
                self._require_intact([node])
                if isinstance(self._values[node], Constant):
                    raise UnsupportedError("it does not depend on any input")
                if isinstance(self._values[node], Cells):
                    self._values[node] = self._speller.view(self._values[node])
            if node in self._overwritten or isinstance(self._values[node], Cells):
                reads, results = self._reads([node]), traced_results(node)
                yield name, foreign_results(self._builder, "copy", reads, results, Cost(), BATCH)[0]
            elif not isinstance(self._values[node], Constant):
                yield name, self._values[node]


def _flat(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _cells(tensor: Any) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()


def _place(node: Any) -> tuple[str, tuple[Module, ...]]:
    """A name for the node, and the calls of the model's own classes that it lies in."""
    stack = node.meta.get("nn_module_stack", {})
    calls = [(key, path, kind) for key, (path, kind) in stack.items() if path]
    modules = tuple(
        Module(key, kind.rpartition(".")[2])
        for key, _, kind in calls
        if not kind.startswith("torch.nn.")
    )
    _, path, kind = calls[-1] if calls else ("", "", "")
    is_layer = kind.startswith("torch.nn.") or any(
        each.op == "placeholder" and each.name.startswith("p_") for each in node.all_input_nodes
    )
    return path if is_layer and path else f"{path}.{operator_of(node)}".lstrip("."), modules
