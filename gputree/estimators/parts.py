"""Fitting an estimator on batches, on Dask collections, or on a table too large for its GPU."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gputree.backends.arrays import Array
from gputree.data.columns import NamedColumns, RawColumn
from gputree.data.outcomes import read_vector, read_weights
from gputree.data.raw import RawTable, check_columns
from gputree.distributed.batches import Batch
from gputree.distributed.part import KernelChoice
from gputree.distributed.source import BatchSource, PartsSource, Surveyed
from gputree.rows.source import BINNED_METHODS, RowSource, TableSource

if TYPE_CHECKING:
    from gputree.estimators.base import TreeEstimator

SLICE_CELLS = 1 << 24


def is_dask(X: Any) -> bool:
    return (
        type(X) is not np.ndarray
        and "dask" in sys.modules
        and sys.modules["dask"].is_dask_collection(X)
    )


def in_memory(*values: Any) -> list[Any]:
    """The values, with any Dask collections among them computed."""
    if not any(map(is_dask, values)):
        return list(values)
    from gputree.distributed.collections import computed_together

    return computed_together(*values)


def check_trains_on_parts(estimator: "TreeEstimator") -> None:
    if not estimator._trains_on_parts:
        raise ValueError(
            f"{type(estimator).__name__} needs the whole table in memory. On batches and Dask "
            "collections, use a DecisionTree or GradientBoosting estimator"
        )
    if estimator.tree_method == "approx" and _boosts(estimator):
        raise ValueError(
            "boosting with tree_method='approx' bins the table anew for every tree, so it needs "
            "the table in memory. On batches and Dask collections, use 'hist'"
        )
    if estimator.tree_method not in ("auto", *BINNED_METHODS):
        raise ValueError(
            f"tree_method={estimator.tree_method!r} sorts whole columns, so it needs the table in "
            "memory. On batches and Dask collections, use 'hist' or 'approx'"
        )


def fit_parts(
    estimator: "TreeEstimator",
    batches: BatchSource,
    X_val: Any,
    y_val: Any,
    validation_batches: BatchSource | None,
) -> None:
    """Validation rows are in memory, or in batches of their own."""
    method = "hist" if estimator.tree_method == "auto" else estimator.tree_method
    with ExitStack() as cleanup:
        cleanup.callback(batches.release)
        class_weight = getattr(estimator, "class_weight", None)
        found = Surveyed.for_training(
            batches, estimator._classifies, class_weight, estimator.categorical_features
        )
        schema, classes = found.survey.schema(estimator.max_bins), found.labelling.classes
        n_rows = found.survey.extent.n_rows
        work = estimator._work(n_rows, len(schema.columns), 0 if classes is None else len(classes))
        choice = KernelChoice(estimator.device, estimator.kernels, estimator.n_jobs, work)
        source = found.source(batches, choice, schema)
        validation: RowSource | None
        if validation_batches is None:
            factors = found.labelling.class_factors
            validation = estimator._validation_source(source.kernels, source, X_val, y_val, factors)
        else:
            cleanup.callback(validation_batches.release)
            validation = validation_parts(validation_batches, source, found)
        estimator._fit_source(source, validation, method, "cpu", found.labelling.class_factors)
        estimator.device_ = batches.device


def validation_parts(batches: BatchSource, training: PartsSource, found: Surveyed) -> PartsSource:
    try:
        surveyed = Surveyed.of(batches, found.labelling, None)
        check_columns(surveyed.survey.names, surveyed.survey.n_features, training.schema)
    except (ValueError, TypeError) as error:
        raise type(error)(f"in the validation rows: {error}") from error
    return surveyed.source(batches, training.choice, training.schema)


def outgrows_gpu(estimator: "TreeEstimator", source: TableSource) -> bool:
    """Whether the bins, statistics and histograms exceed the card's free memory."""
    n_outputs = max(source.dataset.outcomes.n_classes, 1) if _boosts(estimator) else 0
    row_bytes = 2 * len(source.schema.columns) + 64 + 24 * n_outputs
    return source.kernels.arrays.must_stream(
        source.n_rows * row_bytes + 2 * source.kernels.pool_bytes
    )


def slices_of(raw: RawTable, y: Any, sample_weight: Any) -> Callable[[], Iterator[Batch]]:
    """A table in memory as a source of batches."""
    name, target = read_vector(y, "y", raw.n_rows)
    weight = read_weights(sample_weight, raw.n_rows)
    step = max(1, SLICE_CELLS // raw.n_features)

    def batches() -> Iterator[Batch]:
        for first in range(0, raw.n_rows, step):
            rows = slice(first, min(first + step, raw.n_rows))
            cells = raw.cells[rows] if raw.is_matrix else [_cut(cell, rows) for cell in raw.cells]
            yield Batch(
                RawTable(rows.stop - first, raw.given_names, cells),
                NamedColumns({name: _cut(target, rows)}),  # type: ignore[dict-item]
                None if weight is None else weight[rows],
            )

    return batches


def predict_lazily(estimator: "TreeEstimator", X: Any, method: Callable[..., Array]) -> Any:
    """A Dask array of `method(estimator, partition)`, which a later fit does not change."""
    from gputree.distributed.collections import map_rows

    schema = estimator._fitted().model.schema
    if all(isinstance(name, str) for name in getattr(X, "columns", [None])):
        check_columns(list(X.columns), len(X.columns), schema)
    predict = partial(method, copy.copy(estimator))
    blank_row = np.full((1, len(schema.columns)), np.nan)
    return map_rows(X, predict, predict(RawTable(1, schema.given_names, blank_row))[:0])


def _boosts(estimator: "TreeEstimator") -> bool:
    return hasattr(estimator, "learning_rate")


def _cut(column: RawColumn, rows: slice) -> RawColumn:
    return type(column)(column[0][rows], *column[1:]) if isinstance(column, tuple) else column[rows]
