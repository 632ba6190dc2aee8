"""Completion, mostly in texts that do not parse, and go to definition."""

import pytest

from tests.editor.session import corners, position

pytestmark = pytest.mark.asyncio(loop_scope="session")

START = """\
let wide = 64
block unit(maps, act=relu) {
  hidden: conv(maps, 3x3, act=act)
}
block outer() { inner: unit(4) }
net N(classes=10) {
  image: input(8x8x1)
  stem: outer
"""


@pytest.mark.parametrize(
    ("line", "offered", "left_out"),
    [
        ("co‸", "conv concat unit outer repeat residual train search", "image wide net"),
        ("x: ‸", "conv unit", "image"),
        ("add { branch { relu; ‸", "conv branch", "image"),
        ("conv(‸", "filters= size= act= l2= wide classes", "conv maps units="),
        ("conv(6, 5x5, pad=same, ‸", "stride= act=", "filters= size= pad="),
        ("CONV(6,\n  # a comment (\n  a‸)", "act=", "filters="),
        ("conv(6, 5x5, ac‸t=relu)", "act", "act="),
        ("conv(6, 5x5, pad=‸", "same valid causal", "relu stride="),
        ("conv(6, 5x5, 1, ‸", "same pad=", "relu"),
        ("dense(6, act=re‸)", "relu leaky_relu", "same"),
        ("dense(6, init=‸", "he_normal zeros", "relu"),
        ("dense(6, act=leaky_relu(‸", "slope=", "units="),
        ("filter(‸", "gaussian sobel_x kernel=", "relu"),
        ("upsample(2, mode=‸", "nearest bilinear", "same"),
        ("unit(‸", "maps= act=", "size="),
        ("unit(4, act=‸", "relu gelu", "maps="),
        ("train(optimizer=‸", "adam sgd", "cosine"),
        ("train(augment=[flip, ‸", "flip shift", "lr="),
        ("train(augment=[crop(‸", "from_size=", "to="),
        ("search(‸", "classes= range wide", "maps= lr="),
        ("search(classes=[2], ‸", "range", "classes="),
        ("output(‸", "weight= loss=", "lr="),
        ("from ‸", "image stem", "hidden conv range"),
        ("concat(‸", "image stem", "hidden range"),
        ("reuse(‸", "stem", "conv"),
        ("from stem.‸", "inner shape", "hidden image"),
        ("from stem.inner.h‸", "hidden", "inner"),
        ("dense(here.‸", "channels width", "inner units="),
        ("expect ‸", "params stem", "conv"),
        ("expect stem: shape == 4, ‸", "params macs", "stem"),
        ("for (a, b) in [] { dense(‸", "a b", ""),
        ("for a in [] { let b = 1; c: relu }\ndense(‸", "c", "a b"),
        ("conv(6,\n}\nblock later(own) { dense(‸", "own wide", "classes image"),
        ("‸\n}\nblock later() { }", "later", ""),
        ("}\n‸", "block use let", "conv"),
        ("let f(n, step=8) = n\ndense(‸", "f", "n step"),
        ("let f(n, step=8) = n\ndense(f(1, ‸", "step=", "n= units="),
        ("let f(n, step=8) = max(‸", "n step f classes", "n="),
        ("}\nlet f(n) = ‸\nlet later = 1", "n later wide", "classes"),
        ('}\nuse "mobilenet_v3" as m\nblock b() { ‸', "m.excite conv", "excite"),
        ('}\nuse "mobilenet_v3" as m\nblock b() { x: m.‸', "excite expand", "conv divisible"),
        ('}\nuse "mobilenet_v3" as m\nblock b() { m.excite(‸', "gate= m.divisible", "divisible"),
        ('}\nuse "mobilenet_v3" as m\nblock b() { dense(m.‸', "divisible", "excite shape wide"),
        ('}\nuse "mobilenet_v3" as m\nblock b() { dense(m.divisible(‸', "step=", "units="),
        ('}\nuse "mobilenet_v3" as m\nblock b() { x: m.excite(1); from x.‸', "maps", "x"),
    ],
)
async def test_completion(editor, line, offered, left_out):
    labels = set(await editor.complete(START + line))
    assert labels >= set(offered.split())
    assert not labels & set(left_out.split())


@pytest.mark.parametrize(
    "line",
    [
        "# co‸",
        'train(data="m‸',
        "let ‸",
        "for (a, ‸",
        "dropout(0.‸",
        "dense(1‸",
        "block b(‸",
        "let f(a, ‸",
        'use "a" as ‸',
    ],
)
async def test_nothing_to_complete(editor, line):
    assert await editor.complete(START + line) == []


async def test_the_likeliest_come_first(editor):
    assert (await editor.complete(START + "conv(6, 3, pad=‸"))[:3] == ["valid", "same", "causal"]
    assert (await editor.complete(START + "let n = 1\nfrom ‸"))[:2] == ["stem", "image"]


@pytest.mark.parametrize(
    "text",
    [
        "net N { un‸it }\nblock ◆unit() { }",
        "block ◆conv() { }\nnet N { conv‸ }",
        "let n = 1\nblock b(◆n) { dense(‸n) }",
        "block b() { dense(‸n) }\nlet ◆n = 1",
        "block b(◆n, m=‸n) { }",
        "block b(◆n) { }\nnet N(n=1) { b(‸n=n) }",
        "block b(n) { }\nnet N(◆n=1) { b(n=‸n) }",
        "net N { let ◆n = 1; let n = ‸n + 1 }",
        "net N { let ◆n = 1; if true { let n = 2 }\ndense(‸n) }",
        "net N { for (a, (◆b, c)) in []\n{ dense(‸b) } }",
        "net N { add { branch { ◆x: relu } }\nfrom ‸x }",
        "net N { repeat 2 { ◆x: relu }\nfrom ‸x[0] }",
        "net N { ◆x: relu\nexpect ‸x: params == 0 }",
        "block b() { ◆c3: relu }\nnet N { repeat 2 { x: b }\nfrom x[0].c‸3 }",
        "block b(◆act) { ‸act }",
        "net N { dense(‸f(1)) }\nlet ◆f(n) = n",
        "let n = 1\nlet f(◆n) = 2 * ‸n",
        "let f(n) = n\nlet ◆n = 1\nnet N { dense(f(‸n)) }",
        "net N { let f(a, ◆b=1) = a\ndense(f(1, ‸b=2)) }",
        'use "resnet" as ◆r\nnet N { ‸r.unit }',
        "net N(◆depth=1) { expect depth == ‸depth }",
        "\ufeffblock 𠀃(𠀄, ◆𠀅) {\r\n  dense(𠀄 + 𠀅‸\r\n",
    ],
)
async def test_definition_is_at_the_diamond(editor, text):
    location = await editor.definition(text.replace("◆", ""))
    assert location.uri == editor.uri("main.net")
    assert location.range.start == position(text.replace("‸", ""), "◆")


@pytest.mark.parametrize(
    "text",
    [
        "net N(scale=1) { ‸scale }",
        "block b() { dense(‸n) }\nnet N(n=1) { b }",
        "block b() { x: relu }\nnet N { from ‸x }",
        "net N(depth=1) { expect ‸depth == depth }",
        "net N(stride=1) { conv(1, 1, ‸stride=stride) }",
        'use "‸missing.net"',
    ],
)
async def test_no_definition(editor, text):
    assert await editor.definition(text) is None


async def test_names_from_used_files(editor):
    (editor.folder / "parts.net").write_text('use "deep.net"\nlet wide = 4')
    await editor.write("\nblock part() { }", "deep.net")
    start = 'use "parts.net"\nnet N {\n'
    assert "part" in await editor.complete(start + "pa‸")
    for text, name, place in [
        (start + "pa‸rt", "deep.net", (1, 6, 1, 10)),
        (start + "dense(wi‸de", "parts.net", (1, 4, 1, 8)),
        (start.replace("parts", "pa‸rts"), "parts.net", (0, 0, 0, 0)),
    ]:
        location = await editor.definition(text)
        assert (location.uri, corners(location.range)) == (editor.uri(name), place)


async def test_names_from_a_shipped_spec_under_an_alias(editor):
    start = 'use "mobilenet_v2" as m\nblock expand() { }\nnet N {\ninput(8x8x2)\n'
    for line, shown in [
        ("m.exp‸and(2, 3, 1, relu)", "block expand(filters, size, stride, act)"),
        ("dense(m.div‸isible(3))", "a tenth less.\nlet divisible(n, step=8) = step * max("),
    ]:
        text = f"{start}{line}\n}}"
        assert (await editor.definition(text)).uri.endswith("/specs/mobilenet_v2.net")
        assert shown in await editor.hover(text)
    assert "| `conv_norm1` | 8x8x4 | 16 |" in await editor.hover(start + "m.conv_‸norm(4, 1)\n}")
