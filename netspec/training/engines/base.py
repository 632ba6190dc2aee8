"""What an engine does for the training loop."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from netspec.training.hardware import Devices

if TYPE_CHECKING:
    from netspec.training.learner import Learner

Tensor = Any
Batch = dict[str, Tensor]

Steps = Callable[[Batch, Tensor, int], Tensor]
"""Takes batches stacked on a first axis, a learning rate for each, and how many of them to run.
Gives the sum of their tallies."""


class Request(NamedTuple):
    device: str = "auto"
    workers: int = 1
    step_macs: int | None = None
    """The work of one step, if the process's thread pools may be set to suit it."""
    augments: bool = False
    """Augmentation works on many batches at once, so it needs the full pools."""


class Engine:
    def __init__(self, devices: Devices) -> None:
        self.devices = devices

    def placement(self) -> AbstractContextManager[object]:
        """Inside it, tensors go to the chosen kind of device."""
        return nullcontext()

    def replication(self) -> AbstractContextManager[object]:
        """Inside it, new variables are copied to all devices."""
        return nullcontext()

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A faster form of a pure function of tensors."""
        return function

    def steps(self, learner: "Learner", training: bool) -> Steps:
        raise NotImplementedError

    def meet(self) -> None:
        """Waits until all workers have come here."""

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)
