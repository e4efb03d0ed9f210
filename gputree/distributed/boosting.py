"""Boosting's state, kept beside each part. See `gputree.ensemble.boosting.rows`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gputree.backends.arrays import Array
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.statistics import Layout
from gputree.data.bins import Bins
from gputree.data.dataset import Dataset
from gputree.data.fixed_point import Scales
from gputree.distributed.batches import Recipe
from gputree.distributed.part import BinnedPart, Parts, gather_rows
from gputree.distributed.summed_store import SummedStore
from gputree.ensemble.boosting.state import TrainingState, ValidationState


class BoostedPart(BinnedPart):
    def __init__(
        self,
        kernels: Kernels,
        recipes: Sequence[Recipe],
        datasets: Iterable[Dataset],
        *,
        bins: Bins,
        scales: Scales,
        layout: Layout,
    ) -> None:
        super().__init__(kernels, recipes, datasets, bins=bins, scales=scales)
        self.state = TrainingState(self, bins, layout, self.y, self.weight, recipes[0].first_row)


class FloatPart:
    """Validation rows keep their values, since a threshold may lie inside a bin."""

    def __init__(
        self,
        kernels: Kernels,
        recipes: Sequence[Recipe],
        datasets: Iterable[Dataset],
        *,
        scales: Scales,
    ) -> None:
        arrays = kernels.arrays
        self.kernels, self.n_rows = kernels, sum(recipe.n_rows for recipe in recipes)
        cells = arrays.empty((self.n_rows, len(recipes[0].schema.columns)), arrays.xp.float64)

        def keep(block: Array, first_row: int) -> None:
            cells[first_row : first_row + block.shape[0], :] = arrays.widen(block)

        y, weight = gather_rows(arrays, scales.layout, self.n_rows, datasets, keep)
        self.state = ValidationState(kernels, cells, y, weight)

    def constants(self) -> list[Array]:
        return [self.state.block, self.state.y, self.state.weight]


@dataclass
class States:
    parts: Parts

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.parts.map(_on_state, function, *arguments)


@dataclass
class TrainingStates(States):
    store: SummedStore


def _on_state(part: BoostedPart | FloatPart, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(part.state, *arguments)
