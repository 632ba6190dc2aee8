import pytest

import netspec
from tests.support import net


def statuses(graph):
    return [verdict.status for verdict in netspec.analyze(graph).expectations]


@pytest.mark.parametrize(
    ("params", "literal", "holds"),
    [
        (59_499_999, "60M", False),
        (59_500_000, "60M", True),
        (60_499_999, "60M", True),
        (60_500_000, "60M", False),
        (60_060_000, "60.0M", False),
        (1_582_671_872, "1.58G", True),
        (1_586_000_000, "1.58G", False),
        (272_474, "0.27M", True),
        (61, "60", False),
        (6_400, "6e3", True),
    ],
)
def test_about_holds_when_the_figure_rounds_to_the_digits_written(params, literal, holds):
    graph = net(f"input({params}); prelu; expect params ~ {literal}")
    assert statuses(graph) == ["passed" if holds else "failed"]


def test_a_label_sums_what_it_holds_and_has_its_results_shape():
    graph = net("""
        input(8x8x1)
        conv(2, 3x3)
        both: concat { branch { conv(1, 1x1) } branch { conv(3, 3x3, pad=same) } }
        expect both: params == 3 + 57, kernels == 2 + 6, shape == 6x6x4, neurons == 144
        expect both: receptive_field == 5, receptive_field == 5x5, flops == 2 * 36 * (2 + 54)
        expect both: shape <= 6x7x4, shape != 6x6, params != 0
        flatten
        expect shape == 144, depth == 2
    """)
    assert set(statuses(graph)) == {"passed"}


def test_a_missing_receptive_field_fails():
    assert statuses(net("input(4); expect receptive_field == 1")) == ["failed"]


def test_settings_skip_descriptions_but_not_budgets_or_conditions():
    text = """net A(n=2) {
        input(n); prelu
        expect params == 2, params != 3, params ~ 2, params < 3
        if n == 3 { expect params == 3 }
    }"""
    assert statuses(netspec.loads(text)) == ["passed"] * 4
    assert statuses(netspec.loads(text, n=3)) == ["skipped"] * 3 + ["failed", "passed"]


def test_a_budget_holds_for_what_remains_of_a_call_whose_result_is_left_out():
    spec = """
    block head() { dense(2); output; tanh }
    net A { x: input(3); h: head; from x; relu; output; expect h: params < 8, shape == 2 }
    """
    verdicts = netspec.analyze(netspec.loads(spec)).expectations
    assert [(each.status, each.actual) for each in verdicts] == [("failed", 8), ("skipped", None)]
