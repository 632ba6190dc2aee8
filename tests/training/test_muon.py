"""The default recipe: its optimizer against NumPy, and what it chooses."""

import numpy as np
import pytest
from keras import ops

from netspec.ir.recipe import Recipe
from netspec.tasks import tasks_of
from netspec.training.defaults import settled
from netspec.training.muon import orthogonalised
from netspec.training.schedules import learning_rates
from netspec.training.scoring import ScoringModel
from netspec.training.step import TrainingStep
from netspec.training.weights import weights_of
from tests.support import net

RANDOM = np.random.default_rng(0)


def by_singular_values(matrix, size):
    """The published polynomial, four times over, on a decomposition."""
    u, s, vt = np.linalg.svd(matrix.astype(float), full_matrices=False)
    s /= (s**4).sum() ** 0.25
    for _ in range(4):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    return size * np.sqrt(max(matrix.shape)) * (u * s) @ vt


def found(matrix, size=1):
    return np.array(orthogonalised(ops.convert_to_tensor(matrix, "float32"), size))


@pytest.mark.parametrize("shape", [(24, 108), (108, 24), (1, 9), (16, 16)])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_only_the_directions_of_a_gradient_count(shape, scale):
    matrix = RANDOM.normal(size=shape)
    np.testing.assert_allclose(found(matrix * scale), by_singular_values(matrix, 1), atol=5e-3)


def test_a_large_matrix_goes_in_blocks():
    matrix = RANDOM.normal(size=(131, 200))
    expected = np.vstack([by_singular_values(block, 1) for block in (matrix[:66], matrix[66:])])
    np.testing.assert_allclose(found(matrix), expected, atol=5e-3)


def test_no_gradient_gives_no_step_and_one_direction_stays_one():
    assert not found(np.zeros((8, 20))).any()
    values = np.linalg.svd(found(np.outer(RANDOM.normal(size=30), RANDOM.normal(size=90))))[1]
    assert values[1] < 1e-3 * values[0] < 1.3e-3 * np.sqrt(90)


def test_every_kind_of_kernel_takes_an_orthogonal_step():
    graph = net(
        "input(6x6x4); a: conv(5, 3x3); b: depthwise(2x2, multiplier=2); c: deconv(3, 2x2)"
        "; flatten; d: dense(3, act=softmax)"
    )
    scoring = ScoringModel(graph, tasks_of(graph, Recipe()))
    step = TrainingStep(scoring, settled(Recipe(lr=0.025), 100, False, False), "float32")
    gradients = [RANDOM.normal(size=each.shape).astype("float32") for each in step.trained]
    before = weights_of(scoring.model, scoring.graph)
    step.optimizer.apply([*map(ops.convert_to_tensor, gradients)], step.trained)
    after = weights_of(scoring.model, scoring.graph)
    for variable, gradient in zip(step.trained, gradients, strict=True):
        variable.assign(gradient)
    slopes = weights_of(scoring.model, scoring.graph)
    # The fan-ins are 36, 4, 40 and 48.
    for name, axis, size in (
        ("a", 0, 4),
        ("b", 0, 8),
        ("c", -1, 24 / 40**0.5),
        ("d", 0, 12 / 48**0.5),
    ):
        was, now, slope = (
            np.moveaxis(kernel, axis, 0).reshape(kernel.shape[axis], -1)
            for kernel in (each[name]["kernel"] for each in (before, after, slopes))
        )
        decay = 0.16 if name == "d" else 0.64  # 3.2 at the default rate, which is a fifth
        expected = was - 0.025 * (by_singular_values(slope, size) + decay * was)
        np.testing.assert_allclose(now, expected, atol=5e-4)
        # Adam's first step has the size of its rate.
        expected = before[name]["bias"] - 0.2 * np.sign(slopes[name]["bias"])
        np.testing.assert_allclose(after[name]["bias"], expected, atol=1e-3)


def test_the_batch_and_the_rate_suit_the_job():
    def chosen(examples, is_loaded=False, **given):
        recipe = settled(Recipe(**given), examples, False, is_loaded)
        return recipe.batch, recipe.lr

    assert chosen(160) == (16, 0.005)  # 100 steps are a quarter of 400
    assert chosen(3072) == (64, 0.0025)
    assert chosen(51_200) == (128, 0.0025)
    assert chosen(51_200, epochs=250) == (128, 0.0005)  # 100,000 steps are 25 times 4,000
    assert chosen(3072, is_loaded=True) == (64, 0.0005)
    assert chosen(200, batch=128, lr=0.5) == (128, 0.5)


@pytest.mark.parametrize(("examples", "decay"), [(200, 3.2), (25_600, 1.6), (1_000_000, 0.8)])
def test_the_decay_is_stronger_on_little_data(examples, decay):
    assert settled(Recipe(), examples, False, False).weight_decay == decay


def test_a_named_optimizer_keeps_its_defaults():
    recipe = settled(Recipe(optimizer="adam"), 200, False, True)
    assert (recipe.batch, recipe.lr, recipe.warmup, recipe.weight_decay) == (128, None, 0, None)
    assert learning_rates(recipe, 1, 9, 2).tolist() == [1, 1]


def test_the_rate_rises_and_then_falls_in_a_line():
    recipe = settled(Recipe(), 200, False, False)
    rates = np.concatenate([learning_rates(recipe, 1, epoch, 4) for epoch in range(10)])
    np.testing.assert_allclose(rates, [0.5, 1, *np.arange(38, 0, -1) / 38], rtol=1e-6)
