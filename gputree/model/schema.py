"""The columns a model reads, and how their values become numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Level = str | int | float | bool
Kind = Literal["numeric", "boolean", "datetime", "categorical"]


@dataclass(frozen=True)
class Column:
    """One feature.

    Trees see every value as a float64, with NaN for missing. A boolean is 0 or 1, and a date or
    time is seconds since 1970-01-01 UTC. A category is its position in `levels`, which are sorted
    and of one type; any other category has the code `len(levels)`.
    """

    name: str
    kind: Kind = "numeric"
    levels: tuple[Level, ...] = ()
    pooled: bool = False  # training met more levels than it kept, and treated the rest as one

    @property
    def categorical(self) -> bool:
        return self.kind == "categorical"

    @cached_property
    def code_of(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool  # False when the table had no names and x0, x1, ... stand in

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def given_names(self) -> list[str] | None:
        return self.names if self.named else None

    @cached_property
    def has_categories(self) -> bool:
        return any(column.categorical for column in self.columns)
