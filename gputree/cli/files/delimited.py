"""CSV and TSV files.

DuckDB reads the rows, strictly and with its sniffer off: left to guess, it skips lines and
changes types. A file that it refuses goes through Python's `csv`, which either writes a regular
copy or names the line at fault.
"""

import codecs
import csv
import gzip
import re
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb

from gputree.cli.files.database import Database, cause, literal, path_literal
from gputree.cli.files.format import FileFormat
from gputree.cli.files.source import HEAD_ROWS, SPACES, Source, cleaned, folded, trimmed

_SEPARATORS = ",;\t|"
_LONGEST_LINE = 2_000_000  # DuckDB's own limit, in bytes
_TITLE_ROWS = 50  # how far down a header is looked for
_TOTALS = "(?i)(grand total|totals?|sum):? *"

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells


class DelimitedFile(Source):
    usual_missing_words = ("NA", "N/A", "n/a", "#N/A", "?", "NULL", "null", "NaN", "nan", "\\N")

    def __init__(self, path: Path, form: FileFormat, database: Database, gzipped: bool) -> None:
        super().__init__(path, form, database)
        csv.field_size_limit(_LONGEST_LINE)
        self._gzipped = gzipped
        try:
            self._is_utf8 = codecs.lookup(form.encoding).name in ("utf-8", "utf-8-sig")
            "".encode(form.encoding)  # refuses codecs that are not for text
        except LookupError:
            raise ValueError(f"--encoding {form.encoding!r} is not a known encoding") from None
        self._is_regular = self._is_utf8 and not form.skip_footer  # as far as is known
        self._separator = self._choose_separator()
        self.decimal_comma_is_likely = self._separator == ";"

        first = list(islice(self._records(self._separator), HEAD_ROWS + 1))
        if not first:
            below = f" below the {form.skip_rows} skipped lines" if form.skip_rows else ""
            raise ValueError(f"{path} is empty{below}")
        (header_line, header), self._head = first[0], first[1:]
        self._check_header(header_line, header)
        self.names = [cleaned(name) for name in header]
        self.types = ["VARCHAR"] * len(header)
        self._is_copy = False
        if header_line > 1 or not self._is_regular:
            self._read_a_regular_copy()
            return
        if gzipped:  # DuckDB does not look at the checksum
            with self._open() as file:
                deque(iter(lambda: file.read(1 << 20), ""), maxlen=0)
        self._create_view(path, self._separator, gzipped)

    def head(self, position: int) -> list[str]:
        rows = self._head[: max(len(self._head) - (self.form.skip_footer or 0), 0)]
        return [cells[position] for _, cells in rows if position < len(cells)]

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        try:
            return self.database.rows(sql)
        except (duckdb.OutOfMemoryException, duckdb.InterruptException):
            raise
        except duckdb.Error as error:
            if self._is_copy:
                raise ValueError(f"cannot read {self.path}: {cause(error)}") from None
        self._read_a_regular_copy()
        return self.query(sql)

    def total_sql(self) -> str:
        if self.form.skip_footer is not None:
            return super().total_sql()
        return f"CASE WHEN ascii(c0) > 64 AND regexp_full_match(c0, '{_TOTALS}') THEN c0 END"

    def _create_view(self, path: Path, separator: str, gzipped: bool) -> None:
        cells = [f"c{position}" for position in range(len(self.names))]
        self.database.rows(
            f"""CREATE OR REPLACE VIEW source AS
            SELECT *, {_any_filled(cells)} AS filled FROM read_csv(
                {path_literal(path)}, columns = {dict.fromkeys(cells, "VARCHAR")},
                auto_detect = false, header = true, strict_mode = true, hive_partitioning = false,
                delim = {literal(separator)}, quote = '"', escape = '"', buffer_size = {8 << 20},
                compression = '{"gzip" if gzipped else "none"}'
            )"""
        )

    def _read_a_regular_copy(self) -> None:
        copy, width = self.database.scratch / "regular.csv", len(self.names)
        footer: deque[Record] = deque()
        with copy.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            for record in self._records(self._separator):
                footer.append(record)
                if len(footer) > (self.form.skip_footer or 0):
                    line, cells = footer.popleft()
                    if len(cells) != width:
                        cells = self._fitted(line, cells)
                    writer.writerow(cells)
        self._is_copy = True
        self._create_view(copy, ",", gzipped=False)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """A row may differ from the header by trailing separators alone."""
        if _width(cells) <= len(self.names) and len(cells) >= _width(self.names):
            return (cells + [""] * len(self.names))[: len(self.names)]
        raise ValueError(
            f"line {line} of {self.path} has {len(cells)} cells, but the header has "
            f"{_width(self.names)}: {self._separator.join(cells)[:60]!r}. Correct the line, or "
            "give --skip-rows or --skip-footer if it is not part of the table"
        )

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        opener: Any = gzip.open if self._gzipped else open
        encoding = "utf-8-sig" if self._is_utf8 else self.form.encoding
        try:
            with opener(self.path, "rt", encoding=encoding, newline="") as file:
                yield file
        except UnicodeError:
            raise ValueError(
                f"{self.path} is not {self.form.encoding} text: give its --encoding "
                "(Excel on Windows often writes cp1252 or utf-16)"
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{self.path} is a damaged gzip file: {error}") from None

    def _records(self, separator: str) -> Iterator[Record]:
        """The rows that are not empty."""
        skipped = self.form.skip_rows
        with self._open() as file:
            lines = self._without_padded_quotes(islice(file, skipped, None), separator)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            line = skipped + 1
            try:
                for cells in reader:
                    if "".join(cells).strip(SPACES):
                        yield line, cells
                    line = skipped + reader.line_num + 1
            except csv.Error as error:
                raise _QuotingError(
                    f"line {line} of {self.path} has a quote that is not closed or not doubled, "
                    f"or a cell of over {_LONGEST_LINE:,} characters ({error})"
                ) from None

    def _without_padded_quotes(self, lines: Iterator[str], separator: str) -> Iterator[str]:
        """`csv` refuses spaces after a quoted cell, and DuckDB misreads two before one."""
        after_quote = re.compile(f'(?<!")" +(?=[{re.escape(separator)}\r\n]|$)')
        for line in lines:
            self._is_regular &= '  "' not in line
            yield after_quote.sub('"', line) if '" ' in line and separator != " " else line

    def _choose_separator(self) -> str:
        given = self.form.separator
        if given is None:
            return max(_SEPARATORS, key=self._regularity)
        separator = "\t" if given.lower() in ("tab", "\\t") else given
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"--separator must be one character or 'tab', not {given!r}")
        return separator

    def _regularity(self, separator: str) -> tuple[int, int]:
        """How many of the first rows have the usual width, and that width."""
        widths: Counter[int] = Counter()
        with suppress(_QuotingError):
            widths.update(len(cells) for _, cells in islice(self._records(separator), 100))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 1))

    def _check_header(self, line: int, header: list[str]) -> None:
        """Every column with values needs a name, except the first: pandas writes its index so."""
        rows = [cells for _, cells in self._head[:_TITLE_ROWS]]
        filled = Counter(i for cells in rows for i, cell in enumerate(cells) if cell.strip(SPACES))
        named = {i for i, name in enumerate(header) if name.strip(SPACES)} | {0}
        nameless = [i for i, n in filled.items() if i not in named and 2 * n > len(rows)]
        if not nameless:
            return
        fullest = max(self._head[:_TITLE_ROWS], key=lambda record: _n_filled(record[1]))
        raise ValueError(
            f"line {line} of {self.path} has no name for column {min(nameless) + 1}: "
            f"{self._separator.join(header)[:60]!r}. If the column names are on line "
            f"{fullest[0]}, give --skip-rows {fullest[0] - 1}; otherwise name every column"
        )

    def _advice(self, name: str) -> str:
        for line, cells in self._head[:_TITLE_ROWS]:
            if folded(name) in map(folded, cells):
                return f"if the column names are on line {line}, give --skip-rows {line - 1}"
        if len(self.names) == 1 and folded(name) in folded(self.names[0]):
            return f"its header reads as one name, {self.names[0][:60]!r}; give --separator"
        return super()._advice(name)


class _QuotingError(ValueError):
    pass


def _n_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip(SPACES)) for cell in cells)


def _width(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip(SPACES)), default=0)


def _any_filled(cells: list[str]) -> str:
    """SQL that is false for an empty row. The first test is cheap and settles nearly every row."""
    whole_row = trimmed(f"concat({', '.join(cells)})")
    return f"CASE WHEN ascii({cells[0]}) BETWEEN 33 AND 126 THEN true ELSE {whole_row} <> '' END"
