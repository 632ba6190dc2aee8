"""The machine that a run gets, and the rules that choose its precision."""

import json
import os
import platform
from pathlib import Path
from typing import NamedTuple

from netspec.diagnostics import TrainingError
from netspec.extras import install_advice
from netspec.ir.graph import Graph
from netspec.ir.layers.traits import Trait
from netspec.tasks import Task

DEVICES = ("auto", "cpu", "gpu")
PRECISIONS = ("auto", "float32", "mixed_bfloat16", "mixed_float16")

_GPU_INSTALLS = {
    "jax": 'install JAX with CUDA: pip install "jax[cuda13]"',
    "torch": "install a PyTorch build with CUDA",
}
# Below these, the casts of mixed precision cost more than it saves.
_CPU_MACS_AN_EXAMPLE = 1e6
_GPU_MACS_A_STEP = 1e9


class Devices(NamedTuple):
    backend: str
    kind: str
    """`cpu` or `gpu`."""
    name: str
    replicas: int = 1
    """How many devices share each batch, over all workers."""
    capability: float = 0
    """A GPU's CUDA compute capability."""

    @property
    def is_tensorflow_cpu(self) -> bool:
        return (self.backend, self.kind) == ("tensorflow", "cpu")

    @property
    def is_xla_gpu(self) -> bool:
        """Whether XLA compiles the steps for a GPU. For TensorFlow on a CPU it would be slower."""
        alone = (self.backend, self.replicas) == ("tensorflow", 1)
        return self.kind == "gpu" and (alone or self.backend == "jax")


class Cluster(NamedTuple):
    """This process's place among those that `TF_CONFIG` names."""

    workers: int = 1
    is_chief: bool = True

    @classmethod
    def of_environment(cls) -> "Cluster":
        try:
            config = json.loads(os.environ.get("TF_CONFIG") or "{}")
            jobs = config.get("cluster", {})
            workers = len(jobs.get("chief", ())) + len(jobs.get("worker", ()))
            if workers < 2:
                return cls()
            role, index = config["task"]["type"], int(config["task"]["index"])
            jobs[role][index]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            example = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'  # noqa: E501
            message = f"TF_CONFIG does not name a cluster and a task in it: {error!r}"
            raise TrainingError(message, help=f"it looks like {example}") from None
        return cls(workers, role == ("chief" if "chief" in jobs else "worker") and index == 0)


def choose_precision(
    devices: Devices, graph: Graph, tasks: tuple[Task, ...], macs: int, batch: int
) -> str:
    """What `auto` means. It depends on nothing that is timed, so one seed gives one result."""
    if any(task.kind == "regression" for task in tasks):
        return "float32"  # 16-bit numbers would limit the accuracy of the answer itself
    if devices.kind == "gpu":
        if macs * batch < _GPU_MACS_A_STEP or devices.capability < 7:
            return "float32"
        return "mixed_bfloat16" if devices.capability >= 8 else "mixed_float16"
    pays = (
        devices.backend == "tensorflow"
        and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"  # the fast kernels are oneDNN's
        and macs >= _CPU_MACS_AN_EXAMPLE
        and all(node.layer.has(Trait.FAST_BFLOAT16) and len(node.shape) < 4 for node in graph.nodes)
    )
    return "mixed_bfloat16" if pays and cpu_has_bfloat16() else "float32"


def check_precision(precision: str, devices: Devices, graph: Graph) -> None:
    has_volumes = any(len(node.shape) == 4 for node in graph.nodes)
    if precision != "float32" and has_volumes and devices.is_tensorflow_cpu:
        raise TrainingError(
            f"a net with 3D tensors cannot be trained in {precision} on TensorFlow's CPU kernels",
            notes=["some of them are missing, and some give wrong gradients"],
            help="use --precision float32",
        )


def check_memory(devices: Devices, neurons: int, batch: int, precision: str) -> None:
    """A GPU reports that it is full. A process that fills the main memory is killed unheard."""
    if devices.kind != "cpu" or not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    each = neurons * (4 if precision == "float32" else 2)
    if each * batch // devices.replicas > memory:
        # Gradients and temporaries take about as much again, twice over.
        fitting = 2 ** (max(1, memory // (3 * each)).bit_length() - 1)
        raise TrainingError(
            f"batches of {batch:,} would run out of memory",
            notes=[
                f"their activations alone take {each * batch / 2**30:,.1f} GiB,"
                f" and this machine has {memory / 2**30:,.1f} GiB"
            ],
            help=f"try --batch {fitting}",
        )


def cpu_has_bfloat16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(_cpu_fact("flags").split())


def cpu_name() -> str:
    return _cpu_fact("model name") or "CPU"


def _cpu_fact(key: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else ()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), "")


def has_nvidia_driver() -> bool:
    return (
        Path("/proc/driver/nvidia/version").exists() or Path("/usr/lib/wsl/lib/libcuda.so").exists()
    )


def unseen_gpu_note(devices: Devices) -> str:
    """Something to tell a user whose GPU may be there but stands idle."""
    if devices.kind == "gpu" or not has_nvidia_driver():
        return ""
    cause, help = why_no_gpu(devices.backend)
    return f"No GPU is visible to {devices.backend}: {cause}. To use one, {help}"


def why_no_gpu(backend: str) -> tuple[str, str]:
    """The likely cause, and what to do."""
    system = platform.system()
    if system == "Darwin":
        return "netspec needs CUDA, which macOS lacks", "use a machine with an NVIDIA GPU"
    install = install_advice("gpu") if backend == "tensorflow" else _GPU_INSTALLS[backend]
    if system == "Windows":
        if backend == "torch":
            return "the NVIDIA driver or CUDA may be missing", install
        other = f"set KERAS_BACKEND=torch and {_GPU_INSTALLS['torch']}"
        return f"{backend} has no CUDA build for Windows", f"under WSL 2, {install}; or {other}"
    if not has_nvidia_driver():
        return "no NVIDIA driver was found", f"with a GPU and its driver, {install}"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which may hide it", f"unset it; or {install}"
    return (
        "an NVIDIA driver is there, so the CUDA libraries may be missing or too new for it",
        f"{install}; TF_CPP_MIN_LOG_LEVEL=0 shows the framework's own log",
    )
