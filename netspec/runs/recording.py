"""Writing the run folder. Each file is either whole or absent."""

import csv
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from netspec import catalogue
from netspec.codegen import generate
from netspec.data.ledger import Ledger
from netspec.data.splitting import Choice
from netspec.diagnostics import TrainingError
from netspec.files import replacing, write_text
from netspec.ir.graph import Graph
from netspec.runs import folder as names
from netspec.runs.results import Epoch, Evaluation, Metrics
from netspec.tasks.scores import Stored


def check_free(out: Path, graph: Graph) -> None:
    """A run goes only into a folder that is new or empty, or in which none has come about."""
    if not os.path.lexists(out) or (out.is_dir() and not any(out.iterdir())):
        return
    if is_false_start(out, graph):
        return
    help = "choose another --out, or leave it out for a new folder under runs/"
    if names.is_run(out) and not (out / names.METRICS).exists():
        help = f"add --resume to go on with the run in it; or {help}"
    raise TrainingError(f"{out} is taken", help=help)


def is_false_start(folder: Path, graph: Graph) -> bool:
    """Whether it holds only what a run writes before its record, as after a kill just then."""
    own = [Path(source.path).resolve() for source in graph.sources]
    if not folder.is_dir() or any(path.is_relative_to(folder.resolve()) for path in own):
        return False
    files = {path for path in folder.rglob("*") if not (path.is_dir() or _is_draft(path))}
    first = {folder / name for name in (names.HISTORY, names.CODE, names.EXAMPLES, names.PARTS)}
    specs = {path for path in files if path.is_relative_to(folder / names.SPEC)}
    others = [each for each in folder.iterdir() if each.is_dir() and each != folder / names.SPEC]
    if not files <= first | specs or others:
        return False
    # The empty history comes first, and marks the rest as a run's own.
    if _holds(folder / names.HISTORY, ",".join(Epoch.model_fields) + "\n"):
        return True
    texts = [generate(graph), *(source.text for source in graph.sources)]
    return all(any(_holds(path, text) for text in texts) for path in files) and (
        not files or (folder / names.SPEC).is_dir()
    )


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _is_draft(path: Path) -> bool:
    return bool(re.fullmatch(r"\.\d+\..+", path.name))


def _clear(folder: Path) -> None:
    """Takes away what a start has written. The mark goes last."""
    shutil.rmtree(folder / names.SPEC, ignore_errors=True)
    for name in (names.RECORD, names.CODE, names.EXAMPLES, names.PARTS, names.HISTORY):
        (folder / name).unlink(missing_ok=True)
    _clear_drafts(folder)


def _clear_drafts(folder: Path) -> None:
    for draft in filter(_is_draft, folder.iterdir()):
        if draft.name.split(".", 2)[2] in names.FILES:
            draft.unlink()


@contextmanager
def new_folder(out: Path | None, graph: Graph) -> Iterator[Path]:
    """Claims a folder. If the run fails before it has a checkpoint, the folder is given up."""
    existed = out is not None and out.is_dir()
    try:
        folder = _claim(out, graph.name)
    except OSError as error:
        raise TrainingError(f"cannot make {out or names.RUNS}: {error.strerror}") from None
    with alone_in(folder):
        check_free(folder, graph)
        _clear(folder)
        try:
            yield folder
        except Exception:
            if not (folder / names.CHECKPOINT).exists():
                _clear(folder)
                if not existed and not any(folder.iterdir()):
                    folder.rmdir()
            raise


@contextmanager
def reopened_folder(run: names.Run) -> Iterator[Path]:
    """Claims the folder of an unfinished run, and clears away what a killed process has left."""
    with alone_in(run.folder):
        if run.finished:
            raise TrainingError(f"another process has just finished the run in {run.folder}")
        _clear_drafts(run.folder)
        yield run.folder


@contextmanager
def alone_in(folder: Path, otherwise: str = "stop it before you resume") -> Iterator[None]:
    """The system lifts the lock when the process ends, however it does."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            help = f"let it finish, or {otherwise}"
            raise TrainingError(f"another process is training in {folder}", help=help) from None
        except OSError:
            pass  # a network file system may have no locks for folders
        yield
    finally:
        os.close(handle)


def _claim(out: Path | None, net: str) -> Path:
    """Only one of several runs that start together can make a numbered folder."""
    for number in count(1):
        folder = out or names.RUNS / f"{net.lower()}-{number}"
        try:
            folder.mkdir(parents=True, exist_ok=out is not None)
            break
        except FileExistsError:
            if out or not os.path.lexists(folder):
                raise
    return folder


def spec_copies(graph: Graph) -> dict[str, str]:
    """Where the folder keeps each spec file. They keep their places relative to each other.

    Shipped specs that a spec of the user's own uses lie apart, as netspec may move.
    """
    shipped = [each for each in graph.sources if Path(each.path).parent == catalogue.FOLDER]
    if graph.sources[0] in shipped:
        shipped = []
    own = [each for each in graph.sources if each not in shipped]
    paths = [Path(os.path.abspath(source.path)) for source in own]
    root = os.path.commonpath([path.parent for path in paths])
    places = [path.relative_to(root) for path in paths]
    if not paths[0].is_file() or paths[0].suffix != ".net":
        places[0] = places[0].with_name(f"{graph.name}.net")
    places += [Path(names.SHIPPED, Path(each.path).name) for each in shipped]
    return {
        source.path: (names.SPEC / place).as_posix()
        for source, place in zip([*own, *shipped], places, strict=True)
    }


def write_start(
    folder: Path,
    graph: Graph,
    code: str,
    record: names.Record,
    ledger: Ledger,
    choices: Mapping[str, Choice],
) -> None:
    write_history(folder, ())
    for source in graph.sources:
        write_text(folder / record.sources[source.path], source.text)
    write_text(folder / names.CODE, code)
    with replacing(folder / names.EXAMPLES) as draft:
        draft.write_bytes(ledger.to_bytes())
    with replacing(folder / names.PARTS) as draft:
        rows = {f"{own}_of_{part}": each.astype(np.uint32) for own, (part, each) in choices.items()}
        np.savez(draft, allow_pickle=False, **rows)
    write_json(folder / names.RECORD, record)


def write_resumption(run: names.Run, source: str, history: Sequence[Epoch]) -> names.Record:
    """The data may have moved. The record keeps its format."""
    if source != run.record.data:
        with run.reading(names.RECORD) as path:
            fields = json.loads(path.read_bytes()) | {"data": source}
        write_text(path, json.dumps(fields, indent=2, ensure_ascii=False) + "\n")
    write_history(run.folder, history)
    return run.record.model_copy(update={"data": source})


def write_end(folder: Path, evaluation: Evaluation, metrics: Metrics) -> None:
    write_json(folder / names.EVALUATION, evaluation, indent=None)
    write_json(folder / names.METRICS, metrics)
    for name in (names.CHECKPOINT, names.PARTS):
        (folder / name).unlink(missing_ok=True)


def write_history(folder: Path, history: Sequence[Epoch]) -> None:
    with replacing(folder / names.HISTORY) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(Epoch.model_fields), lineterminator="\n")
        writer.writeheader()
        writer.writerows(epoch.model_dump() for epoch in history)


def write_json(path: Path, value: Stored, indent: int | None = 2) -> None:
    write_text(path, value.model_dump_json(indent=indent) + "\n")
