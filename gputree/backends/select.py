"""Choosing the device and the kernel set, once per fit or prediction."""

import os
import sys
import warnings
from functools import cache
from typing import Any, NamedTuple

from gputree.backends.contract.kernels import Kernels
from gputree.backends.cpu.builds import MISSING, builds
from gputree.backends.cpu.kernels import CpuKernels
from gputree.backends.generic.kernels import GenericKernels

# From these sizes, a table on the host is worth copying to a GPU; see docs/performance.md.
GPU_FIT_WORK = 5_000_000
GPU_PREDICTION_WORK = 40_000_000
GPU_TESTS_PER_ROW = 100


class Work(NamedTuple):
    n_rows: int
    size: int  # rows x features x classes; in prediction, rows x tests
    gpu: int | None = None  # where the data is
    predicting: bool = False
    n_trees: int = 1  # they make a compiler worth its wait, but each pays a GPU's launches again

    @property
    def repays_a_transfer(self) -> bool:
        if self.predicting:
            return self.size >= max(GPU_PREDICTION_WORK, GPU_TESTS_PER_ROW * self.n_rows)
        return self.size >= GPU_FIT_WORK


def select_kernels(device: str, kernels: str, n_jobs: int | None, work: Work) -> Kernels:
    gpu = _choose_gpu(device, work)
    if gpu is not None:
        return _gpu_kernels(gpu, fused=kernels != "generic")
    return GenericKernels() if kernels == "generic" else _cpu_kernels(thread_count(n_jobs))


def thread_count(n_jobs: int | None) -> int:
    """As in joblib, -1 is every core. None also respects the share given to a worker."""
    cores = _usable_cores()
    if n_jobs is not None:
        return min(n_jobs, 4 * cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask set it in their workers
    return min(cores, int(share)) if share.isdecimal() and int(share) else cores


def usable_gpus() -> dict[str, str]:
    """Each device, such as "cuda:0", with the name of its card."""
    return _find_gpus()[0]


def why_no_gpu() -> str:
    return _find_gpus()[1]


def _choose_gpu(device: str, work: Work) -> int | None:
    if device == "cpu":
        return None
    if device == "auto" and (work.gpu is not None or not work.repays_a_transfer):
        return work.gpu
    gpus = usable_gpus()
    if device in ("auto", "cuda") and gpus:
        return work.gpu if work.gpu is not None else sys.modules["cupy"].cuda.Device().id
    if device in gpus:
        return int(device.partition(":")[2])
    if device == "auto" or work.predicting:  # a model trained on a GPU predicts anywhere
        return work.gpu
    reason = f"the GPUs here are {', '.join(gpus)}" if gpus else why_no_gpu()
    raise RuntimeError(f"device={device!r} cannot be used: {reason}")


@cache
def _usable_cores() -> int:
    from joblib import cpu_count

    return cpu_count()


@cache
def _cpu_kernels(n_threads: int) -> Kernels:
    core = _fastest_core()
    return GenericKernels() if core is None else CpuKernels(core, n_threads)


@cache
def _fastest_core() -> Any:
    if not builds():
        warnings.warn(MISSING, stacklevel=2)
    return next(reversed(builds().values()), None)


def _gpu_kernels(index: int, fused: bool) -> Kernels:
    from gputree.backends.cuda.kernels import CudaKernels
    from gputree.backends.cuda.runtime import CudaRuntime

    runtime = CudaRuntime(index)
    with runtime.active():
        return CudaKernels(runtime) if fused else GenericKernels(runtime)


@cache
def _find_gpus() -> tuple[dict[str, str], str]:
    try:
        import cupy
    except ImportError:
        return {}, (
            'CuPy is not installed. For an NVIDIA GPU, run pip install "cupy-cuda13x[ctk]", or '
            '"cupy-cuda12x[ctk]" if nvidia-smi shows CUDA 12'
        )
    runtime = cupy.cuda.runtime
    try:
        cards = [runtime.getDeviceProperties(index) for index in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        return (
            {},
            f"CuPy finds no GPU ({error}). Install an NVIDIA driver that fits its CUDA version",
        )
    return {f"cuda:{index}": card["name"].decode() for index, card in enumerate(cards)}, ""
