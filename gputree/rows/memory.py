"""Refusing work that cannot fit in memory, before the system ends the process for it."""

import math
import os
from contextlib import suppress
from pathlib import Path

from gputree.backends.arrays import Arrays

ALWAYS_FITS = 64 << 20
MEMINFO = Path("/proc/meminfo")
CGROUP = Path("/sys/fs/cgroup")


def require_memory(arrays: Arrays, n_bytes: int, work: str, advice: str) -> None:
    if n_bytes <= ALWAYS_FITS:
        return
    on_gpu = hasattr(arrays, "free_bytes")
    free = arrays.free_bytes() if hasattr(arrays, "free_bytes") else free_host_bytes()
    if n_bytes > free:
        raise MemoryError(
            f"{work} needs about {n_bytes / 1e9:,.2f} GB of {'GPU memory' if on_gpu else 'memory'}"
            f", and {free / 1e9:,.2f} GB are free. {advice}"
        )


def free_host_bytes() -> float:
    """The least that the machine and the container allow; infinity if neither tells."""
    free = math.inf
    with suppress(AttributeError, OSError, ValueError):
        free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, KeyError):
        fields = _fields(MEMINFO)
        free = 1024 * (fields["MemAvailable:"] + fields["SwapFree:"])
    with suppress(OSError, KeyError, ValueError):  # an unlimited container says "max"
        limit = int((CGROUP / "memory.max").read_text(encoding="ascii"))
        free = min(free, limit - _fields(CGROUP / "memory.stat")["anon"])
    return free


def _fields(path: Path) -> dict[str, int]:
    lines = map(str.split, path.read_text(encoding="ascii").splitlines())
    return {name: int(number) for name, number, *_ in lines}
