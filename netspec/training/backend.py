"""Loading Keras without its frameworks' noise."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from netspec.diagnostics import TrainingError


def load_keras() -> Any:
    """The `keras` module, on the back end that `KERAS_BACKEND` names."""
    if "keras" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        try:
            with hushed():
                import keras
        except (ImportError, ValueError) as error:
            help = "install that back end, or set KERAS_BACKEND to tensorflow, jax or torch"
            raise TrainingError(f"Keras cannot load its back end: {error}", help=help) from None
        if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
            for name in ("tensorflow", "absl", "jax._src.xla_bridge"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
    import keras

    return keras


@contextmanager
def hushed() -> Iterator[None]:
    """Drops what is written to standard error, where C++ code logs before it reads its settings.

    Any `TF_CPP_MIN_LOG_LEVEL` below 3 lets it through.
    """
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        yield
        return
    sys.stderr.flush()
    screen = os.dup(2)
    try:
        with tempfile.TemporaryFile() as sink:
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(screen, 2)
        os.close(screen)
