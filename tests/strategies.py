"""Hypothesis strategies that yield the text of small valid specs.

`specs()` draws from the whole language. `specs(kinds=[...], ranks=[2])` narrows it, and
`one_layer(kind)` gives an input and one layer. A statement is proposed for the shape at hand, and
kept only if the net still elaborates.
"""

from math import prod

from hypothesis import assume
from hypothesis import strategies as st

import netspec
from netspec.ir.layers import LAYERS
from netspec.ir.layers.arguments import ACTIVATIONS
from netspec.ir.values import spell
from tests.support import spec_of

KINDS = tuple(kind for kind in LAYERS if kind != "input")
STRUCTURES = ("residual", "reuse", "output", "input")
MOST_NEURONS = 4000

_SPATIAL = {
    *("conv", "depthwise", "deconv", "filter", "maxpool", "avgpool", "subsample", "pad", "crop"),
    *("global_avgpool", "global_maxpool", "upsample", "space_to_depth", "depth_to_space"),
    *("spatial_dropout", "attention", "positions", "class_token", "grn", "lookup", "matmul"),
}
_COMMON = ("conv", "depthwise", "deconv", "maxpool", "avgpool", "add", "mul", "concat", "reuse")
_ACTS = [*ACTIVATIONS, "leaky_relu(0.2)", "leaky_relu(-0.5)"]
_INITS = ["he_normal", "lecun_uniform", "uniform(0.3)", "normal(0.2)", 0.25]


class _Proposer:
    """Writes one statement that is likely to suit `shape`."""

    def __init__(self, random, shape):
        self.random = random
        self.shape = shape
        self.rank = len(shape) - 1

    def pick(self, *options):
        return self.random.choice(options)

    def sizes(self, low, high):
        if self.pick(True, False) or not self.rank:
            return self.random.randint(low, high)
        return tuple(self.random.randint(low, high) for _ in range(self.rank))

    def amount(self):
        pairs = tuple((self.pick(0, 1, 2), self.pick(0, 1, 2)) for _ in range(self.rank))
        return self.pick(self.sizes(0, 2), pairs)

    def pad(self):
        return self.pick("same", self.amount(), "causal" if self.rank == 1 else self.amount())

    def divisor(self, number):
        return self.pick(*(n for n in range(1, number + 1) if number % n == 0))

    def call(self, kind, *required, **optional):
        """Each optional argument is given two times out of three."""
        given = [(f"{key}=", value) for key, value in optional.items() if self.pick(0, 1, 1)]
        arguments = [
            key + (value if isinstance(value, str) else spell(value))
            for key, value in [*(("", value) for value in required), *given]
        ]
        return f"{kind}({', '.join(arguments)})" if arguments else kind

    def learned(self, kind, *required, **optional):
        optional |= {"bias": self.pick(True, True, False), "act": self.pick(*_ACTS)}
        if self.pick(0, 0, 1):
            optional |= {"init": self.pick(*_INITS), "l2": 0.01, "max_norm": 2, "activity_l1": 0.01}
        return self.call(kind, *required, **optional)

    def window(self):
        return {"stride": self.sizes(1, 3), "pad": self.pad()}

    def conv(self):
        channels = self.shape[-1]
        window = self.window() | {"dilation": self.sizes(1, 2)}
        if self.pick(0, 0, 1):
            maps = range(channels)
            table = [self.random.sample(maps, self.pick(*maps) + 1) for _ in range(self.pick(1, 3))]
            return self.learned("conv", len(table), self.sizes(1, 3), connect=table, **window)
        groups = self.divisor(channels)
        filters = groups * self.pick(1, 2)
        if self.pick(0, 0, 1):
            window |= {"standardize": True, "gain": 1.5, "epsilon": 0.01}
        return self.learned("conv", filters, self.sizes(1, 3), groups=groups, **window)

    def attention(self):
        pick, sizes, heads = self.pick, self.sizes, self.divisor(self.shape[-1])
        tiles = pick({}, {"window": sizes(2, 4), "shift": sizes(0, 2)}, {"dilation": sizes(1, 3)})
        options = tiles | {"relative": pick("signed", "absolute"), "scale": pick(0.2, 0.5)}
        if "dilation" in tiles:
            options["window"] = sizes(1, 3)
        if pick(0, 0, 1):
            return self.call("attention", pick(1, 2), project=False, **options)
        options |= {name: pick(1, 2, 3) for name in ("key_size", "value_size", "units")}
        return self.call("attention", heads, qkv_bias=False, bias=pick(True, False), **options)

    def branch(self, kind):
        """The body of a branch whose result can be merged with the current tensor."""
        channels = self.pick(1, 2) if kind == "concat" else self.shape[-1]
        bodies = ["", "tanh", f"dense({channels})"]
        if self.rank:
            bodies.append(f"conv({channels}, {self.pick(1, 2, 3)}, pad=same)")
        if kind in ("add", "sub", "mul"):
            bodies.append("channel_mean")
            bodies += ["global_avgpool", "global_maxpool(keepdims=true)"] * bool(self.rank)
            bodies += [f"avgpool({self.shape[0]}x1)"] * (self.rank == 2)
        return self.pick(*bodies)

    def statement(self, kind):
        pick, call, sizes, channels = self.pick, self.call, self.sizes, self.shape[-1]
        act, flags = pick(*_ACTS), {"scale": pick(True, False), "center": pick(True, False)}
        match kind:
            case "conv":
                return self.conv()
            case "attention":
                return self.attention()
            case "class_token":
                return call(kind, count=2)
            case "depthwise":
                more = {"multiplier": pick(1, 2), "dilation": sizes(1, 2)}
                return self.learned(kind, sizes(1, 3), **self.window(), **more)
            case "deconv":
                more = {"output_pad": sizes(0, 1)}
                groups = pick(1, self.divisor(channels))
                more |= {"groups": groups, "dilation": pick(1, sizes(1, 2))}
                return self.learned(
                    kind, groups * pick(1, 2, 3), sizes(1, 4), **self.window(), **more
                )
            case "filter":
                width = pick(1, 2, 3)
                rows = [[pick(-1, 0, 0.5, 2) for _ in range(width)] for _ in range(pick(1, 2, 3))]
                named = pick("gaussian", "laplacian", "sobel_x", "sobel_y")
                kernel = rows[0] if self.rank == 1 else pick(rows, named)
                return call(kind, kernel, **self.window())
            case "maxpool":
                return call(kind, sizes(1, 4), **self.window(), ceil=True)
            case "avgpool":
                return call(kind, sizes(1, 4), **self.window(), ceil=True, count_pad=pick(1, 0) > 0)
            case "subsample":
                return call(kind, sizes(1, 3), act=act)
            case "global_avgpool" | "global_maxpool":
                return call(kind, keepdims=True)
            case "dense":
                return self.learned(kind, pick(1, 3, 4))
            case "rbf":
                return call(kind, pick(1, 3))
            case "batchnorm":
                return call(kind, act=act, epsilon=0.1, momentum=0.5, **flags)
            case "layernorm":
                return call(kind, act=act, epsilon=0.1, **flags)
            case "groupnorm":
                return call(kind, self.divisor(channels), act=act, epsilon=0.1, **flags)
            case "grn":
                return call(kind, epsilon=0.1)
            case "l2norm":
                return call(kind, epsilon=pick(0.1, 3))
            case "power":
                return f"tanh; {call(kind, pick(2, 3))}"
            case "exp":
                return "tanh; exp"
            case "learned" | "constant":
                return call(kind, (*self.shape[pick(0, 1) : -1], pick(1, 3)), init=0.5)
            case "lookup":
                return call(kind, pick(5, (2, 3), (2, 1, 3)))
            case "matmul":
                swap = (*range(self.rank - 1), self.rank, self.rank - 1)
                return f"matmul {{ branch {{ tanh }} branch {{ transpose({swap}); dense(3) }} }}"
            case "lrn":
                return call(kind, pick(1, 2, 3, 4, 15), alpha=0.5, beta=pick(0.5, 1), k=2)
            case "dropout" | "droppath" | "spatial_dropout" | "gaussian_noise" | "random_contrast":
                return call(kind, pick(0, 0.25))
            case "random_rotation" | "random_zoom" | "random_brightness":
                return call(kind, pick(0.25, (-0.5, 0.25)))
            case "random_translation":
                return call(kind, 0.25, (0, 0.25), fill=pick("reflect", "constant"))
            case "reshape":
                first = self.divisor(prod(self.shape))
                return call(kind, pick((-1,), (first, -1), (first, 1, -1), (1, first, 1, -1)))
            case "transpose":
                return call(kind, self.random.sample(range(self.rank + 1), self.rank + 1))
            case "pad":
                return call(kind, self.amount(), mode=pick("zeros", "zeros", "reflect", "edge"))
            case "crop":
                return pick(call(kind, self.amount()), f"crop(to={spell(sizes(1, 4))})")
            case "upsample":
                mode = pick("nearest", "bilinear" if self.rank == 2 else "nearest")
                mode += pick("", ", align_corners=true") * (mode == "bilinear")
                mode += pick("", ", asymmetric=true") * ("align" not in mode)
                size = pick(spell(sizes(1, 3)), f"to={spell(sizes(1, 12))}")
                return f"upsample({size}, mode={mode})"
            case "space_to_depth":
                return call(kind, tuple(map(self.divisor, self.shape[:-1])))
            case "depth_to_space":
                return call(kind, sizes(1, 2))
            case "slice":
                start = pick(*range(channels))
                return call(kind, start, pick(*range(start, channels)) + 1)
            case "shuffle":
                return call(kind, self.divisor(channels))
            case "rescale":
                each = [pick(0.5, -1, 2) for _ in range(channels)]
                return call(kind, pick(0.5, each), offset=pick(-1, each))
            case "scale":
                return call(kind, init=0.5, bias=True, per_channel=pick(True, False))
            case "leaky_relu":
                return call(kind, slope=pick(0, 0.2, -0.5, 2))
            case "add" | "sub" | "mul" | "concat":
                bodies = [self.branch(kind) for _ in range(pick(1, 2, 2, 3))]
                return f"{kind} {{ {' '.join(f'branch {{ {body} }}' for body in bodies)} }}"
            case "residual":
                return f"residual {{ {self.branch(kind)} }}"
        return kind

    def structure(self, kind, label):
        """Statements that need a label: shared weights, a second output, a second input."""
        if kind == "output":
            return f"{label}: here; dense(2); output; from {label}; tanh"
        if kind == "input":
            return f"{label}: here; input({spell(self.shape)}); add({label})"
        channels = self.shape[-1]
        shared = [f"dense({channels}, act=tanh)", "batchnorm(act=relu)", "prelu", "scale"]
        if self.rank:
            shared.append(f"conv({channels}, 3, stride={self.pick(1, 2)}, pad=1)")
        return f"{label}: {self.pick(*shared)}; reuse({label})"


def _input_shape(random, rank):
    sizes = [random.randint(2, (9, 12, 9, 5)[rank]) for _ in range(rank)]
    return (*sizes, random.choice([1, 2, 3, 4, 4, 6, 8]))


def _text(lines):
    return spec_of("\n".join(f"  {line}" for line in lines))


def _extend(random, lines, shape, kind):
    """Append a statement of this kind and return the new shape, or None if none fits."""
    if len(shape) == 1 and kind in _SPATIAL:
        return None
    proposer = _Proposer(random, shape)
    for _ in range(8):
        if kind in ("reuse", "output", "input"):
            line = proposer.structure(kind, f"t{len(lines)}")
        else:
            line = proposer.statement(kind)
        try:
            graph = netspec.loads(_text([*lines, line, "output"]))
        except netspec.SpecError:
            continue
        if prod(graph.nodes[-1].shape) <= MOST_NEURONS:
            lines.append(line)
            return graph.nodes[-1].shape
    return None


def random_spec(random, kinds, rank):
    """A spec with a statement of each of `kinds` in turn, less those that do not fit."""
    shape = _input_shape(random, rank)
    lines = [f"input({spell(shape) if rank else shape[0]})"]
    for kind in kinds:
        shape = _extend(random, lines, shape, kind) or shape
    return _text([*lines, "output"] if "output" in kinds else lines)


@st.composite
def specs(draw, kinds=(*KINDS, *STRUCTURES), ranks=(2, 1, 3, 0), max_statements=6):
    """The text of a valid spec. `kinds` are names of layers, or those in STRUCTURES."""
    weighted = [*kinds, *(kind for kind in _COMMON * 3 if kind in kinds)]
    chosen = draw(st.lists(st.sampled_from(weighted), min_size=1, max_size=max_statements))
    random = draw(st.randoms(use_true_random=True))
    return random_spec(random, chosen, draw(st.sampled_from(ranks)))


@st.composite
def one_layer(draw, kind, ranks=(2, 1, 3)):
    """The text of a spec with an input and one statement of this kind."""
    text = draw(specs([kind], ranks, max_statements=1))
    assume(text.count("\n") > 3)
    return text
