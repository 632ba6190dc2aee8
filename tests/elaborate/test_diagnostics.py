import re

import pytest

import netspec
from netspec import SpecError
from tests.support import net, spec_of

UNIT = "block unit(size) {\n  conv(4, size)\n}\n"

ERRORS = {
    "window too large": "input(28x28x1)\nconv(6, 5x5); maxpool(2x2)\nconv(16, 5x5); maxpool(2x2)\n"
    "C5: conv(120, 5x5)",
    "window too large on one axis": "input(4x4x1)\nconv(1, 1x7)",
    "dilated window": "input(4x4x1)\nconv(1, 3x3, dilation=4, pad=1)",
    "merge of other sizes": "skip: input(25x30x1)\nmaxpool(4); upsample(4)\nconcat(skip)",
    "merge of other channels": "input(8x8x3)\nresidual { conv(16, 3x3, pad=same) }",
    "product of unlike shapes": "x: input(8x8x3)\nconv(2, 1x1)\nmul(x)",
    "tiles": "input(9x9x1)\nspace_to_depth(2)",
    "inside calls and loops": "input(9x9x1)\nfor size in [3, 5] {\n  repeat 2 { unit(size) }\n}",
    "independent errors": "input(8x8x1)\ncnov(4, 3)\nrelu\nconv(0, 3, act=rleu)\ndense(2, bias=1)",
    "keras spellings": "input(8x8x1)\nConv2D(4, 3)\nconv(4, kernel_size=3)\nconv(4, 3, strides=2)\n"
    "conv(4, 3, padding=same)\ndense(4, activation=relu)",
    "keras spellings in one call": "input(8x8x1)\nconv(4, kernel_size=3, bias=true, strides=2)",
    "channels first": "input(1x28x28)\nconv(4, 5)",
    "label before its statement": "input(8)\nexpect late: params == 0\nlate: relu",
    "prelu as a value": "input(8)\ndense(2, act=prelu)",
    "sum of flat tensors": "input(8)\nresidual { dense(2) }",
    "pytorch spellings": "input(8)\nLinear(8, 2)\nBatchNorm2d(8)\nconv(in_channels=1)",
    "misspelt argument": "input(8x8x1)\nconv(4, 3, strid=2)\nunit(sise=3)\nflatten(x=1)",
    "misspelt label": "skip: input(8)\nadd(skpi)\nfrom skp",
    "misspelt value": "let depth = 2\ninput(8)\nif dept == 2 { }\n"
    "dense(detph * 2)\ndense(rnage(2))",
    "unknown symbol": "input(8x8x1)\nconv(1, 3, pad=full)",
    "label as a layer": "a: input(8)\na",
    "missing argument": "input(8x8x1)\nconv(4)\nunit",
    "too many arguments": "input(8)\ndropout(0.1, 2)\nrelu(1)\ndense(2, units=3)",
    "fraction for an integer": "input(8)\ndense(5 / 2)",
    "argument of a symbol": "input(8)\ndense(2, init=uniform(-1))\ndense(2, act=relu(3))",
    "orthogonal bias": "input(8)\ndense(2, bias_init=orthogonal)",
    "wrong rank": "input(8x8)\nconv(1, 3x3)",
    "flat input": "input(8)\nconv(1, 3)",
    "batch axis": "input(1x2x8x8x3)",
    "groups": "input(8x8x3)\nconv(4, 1, groups=2)",
    "connect": "input(8x8x3)\nconv(2, 1, connect=[[0], [3]])",
    "window in padding": "input(8x8x1)\nmaxpool(2, pad=2)",
    "reshape": "input(8x8x1)\nreshape((-1, 5))",
    "no input": "dense(3)\nrelu",
    "empty": "",
    "label twice": "a: input(8)\nif true { a: relu }",
    "list of tensors": "input(8)\nrepeat 2 { x: relu }\nfrom x",
    "no such member": "input(8x8x1)\nu: unit(3)\nfrom u.c3",
    "index": "input(8)\ndense([1, 2][2])\ndense(1 / 0)\ndense([1] - 1)",
    "loop values": "input(8)\nfor x in 3 { }\nfor (a, b) in [1] { }\nrepeat -1 { }",
    "stray branch": "input(8)\nbranch { }\nconcat { relu }\nadd { }\nrelu { }",
    "reuse on other channels": "input(8x8x1)\nA: conv(2, 1)\nreuse(A)",
    "reuse of no layer": "input(8)\nA: repeat 2 { relu }\nreuse(A)",
    "last tensor unmarked": "input(8)\noutput\nrelu",
    "output twice": "input(8)\noutput\noutput",
    "expectations": "a: input(8)\nexpect parms == 0, params ~ 1 + 1, shape == relu\n"
    "expect a: depth == 1",
    "expectation on two lines": "input(8)\nexpect params == 0,\n  macs == 0",
    "shape of two outputs": "input(8); output\nrelu; output\nexpect shape == 8",
    "recipe": "input(8)\ntrain(optimizer=adamm, batch=0, data=mnist)\ntrain(learning_rate=1)",
}
FILES = {
    "no net": "block a() { relu }",
    "definitions": "block a(x, x) { }\nblock a() { }\nnet A(n) { input(n) }\nnet B { }",
    "missing file": 'use "absent.net"\nnet A { input(1) }',
    "caller's names": "block b() { dense(n) }\nnet A(n=1) { input(1); b }",
}
WARNINGS = {
    "dense on maps": spec_of("input(28x28x1)\nconv(8, 3x3)\ndense(64); dense(10, act=softmax)"),
    "log_softmax on maps": spec_of("input(28x28x1)\nconv(8, 3x3)\ndense(10); log_softmax"),
    "softmax on one unit": spec_of("input(8)\ndense(1, act=softmax)"),
    "softmax twice": spec_of("input(8)\ndense(3, act=softmax)\nsoftmax"),
    "dead end": spec_of("x: input(8)\ndense(3); relu\nfrom x\nrelu"),
    "block named like a layer": "block relu() { tanh }\n" + spec_of("input(8); relu"),
}


@pytest.mark.parametrize("name", [*ERRORS, *FILES])
def test_error(name, snapshot):
    with pytest.raises(SpecError) as raised:
        netspec.loads(FILES.get(name) or spec_of(ERRORS[name]) + UNIT)
    assert all(diagnostic.span for diagnostic in raised.value.diagnostics)
    assert str(raised.value) == snapshot


@pytest.mark.parametrize("name", WARNINGS)
def test_warning(name, snapshot):
    (warning,) = netspec.loads(WARNINGS[name]).warnings
    assert str(warning) == snapshot


@pytest.mark.parametrize(
    "body",
    [
        "input(5x4); dense(3, act=softmax)",
        "input(8x8x4); residual { layernorm; dense(16, act=gelu); dense(4) }",
        "input(8x8x4); conv(3, 1x1, act=softmax)",
        "input(8x8x4); conv(3, 8x8); dense(2, act=softmax)",
        "input(8); softmax; dense(3); softmax",
    ],
)
def test_sound_nets_draw_no_warning(body):
    assert net(body).warnings == ()


@pytest.mark.parametrize(
    "body",
    [
        "input(8x8x1); cnov(4); maxpool(99); x: flatten; dense(x.channels); expect x: macs == 1",
        "let n = 1 / 0; input(n); repeat n { a: relu }; add(a)",
        "input(8); if oops { a: relu }; from a",
        "input(8); concat { branch { oops } branch { } }; reshape(3)",
        "input(8); repeat 5000 { oops }",
        "relu; relu; dense(3)",
    ],
)
def test_one_mistake_gives_one_error(body):
    with pytest.raises(SpecError) as raised:
        net(body)
    assert len(raised.value.diagnostics) == 1


def works(spec, **settings):
    try:
        return bool(netspec.load(spec, **settings))
    except SpecError:
        return False


def hinted_sides(spec, **settings):
    with pytest.raises(SpecError) as raised:
        netspec.load(spec, **settings)
    return [int(side) for side in re.findall(r"(\d+)x\1\b", raised.value.diagnostics[0].help)]


def test_the_smallest_input_is_the_first_that_works():
    first = next(side for side in range(1, 300) if works("unet", shape=(side, side, 1), levels=2))
    assert hinted_sides("unet", shape=(20, 20, 1), levels=2) == [first]


def test_the_nearest_sizes_are_the_neighbouring_multiples(tmp_path):
    path = tmp_path / "a.net"
    path.write_text(spec_of("x: input(100x100x1); repeat 4 { maxpool(2) }; upsample(16); add(x)"))
    assert hinted_sides(path) == [96, 112]


def test_misspelt_specs_and_parameters_get_a_suggestion():
    with pytest.raises(SpecError, match="did you mean `lenet5`"):
        netspec.load("lenet-5")
    with pytest.raises(SpecError, match="did you mean `depth`"):
        netspec.load("resnet", dept=18)


def test_the_nearest_name_wins_between_files_and_shipped_specs(tmp_path):
    (tmp_path / "reuse.net").touch()
    with pytest.raises(SpecError, match="did you mean `resnet`"):
        netspec.load(tmp_path / "resnt")
    with pytest.raises(SpecError, match=r"did you mean `.+reuse\.net`"):
        netspec.load(tmp_path / "resue.net")
    with pytest.raises(SpecError, match="netspec list"):
        netspec.load(tmp_path / "other.net")
