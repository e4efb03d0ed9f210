"""The one way from the boosting loop to the rows, however many parts they are in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, cast

import numpy as np

from gputree.backends.contract.statistics import Layout
from gputree.data.bins import Bins
from gputree.ensemble.boosting.state import ScoreState, TrainingState, ValidationState
from gputree.rows.source import RowSource, TableSource
from gputree.rows.stores.hist import HistStore
from gputree.rows.stores.store import RowStore


class Parts(Protocol):
    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """`function(part, *args)` for each part, in the order of the rows."""


class TrainingParts(Parts, Protocol):
    @property
    def store(self) -> RowStore:
        """Grows a tree on what each `TrainingState` has loaded into its own index."""

    def rebin(self, bins: Bins) -> None:
        """Encode the rows anew. Only `tree_method="approx"` asks for it."""


class PartedSource(Protocol):
    """What boosting needs of a `RowSource` that is not one table in memory."""

    def training_parts(self, layout: Layout, max_bins: int, feature_share: float) -> TrainingParts:
        """A `TrainingState` for each part, all binned alike."""

    def validation_parts(self) -> Parts:
        """A `ValidationState` for each part."""


def summed(parts: Parts, function: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
    return reduce(np.add, parts.map(function, *args))


def parted(source: RowSource) -> PartedSource:
    return _WholeTable(source) if isinstance(source, TableSource) else cast(PartedSource, source)


@dataclass
class _OnePart:
    part: ScoreState

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return [function(self.part, *args)]


@dataclass
class _OneTrainingPart(_OnePart):
    part: TrainingState
    store: HistStore
    source: TableSource

    def rebin(self, bins: Bins) -> None:
        store, table = self.store, self.source.dataset.table
        store.bins = self.part.bins = bins
        for rows, block in table.blocks(store.arrays):
            store.kernels.bin(block, bins.edges, store.index.binned, rows.start)


@dataclass
class _WholeTable:
    source: TableSource

    def training_parts(self, layout: Layout, max_bins: int, feature_share: float) -> TrainingParts:
        source, kernels, table = self.source, self.source.kernels, self.source.dataset.table
        bins = source.bins("hist", max_bins)
        store = HistStore(kernels, bins, bins.encode(kernels, table), layout, feature_share)
        part = TrainingState(store.index, bins, layout, source.y, source.weight, table=table)
        return _OneTrainingPart(part, store, source)

    def validation_parts(self) -> Parts:
        source, kernels = self.source, self.source.kernels
        block = source.dataset.table.block(kernels.arrays)
        return _OnePart(ValidationState(kernels, block, source.y, source.weight))
