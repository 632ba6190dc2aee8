"""`search(...)` in the language."""

import pytest

import netspec
from netspec.elaborate import Template
from netspec.ir.values import Symbol

SPEC = """
let wide = 16
net A(n=4, act=relu, size=3) {{
  input(8x8x1); conv(n, size, act=act)
  {}
}}
"""


def choices(statement, settings=(), **over):
    return Template(SPEC.format(statement)).choices(dict(settings), over)


def test_it_gives_choices_and_changes_nothing_in_the_net():
    statement = "SEARCH(n=range(2, 4) + [wide], act=[tanh, leaky_relu(0.1)], size=[1x3])"
    assert choices(statement) == {
        "n": [2, 3, 16],
        "act": [Symbol("tanh"), Symbol("leaky_relu", (0.1,))],
        "size": [(1, 3)],
    }
    with_it, without = (netspec.loads(SPEC.format(each)) for each in (statement, ""))
    assert netspec.build(with_it) == netspec.build(without)
    assert with_it.warnings == ()


@pytest.mark.parametrize(
    ("text", "values"),
    [("[8, wide]", [8, 16]), ("8,wide", [8, 16]), ("8", [8]), ("range(1, 3)", [1, 2])],
)
def test_over_takes_the_place_of_one_list(text, values):
    assert choices("search(n=[1], size=[3, 5])", n=text) == {"n": values, "size": [3, 5]}


def test_a_net_that_its_defaults_break_still_has_its_choices():
    assert choices("search(size=[3, 5])", {"size": "99"}) == {"size": [3, 5]}
    assert choices("", {"size": "99"}, n="[1]") == {"n": [1]}


@pytest.mark.parametrize(
    ("statement", "marked", "words"),
    [
        ("search(m=[1])", "m=[1]", "`A` has no parameter `m`"),
        ("search(lr=[0.1])", "lr=[0.1]", "write `train(lr=lr)`"),
        ("search([1, 2])", "[1, 2]", "takes only keywords"),
        ("search", "search", "names no parameter"),
        ("search(n=[1], n=[2])", "n=[2]", "`n` is given twice"),
        ("search(size=3x3)", "3x3", "must be a list, not 3x3"),
        ("search(n=range(4, 2))", "range(4, 2)", "`n` has no choices"),
        ("search(n=rang(4))", "rang(4)", "did you mean `range`?"),
        ("search(n=[[here]])", "[[here]]", "a tensor cannot be a choice"),
        ("search(n=[1]) { relu }", "search(n=[1])", "takes no body"),
        ("repeat 1 { search(n=[1]) }", "search(n=[1])", "stands in a block or a loop"),
        ("search(n=[1]); search(size=[1])", "search(size=[1])", "at most one `search`"),
        ("serch(n=[1])", "serch", "did you mean `search`?"),
    ],
)
def test_a_mistake_is_pointed_at(statement, marked, words):
    with pytest.raises(netspec.SpecError) as caught:
        netspec.loads(SPEC.format(f"{statement}; flatten"))
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.span.text == marked
    assert words in str(diagnostic)


@pytest.mark.parametrize(
    ("over", "words"),
    [({"m": "[1]"}, "no parameter `m`"), ({"n": "[1/0]"}, "by zero"), ({"n": "[]"}, "no choices")],
)
def test_a_mistake_in_over_is_pointed_at(over, words):
    with pytest.raises(netspec.SpecError, match=words) as caught:
        choices("", **over)
    assert caught.value.diagnostics[0].span.source.path == f"--over {next(iter(over))}"


@pytest.mark.parametrize(
    "text",
    [
        "block search(n) { dense(n) }\nnet A { input(4); search(n=3) }",
        "net A(search=3) { input(4); dense(search) }",
        "net A(search=relu) { input(3); search }",
        "let search(n) = n + 1\nnet A { input(4); dense(search(2)) }",
        "net A { search: input(3); relu; add(search) }",
    ],
)
def test_the_word_may_still_be_a_name(text):
    graph = netspec.loads(text)
    assert (graph.nodes[-1].shape, graph.warnings) == ((3,), ())


def test_it_is_formatted_as_any_call():
    text = "net A(n=1){input(4);search( n=[1,2 ] )}"
    assert "search(n=[1, 2])" in netspec.format_spec(text)
