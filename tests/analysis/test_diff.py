from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import netspec
from netspec.analysis.alignment import align
from tests.support import net


def compare(before, after):
    return netspec.diff(net(before), net(after))


def edits(difference):
    return [
        (pair.status, (pair.after or pair.before).name)
        for pair in difference.layers
        if pair.status not in ("same", "resized")
    ]


def test_an_inserted_layer_leaves_the_later_ones_unchanged():
    rest = "conv(8, 3); maxpool(2); conv(16, 3); flatten; dense(10)"
    difference = compare(f"input(20x20x8); {rest}", f"input(20x20x8); conv(8, 5); {rest}")
    assert edits(difference) == [("added", "conv1")]
    assert difference.layers[-1].status == "resized"
    assert difference.totals.params == (8 * 25 * 8 + 8) - 10 * 16 * (7 * 7 - 5 * 5)


def test_a_changed_argument_is_named():
    difference = compare("input(8); dense(4); dense(2)", "input(8); dense(5, act=relu); dense(2)")
    assert [pair.status for pair in difference.layers] == ["same", "changed", "resized"]
    assert difference.layers[1].changes == (("units", "4", "5"), ("act", "linear", "relu"))


def test_a_label_holds_a_layer_in_place():
    difference = compare(
        "input(4); a: dense(4); b: dense(4)", "input(4); new: dense(4); a: dense(4); b: dense(3)"
    )
    assert edits(difference) == [("added", "new"), ("changed", "b")]


def test_a_neighbour_between_a_removal_and_an_addition_is_kept():
    difference = compare("input(8x8x1); relu; maxpool(2)", "input(8x8x1); maxpool(2); dropout(0.1)")
    assert edits(difference) == [("removed", "relu1"), ("added", "dropout1")]


def test_windows_on_the_same_cells_are_no_difference():
    assert compare(
        "input(16x16x1); maxpool(3, stride=2, ceil=true); crop(to=4)",
        "input(16x16x1); maxpool(3, stride=2, pad=same); crop(2)",
    ).same


def test_a_pooling_that_rounds_up_to_more_windows_is_a_change():
    difference = compare("input(7x7x1); maxpool(2)", "input(7x7x1); maxpool(2, ceil=true)")
    assert [change.what for change in difference.layers[-1].changes] == ["ceil"]


def test_names_and_spellings_are_no_difference():
    assert compare(
        "input(8x8x1); conv(4, 3, pad=1); maxpool(2, stride=2)",
        "x: input(8x8x1); c: conv(4, 3x3, pad=same); maxpool(2x2)",
    ).same


@pytest.mark.parametrize(
    ("before", "after", "what"),
    [
        ("maxpool(2)", "avgpool(2)", "kind"),
        ("a: relu; b: tanh; elu; add(a)", "a: relu; b: tanh; elu; add(b)", "inputs"),
        ("a: conv(1, 1); conv(1, 1)", "a: conv(1, 1); reuse(a)", "weights"),
        ("conv(1, 3, pad=same)", "conv(1, 5, pad=same)", "size"),
    ],
)
def test_what_else_changes_a_layer(before, after, what):
    difference = compare(f"input(8x8x1); {before}", f"input(8x8x1); {after}")
    assert [change.what for pair in difference.layers for change in pair.changes] == [what]


def test_outputs_and_the_recipe_count():
    body = "input(4); dense(4); {}; dense(2); output; train(epochs={})"
    difference = compare(body.format("x: here", 1), body.format("output", 2))
    assert not difference.same
    assert [change.what for change in difference.changes] == ["outputs", "train: epochs"]


def test_a_deeper_resnet_gains_whole_units():
    difference = netspec.diff(netspec.load("resnet", depth=18), netspec.load("resnet", depth=34))
    units = Counter((status, name.partition(".")[0]) for status, name in edits(difference))
    assert units == {("added", f"unit{n}"): 6 for n in (3, 6, 7, 10, 11, 12, 13, 16)}


def test_a_few_edits_among_thousands_of_equal_layers():
    difference = compare(
        "input(4); repeat 3000 { relu }",
        "input(4); repeat 3 { dropout(0.1); repeat 1000 { relu } }",
    )
    assert edits(difference) == [("added", f"dropout{n}") for n in (1, 2, 3)]


ITEMS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=30)


@given(ITEMS, ITEMS)
def test_pairs_are_in_order_and_agree_in_a_key(before, after):
    pairs = align(before, after)
    for side in zip(*pairs, strict=True):
        assert list(side) == sorted(set(side))
    assert all(before[i][0] == after[j][0] or before[i][1] == after[j][1] for i, j in pairs)


@given(ITEMS, st.data())
def test_insertions_alone_leave_every_item_paired(after, data):
    before = [item for item in after if data.draw(st.booleans())] or after
    assert [after[j][0] for _, j in align(before, after)] == [item[0] for item in before]
