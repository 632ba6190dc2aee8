"""What an engine does for the training loop."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple, Protocol

from netspec.backend import quiet
from netspec.training.hardware import Devices

Tensor = Any
Batch = dict[str, Tensor]
Function = Callable[..., Any]
Scope = AbstractContextManager[object]

Steps = Callable[[Batch, Tensor, int], Tensor]
"""Takes batches stacked on a first axis, a learning rate for each, and how many of them to run.
Gives the sum of their tallies."""

TALLIES = 2
"""A step counts the sum of its examples' losses, and how many of them the main output got right."""


class Trainable(Protocol):
    """A model with its losses and its optimizer."""

    model: Any
    optimizer: Any
    precision: str
    trained: list[Any]
    variables: list[Any]
    """All that changes in training."""

    def loss(self, batch: Batch, penalty_share: float = 1) -> tuple[Tensor, Tensor]:
        """What to take the gradient of, and the tally."""

    def measure(self, batch: Batch) -> Tensor:
        """The tally outside training."""


class Request(NamedTuple):
    device: str = "auto"
    workers: int = 1
    step_macs: int | None = None
    """The work of one step, if the process's thread pools may be set to suit it."""
    augments: bool = False
    """Augmentation works on many batches at once, so it needs the full pools."""
    own_process: bool = False
    """Whether GPUs that are not asked for may be hidden from the process, which is for good."""
    has_state: bool = False
    """Whether the net has batch statistics or random layers, which keep a batch in one piece."""


class Engine:
    def __init__(self, devices: Devices) -> None:
        self.devices = devices

    @contextmanager
    def placement(self) -> Iterator[None]:
        """Inside it, tensors go to the chosen kind of device, and float32 is never TF32.

        The framework's settings are the caller's again afterwards.
        """
        with quiet(), ExitStack() as stack:
            for setting in self._settings():
                stack.enter_context(setting)
            yield

    def _settings(self) -> Iterator[Scope]:
        yield from ()

    def replication(self) -> Scope:
        """Inside it, new variables are copied to all devices."""
        return nullcontext()

    def compile(self, function: Function, *, with_xla: bool = False) -> Function:
        """A faster form of a pure function of tensors."""
        return function

    def gradient(self, function: Function, at: Tensor) -> Tensor:
        """Of a function from one tensor to one number."""
        raise NotImplementedError

    def compile_reader(self, function: Function, variables: list[Any]) -> Function:
        """The same for a function that reads variables, whose values change between its calls."""
        return self.compile(function)

    def steps(self, learner: Trainable, training: bool) -> Steps:
        raise NotImplementedError

    def meet(self) -> None:
        """Waits until all workers have come here."""

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)
