import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygls.workspace import PositionCodec

from netspec import catalogue
from netspec.editor.completion import completions
from netspec.editor.cursor import Cursor
from netspec.editor.documents import Project
from netspec.editor.hover import hover
from netspec.editor.problems import problems
from netspec.editor.results import inlay_hints
from tests.editor.session import corners

in_session = pytest.mark.asyncio(loop_scope="session")

TEXTS = [path.read_text(encoding="utf-8") for path in catalogue.shipped().values()]
TYPED = [*'(){}[],.:;="#\n\r 𠀂', "", "use ", "block ", "net ", "let ", "for ", "expect ", "from "]


@in_session
async def test_formatting_keeps_the_editors_line_ends(editor):
    [edit] = await editor.format("\ufeffnet N {\r\ninput( 4 )} # 😀")
    assert corners(edit.range) == (0, 1, 1, 16)
    assert edit.new_text == "net N {\r\n  input(4)\r\n}  # 😀\r\n"


@in_session
@pytest.mark.parametrize("text", ["net N { input(4) }\r\n", "net N { input( 4 "])
async def test_formatting_leaves_a_tidy_or_a_broken_text(editor, text):
    assert not await editor.format(text)


@settings(max_examples=200)
@given(st.sampled_from(TEXTS), st.sampled_from(TYPED), st.randoms(use_true_random=False))
def test_every_request_is_answered_in_the_midst_of_typing(text, typed, random):
    at = random.randrange(len(text))
    text = text[:at] + typed + text[at + random.choice([0, 0, 1, 9, len(text)]) :]
    project = Project(PositionCodec())
    project.put("untitled:1", text)
    document = project.open["untitled:1"]
    end = document.position(len(text))
    assert all(each.range.end <= end for each in problems(project)["untitled:1"])
    if analysis := project.analysis(document):
        assert all(hint.position <= end for hint in inlay_hints(analysis, document, range(99)))
    for offset in (at, at + len(typed), random.randrange(len(text) + 1)):
        cursor = Cursor(project, document, document.position(offset))
        assert cursor.offset == min(offset, len(document.source.text))
        assert all(item.label for item in completions(cursor))
        assert not (answer := hover(cursor)) or answer.range.end <= end
        assert not (location := cursor.definition()) or location.range.end <= end


def test_the_server_and_the_formatter_import_no_framework():
    code = "import sys, netspec.editor.server, netspec.cli.fmt_command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "keras", "tensorflow"} & set(loaded)
