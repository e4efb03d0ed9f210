"""NVIDIA's run-time compiler, which needs neither a GPU nor a driver."""

import ctypes
import ctypes.util
import re
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path


class CompileError(Exception):
    pass


@cache
def find_nvrtc() -> ctypes.CDLL | None:
    """The library of an NVIDIA wheel, or else the system's."""
    wheels = find_spec("nvidia")
    for folder in wheels.submodule_search_locations if wheels else ():
        for library in Path(folder).glob("*/lib/libnvrtc.so.*"):
            # NVRTC opens this by its bare name, which works once it is loaded.
            for builtins in library.parent.glob("libnvrtc-builtins.so.*"):
                ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(library))
    name = ctypes.util.find_library("nvrtc")
    return ctypes.CDLL(name) if name else None


def compiler_version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    find_nvrtc().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def compile_report(source: str, options: Sequence[str]) -> str:
    """The compiler's log, with the assembler's report on each function."""
    nvrtc, program, size = find_nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    encoded = [option.encode() for option in (*options, "--ptxas-options=-v")]
    if nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"source", 0, None, None):
        raise CompileError("NVRTC could not create a program")
    failed = nvrtc.nvrtcCompileProgram(
        program, len(encoded), (ctypes.c_char_p * len(encoded))(*encoded)
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if failed:
        raise CompileError(log.value.decode())
    return log.value.decode()


def spilled_bytes(report: str) -> dict[str, int]:
    """For each function, the bytes of registers that it stores to and loads from memory."""
    pattern = r"Function properties for (\w+)\s.*?(\d+) bytes spill stores, (\d+) bytes spill loads"
    found = re.findall(pattern, report, re.DOTALL)
    return {name: int(stores) + int(loads) for name, stores, loads in found}
