"""TensorFlow: a graph loop, spread over devices and workers by tf.distribute."""

import os
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import cache
from typing import Any

import tensorflow as tf

from netspec.backend import changed
from netspec.diagnostics import TrainingError
from netspec.training.engines.base import (
    TALLIES,
    Batch,
    Engine,
    Function,
    Request,
    Scope,
    Steps,
    Tensor,
    Trainable,
)
from netspec.training.hardware import Devices, cpu_name

# A step with less work gains more from running operations side by side than from splitting each.
_SMALL_STEP_MACS = 4e7
# So does a larger one whose batch can go in halves.
_HALVED_STEP_MACS = 2e8
# Each half of a batch makes a gradient for every weight, which less work would not pay for.
_HALVED_MACS_A_WEIGHT = 256
_WIDE_BIAS_ADD = "NetspecWideBiasAdd"
# How a full GPU is reported by a copy to it, by the driver, and by cuDNN and cuBLAS.
_NO_MEMORY = re.compile("Dst tensor is not initialized|out.of.memory|_ALLOC_FAILED", re.IGNORECASE)


def start(request: Request) -> Engine:
    gpus = tf.config.get_visible_devices("GPU")
    use_gpu = bool(gpus) and request.device != "cpu"
    with suppress(RuntimeError):  # a runtime that has started keeps its settings
        if not use_gpu and request.own_process:
            tf.config.set_visible_devices([], "GPU")
        small = _SMALL_STEP_MACS if request.has_state else _HALVED_STEP_MACS
        is_small = request.step_macs is not None and request.step_macs < small
        if not use_gpu and is_small and not request.augments:
            _narrow_thread_pools()
    kind = "gpu" if use_gpu else "cpu"
    strategy = _strategy(kind, request.workers)
    details = tf.config.experimental.get_device_details(gpus[0]) if use_gpu else {}
    major, minor = details.get("compute_capability") or (0, 0)
    name = details.get("device_name", "GPU") if use_gpu else cpu_name()
    devices = Devices("tensorflow", kind, name, strategy.num_replicas_in_sync, major + minor / 10)
    return TensorFlowEngine(devices, strategy, request.step_macs or 0)


def _narrow_thread_pools() -> None:
    chosen = {"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & os.environ.keys()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if not chosen and cores and cores > 1:
        tf.config.threading.set_intra_op_parallelism_threads(min(4, cores // 2))
        tf.config.threading.set_inter_op_parallelism_threads(2)


@cache
def _strategy(kind: str, workers: int) -> Any:
    """One for the process: the collective operations of two would be mistaken for each other."""
    if workers > 1:
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (RuntimeError, ValueError, tf.errors.OpError) as error:
            raise TrainingError(f"the workers of TF_CONFIG cannot start: {error}") from None
    devices = tf.config.list_logical_devices(kind.upper())
    if len(devices) > 1:
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


class TensorFlowEngine(Engine):
    def __init__(self, devices: Devices, strategy: Any, step_macs: int) -> None:
        super().__init__(devices)
        self._strategy, self._step_macs = strategy, step_macs

    def _settings(self) -> Iterator[Scope]:
        switches = tf.config.experimental
        before = switches.tensor_float_32_execution_enabled()
        yield changed(switches.enable_tensor_float_32_execution, False, before)
        if self.devices.kind == "cpu" and tf.config.get_visible_devices("GPU"):
            yield tf.device("/CPU:0")

    def replication(self) -> Scope:
        return self._strategy.scope() if self.devices.replicas > 1 else nullcontext()

    def compile(self, function: Function, *, with_xla: bool = False) -> Function:
        compiled: Function = tf.function(function, autograph=False, jit_compile=with_xla or None)
        return compiled

    def gradient(self, function: Function, at: Tensor) -> Tensor:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(at)
            value = function(at)
        return tape.gradient(value, at)

    def steps(self, learner: Trainable, training: bool) -> Steps:
        if self.devices.kind == "gpu":
            # Nothing else reaches all kernels and every compilation. It cannot be turned off again.
            tf.config.experimental.enable_op_determinism()
        with_xla = self.devices.is_xla_gpu and all(
            layer.supports_jit for layer in learner.model.layers
        )
        strategy, replicas = self._strategy, self.devices.replicas
        is_narrow = self.devices.kind == "cpu" and learner.precision == "mixed_bfloat16"
        overrides = {"BiasAdd": _WIDE_BIAS_ADD} if is_narrow else {}
        in_halves = self._suits_halves(learner.model)

        def step(batch: Batch) -> Tensor:
            if replicas > 1:
                replica = tf.distribute.get_replica_context().replica_id_in_sync_group
                batch = {key: _share(each, replica, replicas) for key, each in batch.items()}
            if not training:
                return learner.measure(batch)
            pieces = _halves(batch) if in_halves else [batch]
            # The gradients of all pieces and replicas are added up, penalties included.
            share = 1 / (replicas * len(pieces))
            losses, tallies = zip(*(learner.loss(piece, share) for piece in pieces), strict=True)
            # A tape would not heed the overrides.
            gradients = tf.gradients(losses, [variable.value for variable in learner.trained])
            if replicas > 1 and learner.precision == "mixed_float16":
                gradients = _overflowing_together(gradients)
            learner.optimizer.apply(gradients, learner.trained)
            return tf.add_n(tallies)

        def loop(batches: Batch, rates: Tensor, count: Tensor) -> Tensor:
            def body(index: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
                if training:
                    learner.optimizer.learning_rate = tf.gather(rates, index)
                batch = {key: tf.gather(each, index) for key, each in batches.items()}
                with tf.compat.v1.get_default_graph().gradient_override_map(overrides):
                    tally = strategy.reduce("sum", strategy.run(step, (batch,)), axis=None)
                return index + 1, total + tally

            start = (0, tf.zeros(TALLIES))
            with _inlining() if with_xla else nullcontext():
                # One step at a time, so that all devices meet at their collectives in one order.
                return tf.while_loop(lambda i, _: i < count, body, start, parallel_iterations=1)[1]

        compiled = self.compile(loop, with_xla=with_xla)
        return lambda batches, rates, count: compiled(batches, rates, tf.constant(count))

    def _suits_halves(self, model: Any) -> bool:
        """Whether two threads should each take half of a batch through the whole net."""
        threading = tf.config.threading
        return (
            (self.devices.kind, self.devices.replicas) == ("cpu", 1)
            and threading.get_intra_op_parallelism_threads() == 1
            and threading.get_inter_op_parallelism_threads() == 2
            and self._step_macs >= _HALVED_MACS_A_WEIGHT * model.count_params()
            # Statistics and seeds would make the halves differ from the whole.
            and not model.non_trainable_variables
        )

    def meet(self) -> None:
        if self.devices.replicas > 1:
            self._strategy.reduce("sum", self._strategy.run(lambda: tf.ones(1)), axis=None)

    def is_out_of_memory(self, error: Exception) -> bool:
        if isinstance(error, tf.errors.OpError) and _NO_MEMORY.search(error.message):
            return True
        return isinstance(error, MemoryError | tf.errors.ResourceExhaustedError)


@tf.RegisterGradient(_WIDE_BIAS_ADD)  # type: ignore[untyped-decorator]
def _bias_gradient(_: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The CPU's own kernel adds in 16 bits, where a sum stops growing after some hundred terms.

    `reduce_sum` adds in 32.
    """
    return gradient, tf.reduce_sum(gradient, list(range(len(gradient.shape) - 1)))


def _halves(batch: Batch) -> list[Batch]:
    """An odd batch stays whole."""
    if batch["share"].shape[0] % 2:
        return [batch]
    return [{key: tf.split(each, 2)[half] for key, each in batch.items()} for half in (0, 1)]


def _share(tensor: Tensor, replica: Tensor, replicas: int) -> Tensor:
    return tf.gather(tf.reshape(tensor, (replicas, -1, *tensor.shape[1:])), replica)


def _overflowing_together(gradients: list[Tensor]) -> list[Tensor]:
    """If one replica's gradients overflow, so do those of all, and all skip the step.

    Keras's loss scaling looks at the gradients before they are added up.
    """
    is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(each)) for each in gradients])
    flag = tf.where(is_finite, 0.0, float("inf"))
    first, *rest = gradients
    return [first + tf.distribute.get_replica_context().all_reduce("sum", flag), *rest]


def _inlining() -> Scope:
    """Inside it, a `tf.function` that is called while tracing becomes part of the caller's graph.

    Keras wraps a grouped convolution in one. The gradient of a dilated one would get its paddings
    as arguments, where XLA needs constants.
    """
    return changed(tf.config.run_functions_eagerly, True, tf.config.functions_run_eagerly())
