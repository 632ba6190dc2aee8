import subprocess
import sys
from pathlib import Path

import pytest

import netspec
from netspec.analysis.memory import memory
from tests.support import net

CHAIN = "input(10); dense(100); dense(20); dense(5)"
CHAIN_PARAMS = 1100 + 2020 + 105


def needs(body, *arguments):
    return memory(netspec.analyze(net(body)), *arguments)


def test_a_chain_holds_one_input_and_one_output():
    chain = needs(CHAIN, 8)
    assert chain.weights == 4 * CHAIN_PARAMS
    assert (chain.peak_activations, chain.peak_layer) == (4 * 8 * (100 + 20), "dense2")
    assert chain.training.activations == 4 * 8 * (10 + 100 + 20 + 5)
    # Muon keeps a number for each parameter, and a second for each of the 125 biases.
    assert chain.training.total == 4 * (3 * CHAIN_PARAMS + 125 + 8 * 135 + 8 * 120)


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("input(10); residual { dense(100); dense(100); dense(10) }", 10 + 100 + 100),
        ("input(4x4x2); flatten; dropout(0.5); dense(3)", 32 + 3),
        ("input(2); dense(50); output; dense(1); dense(60); output", 50 + 1 + 60),
        ("input(2); dense(90); a: dense(1); input(30); concat(a)", 30 + 2 + 90),
        ("input(7)", 7),
    ],
    ids=["shortcut", "views", "early output", "late input", "no layer"],
)
def test_the_peak_of_live_values(body, values):
    assert needs(body).peak_activations == 4 * values


@pytest.mark.parametrize(
    ("recipe", "slots"),
    [("adamw", 2), ("sgd", 0), ("sgd, momentum=0.9", 1), ("rmsprop", 1)],
)
def test_optimizer_state_follows_the_recipe(recipe, slots):
    step = needs(f"{CHAIN}; train(optimizer={recipe})").training
    assert step.optimizer_state == 4 * slots * CHAIN_PARAMS


def test_half_precision_trains_on_float32_weights():
    half = needs(CHAIN, 1, "float16")
    assert (half.weights, half.training.weights) == (2 * CHAIN_PARAMS, 4 * CHAIN_PARAMS)
    assert half.training.activations == 2 * 135
    assert needs(CHAIN, 1, "int8").training is None


def test_frozen_numbers_have_no_gradients_and_shared_ones_count_once():
    norm = needs("input(4); b: batchnorm; reuse(b)")
    assert (norm.weights, norm.training.gradients) == (4 * 16, 4 * 8)


@pytest.mark.parametrize("arguments", [(0,), (1, "int4")])
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match="must be"):
        needs(CHAIN, *arguments)


@pytest.mark.slow
def test_the_training_estimate_is_near_a_measured_step():
    command = [sys.executable, "-m", "benchmarks.memory"]
    root = Path(__file__).parents[2]
    table = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    ratios = [float(line.split("|")[-2]) for line in table.splitlines()[2:]]
    assert ratios
    assert all(0.8 < ratio < 1.5 for ratio in ratios)
