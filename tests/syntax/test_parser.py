import pytest

import netspec
from netspec import SpecError

PLAIN = "net A {\n  input(8x8x1)\n  if true { conv(2, 3x3) } else { relu }\n  flatten\n}\n"


def layers(graph):
    return [node.layer for node in graph.nodes]


@pytest.mark.parametrize(
    "text",
    [
        "net A{input(8x8x1);if true{conv(2,3x3)}else{relu}flatten}",
        "net A\n{\ninput(8×8X1)\nif true\n{ conv(\n2, # two\n3x3,\n) }\n"
        "# or\nelse\n{ relu }\nflatten }",
        "\n\n; net A() { ;; INPUT(8x8x1);; Conv(size=(3, 3), Filters=2, Act=Linear)\nflatten()};",
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(" ", "\t"),
        PLAIN.replace(" ", "\u00a0"),
        PLAIN.replace(" ", "\u3000"),
    ],
)
def test_layout_does_not_change_the_net(text, tmp_path):
    path = tmp_path / "a.net"
    path.write_bytes(text.encode())
    assert layers(netspec.load(path)) == layers(netspec.loads(PLAIN))


def test_names_are_unicode_identifiers():
    graph = netspec.loads("net 网络 { input(4); größe: dense(2); 输出_1: relu; network: here }")
    assert graph.name == "网络"
    assert [node.name for node in graph.nodes] == ["input1", "größe", "输出_1"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(encoding, tmp_path):
    path = tmp_path / "a.net"
    path.write_bytes((PLAIN + "# é").encode(encoding))
    with pytest.raises(SpecError, match="not UTF-8"):
        netspec.load(path)


SLIPS = {
    "missing brace": "net A {\n  input(8x8x1)\n  repeat 2 {\n    relu\n  flatten\n}\n",
    "missing last brace": "net A {\n  input(8x8x1)\n",
    "extra brace": "net A {\n  input(8x8x1)\n}\n}\n",
    "missing parenthesis": "net A {\n  input(8x8x1)\n  conv(2, 3x3\n  relu\n}\n",
    "missing comma": "net A {\n  input(8x8x1)\n  conv(2 3x3)\n}\n",
    "spaced shape": "net A {\n  input(8x8x1)\n  conv(2, 5 x 5)\n}\n",
    "spaced times sign": "net A {\n  input(8 × 8 × 1)\n}\n",
    "shape with names": "net A(n=8) {\n  input(n x n x 1)\n}\n",
    "single quotes": "net A {\n  input(8)\n  train(data='mnist')\n}\n",
    "open string": 'net A {\n  input(8)\n  train(data="mnist)\n}\n',
    "backslash": 'use "C:\\models\\a.net"\n',
    "assignment in expect": "net A {\n  input(8)\n  expect params = 0\n}\n",
    "assignment in if": "net A(n=1) {\n  input(8)\n  if n = 1 { relu }\n}\n",
    "assignment without let": "net A {\n  input(8)\n  x = dense(3)\n}\n",
    "full-width parenthesis": "net A {\n  input\uff088x8x1\uff09\n}\n",
    "full-width comma": "net A {\n  input(8x8x1)\n  conv(2\uff0c3x3)\n}\n",
    "full-width colon": "net A {\n  input(8)\n  输出\uff1adense(2)\n}\n",
    "curly quotes": "net A {\n  input(8)\n  train(data=\u201cmnist\u201d)\n}\n",
    "dotted layer": "net A {\n  input(8)\n  nn.Linear(8, 2)\n}\n",
    "long dotted layer": "net A {\n  input(8)\n  keras.layers.Conv2D(8, 2)\n}\n",
    "python body": "net A {\n  input(8)\n  for i in range(2):\n    relu\n}\n",
    "elif": "net A {\n  input(8)\n  if false { }\n  elif true { }\n}\n",
    "c comment": "net A {\n  input(8) // the input\n}\n",
    "c operator": "net A {\n  input(8)\n  if true && false { }\n}\n",
    "reserved word": "net A {\n  input(8)\n  block: relu\n}\n",
    "capital keyword": "Net A {\n  input(8)\n}\n",
    "misspelt keyword": "net A {\n  input(8)\n  repaet 2 { relu }\n}\n",
    "no net around": "input(8x8x1)\nconv(2, 3x3)\n",
    "title": "My first network\nnet A { input(8) }\n",
    "two on a line": "net A {\n  input(8) relu\n}\n",
    "no parentheses": "net A {\n  input 8\n}\n",
    "keyword first": "net A {\n  input(8x8x1)\n  conv(filters=2, 3x3)\n}\n",
    "missing value": "net A {\n  input(8)\n  dense(2 *)\n}\n",
    "nameless net": "net {\n  input(8)\n}\n",
}


@pytest.mark.parametrize("name", SLIPS)
def test_slip(name, snapshot):
    with pytest.raises(SpecError) as raised:
        netspec.loads(SLIPS[name])
    assert str(raised.value) == snapshot
