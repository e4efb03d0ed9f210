"""A file's cells, checked and typed, handed over whole or in batches."""

import shlex
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

from gputree.cli.files import levels, numbers
from gputree.cli.files.database import cause, open_database
from gputree.cli.files.delimited import DelimitedFile
from gputree.cli.files.format import FileFormat
from gputree.cli.files.parquet import ParquetFiles
from gputree.cli.files.readings import KIND_WORDS, choose_readings, value_sql
from gputree.cli.files.source import SPACES, Source
from gputree.cli.terminal import listed
from gputree.data.columns import MISSING_CODE, Categories, Flags, RawColumn
from gputree.model import Level
from gputree.model.schema import Kind

LISTED_VALUES = 10_000  # of a text column, so many of the most frequent values are examined
_BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class Request:
    """A column to read."""

    position: int
    kind: Kind | None = None  # None: whatever its cells suggest
    levels: Sequence[Level] | None = None  # those of a trained model
    verbatim: bool = False  # the text as it is, with no missing words


@contextmanager
def open_source(path: Path, form: FileFormat, memory_limit: int | None = None) -> Iterator[Source]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if not path.is_dir() and not path.is_file():
        raise ValueError(f"{path} is a pipe or a device: save its contents to a file first")
    magic = b"PAR1"
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or a zip archive: save the table as CSV or Parquet")
    try:
        with open_database(memory_limit and memory_limit // 3) as database:
            if magic == b"PAR1":
                yield ParquetFiles(path, form, database)
            else:
                yield DelimitedFile(path, form, database, gzipped=magic[:2] == b"\x1f\x8b")
    except duckdb.OutOfMemoryException:
        advice = "a higher --memory-limit" if memory_limit else "--memory-limit"
        raise MemoryError(f"reading {path} needs more memory: give {advice}") from None
    except duckdb.IOException as error:
        raise OSError(f"cannot read {path}: {cause(error)}") from None


class Table:
    """The requested columns, as v0, v1, ... of the database's table `cells`."""

    def __init__(self, source: Source, requests: list[Request], merge_spellings: bool = False):
        self.source, self.requests, self._database = source, requests, source.database
        self.names = [source.names[request.position] for request in requests]
        wanted = [(request.position, request.kind) for request in requests]
        samples = {position: Counter(source.head(position)) for position, _ in wanted}
        self.readings = choose_readings(source, wanted, samples)
        self._load()

        self.texts = {
            column: self._frequent_texts(column)
            for column, reading in enumerate(self.readings)
            if reading.kind == "categorical" and not requests[column].verbatim
        }
        # The first rows may have been empty, or words, in a column that turns out to be numbers.
        samples |= {requests[column].position: texts for column, texts in self.texts.items()}
        again = choose_readings(source, [wanted[column] for column in self.texts], samples)
        if any(reading.kind != "categorical" for reading in again):
            self.readings = choose_readings(source, wanted, samples)
            self._load()
        self._check_last_row()
        self._check_strays()
        self._level_of = {
            column: self._levels(column, merge_spellings)
            for column in self.texts
            if self.readings[column].kind == "categorical"
        }
        self._warn_of_doubts(samples)

    def is_missing(self, column: int) -> str:
        """SQL for `where`."""
        kind = self.readings[column].kind
        if kind == "categorical":
            return self.source.is_missing(f"v{column}")
        return f"isinf(v{column})" if kind == "datetime" else f"isnan(v{column})"

    def count(self, where: str) -> int:
        return self._database.rows(f"SELECT count(*) FROM cells WHERE {where}")[0][0]

    def first_row(self, where: str) -> int:
        """Counted from 1, without the header and empty rows."""
        return self._database.rows(f"SELECT min(rowid) + 1 FROM cells WHERE {where}")[0][0]

    def distinct(self, column: int, at_most: int) -> list[float]:
        """Some of the values of a numeric column."""
        values = f"SELECT DISTINCT v{column} FROM cells WHERE NOT isnan(v{column})"
        return [value for (value,) in self._database.rows(f"{values} LIMIT {at_most}")]

    def n_missing(self, column: int) -> int:
        if column not in self._level_of:
            return self._n_missing[column] or 0
        level_of = self._level_of[column]
        return sum(n for text, n in self.texts[column].items() if level_of(text) is None)

    def n_levels(self, column: int) -> int:
        """Among the `LISTED_VALUES` most frequent texts."""
        return len(set(map(self._level_of[column], self.texts[column])) - {None})

    def fetch(self, where: str = "true") -> list[RawColumn]:
        return [self._fetch(column, where) for column in range(len(self.requests))]

    def batches(self, where: str = "true") -> Iterator[list[RawColumn]]:
        n_rows = max(_BATCH_CELLS // len(self.requests), 1)
        for start in range(0, self.n_rows, n_rows):
            yield self.fetch(f"rowid >= {start} AND rowid < {start + n_rows} AND {where}")

    def _load(self) -> None:
        values = [
            f"{value_sql(self.source, reading)} AS v{column}"
            for column, reading in enumerate(self.readings)
        ]
        values.append(f"{self.source.total_sql()} AS total, filled")
        self.source.query(
            f"CREATE OR REPLACE TABLE cells AS SELECT {', '.join(values)} FROM source"
        )
        if self.count("NOT filled"):  # rare, and a filter would slow the scan of every file
            self._database.rows("CREATE OR REPLACE TABLE cells AS FROM cells WHERE filled")
        columns = [i for i, reading in enumerate(self.readings) if reading.kind != "categorical"]
        counts = [f"count(v{i}), count_if({self.is_missing(i)})" for i in columns]
        ((self.n_rows, *found),) = self._database.rows(
            f"SELECT {', '.join(['count(*)', *counts])} FROM cells"
        )
        self._n_readable = dict(zip(columns, found[::2], strict=True))
        self._n_missing = dict(zip(columns, found[1::2], strict=True))

    def _frequent_texts(self, column: int) -> Counter[str]:
        missing = self.is_missing(column)
        rows = self._database.rows(
            f"""FROM (SELECT v{column}, count(*) AS n FROM cells GROUP BY 1)
                ORDER BY {missing} DESC, n DESC, v{column} LIMIT {LISTED_VALUES}"""
        )
        return Counter(dict(rows))

    def _check_last_row(self) -> None:
        totals = self._database.rows("SELECT rowid, total FROM cells WHERE total NOT NULL LIMIT 2")
        if [row for row, _ in totals] == [self.n_rows - 1]:
            raise ValueError(
                f"the last row of {self.source.path} says {totals[0][1]!r}: give --skip-footer 1 "
                "if it holds totals, or --skip-footer 0 if it is data"
            )

    def _check_strays(self) -> None:
        """No cell is dropped, or turns its column into categories, because it cannot be read."""
        faulty = [column for column, count in self._n_readable.items() if count < self.n_rows]
        if not faulty:
            return
        column, reading = faulty[0], self.readings[faulty[0]]
        row = self.first_row(f"v{column} IS NULL")
        ((text,),) = self.source.query(
            f"SELECT c{reading.position} FROM source WHERE filled LIMIT 1 OFFSET {row - 1}"
        )
        name, text = self.names[column], text.strip(SPACES)
        fixes = [f"--missing {shlex.quote(text)}"] if text.isprintable() and len(text) < 40 else []
        if reading.kind == "datetime":
            fixes.append("--date-format")
        elif reading.kind == "numeric" and numbers.witnesses([text]):
            fixes = ["--decimal . or --decimal ,"]
        elif reading.kind == "numeric" and numbers.unit_of(text) and not reading.unit:
            fixes.insert(0, f"--numeric {shlex.quote(name)} (which drops the unit)")
        if self.requests[column].kind is None:
            fixes.append(f"--categorical {shlex.quote(name)}")
        advice = f", or give {' or '.join(fixes)}" if fixes else ""
        others = [self.names[other] for other in faulty[1:]]
        raise ValueError(
            f"column {name!r} of {self.source.path} holds {KIND_WORDS[reading.kind]}, but row "
            f"{row:,} has {text[:60]!r}: correct it{advice}"
            + (f". Such cells are also in {listed(others, 5)}" if others else "")
        )

    def _levels(self, column: int, merge: bool) -> levels.LevelOf:
        name, texts, known = self.names[column], self.texts[column], self.requests[column].levels
        if known is not None:
            return levels.known_levels(self.source, name, texts, known)
        return levels.new_levels(self.source, name, texts, len(texts) < LISTED_VALUES, merge)

    def _warn_of_doubts(self, samples: dict[int, Counter[str]]) -> None:
        for name, reading in zip(self.names, self.readings, strict=True):
            if reading.doubt:
                warnings.warn(
                    f"column {name!r} {reading.doubt}, so it is read as categories: "
                    f"give --numeric {shlex.quote(name)} for numbers",
                    stacklevel=2,
                )
            long = (text for text in samples[reading.position] if len(text) > 15 and text.isdigit())
            if reading.kind == "numeric" and any(float(text) > 2**53 for text in long):
                warnings.warn(
                    f"column {name!r} has whole numbers too long to tell apart as float64",
                    stacklevel=2,
                )

    def _fetch(self, column: int, where: str) -> RawColumn:
        kind, value = self.readings[column].kind, f"v{column}"
        rows = f"FROM cells WHERE {where}"
        if kind == "categorical":
            return self._fetch_categories(column, rows)
        if kind == "datetime":
            not_a_time = np.iinfo(np.int64).min
            time = f"CASE WHEN isfinite({value}) THEN epoch_us({value}) ELSE {not_a_time} END"
            return self._database.arrays(f"SELECT ({time})::BIGINT {rows}")[0].view(
                "datetime64[us]"
            )
        values = self._database.arrays(f"SELECT {value} {rows}")[0]
        return Flags(values) if kind == "boolean" else values

    def _fetch_categories(self, column: int, rows: str) -> Categories:
        """An ENUM numbers the texts inside DuckDB, so no Python string is made for a row."""
        database, distinct = self._database, f"SELECT DISTINCT v{column} {rows} ORDER BY 1"
        database.rows(f"CREATE OR REPLACE TYPE texts AS ENUM ({distinct})")
        ((texts,),) = database.rows("SELECT enum_range(NULL::texts)")
        (positions,) = database.arrays(f"SELECT enum_code(v{column}::texts) {rows}")
        codes: dict[Level, int] = {}
        found = map(self._level_of.get(column, lambda text: text), texts)
        code_of = [MISSING_CODE if v is None else codes.setdefault(v, len(codes)) for v in found]
        return Categories(np.array(code_of, np.int32)[positions], list(codes))
