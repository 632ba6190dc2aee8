"""What an input states about its data."""

import pytest

import netspec
from netspec.ir.pixel_range import pixel_range
from tests.support import net

STATED = "range=(0, 255), bgr=true, mean=[103.939, 116.779, 123.68], std=58"


def build(keywords):
    return netspec.build(net(f"input(4x4x3, {keywords}); conv(2, 3)"))


def test_it_adds_a_comment_to_the_generated_code_and_nothing_else():
    lines = build(STATED).splitlines()
    assert [line for line in lines if line.startswith("    #")] == [
        "    # Prepare the data first: pixels from 0 to 255, blue first, minus [103.939, 116.779,",
        "    # 123.68], divided by 58.",
    ]
    assert [line for line in lines if not line.startswith("    #")] == build("").splitlines()


def test_an_input_is_spelled_as_it_was_written():
    assert str(net(f"input(4x4x3, {STATED})").nodes[0].layer) == f"input(4x4x3, {STATED})"


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("", "range=(-1, 1)", ("range", "default", "(-1, 1)")),
        ("range=(0, 1)", "range=(0, 255)", ("range", "(0, 1)", "(0, 255)")),
        ("", "bgr=true", ("bgr", "false", "true")),
        ("mean=1", "mean=[1, 2, 3]", ("mean", "1", "[1, 2, 3]")),
        ("std=2", "", ("std", "2", "1")),
        ("mean=1", "mean=[1, 1, 1]", None),
    ],
)
def test_diff_reports_a_change(before, after, change):
    difference = netspec.diff(*(net(f"input(4x4x3, {each}); relu") for each in (before, after)))
    assert difference.layers[0].changes == ((change,) if change else ())
    assert difference.same == (change is None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("4x4x3, range=(1, 0)", "`range` must be a pair"),
        ("4x4x3, range=255", "`range` must be a pair"),
        ("4x4x3, mean=[1, 2]", "`mean` has 2 numbers for 3 channels"),
        ("4x4x3, std=[1, 0, 1]", "`std` must be above 0"),
        ("4x4x1, bgr=true", "`bgr` needs 3 channels"),
        ("4x4x1, (0, 1)", "too many arguments"),
    ],
)
def test_a_wrong_statement_is_refused(arguments, message):
    with pytest.raises(netspec.SpecError, match=message):
        net(f"input({arguments})")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("input(4x4x1); conv(1, 1)", None),
        ("input(4x4x1); rescale(1 / 255)", (0, 255)),
        ("input(4x4x1); rescale(1, -128); rescale(1 / 58)", (0, 255)),
        ("input(4x4x1); rescale(1 / 255); rescale(1 / 0.15, -2)", (0, 255)),
        ("input(4x4x1); rescale(2, -1)", None),
        ("input(4x4x1, range=(-1, 1)); rescale(1 / 255)", (-1, 1)),
        ("x: input(4x4x1); rescale(1 / 255); add(x)", None),
    ],
)
def test_the_range_of_pixels_is_stated_or_shown(body, expected):
    graph = net(body)
    assert pixel_range(graph, graph.inputs[0]) == expected
