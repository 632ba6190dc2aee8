"""Inlay hints and hover. The figures are LeCun's, or worked out by hand."""

import pytest

from netspec import catalogue
from tests.support import spec_of

pytestmark = pytest.mark.asyncio(loop_scope="session")

LENET = catalogue.shipped()["lenet5"].read_text(encoding="utf-8")
STAGES = """\
# Halves the size.
block stage(maps, act=relu) {
  conv(maps, 3x3, pad=same, act=act)
  maxpool(2x2)
}
net N {
  input(64x64x1)
  first: stage(2)
  for maps in [4, 8] { stage(maps) }
}
"""


async def labels(editor, name="main.net", **lines):
    return {hint.position.line: hint.label for hint in await editor.hints(name, **lines)}


async def test_lenet5_line_by_line(editor):
    await editor.write(LENET)
    shapes = "32x32x1 28x28x6 14x14x6 10x10x16 5x5x16 1x1x120 120 84 10"
    assert [*(await labels(editor)).values()] == [f"→ {shape}" for shape in shapes.split()]


async def test_lines_in_blocks_and_loops_show_each_shape(editor):
    await editor.write(STAGES)
    assert await labels(editor) == {
        2: "→ 64x64x2 | 32x32x4 | 16x16x8",
        3: "→ 32x32x2 | 16x16x4 | 8x8x8",
        6: "→ 64x64x1",
        7: "→ 32x32x2",
        8: "→ 16x16x4 | 8x8x8",
    }
    assert [*await labels(editor, first=3, last=6)] == [3, 6]


async def test_many_shapes_are_cut_short(editor):
    await editor.write(spec_of("input(1)\nfor n in [2, 3, 3, 4, 5, 6] { dense(n) }"))
    _, hint = await editor.hints()
    assert (hint.label, hint.tooltip) == ("→ 2 | 3 | 2 more | 6", "2, 3, 4, 5, 6")


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("dense(2); dense(3)", "→ 3"),
        ("concat { branch { dense(2) } branch { dense(3) } }", "→ 5"),
        ("for n in [0, 1] { if n { dense(2) } else { dense(3) } }", "→ 3 | 2"),
        ("dense(2); if false { dense(3) }", "→ 2"),
        ("a: dense(4); reuse(a)", "→ 4"),
    ],
)
async def test_a_line_with_several_statements_shows_its_result(editor, line, label):
    await editor.write(spec_of(f"input(4)\n{line}"))
    assert (await labels(editor))[2] == label


async def test_a_hint_stands_before_the_comment(editor):
    await editor.write('\ufeffnet 𠀀 { input(4)  # 😀\r\n  𠀂: dense(len(["#"]))  # "\r\n}')
    places = [(hint.position.line, hint.position.character) for hint in await editor.hints()]
    assert places == [(0, 18), (1, 23)]


async def test_a_library_shows_the_shapes_of_the_open_net_that_uses_it(editor):
    await editor.write("block part() {\n  dense(3)\n}", "parts.net")
    assert await labels(editor, "parts.net") == {}
    await editor.write('use "parts.net"\nnet N { input(4); part }')
    assert await labels(editor, "parts.net") == {1: "→ 3"}
    assert await labels(editor) == {1: "→ 3"}


async def test_the_layers_before_an_error_keep_their_figures(editor):
    text = spec_of("input(8x8x1)\nco‸nv(2, 5x5); conv(2, 5x5)\nflatten")
    assert "= 52" in await editor.hover(text)
    assert await labels(editor) == {1: "→ 8x8x1", 2: "→ 4x4x2"}
    assert (await editor.hints())[1].position.character == len("conv(2, 5x5)")


async def test_no_hints_while_the_text_does_not_parse(editor):
    await editor.write(STAGES)
    await editor.write(STAGES + "(")
    assert await labels(editor) == {}


async def test_hover_on_a_layer_gives_its_figures_and_its_reference(editor):
    text = await editor.hover(LENET.replace("C1: conv", "C1: co‸nv"))
    for part in ("`C1`: 32x32x1 → 28x28x6", "= 156", "= 122,304", "conv(filters, size"):
        assert part in text


async def test_hover_on_a_label_wherever_it_stands(editor):
    assert "= 1,516" in await editor.hover(LENET.replace("expect C3:", "expect C‸3:", 1))
    assert "= 1,516" in await editor.hover(LENET.replace("  C3: conv", "  ‸C3: conv"))


async def test_hover_on_a_line_that_runs_several_times(editor):
    text = await editor.hover(STAGES.replace("conv", "con‸v"))
    assert "| `first.conv1` | 64x64x2 | 20 | 73,728 |" in text
    assert f"| all 3 | | {20 + 76 + 296} |" in text


async def test_hover_on_a_block_call(editor):
    text = await editor.hover(STAGES.replace("stage(2)", "st‸age(2)"))
    assert "| `first` | 32x32x2 | 20 | 73,728 |" in text
    assert "# Halves the size.\nblock stage(maps, act=relu)\n" in text


async def test_calls_that_hold_one_another_are_not_summed(editor):
    block = "block b(n) { dense(1); if n { ‸b(n - 1) } }\n"
    text = await editor.hover(block + spec_of("input(1); b(2)"))
    assert "| `b1.b1` | 1 | 4 | 2 |\n| `b1.b1.b1` | 1 | 2 | 1 |" in text
    assert "all" not in text


async def test_hover_on_the_net_and_on_an_expectation(editor):
    assert "60,000 params" in await editor.hover(LENET.replace("net LeNet5", "net ‸LeNet5"))
    text = await editor.hover(spec_of("input(4); dense(2)\nexpect par‸ams < 99"))
    assert "passed: params is 10" in text


@pytest.mark.parametrize("line", ["MaxP‸ool(", "maxpool(2, str‸ide=", "a: ‸maxpool"])
async def test_the_reference_needs_no_valid_spec(editor, line):
    assert "maxpool(size, stride" in await editor.hover(f"net N {{\n{line}")


@pytest.mark.parametrize("line", ["# co‸nv", "dense(1‸0)", "‸", 'train(data="co‸nv")'])
async def test_nothing_to_say(editor, line):
    assert await editor.hover(spec_of(f"input(4)\n{line}")) is None


async def test_hover_explains_search_and_shows_the_parameter_that_it_names(editor):
    text = "net A(width=4) {{\n  input(4)\n  {}\n}}"
    assert "netspec search" in await editor.hover(text.format("sea‸rch(width=[1])"))
    assert "net A(width=4)" in await editor.hover(text.format("search(wid‸th=[1])"))
