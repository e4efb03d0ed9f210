"""Columns of pandas, Polars and Arrow tables, and of Python objects, as raw columns."""

import datetime
import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from gputree.data.columns import (
    LARGEST_EXACT_INTEGER,
    MISSING_CODE,
    Categories,
    Flags,
    RawColumn,
    time_levels,
    warn_of_lost_digits,
)

DATES = datetime.date | np.datetime64
DURATIONS = datetime.timedelta | np.timedelta64


def is_pandas(value: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def frame_columns(frame: Any) -> tuple[list[Any], list[RawColumn]] | None:
    """The names and columns of a data frame, or None if `frame` is not one."""
    if is_pandas(frame, "DataFrame"):
        return list(frame.columns), [_pandas_column(*item) for item in frame.items()]
    if not hasattr(frame, "schema"):
        return None
    import narwhals

    if _is_arrow(frame, "RecordBatch"):
        frame = sys.modules["pyarrow"].Table.from_batches([frame])
    frame = narwhals.from_native(frame, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy table: collect it first, or stream it with fit_batches")
    if not isinstance(frame, narwhals.DataFrame):
        return None
    return frame.columns, [_narwhals_column(each.name, each) for each in frame.iter_columns()]


def series_column(series: Any, what: str) -> tuple[Any, RawColumn] | None:
    """The name and values of a series, or None if `series` is not one."""
    library = type(series).__module__.partition(".")[0]
    if library == "pandas" and getattr(series, "ndim", None) == 1:  # an index or an array too
        series = sys.modules["pandas"].Series(series, copy=False)
    if is_pandas(series, "Series"):
        return series.name, _pandas_column(what, series)
    if library not in ("polars", "pyarrow"):
        return None
    import narwhals

    if _is_arrow(series, "Array"):
        series = sys.modules["pyarrow"].chunked_array([series])
    series = narwhals.from_native(series, allow_series=True, pass_through=True)
    if not isinstance(series, narwhals.Series):
        return None
    return series.name or None, _narwhals_column(what, series)


def object_column(name: Any, values: np.ndarray) -> RawColumn:
    """Text becomes categories, and numbers, booleans, dates and durations stay what they are."""
    cells = values.tolist()
    blanks = (type(None), *map(type, _pandas_blanks()))
    kinds = {kind for kind in set(map(type, cells)) if not issubclass(kind, blanks)}
    numeric = all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds)
    if numeric and np.timedelta64 not in kinds:  # which NumPy counts among the integers
        numbers = np.array([np.nan if isinstance(cell, blanks) else cell for cell in cells], float)
        flags = kinds & {bool, np.bool_} and not any(_is_plain_number(cell) for cell in cells)
        if flags:
            return Flags(numbers)
        if kinds and all(issubclass(kind, Integral) for kind in kinds):
            if np.all(np.abs(numbers) < 2.0**63):
                return np.array(cells, np.int64)
            warn_of_lost_digits(name, values[numbers == numbers])
        return numbers
    known = [None if isinstance(cell, blanks) or cell != cell else cell for cell in cells]
    kinds = set(map(type, known)) - {type(None)}
    if all(issubclass(kind, DATES) for kind in kinds):
        return np.array([_in_utc(cell) for cell in known], "datetime64[us]")
    if all(issubclass(kind, DURATIONS) for kind in kinds):
        return np.array(known, "timedelta64[us]")
    if not all(issubclass(kind, str) for kind in kinds):
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        if len(kinds) == 1:
            raise TypeError(
                f"column {name!r} holds {found} values: convert them to text, numbers or dates"
            )
        raise TypeError(
            f"column {name!r} holds {found} values: each argument must be a string throughout "
            "the column, or a number, boolean or date throughout"
        )
    code_of: dict[Any, int] = {None: MISSING_CODE}
    codes = np.array([code_of.setdefault(cell, len(code_of) - 1) for cell in known], np.int32)
    return Categories(codes, [str(level) for level in code_of if level is not None])


def _is_arrow(value: Any, kind: str) -> bool:
    pyarrow = sys.modules.get("pyarrow")
    return pyarrow is not None and isinstance(value, getattr(pyarrow, kind))


def _is_plain_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool) and cell == cell


def _pandas_blanks() -> tuple[Any, ...]:
    pandas = sys.modules.get("pandas")
    return () if pandas is None else (pandas.NA, pandas.NaT)


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)


def _levels(name: Any, values: list[Any]) -> list[Any]:
    """Levels that are neither text nor numbers, such as intervals, go by their text."""
    if values and isinstance(values[0], DATES | DURATIONS):
        times = object_column(name, np.fromiter(values, object))
        if isinstance(times, np.ndarray):
            return time_levels(times)
    levels = [value if isinstance(value, str | Real) else str(value) for value in values]
    if len({isinstance(level, str) for level in levels}) > 1:
        raise TypeError(f"column {name!r} mixes text and numbers among its categories")
    return levels


def _pandas_column(name: Any, series: Any) -> RawColumn:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = _levels(name, dtype.categories.tolist())
        return Categories(series.array.codes.astype(np.int32), levels)
    if isinstance(dtype, pandas.SparseDtype):
        return _pandas_column(name, series.sparse.to_dense())
    if isinstance(dtype, pandas.PeriodDtype):
        return series.dt.to_timestamp().to_numpy()
    if dtype.kind in "OUS":
        return _pandas_text(name, series)
    if isinstance(dtype, np.dtype):
        return series.to_numpy()
    if dtype.kind == "M":
        return pandas.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy()
    if dtype.kind == "m":
        return series.astype("timedelta64[us]").to_numpy()
    if dtype.kind in "iu":
        if not series.hasnans:
            return series.to_numpy(dtype.numpy_dtype)
        if dtype.itemsize > 4:
            warn_of_lost_digits(name, series.to_numpy(dtype.numpy_dtype, na_value=0))
    numbers = series.to_numpy(np.float64, na_value=np.nan)
    return Flags(numbers) if dtype.kind == "b" else numbers


def _pandas_text(name: Any, series: Any) -> RawColumn:
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError):  # cells such as lists, which the next call names
        return object_column(name, series.to_numpy(object))
    levels = distinct.tolist()
    if levels and all(isinstance(level, str) for level in levels):
        return Categories(codes.astype(np.int32), levels)
    if getattr(series.dtype, "pyarrow_dtype", None) and "dictionary" in str(series.dtype):
        return Categories(codes.astype(np.int32), _levels(name, levels))
    return object_column(name, series.to_numpy(object))


def _narwhals_column(name: str, series: Any) -> RawColumn:
    import narwhals as nw

    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _narwhals_categories(name, series)
    if dtype == nw.Boolean:
        return Flags(series.cast(nw.Float64).to_numpy())
    if dtype == nw.Datetime and dtype.time_zone is not None:
        return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    if dtype in (nw.Int128, nw.UInt128) or (dtype in (nw.Int64, nw.UInt64) and series.null_count()):
        if max(series.max() or 0, -(series.min() or 0)) > LARGEST_EXACT_INTEGER:
            return object_column(name, np.fromiter(series.to_list(), object))
        return series.cast(nw.Float64).to_numpy()
    if dtype == nw.Decimal:
        return series.cast(nw.Float64).to_numpy()
    if dtype.is_numeric() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return series.to_numpy()
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if dtype in (nw.Object, nw.Unknown):
        return object_column(name, np.fromiter(series.to_list(), object))
    raise TypeError(f"column {name!r} has the type {dtype}, which a tree cannot test")


def _narwhals_categories(name: str, series: Any) -> Categories:
    import narwhals as nw

    if series.implementation.is_pyarrow():
        encoded = series.to_native().dictionary_encode()
        if any(chunk.dictionary.null_count for chunk in encoded.chunks):  # null is not a level
            encoded = encoded.cast(encoded.type.value_type).dictionary_encode()
        encoded = encoded.unify_dictionaries().combine_chunks()
        codes = encoded.indices.cast("int32").fill_null(MISSING_CODE).to_numpy()
        return Categories(codes, _levels(name, encoded.dictionary.to_pylist()))
    text = series.cast(nw.String)
    levels = text.drop_nulls().unique().to_list()
    codes = text.cast(nw.Enum(levels)).to_native().to_physical()
    codes = nw.from_native(codes, series_only=True).cast(nw.Int32).fill_null(MISSING_CODE)
    return Categories(codes.to_numpy(), levels)
