"""Loading Keras without its frameworks' noise, and settings that hold only for a while."""

import logging
import os
import platform
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from netspec.diagnostics import TrainingError

_Value = TypeVar("_Value")

_SILENCE = {"TF_CPP_MIN_LOG_LEVEL": "3", "GRPC_VERBOSITY": "NONE"}
_LOGGERS = ("tensorflow", "absl", "jax._src.xla_bridge")


def load_keras() -> Any:
    """The `keras` module, on the back end that `KERAS_BACKEND` names."""
    with hushed(), environment_defaults(**_fast_kernels()):
        try:
            import keras
        except (ImportError, ValueError) as error:
            help = "set KERAS_BACKEND to tensorflow, jax or torch, and `pip install` that package"
            raise TrainingError(f"Keras cannot load its back end: {error}", help=help) from None
        if keras.backend.backend() == "tensorflow":
            _take_gpu_memory_as_needed()
    return keras


def _fast_kernels() -> dict[str, str]:
    """Left to itself, TensorFlow takes oneDNN's kernels only with AVX-512. It decides on import."""
    return (
        {"TF_ENABLE_ONEDNN_OPTS": "1"}
        if (sys.platform, platform.machine()) == ("linux", "x86_64")
        else {}
    )


def _take_gpu_memory_as_needed() -> None:
    """Left to itself, TensorFlow takes all of every GPU with its first tensor."""
    import tensorflow as tf

    # A runtime that has started, or a GPU that the caller has divided, keeps its settings.
    with suppress(RuntimeError, ValueError):
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


@contextmanager
def changed(set_to: Callable[[_Value], object], value: _Value, before: _Value) -> Iterator[None]:
    set_to(value)
    try:
        yield
    finally:
        set_to(before)


@contextmanager
def environment_defaults(**defaults: str) -> Iterator[None]:
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds Keras. The caller's own generators in `random` and NumPy are as they were after it."""
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state()
    with hushed():  # on any back end, this loads TensorFlow if it is installed
        load_keras().utils.set_random_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def quiet() -> Iterator[None]:
    """Turns the frameworks' logs off. Load Keras first: absl must make its own logger."""
    with ExitStack() as stack:
        if not _wants_logs():
            stack.enter_context(environment_defaults(**_SILENCE))
            for logger in map(logging.getLogger, _LOGGERS):
                stack.enter_context(changed(logger.setLevel, logging.CRITICAL, logger.level))
        yield


@contextmanager
def hushed() -> Iterator[None]:
    """Drops what is written to standard error, where C++ code logs before it reads its settings."""
    if _wants_logs():
        yield
        return
    sys.stderr.flush()
    screen = os.dup(2)
    try:
        with environment_defaults(**_SILENCE), tempfile.TemporaryFile() as sink:
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(screen, 2)
        os.close(screen)


def _wants_logs() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3") != "3"
