"""Global response normalisation, which sources spell out: x + scale(x·n), piece by piece."""

from collections.abc import Sequence

from netspec.importers.common.builder import Builder
from netspec.importers.common.layout import View, reshape, to_end
from netspec.importers.common.operations import on_maps
from netspec.importers.common.steps import Array, Bias, Fragment, Step, UnsupportedError
from netspec.ir.layers import ChannelMean, Grn, Mul, Rescale, Scale


class _Norms(Fragment):
    """The Euclidean norm of each map."""

    op: str = "Norm"


class _Shares(Fragment):
    """The n of `grn`."""

    op: str = "Div"
    epsilon: float


def norms(builder: Builder, view: View, axes: set[int], keepdims: bool) -> View:
    channels = view.channel_axis
    if axes != {*to_end(channels, len(view.shape))[:-1]}:
        raise UnsupportedError("netspec takes a Euclidean norm only of whole maps, as part of grn")
    shape = (*[1] * len(axes), view.shape[channels])
    result = on_maps(builder, view, _Norms(shape=shape), channels)
    return result if keepdims else reshape(result, shape[-1:])


def shares(builder: Builder, top: View, bottom: View) -> View | None:
    """Norms over the sum of their mean and a small number, if the quotient is that."""
    offset, step = bottom.step.layer, top.step
    if not (isinstance(step.layer, _Norms) and isinstance(offset, Rescale)):
        return None
    mean, epsilon = bottom.step.inputs[0], offset.offset
    is_mean = mean.layer == ChannelMean() and mean.inputs == [step] and offset.factor == 1
    if not (is_mean and isinstance(epsilon, float) and len(top.shape) == len(bottom.shape)):
        return None
    return top._replace(step=builder.add(_Shares(shape=step.shape, epsilon=epsilon), *step.inputs))


def response_norm(builder: Builder, terms: Sequence[Step]) -> Step | None:
    """The `grn` that the sum of these terms is, if it is one."""
    for x, last in (terms, terms[::-1]) if len(terms) == 2 else ():
        scale = last.inputs[0] if isinstance(last.layer, Bias) else last
        frozen = scale.layer.is_frozen
        if (
            scale.layer != Scale(bias=scale is last, frozen=frozen)
            or scale.inputs[0].layer != Mul()
        ):
            continue
        factors = scale.inputs[0].inputs
        for maps, share in (factors, factors[::-1]) if len(factors) == 2 else ():
            if isinstance(share.layer, _Shares) and [maps] == share.inputs == [x]:
                layer = Grn(epsilon=share.layer.epsilon, frozen=frozen)
                return _added(builder, layer, x, scale, last)
    return None


def _added(builder: Builder, layer: Grn, x: Step, scale: Step, offset: Step) -> Step:
    def weights() -> dict[str, Array]:
        assert scale.weights
        assert offset.weights
        return {"gamma": scale.weights()["factor"], "beta": offset.weights()["bias"]}

    step = builder.add(layer, x, weights=weights, key=scale.key and (scale.key, offset.key))
    step.name = scale.name
    return step
