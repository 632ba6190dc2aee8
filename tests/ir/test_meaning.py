import pytest

import netspec
from netspec.ir.meaning import meanings
from tests.support import net

HEAD = "branch { conv(3, 1, act=softmax) }"
FLAG = "branch { conv(3, 1, act=sigmoid) }"
PLAIN = "branch { conv(3, 1) }"
KINDS = {
    "probabilities": [
        "conv(3, 1, act=softmax)",
        "softmax; dropout(0.5); spatial_dropout(0.1); droppath(0.1); gaussian_noise(0.1); linear",
        "softmax; reshape((-1, 3))",
        "log_softmax; exp",
        "softmax; crop(1); upsample(2, mode=bilinear); avgpool(2, pad=1); pad(1, mode=edge)",
        "softmax; global_avgpool(keepdims=true); flatten; shuffle(3); slice(0, 3)",
        f"add {{ {HEAD * 3} }}; rescale(1 / 3)",
        "add { branch { softmax; rescale(0.7) } branch { conv(3, 1); softmax; rescale(0.3) } }",
        f"add {{ {HEAD * 2} }}; global_avgpool; dropout(0.1); rescale(0.5)",
        f"concat {{ {HEAD} }}",
    ],
    "flags": [
        "sigmoid; flatten",
        "sigmoid; maxpool(2); pad(1); slice(0, 1)",
        "softmax; global_maxpool",
        "softmax; slice(1, 2)",
        f"concat {{ {FLAG * 2} }}",
        f"add {{ {FLAG * 2} }}; rescale(0.5)",
        f"mul {{ {FLAG * 2} }}",
    ],
    "log_probabilities": ["log_softmax; dropout(0.1); crop(1); upsample(2); reshape((-1, 3))"],
    "logits": [
        "conv(3, 1); global_maxpool; rescale(2, 1)",
        "softmax; dense(3)",
        "relu; batchnorm; flatten",
        f"concat {{ {PLAIN * 2} }}",
        "relu; residual { conv(3, 1) }",
        "rbf(2); rescale(-1)",
    ],
    "distances": ["rbf(2); global_avgpool; dropout(0.1); rescale(2)"],
    "values": [
        "linear",
        "conv(3, 1, act=relu); global_avgpool",
        "dense(2); prelu",
        "softmax; tanh",
    ],
    "mixed": [
        "softmax; flatten",
        "softmax; rescale(2)",
        "softmax; rescale(1, 1)",
        "softmax; pad(1)",
        "softmax; avgpool(2, pad=1, count_pad=true)",
        "softmax; space_to_depth(2)",
        "softmax; batchnorm(scale=false, center=false)",
        "softmax; filter(gaussian)",
        "log_softmax; global_avgpool",
        "rbf(2); flatten",
        f"add {{ {HEAD * 2} }}",
        f"add {{ {HEAD * 3} }}; rescale(0.5)",
        f"add {{ {HEAD} {PLAIN} }}",
        f"add {{ branch {{ softmax; tanh }} {PLAIN} }}",
        f"concat {{ {HEAD * 2} }}",
        f"concat {{ {FLAG} {PLAIN} }}",
    ],
}


def meaning_of(body):
    graph = net(f"input(4x4x3); {body}")
    return meanings(graph)[graph.outputs[0].node]


@pytest.mark.parametrize(("kind", "body"), [(k, body) for k in KINDS for body in KINDS[k]])
def test_what_an_output_means(kind, body):
    assert meaning_of(body).kind == kind


def test_a_meaning_names_what_made_it_so():
    assert meaning_of("C: conv(3, 1, act=softmax); dropout(0.1)")[1:3] == ("C", "softmax")
    assert meaning_of("softmax; F: flatten; dropout(0.1)")[1:3] == ("F", "flatten")
    assert meaning_of("R: relu; maxpool(2)")[1:3] == ("R", "relu")


def test_a_softmax_on_a_mean_of_softmaxes_is_warned_of():
    graph = net(f"input(4x4x3); add {{ {HEAD * 2} }}; M: rescale(0.5); softmax")
    (warning,) = graph.warnings
    assert warning.help == "`M` already gives probabilities"


def test_a_softmax_on_flattened_softmaxes_is_warned_of():
    (warning,) = net("input(4x4x3); S: softmax; flatten; dropout(0.1); softmax").warnings
    assert warning.help == "`S` already gives probabilities"


def test_a_normalisation_over_positions_has_no_receptive_field():
    rows = netspec.analyze(net("input(16x16x1); conv(4, 3x3); layernorm; groupnorm(2); relu")).rows
    assert [row.receptive_field for row in rows[2:]] == [(3, 3), None, None]
