"""Loads the kernels of a CUDA source, and checks arguments against their signatures."""

import ctypes
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tests.support.emulator.build import build, declared_names, expand_macros, find_kernels

Word = ctypes.c_uint64
# How CuPy passes Python's own numbers.
PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}


class Export(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_void_p),
        ("codes", ctypes.c_char_p),
        ("pointee_codes", ctypes.c_char_p),
        ("max_threads", ctypes.c_int64),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.c_void_p),
        ("arguments", ctypes.POINTER(Word)),
        ("array_starts", ctypes.POINTER(Word)),
        ("array_bytes", ctypes.POINTER(Word)),
        ("n_arguments", Word),
        ("grid", Word * 3),
        ("threads", Word),
        ("dynamic_bytes", Word),
        ("seed", Word),
        ("static_bytes", Word),
        ("fault_line", Word),
        ("fault_address", Word),
        ("fault", ctypes.c_char * 256),
    )


@dataclass(frozen=True)
class Parameter:
    label: str
    is_pointer: bool
    dtype: np.dtype | None  # None for a pointer to void, a vector or a struct

    def accepts(self, dtype: np.dtype) -> bool:
        """Signs may differ, because CUDA has some atomics only for unsigned types."""
        if self.dtype is None:
            return self.is_pointer
        same_family = (dtype.kind == "f") == (self.dtype.kind == "f")
        return same_family and dtype.itemsize == self.dtype.itemsize

    def pack_array(self, array: np.ndarray, any_strides: bool) -> int:
        if not self.is_pointer or not self.accepts(array.dtype):
            raise TypeError(f"{self} got an array of {array.dtype}")
        if not any_strides and not array.flags.forc:
            raise TypeError(f"{self} got an array that is not contiguous")
        return array.ctypes.data if array.size else 0

    def pack_scalar(self, value: Any) -> int:
        if value is None and self.is_pointer:
            return 0
        scalar = PYTHON_SCALARS[type(value)](value) if type(value) in PYTHON_SCALARS else value
        if self.is_pointer or not isinstance(scalar, np.generic) or not self.accepts(scalar.dtype):
            raise TypeError(f"{self} got {type(value).__module__}.{type(value).__name__}")
        return int.from_bytes(scalar.tobytes(), "little")

    def __str__(self) -> str:
        return f"{self.label} ({self.dtype or 'any'}{' pointer' * self.is_pointer})"


@dataclass(frozen=True)
class Kernel:
    parameters: list[Parameter]
    max_threads: int
    address: int
    run: Any


@cache
def load_kernels(source: str, scheduler_options: tuple[str, ...] = ()) -> dict[str, Kernel]:
    expanded = expand_macros(source)
    # PyDLL keeps the GIL, which stops two Python threads from sharing the scheduler's state.
    library = ctypes.PyDLL(str(build(expanded, scheduler_options)))
    library.emulator_run.restype = None
    kernels = {}
    for found in find_kernels(expanded):
        name = found["name"]
        export = Export.in_dll(library, f"export_{name}")
        parameters = []
        for label, code, pointee in zip(
            declared_names(found["parameters"]),
            export.codes.decode(),
            export.pointee_codes.decode(),
            strict=True,
        ):
            is_pointer = pointee != "-"
            element = pointee if is_pointer else code
            dtype = None if element == "V" else np.dtype(element)
            parameters.append(Parameter(f"{name}: parameter {label}", is_pointer, dtype))
        kernels[name] = Kernel(parameters, export.max_threads, export.call, library.emulator_run)
    return kernels
