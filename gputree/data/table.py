"""A table under a schema: every cell a float, handed out in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gputree.backends.arrays import HOST, Array, Arrays
from gputree.data.columns import Categories, RawColumn, is_blank
from gputree.data.placement import library_of, place, to_host
from gputree.data.raw import RawTable
from gputree.data.survey import as_categories, as_numbers, kind_of
from gputree.model import Column, Schema

HOST_BLOCK_CELLS = 1 << 21
DEVICE_BLOCK_CELLS = 1 << 26
# A block that needs no copy only has to be short enough for Ctrl-C to be heard.
IN_PLACE_BLOCK_CELLS = 1 << 25
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


@dataclass(frozen=True)
class Table:
    schema: Schema
    cells: Array | list[Array]  # a NumPy or CuPy matrix, or its columns; never written to
    selection: np.ndarray | None = None  # the rows of `cells` that the table consists of

    @classmethod
    def encode(cls, raw: RawTable, schema: Schema) -> "Table":
        if raw.is_matrix and not schema.has_categories:
            return cls(schema, raw.cells)
        if not raw.is_matrix:
            for index, column in enumerate(schema.columns):
                _check_dates(raw.column(index), column)
        return cls(schema, [_numbers(raw.column(j), c) for j, c in enumerate(schema.columns)])

    @property
    def n_rows(self) -> int:
        if self.selection is not None:
            return len(self.selection)
        return len(self.cells[0] if isinstance(self.cells, list) else self.cells)

    @property
    def n_features(self) -> int:
        return len(self.schema.columns)

    def take(self, rows: np.ndarray) -> "Table":
        """These rows; nothing is copied until it is read."""
        return replace(self, selection=rows if self.selection is None else self.selection[rows])

    def column(self, arrays: Arrays, feature: int) -> Array:
        """One feature as float32 or float64, possibly strided."""
        cells = self.cells[feature] if isinstance(self.cells, list) else self.cells[:, feature]
        return place(arrays, _as_floats(self._rows(cells, slice(None))))

    def block(self, arrays: Arrays = HOST, rows: slice = slice(None)) -> Array:
        """Some rows as a float32 or float64 matrix with any strides."""
        if not isinstance(self.cells, list):
            cells = _as_floats(self._rows(self.cells, rows))
            return place(arrays, cells)
        columns = [self._rows(column, rows) for column in self.cells]
        dtype = np.result_type(*{_float_type(column.dtype) for column in columns})
        if arrays.native is np:
            return arrays.put(np.array([to_host(column) for column in columns], dtype)).T
        placed = [arrays.put(_as_floats(column)) for column in columns]
        return arrays.xp.stack(placed if dtype == np.float32 else list(map(arrays.widen, placed))).T

    def blocks(self, arrays: Arrays) -> Iterator[tuple[slice, Array]]:
        n_rows, step = self.n_rows, max(1, self._block_cells(arrays) // self.n_features)
        for first in range(0, n_rows, step):
            rows = slice(first, min(first + step, n_rows))
            yield rows, self.block(arrays, rows)

    def _block_cells(self, arrays: Arrays) -> int:
        in_place = (
            self.selection is None
            and not isinstance(self.cells, list)
            and self.cells.dtype in _FLOATS
            and library_of(self.cells) is arrays.native
        )
        if arrays.native is np:
            return IN_PLACE_BLOCK_CELLS if in_place else HOST_BLOCK_CELLS
        return DEVICE_BLOCK_CELLS << 3 if in_place else DEVICE_BLOCK_CELLS

    def _rows(self, cells: Array, rows: slice) -> Array:
        if self.selection is None:
            return cells[rows]
        chosen = library_of(cells).asarray(self.selection[rows])
        # `take` is the faster, but first copies an array that is not contiguous.
        return cells.take(chosen, axis=0) if cells.flags.c_contiguous else cells[chosen]


def _float_type(dtype: np.dtype) -> np.dtype:
    """The narrower float type that holds every value, as far as one does."""
    return _FLOATS[not np.can_cast(dtype, np.float32)]


def _as_floats(cells: Array) -> Array:
    usable = cells.dtype in _FLOATS and getattr(cells.flags, "aligned", True)
    return cells if usable else cells.astype(_float_type(cells.dtype))


def _numbers(raw: RawColumn, column: Column) -> Array:
    if column.categorical:
        return _codes(as_categories(raw), column)
    if isinstance(raw, Categories):
        text = [level for level in raw.levels if isinstance(level, str)]
        if text and (raw.codes >= 0).any():
            raise ValueError(
                f"column {column.name!r} was {column.kind} in training, but now holds text such "
                f"as {raw.levels[raw.codes.max()]!r}"
            )
        return np.array([*([] if text else raw.levels), np.nan], np.float64)[raw.codes]
    return as_numbers(raw)


def _check_dates(raw: RawColumn, column: Column) -> None:
    """Dates and numbers cannot stand for each other: nothing tells the numbers' unit."""
    kinds = kind_of(raw), column.kind
    if kinds.count("datetime") == 1 and "categorical" not in kinds and not is_blank(raw):
        found = "dates" if kinds[0] == "datetime" else "numbers"
        raise ValueError(
            f"column {column.name!r} was {column.kind} in training, but now holds {found}"
        )


def _codes(given: Categories, column: Column) -> np.ndarray:
    if column.levels and (given.codes >= 0).any():
        example = given.levels[given.codes.max()]
        if isinstance(example, str) != isinstance(column.levels[0], str):
            raise ValueError(
                f"column {column.name!r} had categories such as {column.levels[0]!r} in training, "
                f"but now holds {example!r}"
            )
    code_of, other = column.code_of, len(column.levels)
    lookup = [code_of.get(level, other) for level in given.levels]
    return np.array([*lookup, np.nan], np.float32).take(given.codes)
