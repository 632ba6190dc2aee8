"""What training and using a run share: the choice of device, and listening to progress."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from netspec.data.file_cache import Watcher
from netspec.diagnostics import TrainingError, listed
from netspec.ir.layers import BatchNorm
from netspec.ir.layers.traits import Trait
from netspec.training.engines import Engine, Request, start_engine
from netspec.training.events import Decoding, Event, Listener, Note
from netspec.training.hardware import unseen_gpu_note
from netspec.training.planning import Plan

Location = str | PathLike[str]


def unheard(event: Event) -> None:
    """The listener of a caller that has none."""


def watcher(progress: Listener) -> Watcher:
    return lambda done, files: progress(Decoding(done, files))


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise TrainingError(f"`{name}` must be {listed(choices)}, not `{value}`")


def engine_for(plan: Plan, device: str, workers: int, own_process: bool, tell: Listener) -> Engine:
    step_macs = plan.analysis.totals.macs * plan.batch if own_process else None
    layers = [node.layer for node in plan.graph.nodes]
    has_state = any(isinstance(each, BatchNorm) or each.has(Trait.TRAINING_ONLY) for each in layers)
    engine = start_engine(
        Request(device, workers, step_macs, bool(plan.recipe.augment), own_process, has_state)
    )
    if device == "auto" and (note := unseen_gpu_note(engine.devices)):
        tell(Note(note))
    return engine


@contextmanager
def running(engine: Engine, when: str, help: str) -> Iterator[None]:
    try:
        with engine.placement():
            yield
    except Exception as error:
        if not engine.is_out_of_memory(error):
            raise
        message = f"the {engine.devices.kind.upper()} ran out of memory {when}"
        raise TrainingError(message, help=help) from None


@contextmanager
def interruptible(progress: Listener) -> Iterator[Listener]:
    """Python drops a Ctrl-C that lands in a `__del__`, of which TensorFlow runs many.

    The listener that this yields raises it again.
    """
    before, dropped = sys.unraisablehook, False

    def notice(unraisable: "sys.UnraisableHookArgs") -> None:
        nonlocal dropped
        if unraisable.exc_type is KeyboardInterrupt:
            dropped = True
        else:
            before(unraisable)

    def listener(event: Event) -> None:
        progress(event)
        if dropped:
            raise KeyboardInterrupt

    sys.unraisablehook = notice
    try:
        yield listener
    finally:
        sys.unraisablehook = before
