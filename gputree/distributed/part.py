"""The binned rows of some batches, and what the controller asks of them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gputree.backends import select
from gputree.backends.arrays import Array, Arrays
from gputree.backends.contract.bins import N_BINS, NO_SLOT, Binned
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.nodes import Pairs, Runs
from gputree.backends.contract.statistics import Layout
from gputree.backends.generic.search import joined_on_host
from gputree.data.bins import Bins
from gputree.data.dataset import Dataset
from gputree.data.fixed_point import Scales
from gputree.data.placement import place
from gputree.distributed.batches import Recipe
from gputree.rows.stores.row_index import RowIndex


class KernelChoice(NamedTuple):
    """The user's wishes, which are met afresh on each machine."""

    device: str
    kernels: str
    n_jobs: int | None
    work: select.Work

    def select(self) -> Kernels:
        return select.select_kernels(*self)


class Part(Protocol):
    kernels: Kernels
    n_rows: int

    def constants(self) -> list[Array]:
        """The arrays that never change."""


class PartPlan(NamedTuple):
    choice: KernelChoice
    make: Callable[[Kernels, Sequence[Recipe], Iterable[Dataset]], Part]
    row_bytes: int
    consecutive: bool = False  # whether the rows of a part must follow one another


class BinnedPart(RowIndex):
    def __init__(
        self,
        kernels: Kernels,
        recipes: Sequence[Recipe],
        datasets: Iterable[Dataset],
        *,
        bins: Bins,
        scales: Scales,
    ) -> None:
        n_rows = sum(recipe.n_rows for recipe in recipes)
        super().__init__(kernels, Binned.empty(kernels.arrays, n_rows, len(bins.edges)))
        self.scales = scales

        def keep(block: Array, first_row: int) -> None:
            kernels.bin(block, bins.edges, self.binned, first_row)

        self.y, self.weight = gather_rows(kernels.arrays, scales.layout, n_rows, datasets, keep)

    def constants(self) -> list[Array]:
        return [self.binned.by_row, self.binned.by_column, self.y, self.weight]

    def load_own_targets(self) -> None:
        self.load(self.scales.targets(self.kernels.arrays, self.y, self.weight), self.y)

    def histograms(self, nodes: np.ndarray) -> np.ndarray:
        arrays, n_stats = self.kernels.arrays, self.data.targets.layout.n_stats
        shape = len(nodes), self.binned.n_features, n_stats, N_BINS
        self.data.pool = arrays.empty(shape, arrays.xp.int64)
        slots = np.arange(len(nodes))
        self.kernels.histograms(
            self.data, self.segments(nodes), slots, np.full_like(slots, NO_SLOT)
        )
        built, self.data.pool = self.data.pool, None
        return arrays.get(built)

    def sparse_histograms(self, nodes: np.ndarray, pairs: Pairs) -> Runs | None:
        """Only the filled bins of each pair, so that small nodes cost by their rows."""
        segments = self.segments(nodes)
        filled = np.flatnonzero(segments.length[pairs.node])
        if not len(filled):
            return None
        chunks = self.kernels.runs(
            self.data, segments, np.full(len(nodes), NO_SLOT), pairs.take(filled)
        )
        runs = joined_on_host(self.kernels.arrays, chunks)
        return runs._replace(pair=filled[runs.pair])


class Parts(Protocol):
    """Calls `function(part, *arguments)` on every part, where it lies."""

    def tell(self, function: Callable[..., Any], *arguments: Any) -> None:
        """A change, which may wait for the next visit to the part."""

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """A change, and its results in no particular order."""

    def ask(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Like `map`, for a function that changes nothing."""

    def total(self, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        """The sum of what `ask` would give, for a function that returns a new integer array."""

    def close(self) -> None: ...


def gather_rows(
    arrays: Arrays,
    layout: Layout,
    n_rows: int,
    datasets: Iterable[Dataset],
    keep: Callable[[Array, int], None],
) -> tuple[Array, Array | None]:
    """Read the datasets one at a time: `keep` gets their cells, and y and the weights return."""
    xp = arrays.xp
    y = arrays.empty(n_rows, xp.uint16 if layout.n_classes else xp.float64)
    weight = arrays.full(n_rows, 1.0, xp.float64) if layout.weighted else None
    first = 0
    for dataset in datasets:
        for rows, block in dataset.table.blocks(arrays):
            keep(block, first + rows.start)
        rows = slice(first, first + dataset.table.n_rows)
        y[rows] = place(arrays, dataset.outcomes.y)
        if weight is not None and dataset.outcomes.weight is not None:
            weight[rows] = place(arrays, dataset.outcomes.weight)
        first = rows.stop
    return y, weight


def group(recipes: Iterable[Recipe], max_rows: int, consecutive: bool) -> list[list[Recipe]]:
    """Batches joined into parts, as every part costs a whole histogram per node."""
    groups: list[list[Recipe]] = []
    size = next_row = 0
    for recipe in recipes:
        if not recipe.n_rows:
            continue
        gap = consecutive and recipe.first_row != next_row
        if not groups or gap or size + recipe.n_rows > max_rows:
            groups.append([])
            size = 0
        groups[-1].append(recipe)
        size, next_row = size + recipe.n_rows, recipe.first_row + recipe.n_rows
    return groups
