"""The `.tflite` file in LiteRT and in TensorFlow Lite Micro, beside the figures for it."""

import random
import re
import subprocess
import sys

import numpy as np
import pytest

import netspec
from netspec import catalogue
from netspec.api.inference import scored_data
from netspec.inference.export.examples import batches
from netspec.inference.export.source import Source
from netspec.inference.export.tflite import runner_of
from netspec.inference.export.tflite_conversion import converted
from netspec.runs.folder import Run
from tests.codegen.samples import SAMPLES
from tests.export.nets import by_definition, difference, random_batch, random_text, random_weights
from tests.support import net, spec_of

micro = pytest.importorskip("tflite_micro").runtime

SMALL_SPECS = ("lenet5", "ds_cnn", "resnet8", "lenet_keras", "resnet_cifar", "signal")
RARE_OPERATORS = {
    "tiles": "input(8x8x4); space_to_depth(2); conv(8, 1); depth_to_space(2); space_to_depth(2x4)",
    "borders": "input(9x9x3); pad(2, mode=reflect); upsample(2, mode=bilinear); crop(1); elu",
    "relu6 alone": "input(6x6x3); relu6; deconv(2, 2, stride=2, act=relu6)",
    "scales that clash": """input(6x6x2); a: conv(2, 1); concat { branch { } branch { tanh } }
        output; from a; maxpool(3, stride=1, pad=1); concat { branch { } branch { conv(1, 1) } }
        output""",
    "many joined": f"input(5x3); concat {{ {'branch { dense(1) } ' * 12} }}; prelu; log_softmax",
    "volumes": "input(4x4x6x4); maxpool(2, pad=1); pad(1); crop(1); shuffle(2); prelu; dense(3)",
    "tokens": """input(4x4x3); dense(8); class_token; positions; rescale(0.3); attention(2)
        crop(((0, 16),))""",
    "dilated windows": """input(5x6x4); rescale(0.2); dense(12)
        attention(2, window=2, dilation=2, relative=signed, project=false); attention(1)""",
    "other merges": """input(6x4x3); conv(4, 3, standardize=true, gain=1); transpose((1, 2, 0))
        sub { branch { } branch { global_avgpool } }; add { branch { channel_max } branch { } }""",
    "response norm": "input(5x5x3); conv(6, 3, act=relu); grn; scale(per_channel=false); dense(2)",
    "spread thin": """input(3x4x4); deconv(4, 2, stride=2, groups=2, dilation=2)
        upsample(2, mode=bilinear, asymmetric=true)""",
    "wide": "input(4); dense(2000); batchnorm(act=relu); dense(2)",
    "nothing to do": "input(4x4x1); dropout(0.5)",
}
_STATEMENTS = (
    "conv({maps}, 3, pad=1, act={act})",
    "conv({maps}, 3, stride=2, pad=1, bias=false); batchnorm(act={act})",
    "depthwise(3, pad=same); batchnorm; relu6; conv({maps}, 1)",
    "residual {{ batchnorm; relu; conv(here.channels, 3, pad=same, act={act}) }}",
    "concat {{ branch {{ }} branch {{ conv({maps}, 3, pad=same, act={act}) }} }}",
    "concat {{ branch {{ conv({maps}, 1) }} branch {{ maxpool(3, stride=1, pad=1) }} }}",
    "mul {{ branch {{ }} branch {{ global_avgpool; dense(here.channels, act=hard_sigmoid) }} }}",
    "maxpool(2, pad=same); deconv({maps}, 2, stride=2)",
    "avgpool(3, stride=2, pad=1); upsample(2)",
)


def device_text(seed):
    """By turns, a tiny net of any layers, and one so large that 2 KiB hide nothing."""
    if seed % 2:
        return random_text(seed)
    pick = random.Random(seed).choice
    acts = ("relu", "relu6", "linear", "hard_silu", "tanh", "silu", "leaky_relu")
    lines = [
        pick(_STATEMENTS).format(maps=pick(range(4, 65, 4)), act=pick(acts))
        for _ in range(pick(range(3, 12)))
    ]
    start = pick(("32x32x3", "49x10x1", "48x48x3", "128x6", "28x28x1"))
    end = pick(("global_avgpool", "global_maxpool", "flatten"))
    return spec_of("\n".join([f"input({start})", *lines, end, "dense(10, act=softmax)"]))


def in_micro(content, arena, batch):
    """The interpreter and its answers."""
    interpreter, answers = micro.Interpreter.from_bytes(content, arena_size=arena), []

    def scale_and_zero(details):
        found = details["quantization_parameters"]
        return found["scales"][0], found["zero_points"][0]

    for example in zip(*batch, strict=True):
        for index, values in enumerate(example):
            scale, zero = scale_and_zero(interpreter.get_input_details(index))
            codes = np.clip(np.round(values[None] / scale) + zero, -128, 127)
            interpreter.set_input(codes.astype(np.int8), index)
        interpreter.invoke()
        scale, zero = scale_and_zero(interpreter.get_output_details(0))
        answers.append((interpreter.get_output(0)[0].astype(float) - zero) * scale)
    return interpreter, np.array(answers)


def starts_in(content, arena):
    """In a process of its own, since too small an arena may crash it."""
    code = "import sys, tflite_micro as m; from_bytes = m.runtime.Interpreter.from_bytes\n"
    code += f"print('loaded', flush=True); from_bytes(sys.stdin.buffer.read(), arena_size={arena})"
    result = subprocess.run([sys.executable, "-c", code], input=content, capture_output=True)
    assert result.stdout.startswith(b"loaded")
    return result.returncode == 0


def assert_bounds(graph, capfd, weights=None):
    """Gives the file, and each figure beside its truth."""
    needs, batch = netspec.memory(netspec.analyze(graph), dtype="int8"), random_batch(graph)
    content = converted(graph, weights or random_weights(graph), [batch])
    assert len(content) <= needs.flash <= 1.15 * len(content) + 2048
    interpreter, _ = in_micro(content, needs.ram, batch)
    capfd.readouterr()
    interpreter.print_allocations()
    used = int(re.search(r"allocation total (\d+)", capfd.readouterr().err)[1])
    assert used <= needs.ram
    # What it reports leaves out the space that it borrows while it starts.
    least = int((needs.ram - 2048) / 1.15)
    assert used >= least or not starts_in(content, least)
    return content, {"flash": (needs.flash, len(content)), "ram": (needs.ram, used)}


@pytest.mark.parametrize("body", (SAMPLES | RARE_OPERATORS).values(), ids=SAMPLES | RARE_OPERATORS)
def test_a_float_file_computes_the_definitions(body):
    graph = net(body)
    weights, batch = random_weights(graph), random_batch(graph)
    found = runner_of(converted(graph, weights))(batch)
    assert difference(found, by_definition(graph, weights, batch)) < 1e-4


@pytest.mark.parametrize("body", RARE_OPERATORS.values(), ids=RARE_OPERATORS)
def test_an_int8_file_stays_near_them_in_both_runtimes(body, capfd):
    graph = net(body)
    content, _ = assert_bounds(graph, capfd)
    batch = random_batch(graph)
    expected = by_definition(graph, random_weights(graph), batch)
    assert difference(runner_of(content)(batch), expected) < 0.05
    assert difference([in_micro(content, 2**20, batch)[1]], expected[:1]) < 0.05


def test_a_layer_that_is_always_zero_still_runs_in_int8():
    graph = net("input(5x5x2); dead: conv(3, 3, act=relu); conv(4, 1); flatten; dense(2)")
    weights, batch = random_weights(graph), random_batch(graph)
    weights["dead"]["bias"][:] = -100
    found = runner_of(converted(graph, weights, [batch]))(batch)
    assert difference(found, by_definition(graph, weights, batch)) < 0.01


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("input(4x4x3); N: lrn", "`lrn`"),
        ("input(3x3x3x1); N: conv(1, 2)", "3D"),
        ("input(4x2); N: attention(1, window=2, shift=1)", "with a shift"),
    ],
)
def test_int8_names_the_layer_that_litert_lacks(body, message):
    graph = net(body)
    with pytest.raises(netspec.SpecError, match=f"{message}, which `N` needs"):
        converted(graph, random_weights(graph), [random_batch(graph)])


@pytest.mark.parametrize("name", SMALL_SPECS)
def test_the_figures_of_small_specs_are_bounds(name, capfd):
    assert_bounds(netspec.load(name), capfd)


def test_they_hold_for_untrained_weights_too(capfd):
    for graph in (netspec.load("ds_cnn"), net("input(300); batchnorm; dense(40); scale; tanh")):
        assert_bounds(graph, capfd, Source(graph).weights)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*catalogue.shipped()} - {*SMALL_SPECS}))
def test_the_figures_of_the_other_specs_are_bounds(name, capfd):
    graph = netspec.load(name)
    if lacks := netspec.memory(netspec.analyze(graph), dtype="int8").lacks:
        assert re.search("`(lrn|gelu)`|with a shift", lacks)
    else:
        assert_bounds(graph, capfd)


@pytest.mark.parametrize(
    "seeds", [range(1000, 1012), pytest.param(range(1000, 1300), marks=pytest.mark.slow)], ids=str
)
def test_the_figures_of_random_nets_are_bounds(seeds, capfd):
    graphs = [netspec.loads(device_text(seed)) for seed in seeds]
    able = [each for each in graphs if netspec.memory(netspec.analyze(each), dtype="int8").ram]
    assert len(able) > 0.7 * len(graphs)
    found = [assert_bounds(graph, capfd)[1] for graph in able]
    for figure in ("ram", "flash"):
        over = [each[figure][0] - each[figure][1] for each in found]
        print(f"{figure} of {len(able)} nets: {np.percentile(over, (0, 50, 100))} bytes over")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "epochs"), [("lenet5", None), ("resnet8", 4)])
def test_a_trained_net_loses_under_one_point_on_a_device(name, epochs, tmp_path):
    folder, path = tmp_path / "run", tmp_path / "net.tflite"
    netspec.train(name, data="mnist-5k", epochs=epochs, augment=not epochs, out=folder)
    result = netspec.export(folder, path, int8=True)
    assert result.source_accuracy > 0.9
    assert result.accuracy > result.source_accuracy - 0.01
    run, needs, right = Run(folder), netspec.memory(netspec.analyze(name), dtype="int8"), []
    assert result.bytes <= needs.flash
    test = scored_data(run, None, None, lambda event: None)
    for inputs, (labels,) in batches(run, test.part, test.tasks):
        scores = in_micro(path.read_bytes(), needs.ram, inputs)[1]
        guesses = scores.argmin(-1) if name == "lenet5" else scores.argmax(-1)
        right += [*(guesses == np.ravel(labels))]
    print(name, result.source_accuracy, result.accuracy, np.mean(right))
    assert np.mean(right) > result.source_accuracy - 0.01
