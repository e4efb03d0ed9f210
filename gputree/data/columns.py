"""Columns as the readers of data frames and files hand them over."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputree.model import Level

MISSING_CODE = -1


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
