"""What an engine does to the process, and how it reads a GPU's troubles."""

import logging
import platform

import pytest
import tensorflow as tf

from netspec.backend import load_keras
from netspec.training import hardware
from netspec.training.engines import Request, start_engine
from tests.runs.small import finish, start

IN_A_NEW_PROCESS = """
import os
del os.environ["TF_CPP_MIN_LOG_LEVEL"]
from netspec.training.engines import Request, start_engine
engine = start_engine(Request())
{prepare}
before = {settings}
with engine.placement():
    print({settings})
assert before == {settings}
ours = {{"TF_CPP_MIN_LOG_LEVEL", "GRPC_VERBOSITY", "XLA_FLAGS", "XLA_PYTHON_CLIENT_PREALLOCATE"}}
assert ours.isdisjoint(os.environ)
"""
ON_TORCH = """import torch
from torch.backends import cuda, cudnn
engine.devices = engine.devices._replace(kind="gpu")
cuda.matmul.fp32_precision = "tf32"
"""


def test_tensorflow_has_no_tf32_and_no_log_only_inside_a_placement():
    def settings():
        is_rounded = tf.config.experimental.tensor_float_32_execution_enabled()
        return is_rounded, logging.getLogger("tensorflow").isEnabledFor(logging.ERROR)

    with start_engine(Request("cpu")).placement():
        assert settings() == (False, False)
    assert settings() == (True, True)


@pytest.mark.parametrize(
    ("backend", "prepare", "settings", "inside"),
    [
        ("jax", "import jax", "jax.config.jax_default_matmul_precision", "float32"),
        pytest.param(
            "torch",
            ON_TORCH,
            "(cuda.matmul.fp32_precision, cudnn.conv.fp32_precision, cudnn.deterministic,"
            " torch.are_deterministic_algorithms_enabled())",
            "('ieee', 'ieee', True, True)",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["jax", "torch"],
)
def test_the_other_back_ends_restore_their_settings(backend, prepare, settings, inside):
    pytest.importorskip(backend)
    script = IN_A_NEW_PROCESS.format(prepare=prepare, settings=settings)
    assert finish(start("-c", script, KERAS_BACKEND=backend)) == (f"{inside}\n", "")


@pytest.fixture
def asked(monkeypatch):
    """What TensorFlow is told to do with a GPU that it seems to have."""
    calls = []
    for name in ("list_physical_devices", "get_visible_devices"):
        monkeypatch.setattr(tf.config, name, lambda _: ["gpu0"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *a: calls.append(a))
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda *a: calls.append(a))
    return calls


def test_loading_keras_makes_a_gpus_memory_grow_as_needed(asked):
    load_keras()
    assert asked == [("gpu0", True)]


@pytest.mark.parametrize("own_process", [False, True])
def test_the_cpu_hides_a_gpu_only_from_netspecs_own_process(own_process, asked):
    assert start_engine(Request("cpu", own_process=own_process)).devices.kind == "cpu"
    assert asked == [("gpu0", True), *[([], "GPU")] * own_process]


@pytest.mark.parametrize(
    ("error", "message", "is_full"),
    [
        ("InternalError", "Failed copying input tensor: Dst tensor is not initialized.", True),
        ("InternalError", "Failed to load in-memory CUBIN: CUDA_ERROR_OUT_OF_MEMORY", True),
        ("UnknownError", "CUDNN_STATUS_ALLOC_FAILED", True),
        ("InternalError", "libdevice not found", False),
    ],
)
def test_a_full_gpu_is_told_from_other_errors(error, message, is_full):
    raised = getattr(tf.errors, error)(None, None, message)
    assert start_engine(Request("cpu")).is_out_of_memory(raised) == is_full


@pytest.mark.parametrize(
    ("system", "backend", "advice"),
    [
        ("Linux", "tensorflow", "with a GPU and its driver, install the extra `gpu`: pip"),
        ("Windows", "tensorflow", "under WSL 2, install the extra `gpu`: pip"),
        ("Windows", "torch", "install a PyTorch build with CUDA"),
        ("Darwin", "tensorflow", "use a machine with an NVIDIA GPU"),
    ],
)
def test_the_advice_for_a_missing_gpu_fits_the_platform(system, backend, advice, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: False)
    assert hardware.why_no_gpu(backend)[1].startswith(advice)
