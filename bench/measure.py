"""Wall time and peak memory of jobs that take turns."""

import ctypes
import gc
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PATIENCE = 15.0  # seconds of timed runs after which a job is not repeated


@dataclass
class Runs:
    seconds: list[float] = field(default_factory=list)
    peak_mb: float | None = None  # host memory above the level at the start of the first run
    result: Any = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def add(self, job: Callable[[], Any]) -> None:
        self.result = None
        gc.collect()
        before = None if self.seconds else _reset_peak()  # later runs keep a warm allocator
        start = time.perf_counter()
        self.result = job()
        _wait_for_gpu()
        self.seconds.append(time.perf_counter() - start)
        if before is not None:
            self.peak_mb = _status_mb("VmHWM") - before


def in_turn(jobs: Sequence[Callable[[], Any]], repeats: int) -> list[Runs]:
    """Run jobs that are already warm one after another, so that noise falls on all alike."""
    timed = [Runs() for _ in jobs]
    _wait_for_gpu()
    for _ in range(repeats):
        for job, runs in zip(jobs, timed, strict=True):
            if sum(runs.seconds) < PATIENCE:
                runs.add(job)
    return timed


def warm_in_turn(jobs: Sequence[Callable[[], Any]], repeats: int) -> list[Runs]:
    for job in jobs:
        job()
    return in_turn(jobs, repeats)


def _wait_for_gpu() -> None:
    cupy = sys.modules.get("cupy")
    if cupy is not None and cupy.cuda.is_available():
        cupy.cuda.Device().synchronize()


def _status_mb(name: str) -> float:
    kilobytes = re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes[0]) * 1024 / 1e6


def _reset_peak() -> float | None:
    """Restart Linux's record of peak resident memory, and return the level now."""
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or a job would reuse freed pages unseen
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _status_mb("VmRSS")
