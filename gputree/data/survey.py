"""From the columns met in training to the schema. Surveys of a table's parts can be merged."""

import warnings
from collections import Counter
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gputree.data.columns import (
    MISSING_CODE,
    Categories,
    Flags,
    RawColumn,
    time_levels,
    warn_of_lost_digits,
)
from gputree.data.placement import to_host
from gputree.data.raw import RawTable
from gputree.model import Column, Level, Schema
from gputree.model.schema import Kind

SMALL_CODES = 1 << 14


class ColumnSurvey(NamedTuple):
    name: str
    kind: Kind
    level_weights: Counter[Level]


def survey_columns(
    raw: RawTable, categorical_features: Any, weight: np.ndarray | None
) -> list[ColumnSurvey]:
    """`weight` is on the host, and a level that only rows of weight 0 hold is not met."""
    forced = _chosen_columns(raw, categorical_features)
    surveys = []
    for index, name in enumerate(raw.names):
        column = raw.column(index)
        if index in forced or isinstance(column, Categories):
            codes, levels = as_categories(column)
            weights = np.bincount(codes + 1, weight, len(levels) + 1)[1:]
            met: Counter[Level] = Counter()
            for code in np.flatnonzero(weights).tolist():
                met[levels[code]] += weights[code]
            surveys.append(ColumnSurvey(name, "categorical", met))
        else:
            if not isinstance(column, Flags) and column.dtype.kind in "iu" and column.itemsize > 4:
                warn_of_lost_digits(name, column)
            surveys.append(
                ColumnSurvey(name, "numeric" if raw.is_matrix else kind_of(column), Counter())
            )
    return surveys


def schema_from(surveys: Iterable[ColumnSurvey], named: bool, max_levels: int) -> Schema:
    return Schema(tuple(_column(survey, max_levels) for survey in surveys), named)


def kind_of(column: RawColumn) -> Kind:
    if isinstance(column, Categories):
        return "categorical"
    if isinstance(column, Flags) or column.dtype.kind == "b":
        return "boolean"
    return "datetime" if column.dtype.kind == "M" else "numeric"


def as_numbers(column: RawColumn) -> np.ndarray:
    """Times become seconds. Categories give their codes, which mean nothing outside the column."""
    if isinstance(column, tuple):
        return column[0]
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    if column.dtype.kind != "M":
        return column
    whole = column.astype("datetime64[s]")  # apart from the fraction, so the unit cannot matter
    return whole.astype(np.int64) + (column - whole) / np.timedelta64(1, "s")


def as_categories(column: RawColumn) -> Categories:
    if isinstance(column, Categories):
        return column
    values = to_host(column.values if isinstance(column, Flags) else column)
    if kind_of(column) == "numeric" and (small := _as_small_codes(values)) is not None:
        return small
    known = values == values
    distinct, inverse = np.unique(values[known], return_inverse=True)
    codes = np.full(len(values), MISSING_CODE, np.int32)
    codes[known] = inverse
    if isinstance(column, Flags):
        distinct = distinct.astype(bool)
    return Categories(
        codes, time_levels(distinct) if values.dtype.kind in "Mm" else distinct.tolist()
    )


def _as_small_codes(values: np.ndarray) -> Categories | None:
    """Small whole numbers are their own codes, which spares sorting them."""
    if values.dtype.kind not in "fiu" or not len(values):
        return None
    values = np.ascontiguousarray(values)
    highest = np.fmax.reduce(values)
    if not 0 <= np.fmin.reduce(values) <= highest < SMALL_CODES:
        return None
    whole = np.fmax(values, MISSING_CODE) if values.dtype.kind == "f" else values
    codes = whole.astype(np.int32)
    return Categories(codes, list(range(int(highest) + 1))) if (codes == whole).all() else None


def _column(survey: ColumnSurvey, max_levels: int) -> Column:
    name, kind, weights = survey
    levels: list[Any] = sorted(weights)
    pooled = len(levels) > max_levels
    if pooled:
        warnings.warn(
            f"column {name!r} has {len(levels):,} categories: the {max_levels - 1:,} heaviest are "
            "kept and the rest are treated as one. Leave it out if it is an identifier",
            stacklevel=2,
        )
        # Rounded, so that the order in which the weights were added cannot decide.
        levels = sorted(
            sorted(levels, key=lambda level: -np.float32(weights[level]))[: max_levels - 1]
        )
    if any(isinstance(level, float) for level in levels):
        whole = all(float(level).is_integer() and abs(level) < 2**63 for level in levels)
        levels = list(map(int if whole else float, levels))
    return Column(name, kind, tuple(levels), pooled)


def _chosen_columns(raw: RawTable, chosen: Any) -> set[int]:
    """`categorical_features` as positions: it lists names or positions, or is a boolean mask."""
    if chosen is None or (isinstance(chosen, str) and chosen == "from_dtype"):
        return set()
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        raise ValueError(f"categorical_features must be a list, not {chosen!r}")
    entries = list(chosen)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != raw.n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(entries)}, but X has "
                f"{raw.n_features} columns"
            )
        return set(np.flatnonzero(entries).tolist())
    position: dict[Any, int] = {name: index for index, name in enumerate(raw.given_names or ())}
    position |= {index: index for index in range(raw.n_features)}
    for entry in entries:
        if not isinstance(entry, str | Integral) or entry not in position:
            raise ValueError(f"categorical_features lists {entry!r}, which is not a column of X")
    return {position[entry] for entry in entries}
