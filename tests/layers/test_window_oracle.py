"""Slides each window cell by cell, sharing no arithmetic with the analyzer."""

from itertools import count, product
from math import prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netspec
from tests.support import net


def windows(length, size, stride, dilation, pad, ceil=False):
    """The cells that each window reads along one axis; those outside 0..length are padding."""
    taps = [tap * dilation for tap in range(size)]
    if pad == "same":
        starts = range(0, length, stride)
        missing = max(0, starts[-1] + taps[-1] + 1 - length)
        return [[start - missing // 2 + tap for tap in taps] for start in starts]
    before, after = pad
    found = []
    for start in count(-before, stride):
        cells = [start + tap for tap in taps]
        if cells[-1] >= length + after:
            leftover = cells[-1] - stride + 1 < length + after
            if ceil and leftover and start < length:
                found.append(cells)
            break
        found.append(cells)
    if ceil and found and found[-1][0] >= length:
        found.pop()
    return found


def tuple_text(values):
    return "(" + "".join(f"{value}, " for value in values) + ")"


def by_axis(rank, low, high):
    return st.tuples(*[st.integers(low, high)] * rank)


@settings(max_examples=400)
@given(st.data())
def test_shapes_and_connections(data):
    draw = data.draw
    rank = draw(st.integers(1, 3))
    kind = draw(st.sampled_from(["conv", "depthwise", "maxpool", "avgpool"]))
    pools = kind.endswith("pool")
    lengths, sizes, strides = (draw(by_axis(rank, 1, high)) for high in (8, 4, 4))
    dilations = (1,) * rank if pools else draw(by_axis(rank, 1, 2))
    pads = draw(st.just("same") | st.tuples(*[by_axis(2, 0, size - 1) for size in sizes]))
    ceil, bias = pools and draw(st.booleans()), not pools and draw(st.booleans())
    groups = draw(st.sampled_from([1, 2]))
    head, reads = {
        "conv": (f"conv(6, groups={groups}, ", [4 // groups] * 6),
        "depthwise": (f"depthwise(multiplier={groups}, ", [1] * 4 * groups),
    }.get(kind, (f"{kind}(", [1] * 4))
    extra = f"ceil={ceil}" if pools else f"bias={bias}, dilation={tuple_text(dilations)}"
    body = (
        f"input({tuple_text([*lengths, 4])}); {head}size={tuple_text(sizes)},"
        f" stride={tuple_text(strides)}, pad={pads}, {extra})"
    )
    each_pad = ["same"] * rank if pads == "same" else pads
    axes = [
        windows(*axis, ceil and pads != "same")
        for axis in zip(lengths, sizes, strides, dilations, each_pad, strict=True)
    ]
    if not all(axes):
        with pytest.raises(netspec.SpecError, match="does not fit"):
            net(body)
        return
    edges = sum(prod(map(len, window)) * maps for window in product(*axes) for maps in reads)
    row = netspec.analyze(net(body)).rows[-1]
    assert row.shape == (*map(len, axes), len(reads))
    assert row.cost.connections == edges + bias * row.neurons
    assert row.cost.macs == (0 if pools else edges)


@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 4), st.integers(0, 2), st.booleans())
def test_a_transposed_window(length, size, stride, cut, bias):
    writes = [cell * stride + tap for cell in range(length) for tap in range(size)]
    kept = range(cut, max(writes) + 1)
    body = f"input(({length}, 2)); deconv(3, {size}, {stride}, pad=(({cut}, 0),), bias={bias})"
    if not kept:
        with pytest.raises(netspec.SpecError, match="cuts off all"):
            net(body)
        return
    row = netspec.analyze(net(body)).rows[-1]
    assert row.shape == (len(kept), 3)
    assert row.cost.connections == len(writes) * 2 * 3 + bias * len(kept) * 3


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(1, 3)), max_size=4))
def test_the_receptive_field_is_the_span_of_the_cells_that_reach_one_output(layers):
    def sources(cell):
        cells = {cell}
        for size, stride, dilation in reversed(layers):
            cells = {each * stride + tap * dilation for each in cells for tap in range(size)}
        return cells

    body = "; ".join(f"conv(1, {size}, {stride}, same, {gap})" for size, stride, gap in layers)
    row = netspec.analyze(net(f"input(50x1); {body}")).rows[-1]
    assert row.receptive_field == (max(sources(0)) - min(sources(0)) + 1,)
    assert row.total_stride == (min(sources(1)) - min(sources(0)),)


@pytest.mark.parametrize(
    ("layers", "field"),
    [
        ("maxpool(2); upsample(2); conv(1, 3)", (4, 4)),
        ("maxpool(2); upsample(2, bilinear)", (4, 4)),
        ("maxpool(2); deconv(1, 3, stride=2); conv(1, 1x3)", (4, 6)),
        ("upsample(4); conv(1, 3)", (2, 2)),
        ("space_to_depth(2); conv(4, 3); depth_to_space(2); conv(1, 2)", (7, 7)),
        ("concat { branch { conv(1, 1x5, pad=same) } branch { conv(1, 3x1, pad=same) } }", (3, 5)),
        ("conv(2, 3); dense(2); pad(1); batchnorm", (3, 3)),
        ("mul { branch { } branch { global_avgpool(keepdims=true) } }", None),
        ("reshape(8x32x1)", None),
        ("flatten", None),
    ],
)
def test_receptive_fields_worked_by_hand(layers, field):
    assert netspec.analyze(net(f"input(16x16x1); {layers}")).rows[-1].receptive_field == field
