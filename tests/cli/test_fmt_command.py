import pytest

from netspec import catalogue

UNTIDY = b"net N{input( 4 )}"
TIDY = b"net N { input(4) }\n"


@pytest.fixture
def write(tmp_path):
    def write(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


def test_only_untidy_files_are_written(cli, write):
    untidy, tidy = write("a.net", UNTIDY), write("b.net", TIDY)
    untidy.chmod(0o640)
    before = tidy.stat()
    assert cli("fmt", untidy, tidy) == (0, f"formatted {untidy}\n", "")
    assert untidy.read_bytes() == TIDY
    assert untidy.stat().st_mode & 0o777 == 0o640
    assert (tidy.stat().st_ino, tidy.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert sorted(tidy.parent.iterdir()) == [untidy, tidy]


def test_check_writes_nothing(cli, write):
    untidy, tidy = write("a.net", UNTIDY), write("b.net", TIDY)
    assert cli("fmt", "--check", untidy, tidy) == (1, f"would format {untidy}\n", "")
    assert untidy.read_bytes() == UNTIDY
    assert cli("fmt", "--check", tidy) == (0, "", "")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.net", b"net N{input( 4 }", "a.net:1:"),
        ("a.net", "# é".encode("latin-1"), "not UTF-8"),
        ("a.json", b"", "is a model"),
    ],
)
def test_a_faulty_file_is_left_and_the_others_are_done(cli, write, name, data, cause):
    faulty, untidy = write(name, data), write("b.net", UNTIDY)
    status, _, stderr = cli("fmt", faulty, faulty.with_name("missing.net"), untidy)
    assert status == 1
    assert cause in stderr
    assert "missing.net" in stderr
    assert (faulty.read_bytes(), untidy.read_bytes()) == (data, TIDY)


def test_a_file_saved_on_windows(cli, write):
    path = write("a.net", b"\xef\xbb\xbf" + TIDY.replace(b"\n", b"\r\n"))
    assert "line ends or byte-order mark" in cli("fmt", "--check", path).stdout
    assert cli("fmt", path).status == 0
    assert path.read_bytes() == TIDY


def test_a_link_stays_a_link(cli, write):
    target = write("a.net", UNTIDY)
    (link := target.with_name("link.net")).symlink_to(target)
    assert cli("fmt", link).status == 0
    assert link.is_symlink()
    assert target.read_bytes() == TIDY


def test_a_shipped_spec_is_not_rewritten_by_its_name(cli, write, monkeypatch):
    shipped = write("tiny.net", UNTIDY)
    monkeypatch.setattr(catalogue, "FOLDER", shipped.parent)
    status, _, stderr = cli("fmt", "tiny")
    assert (status, shipped.read_bytes()) == (1, UNTIDY)
    assert "shipped spec" in stderr
