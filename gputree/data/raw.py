"""Whatever a user passes as X, as a matrix or as columns."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from gputree.backends.arrays import Array
from gputree.data.columns import NamedColumns, RawColumn, column_length
from gputree.data.frames import frame_columns, object_column
from gputree.data.placement import from_dlpack, gpu_of
from gputree.model import Schema

MAX_ROWS = 2**31 - 1  # row numbers are 32-bit


class RawTable(NamedTuple):
    n_rows: int
    given_names: list[str] | None
    cells: Array | list[RawColumn]  # a NumPy or CuPy matrix of numbers, or its columns

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.cells, list)

    @property
    def n_features(self) -> int:
        return len(self.cells) if isinstance(self.cells, list) else self.cells.shape[1]

    @property
    def names(self) -> list[str]:
        return self.given_names or [f"x{index}" for index in range(self.n_features)]

    @property
    def gpu(self) -> int | None:
        return gpu_of(self.cells)

    def column(self, index: int) -> RawColumn:
        return self.cells[index] if isinstance(self.cells, list) else self.cells[:, index]


def read_table(X: Any, allow_empty: bool = False) -> RawTable:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        table = RawTable(len(X), None, X)
    elif isinstance(X, RawTable):
        table = X
    elif isinstance(X, NamedColumns):
        table = _from_columns(list(X.columns), list(X.columns.values()))
    elif (frame := frame_columns(X)) is not None:
        table = _from_columns(*frame)
    else:
        table = _from_array(X, allow_empty)
    if not table.n_features:
        raise ValueError("X has no columns")
    if not table.n_rows and not allow_empty:
        raise ValueError("X has no rows")
    if table.n_rows > MAX_ROWS:
        raise ValueError(
            f"X has over {MAX_ROWS:,} rows: pass it in parts, with fit_batches or Dask"
        )
    return table


def check_columns(names: list[str] | None, n_features: int, schema: Schema) -> None:
    """Columns must be those of training, in the same order, as far as names can tell."""
    if n_features != len(schema.columns):
        raise ValueError(f"X has {n_features} columns, but training had {len(schema.columns)}")
    for given, trained in zip(names or (), schema.given_names or (), strict=False):
        if given != trained:
            raise ValueError(f"X has the column {given!r} where training had {trained!r}")


def _from_columns(names: Sequence[Any], columns: list[RawColumn]) -> RawTable:
    named = [isinstance(name, str) for name in names]
    if any(named) and not all(named):
        raise TypeError("X mixes text and other column names: make them all strings")
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")
    lengths = {column_length(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(f"the columns of X differ in length: {min(lengths)} to {max(lengths)}")
    for name, column in zip(names, columns, strict=True):
        if isinstance(column, np.ndarray) and column.dtype.kind not in "fiubMm":
            raise TypeError(
                f"column {name!r} has the type {column.dtype}, which a tree cannot test"
            )
    return RawTable(max(lengths, default=0), list(map(str, names)) if all(named) else None, columns)


def _from_array(X: Any, allow_empty: bool) -> RawTable:
    if issparse(X):
        raise TypeError("sparse input is not supported: pass a dense array, such as X.toarray()")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    X = from_dlpack(X)
    if gpu_of(X) is not None:
        if X.ndim != 2 or X.dtype.kind not in "fiub":
            raise ValueError(f"X must be a 2D array of real numbers, not {X.ndim}D of {X.dtype}")
        return RawTable(len(X), None, X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # or the numbers beside the text would become text too
    X = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=int(not allow_empty))
    if X.dtype.kind in "fiub":
        return RawTable(len(X), None, X)
    if X.dtype.kind in "Mm":
        return RawTable(len(X), None, list(X.T))
    return RawTable(len(X), None, [object_column(f"x{j}", cells) for j, cells in enumerate(X.T)])
