"""The kernels that only ID3 and C4.5 need, for each kernel set."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.multiway import Thresholds
from gputree.backends.contract.nodes import Runs
from gputree.backends.generic import entries, information
from gputree.backends.generic.runs import CHUNK_CELLS


class MultiwayKernels(NamedTuple):
    """The functions of the same names in `generic`, without their first argument."""

    entry_runs: Callable[..., Runs]
    count_branches: Callable[..., np.ndarray]
    split_entries: Callable[..., np.ndarray]
    best_thresholds: Callable[..., Thresholds]
    chunk_cells: int  # how much to pass to one call
    reads_in_place: bool  # whether a call's memory goes by its results and not by its entries


def multiway_kernels(kernels: Kernels) -> MultiwayKernels:
    if kernels.family == "numba":
        from gputree.backends.cpu import entries as fused
        from gputree.backends.cpu.information import best_thresholds

        n_threads = kernels.n_threads
        return MultiwayKernels(
            partial(fused.entry_runs, n_threads),
            partial(fused.count_branches, n_threads),
            partial(fused.split_entries, n_threads),
            partial(best_thresholds, n_threads),
            chunk_cells=2 * CHUNK_CELLS,
            reads_in_place=True,
        )
    arrays = kernels.arrays
    return MultiwayKernels(
        partial(entries.entry_runs, arrays),
        partial(entries.count_branches, arrays),
        partial(entries.split_entries, arrays),
        partial(information.best_thresholds, arrays),
        chunk_cells=CHUNK_CELLS if arrays.name == "cpu" else CHUNK_CELLS << 6,
        reads_in_place=False,
    )
