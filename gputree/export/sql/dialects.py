"""How each database spells names, constants and the reading of a column."""

import math
from abc import ABC, abstractmethod
from fractions import Fraction

from gputree.model import Column


class Dialect(ABC):
    """What DuckDB and PostgreSQL share. `max_` figures are set safely below a parser's limits."""

    title: str
    double = "DOUBLE PRECISION"
    greatest = "GREATEST"
    fence = ""  # ends a step, so that the planner does not paste its columns into the next
    preamble = ""
    max_nesting = 60
    max_columns = 1600
    column_per_tree = False

    def name(self, name: str) -> str:
        self._check_text(name)
        if not name:
            raise ValueError("SQL cannot refer to a table or column whose name is empty")
        return '"' + name.replace('"', '""') + '"'

    def name_key(self, name: str) -> bytes:
        """Names with the same key are one name to the database."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        self._check_text(text)
        return "'" + text.replace("'", "''") + "'"

    def _check_text(self, text: str) -> None:
        if "\0" in text:
            raise ValueError(f"{text!r} cannot be written in SQL: it holds a NUL character")

    def number(self, value: float) -> str:
        """A constant to compare a double with."""
        if math.isinf(value):
            return f"CAST('{'-' * (value < 0)}Infinity' AS {self.double})"
        return repr(value)

    def result(self, value: float) -> str:
        """A finite constant whose type is double."""
        return self.number(value)

    def label(self, label: object) -> str:
        if isinstance(label, bool | int):
            return str(label).upper()
        return self.result(label) if isinstance(label, float) else self.text(str(label))

    def among(self, name: str, constants: list[str]) -> str:
        return f"{name} IN ({', '.join(constants)})"

    def read(self, source: str, column: Column) -> str:
        """The column as the trees compare it, with NULL for every missing value."""
        level_type = type(column.levels[0]) if column.levels else None
        if column.kind == "datetime":
            return self.seconds(source)
        if column.kind == "boolean" or level_type is bool:
            return self.flag(source)
        if level_type is int:
            return self.whole(source)
        if column.categorical and level_type is not float:
            return self.string(source)
        return self.real(source)

    def real(self, source: str) -> str:
        return f"NULLIF(CAST({source} AS {self.double}), CAST('NaN' AS {self.double}))"

    def whole(self, source: str) -> str:
        """Not cast, since a double cannot tell long ids apart."""
        return f"CASE WHEN {self.real(source)} IS NOT NULL THEN {source} END"

    def flag(self, source: str) -> str:
        return self.real(source)

    def string(self, source: str) -> str:
        return f'CAST({source} AS TEXT) COLLATE "C"'

    @abstractmethod
    def seconds(self, source: str) -> str:
        """Whole seconds plus the fraction, which rounds as `predict` does."""


class DuckDB(Dialect):
    title = "DuckDB"
    double = "DOUBLE"
    max_columns = 1_000_000
    column_per_tree = True  # its planner would hash every tree again for each + above it

    def number(self, value: float) -> str:
        text = super().number(value)
        # Without an exponent it would be a DECIMAL, which becomes a double inexactly.
        return text if math.isinf(value) or "e" in text else f"{text}e0"

    def among(self, name: str, constants: list[str]) -> str:
        if len(constants) < 5:
            return super().among(name, constants)
        # The planner would make a join of each longer IN list.
        return f"list_contains([{', '.join(constants)}], {name})"

    def seconds(self, source: str) -> str:
        micros = f"(epoch_us({source}) % 1000000 + 1000000) % 1000000"
        return f"(epoch_us({source}) - {micros}) // 1000000 + {micros} / 1e6"


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    fence = "OFFSET 0"
    preamble = "-- Run SET jit = off first: compiling so many expressions slows the query down.\n"

    def name_key(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def text(self, text: str) -> str:
        quoted = super().text(text)
        # An E string reads the same under either setting of standard_conforming_strings.
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def result(self, value: float) -> str:
        return f"{value!r}::float8"

    def flag(self, source: str) -> str:
        return self.real(f"CASE WHEN {source}::text <> 'NaN' THEN CAST({source} AS INTEGER) END")

    def seconds(self, source: str) -> str:
        exact = f"EXTRACT(EPOCH FROM {source})"
        return f"floor({exact})::float8 + ({exact} - floor({exact}))::float8"


class SQLite(Dialect):
    title = "SQLite"
    greatest = "MAX"
    fence = "LIMIT -1 OFFSET 0"
    max_nesting = 11  # before 3.46 the parser's stack holds 100 symbols
    max_columns = 2000

    def number(self, value: float) -> str:
        """SQLite can misread a decimal by one bit, but divides integers exactly as IEEE says."""
        if math.isinf(value):
            return "-9e999" if value < 0 else "9e999"
        decimal = Fraction(repr(value))
        if max(abs(decimal.numerator), decimal.denominator) < 2**53:
            if decimal == value:
                return repr(value)
            scale = 10 ** len(repr(value).partition(".")[2])
            if "e" not in repr(value) and max(abs(decimal * scale), scale) < 2**53:
                return f"{decimal * scale}.0 / {scale}"
        mantissa, exponent = math.frexp(value)
        steps, rest = divmod(abs(exponent - 53), 62)
        factors = [f"CAST({int(mantissa * 2**53)} AS REAL)", str(2**rest), *[str(2**62)] * steps]
        return (" * " if exponent > 53 else " / ").join(factors)

    def result(self, value: float) -> str:
        """Many divisions are slow to prepare. 18 digits land close enough to round right."""
        if not 1e-30 < abs(value) < 1e30 and value:
            return f"({self.number(value)})"
        return repr(value) if Fraction(repr(value)) == value else f"{value:.17e}"

    def label(self, label: object) -> str:
        """TRUE would mean a column of that name, if there were one."""
        return super().label(int(label) if isinstance(label, bool) else label)

    def real(self, source: str) -> str:
        return self._if_number(source, "REAL")

    def whole(self, source: str) -> str:
        return self._if_number(source, "NUMERIC")

    def _if_number(self, source: str, kind: str) -> str:
        """A bare CAST would read '' or 'NA' as 0."""
        return f"CASE WHEN {source} = CAST({source} AS NUMERIC) THEN CAST({source} AS {kind}) END"

    def flag(self, source: str) -> str:
        words = "WHEN 'true' THEN 1 WHEN 'false' THEN 0"
        return f"CASE lower({source}) {words} ELSE {self.real(source)} END"

    def string(self, source: str) -> str:
        return f"CAST({source} AS TEXT) COLLATE BINARY"

    def seconds(self, source: str) -> str:
        """SQLite's date functions round to milliseconds, so the fraction is read apart."""
        tail = f"substr({source}, 20)"
        whole = f"strftime('%s', substr({source}, 1, 19) || ltrim({tail}, '.0123456789'))"
        micros = f"round(CAST('0' || {tail} AS REAL) * 1e6)"
        return f"coalesce({self.real(source)}, {whole} + {micros} / 1e6)"


DIALECTS = {"duckdb": DuckDB(), "sqlite": SQLite(), "postgresql": PostgreSQL()}
