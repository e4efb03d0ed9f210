"""Turns CUDA source into a shared library for the CPU, cached by content."""

import hashlib
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / "build" / "emulator"
COMMON = ("-std=c++17", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", f"-I{HERE}")
# The sanitizers' calls give the scheduler a look at every access to memory.
KERNEL_OPTIONS = (
    "-O1",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-builtin",
    "-fno-threadsafe-statics",
    "-fwrapv",
    "-fsanitize=thread,alignment,bounds,integer-divide-by-zero",
    "--param=tsan-instrument-func-entry-exit=0",
)
KERNEL = re.compile(
    r"__global__\s+void\s+(?:__launch_bounds__\s*\((?P<bounds>[^{;]*?)\)\s*)?"
    r"(?P<name>\w+)\s*\((?P<parameters>[^{;]*)\)\s*\{"
)
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+([^;]*?)(\w+)\s*\[\s*\]\s*;")
STATIC_SHARED = re.compile(r"(?:static\s+)?__shared__\s+([^;]+);")
LINE_MARKER = re.compile(r"^# \d+ .*$", re.MULTILINE)


def compiler(*arguments: object, source: str | None = None) -> str:
    command = ["g++", *COMMON, *map(str, arguments)]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"g++ failed:\n{done.stderr}")
    return done.stdout


def expand_macros(source: str) -> str:
    """Kernels may be stamped out by macros. Line numbers are kept."""
    return compiler("-E", "-x", "c++", "-w", "-", source=source)


def find_kernels(expanded: str) -> list[re.Match[str]]:
    return list(KERNEL.finditer(LINE_MARKER.sub("", expanded)))


def declared_names(declaration: str) -> list[str]:
    """`a` and `b` from `Pair<int, 2> a[4], b`."""
    brackets = re.compile(r"\[[^][]*\]|<[^<>]*>")
    declaration = re.sub(r"\[[^][]*\]", "", declaration)
    while brackets.search(declaration):
        declaration = brackets.sub(" ", declaration)
    return [re.findall(r"\w+", part)[-1] for part in declaration.split(",") if part.strip()]


def translate(expanded: str) -> str:
    """Blocks run one at a time, so a shared variable can be a static one."""

    def make_static(match: re.Match[str]) -> str:
        calls = (f"emulator::declare_shared(&{x}, sizeof {x});" for x in declared_names(match[1]))
        return f"static {match[1]}; {' '.join(calls)}"

    def point_at_buffer(match: re.Match[str]) -> str:
        element = re.sub(r"(__align__|alignas)\s*\(\w+\)", "", match[1])
        return f"static {element}* const {match[2]} = ({element}*)emulator::dynamic_shared;"

    body = STATIC_SHARED.sub(make_static, DYNAMIC_SHARED.sub(point_at_buffer, expanded))
    exports = (f"EXPORT_KERNEL({k['name']}, {k['bounds'] or 1024})" for k in find_kernels(expanded))
    return "\n".join(['#include "export.h"', body, *exports, ""])


def cache_path(suffix: str, *contents: str) -> Path:
    own_files = sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp"), Path(__file__)])
    parts = [platform.machine(), *contents, *(file.read_text("utf-8") for file in own_files)]
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE / (hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24] + suffix)


def build(expanded: str, scheduler_options: tuple[str, ...] = ()) -> Path:
    """Outputs are renamed into place, so that parallel test processes never see half a file."""
    library = cache_path(".so", expanded, *scheduler_options)
    if library.exists():
        return library
    scheduler = cache_path(".o", *scheduler_options)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        output, kernels = Path(folder, "output"), Path(folder, "kernels.o")
        if not scheduler.exists():
            compiler("-O2", *scheduler_options, "-c", HERE / "scheduler.cpp", "-o", output)
            os.replace(output, scheduler)
        compiler(*KERNEL_OPTIONS, "-x", "c++", "-c", "-", "-o", kernels, source=translate(expanded))
        compiler("-shared", "-Wl,-Bsymbolic,--no-undefined", kernels, scheduler, "-o", output)
        os.replace(output, library)
    return library
