"""Which build of the C++ core this machine runs."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

MISSING = (
    "gputree's compiled CPU core is missing, so the CPU runs on NumPy alone. The models are the "
    "same, but training takes 10 to 100 times as long. To get the core, install a C++ compiler "
    "and Python's headers (on Debian or Ubuntu: apt install g++ python3-dev). Then repeat the "
    "pip command that installed gputree, adding: --force-reinstall --no-deps --no-cache-dir -v"
)


@cache
def builds() -> dict[str, Any]:
    """Those that were compiled and that this processor can run, by name and fastest last."""
    found = {}
    with suppress(ImportError):
        found["portable"] = import_module("gputree.backends.cpu._portable")
        if found["portable"].HAS_AVX2:
            found["AVX2"] = import_module("gputree.backends.cpu._avx2")
    return found
