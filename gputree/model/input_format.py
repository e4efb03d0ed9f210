"""How the command read a model's training file, so that later files and SQL are read alike."""

import math
from dataclasses import dataclass, fields
from typing import Any

from gputree.model.schema import Column, Level

SPACES = " \t\r\n\0\u00a0\u202f\u3000"  # trimmed from both ends of every text cell
ISO = "ISO"  # the date format of year first, with any time and zone


@dataclass(frozen=True)
class CellFormat:
    """How one column's cells became values."""

    # False if a cell of training needed more than a cast: a missing word, spaces around a
    # category, or anything below. A database then holds the column as text.
    plain: bool = True
    decimal: str | None = None  # "." or ","; the other one, spaces and ' group digits
    unit: str | None = None  # dropped from numbers, as "$" or "kg"
    accounting: bool = False  # a dash with the unit or with spaces, as in "$-", is 0
    clock: bool = False  # the numbers are times such as 18:30:00, in seconds
    date_format: str | None = None  # ISO, or strptime codes that a time of day may follow
    first_year: int | None = None  # two-digit years lie in the 100 years from this one
    spellings: tuple[tuple[str, Level], ...] = ()  # trimmed texts that stood for another level

    def describe(self, column: Column) -> str:
        """As in "numbers, with decimal commas, in kg"."""
        n_levels = len(column.levels)
        words = {
            "numeric": "times, in seconds" if self.clock else "numbers",
            "boolean": "true or false",
            "datetime": "dates",
            "categorical": "1 category" if n_levels == 1 else f"{n_levels:,} categories",
        }
        return words.get(column.kind, column.kind) + self.details()

    def details(self) -> str:
        details = [
            self.decimal == "," and "with decimal commas",
            self.unit and f"in {self.unit}",
            self.date_format not in (None, ISO) and f"as {self.date_format}",
            self.first_year and f"in the years {self.first_year} to {self.first_year + 99}",
        ]
        return "".join(f", {detail}" for detail in details if detail)


@dataclass(frozen=True)
class InputFormat:
    """A text cell is trimmed of SPACES. It is missing if it is then empty or one of
    `missing_words`, and otherwise follows its column's format."""

    columns: tuple[CellFormat, ...]  # one for each of the schema's columns
    target: CellFormat = CellFormat()
    missing_words: tuple[str, ...] = ()
    missing_numbers: tuple[float, ...] = ()  # stand-ins such as -999, in every numeric column
    left_out: tuple[tuple[str, str], ...] = ()  # the name of each unused column, and why
    # What the training file was like. A later file follows these only where it leaves doubt.
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: tuple[str, ...] = ()  # the column names, if the file did not hold them
    footer: tuple[str, ...] = ()  # the words that began the rows skipped at its end


def as_json(record: InputFormat | CellFormat) -> dict[str, Any]:
    """The fields that differ from their defaults."""

    def plain(value: Any) -> Any:
        if isinstance(value, CellFormat):
            return as_json(value)
        return list(map(plain, value)) if isinstance(value, tuple) else value

    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: plain(value) for field, value in values if value != field.default}


def from_json(document: Any, columns: tuple[Column, ...]) -> InputFormat:
    """Raises ValueError unless `document` is a format for these columns."""
    found = InputFormat(**_checked(document, _INPUT_FIELDS))
    if len(found.columns) != len(columns):
        raise ValueError("its input format does not have one entry for each column")
    for cells, column in zip(found.columns, columns, strict=True):
        if cells.spellings and not column.categorical:
            raise ValueError(f"column {column.name!r} has spellings but no categories")
    return found


# A field's shape is a type, a set of values, [the shape of each item] or (the shapes of a pair).
_CELL_FIELDS = {
    "plain": bool,
    "decimal": {".", ","},
    "unit": str,
    "accounting": bool,
    "clock": bool,
    "date_format": str,
    "first_year": range(1000, 9900),
    "spellings": [(str, Level)],
}
_INPUT_FIELDS = {
    "columns": [CellFormat],
    "target": CellFormat,
    "missing_words": [str],
    "missing_numbers": [float],
    "left_out": [(str, str)],
    "separator": str,
    "encoding": str,
    "sheet": str,
    "header": [str],
    "footer": [str],
}


def _checked(document: Any, shapes: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(document, dict) or not set(document) <= set(shapes):
        raise ValueError("its input format has an unknown field")
    return {name: _value(name, value, shapes[name]) for name, value in document.items()}


def _value(name: str, value: Any, shape: Any) -> Any:
    if shape is CellFormat:
        return CellFormat(**_checked(value, _CELL_FIELDS))
    if isinstance(shape, list | tuple):
        if isinstance(value, list) and (isinstance(shape, list) or len(value) == len(shape)):
            return tuple(_value(name, item, shape[i % len(shape)]) for i, item in enumerate(value))
    elif isinstance(shape, set | range):
        if type(value) in (str, int) and value in shape:
            return value
    elif isinstance(value, shape) and (not isinstance(value, float) or math.isfinite(value)):
        return value
    raise ValueError(f"its input format has {str(value)[:40]!r} in {name!r}")
