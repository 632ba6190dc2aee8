"""What int8 adds to a program, and which of its steps have no int8 form."""

from netspec.diagnostics import SpecError
from netspec.ir.graph import Graph
from netspec.passes.litert.steps import Addend, Program, Step

_FLOAT_ONLY = frozenset({"CONV_3D", "CONV_3D_TRANSPOSE", "POW", "EXP"})
_FIXED_SCALE = frozenset({"LOGISTIC", "TANH", "SOFTMAX", "LOG_SOFTMAX"})
_SAME_SCALE = frozenset(
    {"RESHAPE", "TRANSPOSE", "PAD", "MIRROR_PAD", "SLICE", "GATHER", "REDUCE_MAX"}
    | {"MAX_POOL_2D", "AVERAGE_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
    | {"SPACE_TO_DEPTH", "DEPTH_TO_SPACE"}
)


def in_int8(program: Program, graph: Graph) -> Program:
    """A concatenation gives its scale to its inputs. One that cannot take it is copied first."""
    for step in program.steps:
        if step.operator in _FLOAT_ONLY or _masks(step):
            raise lacking("LiteRT", step, graph)
    if all(step.operator != "CONCATENATION" for step in program.steps):
        return program
    steps: list[Step] = []
    places: list[int] = []
    origins: list[int] = []
    takers: dict[int, int] = {}
    for place, step in enumerate(program.steps):
        origins.append(origins[step.inputs[0]] if step.operator in _SAME_SCALE else place)
        sources = {x: places[x] for x in step.inputs}
        for x in sources if step.operator == "CONCATENATION" else ():
            is_fixed = program.steps[origins[x]].operator in _FIXED_SCALE
            if is_fixed or takers.setdefault(origins[x], place) != place:
                sources[x] = len(steps)
                steps.append(Step("QUANTIZE", (places[x],), program.steps[x].shape, node=step.node))
        places.append(len(steps))
        steps.append(step.reading(tuple([sources[x] for x in step.inputs])))
    return Program(tuple(steps), tuple(places[x] for x in program.outputs))


def _masks(step: Step) -> bool:
    """Beside a mask of −100, the scores would have only a few of the 256 values."""
    return isinstance(step.option, Addend) and step.option.source == "mask"


def lacking(runtime: str, step: Step, graph: Graph) -> SpecError:
    node = graph.by_name[step.node]
    is_ending = step.operator == "GELU" and node.layer.ending
    kind = node.layer.activation.name if is_ending else node.kind
    where = " in 3D" if "3D" in step.operator else " with a shift" * _masks(step)
    return SpecError(f"{runtime} has no int8 `{kind}`{where}, which `{node.name}` needs", node.span)
