"""TensorFlow: a graph loop, spread over devices and workers by tf.distribute."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Any

import keras
import tensorflow as tf

from netspec.diagnostics import TrainingError
from netspec.training.engines.base import Batch, Engine, Request, Steps, Tensor
from netspec.training.hardware import Devices, cpu_name
from netspec.training.learner import TALLIES, Learner

# A step with less work gains more from running operations side by side than from splitting each.
_SMALL_STEP_MACS = 2e8
# Each half of a batch makes a gradient for every weight, which less work would not pay for.
_HALVED_MACS_A_WEIGHT = 256
_WIDE_BIAS_ADD = "NetspecWideBiasAdd"


def start(request: Request) -> Engine:
    gpus = tf.config.list_physical_devices("GPU")
    use_gpu = bool(tf.config.get_visible_devices("GPU")) and request.device != "cpu"
    with suppress(RuntimeError):  # a runtime that has started keeps its settings
        if use_gpu:
            _ask_for_repeatable_kernels()
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)
        elif request.step_macs is not None:
            tf.config.set_visible_devices([], "GPU")
            if request.step_macs < _SMALL_STEP_MACS and not request.augments:
                _narrow_thread_pools()
    kind = "gpu" if use_gpu else "cpu"
    strategy = _strategy(kind, request.workers)
    details = tf.config.experimental.get_device_details(gpus[0]) if use_gpu else {}
    major, minor = details.get("compute_capability") or (0, 0)
    name = details.get("device_name", "GPU") if use_gpu else cpu_name()
    devices = Devices("tensorflow", kind, name, strategy.num_replicas_in_sync, major + minor / 10)
    return TensorFlowEngine(devices, strategy, request.step_macs or 0)


def _ask_for_repeatable_kernels() -> None:
    # enable_op_determinism() would refuse to train nets with some ordinary layers.
    os.environ.setdefault("TF_CUDNN_DETERMINISTIC", "1")
    os.environ["XLA_FLAGS"] = f"--xla_gpu_deterministic_ops=true {os.environ.get('XLA_FLAGS', '')}"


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

    def placement(self) -> AbstractContextManager[object]:
        shuns_gpu = self.devices.kind == "cpu" and tf.config.get_visible_devices("GPU")
        return tf.device("/CPU:0") if shuns_gpu else nullcontext()

    def replication(self) -> AbstractContextManager[object]:
        return self._strategy.scope() if self.devices.replicas > 1 else nullcontext()

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        compiled: Callable[..., Any] = tf.function(function, autograph=False)
        return compiled

    def steps(self, learner: Learner, training: bool) -> Steps:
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
            # One step at a time, so that all devices meet at their collectives in one order.
            return tf.while_loop(lambda i, _: i < count, body, start, parallel_iterations=1)[1]

        jit = self.devices.is_xla_gpu and all(map(_suits_xla, learner.model.layers))
        compiled = tf.function(loop, autograph=False, jit_compile=jit or None)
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


def _suits_xla(layer: Any) -> bool:
    # XLA has no gradient for resizing by nearest neighbours.
    return bool(layer.supports_jit) and not isinstance(layer, keras.layers.Resizing)
