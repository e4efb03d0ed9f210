"""Columns of pandas, Polars and Arrow tables, and of Python objects, as raw columns."""

import datetime
import sys
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from gputree.data.columns import MISSING_CODE, Categories, Flags, RawColumn


def is_pandas(value: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def frame_columns(frame: Any) -> tuple[list[Any], list[RawColumn]] | None:
    """The names and columns of a data frame, or None if `frame` is not one."""
    if is_pandas(frame, "DataFrame"):
        return list(frame.columns), [_pandas_column(series) for _, series in frame.items()]
    if not hasattr(frame, "schema"):
        return None
    import narwhals

    frame = narwhals.from_native(frame, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy table: collect it first, or stream it with fit_batches")
    if not isinstance(frame, narwhals.DataFrame):
        return None
    return frame.columns, [_narwhals_column(series) for series in frame.iter_columns()]


def series_column(series: Any) -> tuple[Any, RawColumn] | None:
    """The name and values of a series, or None if `series` is not one."""
    if is_pandas(series, "Series"):
        return series.name, _pandas_column(series)
    library = type(series).__module__.partition(".")[0]
    if library not in ("polars", "pyarrow"):
        return None
    import narwhals

    if library == "pyarrow" and isinstance(series, sys.modules["pyarrow"].Array):
        series = sys.modules["pyarrow"].chunked_array([series])
    series = narwhals.from_native(series, series_only=True)
    return series.name or None, _narwhals_column(series)


def object_column(name: Any, values: np.ndarray) -> RawColumn:
    """Text becomes categories, and numbers, booleans and dates stay what they are."""
    cells = values.tolist()
    blanks = (type(None), *map(type, _pandas_blanks()))
    kinds = {kind for kind in set(map(type, cells)) if not issubclass(kind, blanks)}
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
        numbers = np.array([np.nan if isinstance(cell, blanks) else cell for cell in cells], float)
        flags = kinds & {bool, np.bool_} and not any(_is_plain_number(cell) for cell in cells)
        if flags:
            return Flags(numbers)
        whole = kinds and all(issubclass(kind, int | np.integer) for kind in kinds)
        exact = whole and np.all(np.abs(numbers) < 2.0**63)
        return np.array(cells, np.int64) if exact else numbers
    known = [None if isinstance(cell, blanks) or cell != cell else cell for cell in cells]
    kinds = set(map(type, known)) - {type(None)}
    if all(issubclass(kind, datetime.date) for kind in kinds):
        return np.array([_in_utc(cell) for cell in known], "datetime64[us]")
    if not all(issubclass(kind, str) for kind in kinds):
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeError(
            f"column {name!r} holds {found} values: each argument must be a string throughout "
            "the column, or a number, boolean or date throughout"
        )
    code_of: dict[Any, int] = {None: MISSING_CODE}
    codes = np.array([code_of.setdefault(cell, len(code_of) - 1) for cell in known], np.int32)
    return Categories(codes, [str(level) for level in code_of if level is not None])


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
    levels = [value if isinstance(value, str | Real) else str(value) for value in values]
    if len({isinstance(level, str) for level in levels}) > 1:
        raise TypeError(f"column {name!r} mixes text and numbers among its categories")
    return levels


def _pandas_column(series: Any) -> RawColumn:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = _levels(series.name, dtype.categories.tolist())
        return Categories(series.array.codes.astype(np.int32), levels)
    if dtype.kind in "OUS":
        return _pandas_text(series)
    if isinstance(dtype, np.dtype):
        return series.to_numpy()
    if dtype.kind == "M":
        return pandas.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy()
    if dtype.kind == "m":
        return series.astype("timedelta64[us]").to_numpy()
    if dtype.kind in "iu" and not series.hasnans:
        return series.to_numpy(dtype.numpy_dtype)
    numbers = series.to_numpy(np.float64, na_value=np.nan)
    return Flags(numbers) if dtype.kind == "b" else numbers


def _pandas_text(series: Any) -> RawColumn:
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError):  # cells such as lists, which the next call names
        return object_column(series.name, series.to_numpy(object))
    levels = distinct.tolist()
    if levels and all(isinstance(level, str) for level in levels):
        return Categories(codes.astype(np.int32), levels)
    if getattr(series.dtype, "pyarrow_dtype", None) and "dictionary" in str(series.dtype):
        return Categories(codes.astype(np.int32), _levels(series.name, levels))
    return object_column(series.name, series.to_numpy(object))


def _narwhals_column(series: Any) -> RawColumn:
    import narwhals as nw

    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _narwhals_categories(series)
    if dtype == nw.Boolean:
        return Flags(series.cast(nw.Float64).to_numpy())
    if dtype == nw.Datetime and dtype.time_zone is not None:
        return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    if dtype == nw.Decimal:
        return series.cast(nw.Float64).to_numpy()
    if dtype.is_numeric() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return series.to_numpy()
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    raise TypeError(f"column {series.name!r} has the type {dtype}, which a tree cannot test")


def _narwhals_categories(series: Any) -> Categories:
    import narwhals as nw

    if series.implementation.is_pyarrow():
        encoded = series.to_native().dictionary_encode().unify_dictionaries().combine_chunks()
        codes = encoded.indices.cast("int32").fill_null(MISSING_CODE).to_numpy()
        return Categories(codes, _levels(series.name, encoded.dictionary.to_pylist()))
    text = series.cast(nw.String)
    levels = text.drop_nulls().unique().to_list()
    codes = text.cast(nw.Enum(levels)).to_native().to_physical()
    codes = nw.from_native(codes, series_only=True).cast(nw.Int32).fill_null(MISSING_CODE)
    return Categories(codes.to_numpy(), levels)
