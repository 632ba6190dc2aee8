"""The generated LeNet-5 against LeCun et al., 1998, section II.B."""

import subprocess
import sys
from itertools import combinations, product

import numpy as np

import netspec
from netspec.training.model import build_model
from tests.codegen.agreement import as_arrays, random_model

# Table I: a row for each map of S2, a column for each map of C3.
TABLE = """
X...XXX..XXXX.XX
XX...XXX..XXXX.X
XXX...XXX..X.XXX
.XXX..XXXX..X.XX
..XXX..XXXX.XX.X
...XXX..XXXX.XXX
""".split()  # noqa: SIM905


def squash(a):
    return 1.7159 * np.tanh(2 / 3 * a)


def convolve(maps, kernels, biases):
    """`kernels` has a 5x5 kernel for each connected (input map, output map)."""
    side = len(maps) - 4
    sums = np.zeros((side, side, len(biases))) + biases
    for (source, target), kernel in kernels.items():
        for i, j in np.ndindex(5, 5):
            sums[..., target] += kernel[i, j] * maps[i : i + side, j : j + side, source]
    return squash(sums)


def subsample(maps, coefficients, biases):
    four = maps[::2, ::2] + maps[1::2, ::2] + maps[::2, 1::2] + maps[1::2, 1::2]
    # The paper's coefficient multiplies the sum of four cells, and the language's their mean.
    return squash(four * (coefficients / 4) + biases)


def full(kernel):
    return {pair: kernel[:, :, *pair] for pair in np.ndindex(kernel.shape[2:])}


def test_the_model_computes_the_forward_pass_of_the_paper():
    model = random_model(netspec.load("lenet5"))
    w = {layer.name: layer.get_weights() for layer in model.layers}
    image = np.random.default_rng(0).uniform(-0.1, 1.175, (32, 32, 1))
    pairs = [(s2, c3) for c3, s2 in product(range(16), range(6)) if TABLE[s2][c3] == "X"]
    sparse = dict(zip(pairs, np.moveaxis(w["C3"][0], -1, 0), strict=True))

    s2 = subsample(convolve(image, full(w["C1"][0]), w["C1"][1]), *w["S2"])
    s4 = subsample(convolve(s2, sparse, w["C3"][1]), *w["S4"])
    c5 = convolve(s4, full(w["C5"][0]), w["C5"][1]).ravel()
    f6 = squash(c5 @ w["F6"][0] + w["F6"][1])
    distances = [((f6 - centre) ** 2).sum() for centre in w["Output"][0]]

    np.testing.assert_allclose(as_arrays(model(image[None]))[0][0], distances, rtol=1e-4)


def test_the_centres_are_glyphs_far_apart():
    (centres,) = build_model(netspec.load("lenet5")).get_layer("Output").get_weights()
    assert set(centres.flat) == {-1, 1}
    assert min((a != b).sum() for a, b in combinations(centres, 2)) >= 25
    zero, one = centres.reshape(10, 12, 7)[:2]
    assert (zero[2:10, 3] == -1).all()
    assert (one[:, 3] == 1).all()


WITHOUT_NETSPEC = """
import math, sys
sys.modules["netspec"] = None
import keras, lenet5, other
for model in (lenet5.build_model(), keras.saving.load_model("saved.keras")):
    for weights in (model.trainable_weights, model.non_trainable_weights):
        print(sum(math.prod(weight.shape) for weight in weights))
for module in (lenet5, other):
    module.build_model().save("again.keras")
    print(keras.saving.load_model("again.keras").name)
"""


def test_the_module_builds_and_reloads_without_netspec(cli, tmp_path):
    assert cli("build", "lenet5", "-o", tmp_path / "lenet5.py").status == 0
    other = netspec.loads("net Other { input(4x1); subsample(2, act=scaled_tanh); rbf(2) }")
    (tmp_path / "other.py").write_text(netspec.build(other))
    build_model(netspec.load("lenet5")).save(tmp_path / "saved.keras")
    finished = subprocess.run(
        [sys.executable, "-c", WITHOUT_NETSPEC], cwd=tmp_path, capture_output=True, text=True
    )
    expected = ["60000", "840", "60000", "840", "LeNet5", "Other"]
    assert finished.stdout.split() == expected, finished.stderr
