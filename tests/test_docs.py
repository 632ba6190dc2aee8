"""Runs the examples of the README and of the manual."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import netspec
from netspec.cli import COMMANDS
from netspec.syntax.parser import parse
from scripts import layer_reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """The rest of the opening line, and the text, of each fenced block."""
    pattern = rf"^```{language}\b *(.*?)\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


SPECS = [pytest.param(text, id=page.name) for page in PAGES for _, text in blocks(page, "net")]


@pytest.mark.parametrize("text", SPECS)
def test_a_spec_in_the_docs_is_sound(text):
    assert parse(text).items
    analysis = netspec.analyze(netspec.loads(text))
    assert analysis.passed
    assert analysis.graph.warnings == ()


def follow(cli, page):
    """Saves the page's specs and runs its commands. Gives all that they print."""
    for name, text in blocks(page, "net"):
        Path(name).write_text(text, encoding="utf-8")
    printed = ""
    for _, text in blocks(page, "console"):
        for line in text.splitlines():
            result = cli(*shlex.split(line.removeprefix("$ netspec "), comments=True))
            assert result.status == 0, result.stderr
            printed += result.stdout
    return printed


def test_the_tutorial_works_from_top_to_bottom(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "8·(5·5·1) + 8 = 208" in follow(cli, ROOT / "docs/tutorial.md")
    written = ("deeper.svg", "deeper.py", "deeper.onnx", "first-run.html")
    assert all(Path(name).exists() for name in written)


@pytest.mark.slow
def test_the_readme_leads_from_a_spec_to_a_file_within_its_budget(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert follow(cli, ROOT / "README.md").count("in Keras)") == 2
    assert Path("digits.tflite").stat().st_size <= 20_000


def test_the_readme_lists_every_page_and_command():
    manual = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    wanted = [f"(docs/{page.name})" for page in PAGES[1:]] + [f"`{name}`" for name in COMMANDS]
    assert [each for each in wanted if each not in manual] == []


def search_examples(cli, trains):
    """Those that train or those that do not: for each, what it prints and what the page shows."""
    page = ROOT / "docs/search.md"
    for name, text in blocks(page, "net"):
        Path(name).write_text(text, encoding="utf-8")
    for _, text in blocks(page, "console"):
        for example in text.split("$ netspec ")[1:]:
            command, _, shown = example.partition("\n")
            if ("--no-train" not in command) == trains:
                result = cli(*shlex.split(command))
                assert result.status == 0, result.stderr
                yield result.stdout, shown


def test_the_listings_of_a_search_are_as_shown(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (printed, shown), *_ = [*search_examples(cli, trains=False)]
    assert printed == shown


@pytest.mark.slow
def test_the_search_of_the_manual_gives_a_file_for_a_device(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Test accuracy" in [*search_examples(cli, trains=True)][-1][0]
    assert Path("digits.tflite").stat().st_size <= 20_000


@pytest.mark.parametrize("page", ["api.md", "search.md"])
def test_the_python_examples_give_what_they_show(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(text for _, text in blocks(ROOT / "docs" / page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted
    assert not failed


def test_the_layer_reference_is_current():
    assert layer_reference.PAGE.read_text(encoding="utf-8") == layer_reference.page()


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target), target
