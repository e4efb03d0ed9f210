"""Runs the CUDA kernels on the CPU. This is evidence of their logic, never of their speed."""

from tests.support.emulator.runtime import EmulatedRuntime, KernelFault, Traffic

__all__ = ["EmulatedRuntime", "KernelFault", "Traffic"]
