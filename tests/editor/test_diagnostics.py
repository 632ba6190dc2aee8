import os

import pytest
from lsprotocol import types

from netspec import catalogue
from tests.editor.session import corners
from tests.support import spec_of

pytestmark = pytest.mark.asyncio(loop_scope="session")

USER = 'use "parts.net"\nnet N {\n  input(8x8x1)\n  part\n}\n'
GOOD_PART = "block part() {\n  conv(4, 3x3)\n}\n"
BAD_PART = "block part() {\n  conv(4, 9x9)\n}\n"


async def test_an_error_comes_and_goes_with_the_edits(editor):
    assert await editor.write(spec_of("input(4x4x1)\nconv(6, 3x3)")) == []
    [error] = await editor.write(spec_of("input(4x4x1)\nconv(6, 5x5)"))
    assert corners(error.range) == (2, 0, 2, 12)
    assert error.severity == types.DiagnosticSeverity.Error
    assert "does not fit" in error.message
    assert "receives 4x4x1" in error.message
    assert "help:" in error.message
    assert await editor.write(spec_of("input(5x5x1)\nconv(6, 5x5)")) == []


async def test_a_syntax_error(editor):
    [error] = await editor.write(spec_of("input(4x4x1)\nconv(6 5x5)"))
    assert error.range.start.line == 2


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
async def test_a_used_pipe_is_not_read(editor):
    os.mkfifo(editor.folder / "pipe.net")
    text = 'use "pipe.net"\n' + spec_of("input(4); ‸")
    [error] = await editor.write(text)
    assert "not a regular file" in error.message
    assert "dense" in await editor.complete(text)


async def test_a_warning_and_a_failed_expectation(editor):
    body = "a: input(4)\ndense(9)\nfrom a\ndense(2)\nrepeat 3 { expect params == 11 }"
    warning, failure = await editor.write(spec_of(body))
    assert (warning.severity, warning.range.start.line) == (types.DiagnosticSeverity.Warning, 2)
    assert corners(failure.range) == (5, 18, 5, 30)
    assert "params is 10" in failure.message


@pytest.mark.parametrize("text", ["", GOOD_PART, "let a = 1"])
async def test_a_library_draws_no_error(editor, text):
    assert await editor.write(text) == []


async def test_the_shipped_specs_are_clean(editor):
    for path in catalogue.shipped().values():
        assert await editor.write(path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
async def test_columns_count_utf16_units(editor, line_end):
    lines = ["\ufeffnet 𠀀 { input(4); wrong", "# \u2028 \f 😀", "𠀁: input(4); 𠀁𠀁 }"]
    errors = await editor.write(line_end.join(lines))
    assert [corners(error.range) for error in errors] == [(0, 20, 0, 25), (2, 14, 2, 18)]


async def test_a_fault_in_a_used_file_shows_there_and_at_the_use(editor):
    (editor.folder / "other.net").write_text("")
    (editor.folder / "parts.net").write_text('use "deep.net"')
    (editor.folder / "deep.net").write_bytes(b"\xef\xbb\xbfblock part() { conv(4, 9x9) }\r\n")
    [at_use] = await editor.write(f'use "other.net"\n{USER}')
    assert corners(at_use.range) == (1, 4, 1, 15)
    assert "deep.net:1:16" in at_use.message
    assert at_use.related_information[0].location.uri == editor.uri("deep.net")
    [there] = editor.diagnostics("deep.net")
    assert corners(there.range) == (0, 15, 0, 27)
    await editor.close("main.net")
    assert editor.diagnostics("deep.net") == editor.diagnostics() == []


async def test_an_unsaved_used_file_counts_until_it_is_closed(editor):
    (editor.folder / "parts.net").write_text(GOOD_PART)
    assert await editor.write(USER) == []
    assert len(await editor.write(BAD_PART, "parts.net")) == len(editor.diagnostics()) == 1
    await editor.close("parts.net")
    assert editor.diagnostics() == []


async def test_a_used_file_that_appears_on_disk(editor):
    [error] = await editor.write(USER)
    assert "cannot read" in error.message
    (editor.folder / "parts.net").write_text(GOOD_PART)
    event = types.FileEvent(editor.uri("parts.net"), types.FileChangeType.Created)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    await editor.settle("main.net")
    assert editor.diagnostics() == []


async def test_saving_reads_the_used_files_again(editor):
    (editor.folder / "parts.net").write_text(BAD_PART)
    assert await editor.write(USER)
    (editor.folder / "parts.net").write_text(GOOD_PART)
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(editor.document()))
    await editor.settle("main.net")
    assert editor.diagnostics() == []


async def test_files_that_use_each_other(editor):
    await editor.write('use "main.net"', "parts.net")
    errors = await editor.write(USER)
    assert errors
    assert all("cycle" in error.message for error in errors)
