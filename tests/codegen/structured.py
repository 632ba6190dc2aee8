"""Nets of blocks and loops whose calls and passes differ in every way that they can."""

from hypothesis import strategies as st

STRUCTURED = {
    "labels in loops": """block b(n) { repeat n { a: dense(2); tanh } }
        net N { input(2); repeat 3 { café: dense(2) }; b(2); class: b(3); to: dense(2) }""",
    "skips": """net N { input(16x2); for n in [2, 3, 4] { down: conv(n, 3, pad=same); maxpool(2) }
        for i in [2, 1, 0] { upsample(2); concat(down[i]); conv(2, 1) } }""",
    "a shared block": """block tower() { repeat 2 { conv(2, 3, pad=1) }; batchnorm(act=relu) }
        net N { input(5x2); A: tower; input(6x2); crop(to=5); reuse(A); add(A) }""",
    "sharing within": """block twice(n) { a: dense(2); repeat n { tanh; reuse(a) } }
        net N { input(2); twice(2); twice(3); D: dense(2); reshape((1, 2)); reuse(D) }""",
    "inner results": """block b() { a: dense(2); output; c: tanh; dense(2) }
        net N { input(2); one: b; two: b; add(one.c, two.c); repeat 2 { dense(2); output } }""",
    "inputs within": """block source(n) { input(n); dense(2) }
        net N { a: source(2); b: source(3); repeat 2 { input(2); add(a, b) ; output } }""",
    "recursion": """block deep(n) { dense(2, init=normal(0.5)); if n > 0 { deep(n - 1); tanh } }
        net N { input(2); deep(60) }""",
    "deep loops": f"net N {{ input(2); repeat 2 {{ {'repeat 1 { ' * 24}dense(2){' }' * 25} }}",
    "taken names": """block init(x, name, self) { x: dense(x + name); layers: dense(self) }
        block range(forward) { repeat forward { count: dense(2); residual { training: tanh } } }
        block RBF(i) { rbf(i) }
        net nn { input(2); init(1, 2, 3); init(2, 4, 2); range(2); range(3); RBF(2); RBF(3) }""",
    "many values": """net N { input(30x2)
        for (a, b, c) in [(2, 1, 0.1), (5, 3, 0.5), (3, 2, 0.2)] {
        conv(a, b, dilation=a, pad=b, init=uniform(c), l2=c)
        batchnorm(epsilon=c, momentum=2 * c / 3)
        dropout(c / 2); conv(7 - a, 4 - b, stride=b); leaky_relu(c / 7); rescale(c / 9, a) } }""",
    "only an input": "net N { input(2) }",
}

_NUMBERS = st.sampled_from(["1", "2", "3", "p", "q", "p", "p + q", "2 * p", "4 - q"])
_CONDITIONS = st.sampled_from(["p == 1", "p > 1", "q == 2", "p != q", "here.channels > 2"])
_LAYERS = st.sampled_from(
    [
        "conv({0}, {1}, pad=same)",
        "conv({0}, 3, pad=1, act=relu if p > 1 else linear, bias=q == 1)",
        "conv({0}, 2, stride=q, pad=1, init=uniform(({1}) / 9))",
        "dense({0}, init=he_normal if q == 2 else glorot_uniform)",
        "batchnorm(act=relu)",
        "relu",
        "tanh",
        "rescale(({0}) / 3)",
    ]
)


@st.composite
def structured_specs(draw):
    labels = iter(range(1000))

    def body(depth, blocks, keeps_size=False):
        count = draw(st.integers(1, 3))
        return "; ".join(statement(depth, blocks, keeps_size) for _ in range(count))

    def statement(depth, blocks, keeps_size):
        kinds = ["layer", "labelled", *["call"] * 3 * bool(blocks)]
        kind = draw(st.sampled_from(kinds + ["for", "repeat", "if", "add", "concat"] * bool(depth)))
        if kind in ("layer", "labelled"):
            layer = draw(_LAYERS.filter(lambda text: not (keeps_size and "stride" in text)))
            label = f"a{next(labels)}: " if kind == "labelled" else ""
            return label + layer.format(draw(_NUMBERS), draw(_NUMBERS))
        if kind == "call":
            small = st.sampled_from(["1", "2", "3", "p", "q"])
            return f"b{draw(st.integers(0, blocks - 1))}({draw(small)}, {draw(small)})"
        inner = body(depth - 1, blocks, keeps_size or kind in ("add", "concat"))
        if kind == "for":
            values = draw(st.lists(st.integers(1, 3), min_size=1, max_size=4))
            return f"for {draw(st.sampled_from('pq'))} in {values} {{ {inner} }}"
        if kind == "repeat":
            return f"repeat {draw(st.sampled_from(['2', 'p', 'q - 1']))} {{ {inner} }}"
        if kind == "if":
            other = f" else {{ {body(0, blocks, keeps_size)} }}" if draw(st.booleans()) else ""
            return f"if {draw(_CONDITIONS)} {{ {inner} }}{other}"
        if kind == "add":
            return f"dense(2); residual {{ {inner}; dense(2) }}"
        return f"concat {{ branch {{ }} branch {{ {inner} }} }}"

    return (
        f"block b0(p, q) {{ {body(1, 0, True)} }}\n"
        f"block b1(p, q) {{ {body(1, 1, True)} }}\n"
        f"net N(p=2, q=1) {{ input(6x2); {body(2, 2)}; {body(1, 2)} }}"
    )


def without_frames(graph):
    """The same net as straight code."""
    return graph.changed(nodes=tuple(n._replace(frame=None) for n in graph.nodes))
