"""PyTorch: a plain eager loop on one device."""

from contextlib import AbstractContextManager

import keras
import torch

from netspec.training.engines.base import Batch, Engine, Request, Steps, Tensor
from netspec.training.hardware import Devices, cpu_name
from netspec.training.learner import Learner


def start(request: Request) -> Engine:
    if request.device == "cpu" or not torch.cuda.is_available():
        return TorchEngine(Devices("torch", "cpu", cpu_name()))
    torch.backends.cudnn.deterministic = True
    major, minor = torch.cuda.get_device_capability()
    return TorchEngine(Devices("torch", "gpu", torch.cuda.get_device_name(), 1, major + minor / 10))


class TorchEngine(Engine):
    def placement(self) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = keras.device(self.devices.kind)
        return scope

    def steps(self, learner: Learner, training: bool) -> Steps:
        def step(batch: Batch, rate: Tensor) -> Tensor:
            if not training:
                with torch.no_grad():
                    return learner.measure(batch)
            loss, tally = learner.loss(batch)
            gradients = torch.autograd.grad(loss, [each.value for each in learner.trained])
            with torch.no_grad():
                learner.optimizer.learning_rate = rate
                learner.optimizer.apply(list(gradients), learner.trained)
            return tally.detach()

        def run(batches: Batch, rates: Tensor, count: int) -> Tensor:
            return sum(
                step({key: each[index] for key, each in batches.items()}, rates[index])
                for index in range(count)
            )

        return run

    def is_out_of_memory(self, error: Exception) -> bool:
        on_cpu = "can't allocate memory" in str(error)
        return on_cpu or isinstance(error, MemoryError | torch.OutOfMemoryError)
