"""The rows of a fit that come in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from gputree.backends.protocol import Kernels
from gputree.data.bins import Bins
from gputree.data.fixed_point import Extent, Scales
from gputree.data.outcomes import class_weights
from gputree.data.placement import place
from gputree.data.sampling import sample_level
from gputree.data.table import Table
from gputree.distributed.batches import Batch, BatchSurvey, HoldOut, Labelling, Recipe, survey_batch
from gputree.distributed.census import Census
from gputree.distributed.part import Backend, Part, PartPlan, Parts
from gputree.distributed.sample import StreamSample, sample_of
from gputree.distributed.summed_store import SummedStore
from gputree.growth.tallies import tally_nodes
from gputree.model import Schema, Tree
from gputree.model.ragged import offsets


class Home(Protocol):
    """Where the batches are."""

    in_order: bool  # whether `scan` runs here, one batch after the other
    pool_bytes: int

    @property
    def device(self) -> str:
        """Where the latest parts were worked on."""

    def scan(
        self, function: Callable[..., Any], arguments: Callable[[int], tuple]
    ) -> Iterator[Any]:
        """`function(batch, *arguments(index))` for each batch, in order."""

    def parts(self, recipes: Sequence[Recipe], plan: PartPlan) -> Parts: ...

    def release(self) -> None:
        """Free all the parts made so far."""


@dataclass
class Surveyed:
    """What a first pass over the batches finds."""

    census: Census
    labelling: Labelling
    sample: StreamSample | None

    @classmethod
    def of(cls, home: Home, labelling: Labelling, categorical_features: Any) -> "Surveyed":
        census, sample = Census(), StreamSample() if home.in_order else None
        if sample is None:
            for survey in home.scan(_survey, lambda i: (i + 1, labelling, categorical_features)):
                census.add(survey)
        else:
            found = home.scan(survey_batch, lambda i: (i + 1, labelling, categorical_features))
            for survey, raw, outcomes in found:
                census.add(survey)
                sample.add(raw, outcomes)
        if not census.extent.n_rows:
            raise ValueError("the batches hold no rows, or only rows whose weight is zero")
        return cls(census, labelling, sample)

    @classmethod
    def for_training(
        cls, home: Home, classify: bool, class_weight: Any, categorical_features: Any
    ) -> "Surveyed":
        first = cls.of(home, Labelling(classify), categorical_features)
        if not classify:
            return first
        classes, counts = first.census.classes()
        if class_weight is None:
            return replace(first, labelling=Labelling(classify, classes))
        labelling = Labelling(classify, classes, class_weights(class_weight, classes, counts))
        second = cls.of(home, labelling, categorical_features)
        second.census.checksums = first.census.checksums
        return second

    def source(self, home: Home, backend: Backend, schema: Schema) -> "PartsSource":
        census = self.census
        batches = zip(
            census.checksums,
            census.row_counts,
            offsets(np.array(census.row_counts)).tolist(),
            strict=False,
        )
        recipes = [
            Recipe(number, checksum, schema, self.labelling, n_rows, first_row)
            for number, (checksum, n_rows, first_row) in enumerate(batches, 1)
        ]
        sample = None if self.sample is None else self.sample.block()
        return PartsSource(home, backend, recipes, census.target, census.extent, sample)


@dataclass
class PartsSource:
    """See `gputree.growth.source.RowSource`."""

    home: Home
    backend: Backend
    recipes: list[Recipe]
    target: str | None
    _extent: Extent | None = None
    _sample: np.ndarray | None = None

    @property
    def schema(self) -> Schema:
        return self.recipes[0].schema

    @property
    def classes(self) -> np.ndarray | None:
        return self.recipes[0].labelling.classes

    @cached_property
    def n_rows(self) -> int:
        return sum(recipe.n_rows for recipe in self.recipes)

    @cached_property
    def scales(self) -> Scales:
        extent = self._extent or self._look_over()[0]
        return Scales.of(extent, 0 if self.classes is None else len(self.classes))

    @cached_property
    def kernels(self) -> Kernels:
        """The controller's own, on the CPU."""
        return self.backend._replace(device="cpu").select()

    def bins(self, method: str, max_bins: int) -> Bins:
        if method == "approx":
            from gputree.data.sketch_bins import bins_from_sketches

            sketches = reduce(_merged_sketches, self._scan(_sketch, self.backend, max_bins))
            return bins_from_sketches(self.schema, sketches, max_bins)
        sample = self._look_over()[1] if self._sample is None else self._sample
        whole = sample_level(self.n_rows, len(self.schema.columns)) == 0
        return Bins.from_sample(self.kernels, Table(self.schema, sample), max_bins, whole)

    def parts(self, bins: Bins, extra_row_bytes: int = 0, consecutive: bool = False) -> Parts:
        """With `consecutive`, each part's rows are numbered on from its `first_row`."""
        plan = PartPlan(self.backend, bins.edges, self.scales, extra_row_bytes, consecutive)
        return self.home.parts(self.recipes, plan)

    def store(self, method: str, max_bins: int, feature_share: float = 1.0) -> SummedStore:
        self.home.release()
        bins = self.bins(method, max_bins)
        parts, layout = self.parts(bins), self.scales.layout
        parts.tell(Part.load_own_targets)
        return SummedStore(self.kernels, parts, bins, layout, self.n_rows, self.home.pool_bytes)

    def hold_out(self, seed: int, low: float, high: float) -> list["PartsSource"]:
        sides = []
        for inside in (False, True):
            recipes, first_row = [], 0
            for recipe in self.recipes:
                hold_out = HoldOut(seed, low, high, inside, recipe.first_row)
                n_rows, hold_outs = len(hold_out.rows(recipe.n_rows)), (*recipe.hold_outs, hold_out)
                recipes.append(
                    replace(recipe, n_rows=n_rows, first_row=first_row, hold_outs=hold_outs)
                )
                first_row += n_rows
            sides.append(PartsSource(self.home, self.backend, recipes, self.target))
        return sides

    def tallies(self, tree: Tree) -> np.ndarray:
        return reduce(add, self._scan(_tally, self.backend, tree, self.scales))

    def _look_over(self) -> tuple[Extent, np.ndarray]:
        extents, blocks = zip(*self._scan(_extent_and_sample, self.n_rows), strict=True)
        self._extent, self._sample = reduce(Extent.merged, extents), np.concatenate(blocks)
        return self._extent, self._sample

    def _scan(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """`function(batch, recipe, *arguments)` for each batch."""
        return self.home.scan(function, lambda index: (self.recipes[index], *arguments))


def _survey(batch: Batch, *arguments: Any) -> BatchSurvey:
    return survey_batch(batch, *arguments)[0]


def _extent_and_sample(batch: Batch, recipe: Recipe, n_all_rows: int) -> tuple[Extent, np.ndarray]:
    dataset = recipe.read(batch)
    return dataset.outcomes.extent(), sample_of(dataset.table, recipe.first_row, n_all_rows)


def _tally(
    batch: Batch, recipe: Recipe, backend: Backend, tree: Tree, scales: Scales
) -> np.ndarray:
    dataset, kernels = recipe.read(batch), backend.select()
    arrays, outcomes = kernels.arrays, dataset.outcomes
    with arrays.active():
        weight = None if outcomes.weight is None else place(arrays, outcomes.weight)
        targets = scales.targets(arrays, place(arrays, outcomes.y), weight)
        return tally_nodes(kernels, tree, dataset.table, targets, scales)


def _sketch(batch: Batch, recipe: Recipe, backend: Backend, max_bins: int) -> list[Any]:
    from gputree.data.sketch_bins import sketch_columns

    dataset, kernels = recipe.read(batch), backend.select()
    weight = dataset.outcomes.weight
    with kernels.arrays.active():
        weight = None if weight is None else place(kernels.arrays, weight)
        return sketch_columns(kernels, dataset.table, weight, max_bins)


def _merged_sketches(first: list[Any], second: list[Any]) -> list[Any]:
    return [a.merged(b) for a, b in zip(first, second, strict=True)]
