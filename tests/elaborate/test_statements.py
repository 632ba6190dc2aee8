import pytest

import netspec
from tests.support import net, spec_of


def names(graph):
    return [node.name for node in graph.nodes]


def wiring(graph):
    return {node.name: node.inputs for node in graph.nodes}


def test_ordinals_count_by_kind_and_skip_labels():
    graph = net("input(9x9x1); conv(1, 1); relu; conv(1, 1); conv2: relu; C: conv(1, 1)")
    assert names(graph) == ["input1", "conv1", "relu1", "conv3", "conv2", "C"]


def test_names_stay_unique_where_a_kind_ends_in_a_digit():
    graph = net("input(4); relu6; repeat 70 { relu }")
    assert len(set(names(graph))) == 72


def test_block_calls_form_the_path():
    blocks = "block outer() { inner; inner }\nblock inner() { relu }\n"
    graph = netspec.loads(blocks + spec_of("input(4); stem: inner; outer"))
    assert names(graph)[1:] == ["stem.relu1", "outer1.inner1.relu1", "outer1.inner2.relu1"]
    assert [frame.block for frame in graph.nodes[-1].path] == ["outer", "inner"]


def test_a_label_in_a_loop_becomes_a_list():
    graph = net("input(4); repeat 3 { x: dense(4) }; from x[0]; add(x[1:])")
    assert wiring(graph)["add1"] == ("x", "x_2", "x_3")


def test_nested_loops_give_one_flat_list_and_no_passes_an_empty_one():
    graph = net("input(4); repeat 2 { repeat 2 { x: relu } }; repeat 0 { y: relu }; concat(x + y)")
    assert graph.nodes[-1].shape == (20,)


def test_a_later_label_takes_the_name_of_a_loop_list():
    graph = net("input(4); repeat 2 { x: relu }; x: dense(3); relu; add(x)")
    assert graph.nodes[-1].shape == (3,)


def test_let_lasts_to_the_end_of_its_body():
    graph = net(
        "input(4); let n = 2; if true { let n = 5; dense(n) }; dense(n); let n = 7; dense(n)"
    )
    assert [node.shape for node in graph.nodes[1:]] == [(5,), (2,), (7,)]


def test_labels_outlive_branches_and_ifs():
    graph = net("input(4); concat { branch { if true { a: dense(2) } } branch { } }; concat(a)")
    assert wiring(graph) == {
        "input1": (),
        "a": ("input1",),
        "concat1": ("a", "input1"),
        "concat2": ("concat1", "a"),
    }


def test_loops_and_ifs_stand_around_branches():
    graph = net(
        "input(4)\nconcat { let k = 10\n"
        "for n in [1, 2, 3] { if n != 2 { branch { dense(n * k) } } } }"
    )
    assert graph.nodes[-1].shape == (40,)


def test_residual_puts_the_body_first():
    assert wiring(net("input(4); residual { relu }"))["add1"] == ("relu1", "input1")


def test_a_label_reaches_into_a_block_call_and_is_passed_to_another():
    text = """
        block backbone() { c3: conv(4, 3, pad=same); maxpool(2) }
        block up(skip) { upsample(to=(skip.height, skip.width)); concat(skip) }
        net A { input(9x9x1); b: backbone; up(b.c3) }
    """
    graph = netspec.loads(text)
    assert graph.nodes[-1].inputs == ("up1.upsample1", "b.c3")
    assert graph.nodes[-1].shape == (9, 9, 8)


def test_a_block_sees_the_top_level_but_not_its_caller():
    text = "let n = 3\nblock b(k=n + 1, m=2 * k) { dense(n + m) }\nnet A(n=50) { input(4); b }"
    assert netspec.loads(text).nodes[-1].shape == (11,)


def test_values_do_not_hide_layers():
    graph = net(
        "input(4); let scale = 2; let relu = tanh; scale(init=scale); relu; dense(2, act=relu)"
    )
    assert [str(node.layer) for node in graph.nodes[1:]] == [
        "scale(init=2)",
        "relu",
        "dense(2, act=tanh)",
    ]


def test_a_parameter_that_holds_an_activation_can_be_applied():
    text = "block b(act) { act }\n" + spec_of("input(4); b(leaky_relu(0.2))")
    assert str(netspec.loads(text).nodes[-1].layer) == "leaky_relu(slope=0.2)"


def test_reuse_of_a_block_call_shares_each_weight():
    text = """
        block tower() { conv(2, 3); batchnorm; global_avgpool }
        net A { input(8x8x1); t: tower; input(12x12x1); again: reuse(t); reuse2: here; add(t) }
    """
    analysis = netspec.analyze(netspec.loads(text))
    shared = {node.name: node.shares for node in analysis.graph.nodes if node.shares}
    assert shared == {"again.conv1": "t.conv1", "again.batchnorm1": "t.batchnorm1"}
    assert (analysis.totals.params, analysis.totals.frozen) == (20 + 4, 4)
    assert analysis.totals.macs == 18 * (6 * 6 + 10 * 10)


def test_weights_count_in_the_first_row_that_is_kept():
    graph = net("x: input(4); a: dense(4); from x; reuse(a); reuse(a)")
    assert [row.cost.params for row in netspec.analyze(graph).rows] == [0, 20, 0]
    assert [node.shares for node in graph.nodes] == [None, None, "dense1"]


def test_outputs_keep_their_order_and_the_net_goes_on_from_them():
    graph = net("input(4); dense(3); aux: output(weight=0.3, loss=mse); dense(2); output")
    assert [(out.name, out.node, out.objective.weight) for out in graph.outputs] == [
        ("aux", "dense1", 0.3),
        ("dense2", "dense2", 1),
    ]


def test_what_reaches_no_output_is_left_out():
    graph = net("x: input(4); dense(100); from x; kept: dense(2); expect kept: params == 10")
    assert names(graph) == ["x", "kept"]
    assert netspec.analyze(graph).passed


def test_use_is_transitive_relative_and_loads_each_file_once(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/base.net").write_text("let width = 5\nnet Ignored { input(1) }")
    (tmp_path / "lib/head.net").write_text('use "base.net"\nblock head() { dense(width) }')
    (tmp_path / "a.net").write_text(
        'use "lib/head.net"\nuse "lib/../lib/base.net"\nnet A { input(width); head }'
    )
    graph = netspec.load(tmp_path / "a.net")
    assert [node.shape for node in graph.nodes] == [(5,), (5,)]
    assert len(graph.sources) == 3


@pytest.mark.parametrize(
    ("settings", "shape"),
    [({}, (2, 4)), ({"n": 3}, (3, 6)), ({"m": "n + 10"}, (2, 12)), ({"n": "2 ** 3"}, (8, 16))],
)
def test_settings_override_parameters(settings, shape):
    graph = netspec.loads("net A(n=2, m=2 * n) { input((n, m)) }", **settings)
    assert graph.nodes[0].shape == shape
