"""Folds factors, offsets and ReLUs into the operators beside them."""

from collections import Counter
from collections.abc import Iterator

from netspec.passes.litert.steps import KERNELS, Affine, Program, Step, Window
from netspec.passes.litert.windows import POINT

_TAKE_FACTORS = KERNELS | {"AFFINE"}
_TAKE_RELU = _TAKE_FACTORS | {"ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D"}
_SPELT_OUT = ("AFFINE", "RELU6")
_TAKERS = {"RELU": _TAKE_RELU, "RELU6": _TAKE_RELU - {"TRANSPOSE_CONV"}}


def fused(program: Program) -> Program:
    program = _needed(program)
    reads = Counter([*program.outputs, *(x for step in program.steps for x in step.inputs)])
    steps: list[Step] = []
    places: list[int] = []
    for step in program.steps:
        inputs = tuple([places[x] for x in step.inputs])
        alone = len(inputs) == 1 and reads[step.inputs[0]] == 1
        if alone and (both := _joined(steps[inputs[0]], step)):
            steps[inputs[0]] = both
            places.append(inputs[0])
        else:
            places.append(len(steps))
            step = step.reading(inputs)
            steps.append(_past_factor(steps[inputs[0]], step) if step.operator in KERNELS else step)
    return _needed(Program(tuple(steps), tuple(places[x] for x in program.outputs)), final=True)


def _joined(first: Step, second: Step) -> Step | None:
    if first.operator in _TAKERS.get(second.operator, ()):
        return first._replace(activation=max(first.activation, second.operator))
    if second.operator == "AFFINE" and first.operator in _TAKE_FACTORS and not first.activation:
        return first._replace(after=first.after + second.after)
    return None


def _past_factor(source: Step, step: Step) -> Step:
    """The step with a uniform change of its input in its kernel, where that comes to the same."""
    if source.operator != "AFFINE" or source.activation or not (change := uniform(source.after)):
        return step
    pads = isinstance(step.option, Window) and step.option.same
    if change.offset and (pads or "TRANSPOSE" in step.operator):
        return step
    return step._replace(inputs=source.inputs, before=change)


def uniform(changes: tuple[Affine, ...]) -> Affine | None:
    """The changes as one, if they treat all channels alike."""
    factor, offset = 1.0, 0.0
    for each in changes:
        if each.owner or isinstance(each.factor, tuple) or isinstance(each.offset, tuple):
            return None
        factor, offset = factor * each.factor, offset * each.factor + each.offset
    return Affine(factor, offset)


def _needed(program: Program, final: bool = False) -> Program:
    """Without the steps that nothing reads. If `final`, with only operators left."""
    wanted = set(program.outputs)
    for place in reversed(range(len(program.steps))):
        if place in wanted:
            wanted.update(program.steps[place].inputs)
    is_spelt = not (final and any(step.operator in _SPELT_OUT for step in program.steps))
    if is_spelt and len(wanted) == len(program.steps):
        return program
    steps: list[Step] = []
    places: dict[int, int] = {}
    for place, step in enumerate(program.steps):
        if place in wanted or not step.inputs:
            inputs = tuple([places[x] for x in step.inputs])
            for part in _operators(step) if final and step.operator in _SPELT_OUT else (step,):
                steps.append(part.reading(inputs))
                inputs = (len(steps) - 1,)
            places[place] = inputs[0]
    return Program(tuple(steps), tuple(places[x] for x in program.outputs))


def _operators(step: Step) -> Iterator[Step]:
    if step.operator == "RELU6":
        # TensorFlow Lite Micro's own RELU6 is wrong in int8: it ignores the scale of its result.
        step = step._replace(activation="RELU6")
    change = uniform(step.after)
    if not change and len(step.shape) == 4:
        # Unlike a MUL's constant, a kernel has a scale for each channel in int8.
        each_alone = POINT._replace(groups=step.shape[-1])
        yield step._replace(operator="DEPTHWISE_CONV_2D", option=each_alone)
    elif change and not change.offset:
        yield step._replace(operator="MUL")
    else:
        if not change or change.factor != 1:
            yield step._replace(operator="MUL", activation="")
        yield step._replace(operator="ADD")
