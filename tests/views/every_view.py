"""Checks that every view shows every layer of a net."""

import csv
import io
import json
from html import unescape
from xml.etree import ElementTree

import pygraphviz
from lsprotocol import types
from pygls.workspace import PositionCodec

import netspec
from netspec.editor.completion import completions
from netspec.editor.cursor import Cursor
from netspec.editor.documents import Project
from netspec.editor.hover import hover
from netspec.views.text.reference import layer_reference
from tests.support import net, spec_of
from tests.views.drawing.geometry import SVG, Geometry


def check_every_view(body, folder):
    graph = net(body)
    analysis = netspec.analyze(graph)
    _check_tables(analysis)
    _check_diff(graph)
    _check_pictures(graph, folder)
    _check_pages(analysis, folder)
    _check_editor(graph, spec_of(body), folder)


def _check_tables(analysis):
    nodes = analysis.graph.nodes
    calls = [str(node.layer) for node in nodes]

    def table(format):
        return netspec.table(analysis, format, width=400, explain=True, batch=2)

    assert [layer["call"] for layer in json.loads(table("json"))["layers"]] == calls
    assert [row["call"] for row in csv.DictReader(io.StringIO(table("csv")))] == calls
    for format in ("table", "markdown", "latex"):
        text = table(format).replace(r"\_\penalty100{}", "_")
        for node in nodes:
            # A row of the table, and a heading of the arithmetic.
            assert text.count(node.name) >= 2, (format, node.name)
            assert node.kind in text, (format, node.kind)


def _check_diff(graph):
    other = net("input(1)")
    for diff in (netspec.diff(other, graph), netspec.diff(graph, other)):
        text = netspec.table(diff, width=400)
        assert [n.kind for n in graph.nodes if n.inputs and n.kind not in text] == []
    assert json.loads(netspec.table(netspec.diff(graph, graph), "json"))["same"]


def _check_pictures(graph, folder):
    svgs = {style: netspec.draw(graph, style=style).svg for style in ("graph", "maps")}
    netspec.draw(graph, folder / "net.dot")
    dot = pygraphviz.AGraph(folder / "net.dot")
    words = {style: " ".join(Geometry(svg).words) for style, svg in svgs.items()}
    words["dot"] = " ".join(box.attr["label"] for box in dot)
    words["graph"] += "".join(
        title.text for title in ElementTree.fromstring(svgs["graph"]).iter(f"{SVG}title")
    )
    for style, text in words.items():
        assert [n.kind for n in graph.nodes if n.inputs and n.kind not in text] == [], style
    for style, svg in svgs.items():
        assert Geometry(svg).faults() == [], style
    assert graph._repr_svg_() == svgs["graph"]


def _check_pages(analysis, folder):
    netspec.report(analysis.graph, folder / "net.html")
    report = unescape((folder / "net.html").read_text(encoding="utf-8")).replace("<wbr>", "")
    notebook = unescape(analysis._repr_html_())
    for node in analysis.graph.nodes:
        row, found, _ = report.partition(f"</span>{node.name}</th><td>{node.kind}")
        assert found, node.name
        css_class = row.rpartition('<tr class="')[2].partition('"')[0]
        assert f".{css_class} {{ --hue: #" in report, node.kind
        assert f">{node.name}</td>" in notebook


def cursor_at(text, line, column, folder):
    """Both count from 1."""
    project, uri = Project(PositionCodec()), (folder / "net.net").as_uri()
    project.put(uri, text)
    return Cursor(project, project.open[uri], types.Position(line - 1, column - 1))


def offered(start_of_statement, folder):
    cursor = cursor_at(spec_of(start_of_statement), 2, len(start_of_statement) + 1, folder)
    return [item.label for item in completions(cursor)]


def _check_editor(graph, text, folder):
    reference, statements = layer_reference(), offered("", folder)
    for node in graph.nodes:
        model = type(node.layer)
        summary = model.__doc__.split("\n")[0]
        assert summary in reference.partition(f"\n### {node.kind}\n")[2].partition("\n##")[0]
        assert node.kind in statements
        keywords = {f"{name}=" for name in model.model_fields}
        assert keywords <= set(offered(f"{node.kind}(", folder)), node.kind
        if node.span.text.startswith(node.kind):  # not a `reuse`
            said = hover(cursor_at(text, node.span.line, node.span.column, folder)).contents.value
            assert f"`{node.name}`" in said
            assert summary in said
