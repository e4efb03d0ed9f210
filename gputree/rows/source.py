"""The rows of a fit, wherever they are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.statistics import Targets
from gputree.data.bins import Bins
from gputree.data.dataset import Dataset
from gputree.data.fixed_point import Scales
from gputree.data.hashing import lots
from gputree.data.placement import place
from gputree.data.sketch_bins import bins_from_sketches, sketch_columns
from gputree.model import Schema, Tree
from gputree.rows.stores.exact import exact_store
from gputree.rows.stores.hist import HistStore
from gputree.rows.stores.store import RowStore
from gputree.rows.tallies import tally_nodes

BINNED_METHODS = ("hist", "approx")


class RowSource(Protocol):
    """Rows of weight 0 are gone, and the others are numbered in their order."""

    @property
    def schema(self) -> Schema: ...

    @property
    def classes(self) -> np.ndarray | None: ...

    @property
    def target(self) -> str | None: ...

    @property
    def n_rows(self) -> int: ...

    @property
    def scales(self) -> Scales: ...

    def store(self, method: str, max_bins: int, feature_share: float = 1.0) -> RowStore:
        """A store of these rows, ready for `begin`."""

    def hold_out(self, seed: int, low: float, high: float) -> Sequence["RowSource"]:
        """The rows whose lot lies outside [low, high), and those inside. Either may be empty."""

    def tallies(self, tree: Tree) -> np.ndarray:
        """The int64 statistics (nodes, statistics) of the rows that end at each node.

        They are in the units of `scales`; for a tree that blends rows, in a fixed part of those.
        """


@dataclass
class TableSource:
    """A table in the memory of the host or of one GPU."""

    kernels: Kernels
    dataset: Dataset

    @property
    def schema(self) -> Schema:
        return self.dataset.table.schema

    @property
    def classes(self) -> np.ndarray | None:
        return self.dataset.outcomes.classes

    @property
    def target(self) -> str | None:
        return self.dataset.outcomes.name

    @property
    def n_rows(self) -> int:
        return self.dataset.table.n_rows

    @cached_property
    def scales(self) -> Scales:
        return Scales.of(self.dataset.outcomes.extent(), self.dataset.outcomes.n_classes)

    @cached_property
    def y(self) -> Array:
        """On the device: uint16 labels or float64 numbers."""
        return place(self.kernels.arrays, self.dataset.outcomes.y)

    @cached_property
    def weight(self) -> Array | None:
        weight = self.dataset.outcomes.weight
        return None if weight is None else place(self.kernels.arrays, weight)

    def targets(self) -> Targets:
        return self.scales.targets(self.kernels.arrays, self.y, self.weight)

    def bins(self, method: str, max_bins: int) -> Bins:
        if method == "approx":
            sketches = sketch_columns(self.kernels, self.dataset.table, self.weight, max_bins)
            return bins_from_sketches(self.schema, sketches, max_bins)
        return Bins.of(self.kernels, self.dataset.table, max_bins)

    def store(self, method: str, max_bins: int, feature_share: float = 1.0) -> RowStore:
        if method not in BINNED_METHODS:
            table = self.dataset.table
            return exact_store(method, self.kernels, table, self.targets(), self.y)
        bins = self.bins(method, max_bins)
        binned = bins.encode(self.kernels, self.dataset.table)
        store = HistStore(self.kernels, bins, binned, self.scales.layout, feature_share)
        store.index.load(self.targets(), self.y)
        return store

    def hold_out(self, seed: int, low: float, high: float) -> list["TableSource"]:
        lot = lots(seed, 0, self.n_rows)
        inside = (low <= lot) & (lot < high)
        parts = (self.dataset.take(np.flatnonzero(side)) for side in (~inside, inside))
        return [TableSource(self.kernels, part) for part in parts]

    def tallies(self, tree: Tree) -> np.ndarray:
        return tally_nodes(self.kernels, tree, self.dataset.table, self.targets(), self.scales)
