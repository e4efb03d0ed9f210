"""The stores of exact trees, on the list kernels that go with a kernel set."""

from gputree.backends.arrays import Array
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.lists import ListKernels
from gputree.backends.contract.statistics import Targets
from gputree.backends.generic.lists import GenericListKernels
from gputree.data.table import Table
from gputree.rows.stores.sliq import SliqStore
from gputree.rows.stores.sorted_table import SortedTable
from gputree.rows.stores.sprint import SprintStore

STORES: dict[str, type[SliqStore | SprintStore]] = {"sliq": SliqStore, "sprint": SprintStore}


def exact_store(
    method: str,
    kernels: Kernels,
    table: Table,
    targets: Targets,
    y: Array | None,
) -> SliqStore | SprintStore:
    """Ready for `begin`, which sorts."""
    store = STORES[method](kernels, SortedTable(list_kernels(kernels), table, targets.layout))
    store.load(targets, y)
    return store


def list_kernels(kernels: Kernels) -> ListKernels:
    if kernels.family == "numba":
        from gputree.backends.cpu.lists import CpuListKernels

        return CpuListKernels(kernels.n_threads)
    if kernels.family == "cuda":
        from gputree.backends.cuda.lists import CudaListKernels

        return CudaListKernels(kernels.arrays)
    return GenericListKernels(kernels.arrays)
