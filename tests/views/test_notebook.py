import re
import sys
from pathlib import Path

import nbformat
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbclient import NotebookClient
from traitlets.config import Config

import netspec
from tests.support import net

LECTURE = Path(__file__).parents[2] / "notebooks" / "lecture.ipynb"
SPEC = "net Small(units=2) {\n  input(4)\n  dense(units)\n}\n"


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "netspec")
    yield shell
    InteractiveShell.clear_instance()


def test_a_cell_shows_its_table_and_diagram_and_keeps_its_net(shell):
    with capture_output() as shown:
        shell.run_cell_magic("netspec", "", SPEC)
        shell.run_cell_magic("netspec", "wide --set 'units=100 * 3' --style maps", SPEC)
    table, diagram, wide_table, _ = (output.data for output in shown.outputs)
    assert ">10</td>" in table["text/html"]
    assert "dense 2" in diagram["image/svg+xml"]
    assert ">1,500</td>" in wide_table["text/html"]
    assert [shell.user_ns[name].nodes[-1].shape for name in ("Small", "wide")] == [(2,), (300,)]


@pytest.mark.parametrize("line", ['--set size="big"', """--set 'size = "big"'"""])
def test_a_cell_takes_a_string_setting(shell, line):
    spec = 'net Sized(size="small") { input(9 if size == "big" else 1) }'
    with capture_output():
        shell.run_cell_magic("netspec", line, spec)
    assert shell.user_ns["Sized"].nodes[0].shape == (9,)


def test_a_wrong_cell_fails_with_its_diagnostic_and_no_traceback(shell, capsys):
    result = shell.run_cell("%%netspec\n" + SPEC.replace("dense", "dens"))
    printed = capsys.readouterr().out
    assert not result.success
    assert "did you mean `dense`?" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("line", ["--set units", "my-net", "--style plain"])
def test_wrong_options(shell, line):
    with pytest.raises(UsageError):
        shell.run_cell_magic("netspec", line, SPEC)


def test_an_analysis_names_what_fails_as_text():
    html = netspec.analyze(net("input(4); dense(2); expect params < 5, depth == 1"))._repr_html_()
    assert "1 passed, 1 failed" in html
    assert "<code>params &lt; 5</code> fails: it is 10" in html


def test_the_lecture_runs(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "TMPDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(LECTURE, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    data = [output.get("data", {}) for output in outputs]
    assert "True" in [each.get("text/plain") for each in data]
    assert any(">340,908<" in each.get("text/html", "") for each in data)
    assert sum("image/svg+xml" in each for each in data) == 4
    assert sum("image/png" in each for each in data) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    assert float(re.search(r"Test accuracy: ([\d.]+)%", printed)[1]) > 85
