import pytest

from scripts import readme_figures


def test_only_the_table_between_the_marks_is_rewritten(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("Before\n<!-- lenet5-table -->\nstale\n<!-- /lenet5-table -->\nAfter\n")
    readme_figures.main(tmp_path)
    text = readme.read_text()
    assert "| C3 | 10x10x16 | 1,600 | 60 | 1,516 | 151,600 | 150,000 |" in text
    assert (text.split()[0], "stale" in text, text.split()[-1]) == ("Before", False, "After")
    assert ">C3<" in (tmp_path / "docs/images/lenet5.svg").read_text(encoding="utf-8")
    readme_figures.main(tmp_path)
    assert readme.read_text() == text


def test_a_readme_without_marks_is_left_alone(tmp_path):
    (tmp_path / "README.md").write_text("Text\n")
    with pytest.raises(SystemExit, match="needs the lines"):
        readme_figures.main(tmp_path)
    assert (tmp_path / "README.md").read_text() == "Text\n"
