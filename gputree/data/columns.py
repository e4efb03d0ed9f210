"""Columns as the readers of data frames and files hand them over."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputree.data.placement import to_host
from gputree.model import Level

MISSING_CODE = -1
LARGEST_EXACT_INTEGER = 2**53


class Categories(NamedTuple):
    codes: Any  # int32 positions in `levels`, or MISSING_CODE
    levels: list[Level]  # in any order


class Flags(NamedTuple):
    """A boolean column with missing cells."""

    values: np.ndarray  # 0, 1 or NaN


RawColumn = np.ndarray | Categories | Flags  # an array holds numbers, booleans or datetime64


@dataclass
class NamedColumns:
    """A table that needs no data frame library."""

    columns: dict[str, RawColumn]

    @property
    def shape(self) -> tuple[int, int]:
        lengths = [column_length(column) for column in self.columns.values()]
        return max(lengths, default=0), len(lengths)

    def __len__(self) -> int:
        return self.shape[0]


def column_length(column: RawColumn) -> int:
    return len(column[0] if isinstance(column, tuple) else column)


def is_blank(column: RawColumn) -> bool:
    """Whether no cell has a value, in which case the column's type says nothing."""
    if isinstance(column, Categories):
        return not (column.codes[:1] >= 0).any() and not (column.codes >= 0).any()
    values = column.values if isinstance(column, Flags) else column
    return not (values[:1] == values[:1]).any() and not (values == values).any()


def time_levels(times: np.ndarray) -> list[Level]:
    """As categories, dates go by their text and durations by their seconds, whatever the unit."""
    if times.dtype.kind == "M":
        return np.datetime_as_string(times, "auto").tolist()
    return (times / np.timedelta64(1, "s")).tolist()


def warn_of_lost_digits(name: Any, integers: np.ndarray) -> None:
    if integers.size and max(int(integers.max()), -int(integers.min())) > LARGEST_EXACT_INTEGER:
        distinct = np.unique(to_host(integers)).astype(np.float64)
        if (distinct[1:] == distinct[:-1]).any():
            warnings.warn(
                f"column {name!r} holds integers too large for float64 to tell apart, so no split "
                "can separate them. Subtract an offset, or convert the column to text",
                stacklevel=2,
            )
