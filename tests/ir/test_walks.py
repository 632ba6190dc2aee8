from netspec.ir import walks
from tests.support import net

GRAPH = net("""a: input(4); b: relu; c: tanh; d: add(c, b); e: elu; output
    from a; f: dense(2); g: selu; output; h: gelu; output""")


def names(nodes):
    return "".join(node.name for node in nodes)


def test_readers():
    found = {name: names(nodes) for name, nodes in walks.readers(GRAPH).items() if nodes}
    assert found == {"a": "bf", "b": "cd", "c": "dd", "d": "e", "f": "g", "g": "h"}
    assert set(walks.sole_readers(GRAPH)) == {"d", "f"}


def test_what_leads_to_a_node():
    assert names(walks.leading_to(GRAPH.nodes, ["c", "g"])) == "abcfg"


def test_chains_stop_at_a_fork_a_merge_or_an_output():
    assert names(walks.chain_after(GRAPH, "a")) == ""
    assert names(walks.chain_after(GRAPH, "f")) == "g"
    assert names(walks.back_through(GRAPH, "e", lambda node: True)) == "ed"
    assert names(walks.back_through(GRAPH, "h", lambda node: node.name != "f")) == "hgf"
