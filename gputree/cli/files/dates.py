"""Dates as people write them."""

import re

import duckdb

from gputree.cli.files.database import cause, literal, literals
from gputree.cli.files.source import Source, trimmed

ISO = "ISO"  # year first, with any time and zone: DuckDB's own cast
_FORMATS = [
    ISO,
    *(
        mark.join([*order, year])
        for mark in "/.-"
        for year in ("%Y", "%y")
        for order in [("%d", "%m"), ("%m", "%d")]
    ),
    *("%Y.%m.%d", "%y-%m-%d", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\4\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ](\d\d){{1,2}}|{_MONTH} \d\d?, \d{{4}})([ T]+\d\d?:\d\d.*)?"
)


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def date_sql(cell: str, date_format: str) -> str:
    """SQL for a text cell's time in UTC, or NULL."""
    text = trimmed(cell)
    if date_format == ISO:
        # Casting to TIMESTAMP drops a zone, and casting to TIMESTAMPTZ is slow.
        plain = f"length({cell}) <= 19 AND NOT regexp_matches({cell}, ':.*[^0-9:]')"
        value = (
            f"coalesce(CASE WHEN {plain} THEN try_cast({cell} AS TIMESTAMP) END, "
            f"try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP)"
        )
        return f"CASE WHEN regexp_matches({cell}, '^[^0-9]*[0-9]{{4}}[-/]') THEN {value} END"
    times = [""] if re.search("%-?[HI]", date_format) else _TIMES
    value = f"try_strptime({text}, {literals(date_format + time for time in times)})::TIMESTAMP"
    # %Y also takes 24, for the year 24.
    return f"CASE WHEN year({value}) >= 1000 THEN {value} END"


def n_readable(source: Source, texts: list[str], formats: list[str]) -> list[int]:
    counts = ", ".join(f"count({date_sql('cell', each)})" for each in formats)
    cells = literals(text.replace("\0", " ") for text in texts)
    try:
        return list(source.database.rows(f"SELECT {counts} FROM unnest({cells}) AS t(cell)")[0])
    except duckdb.Error as error:
        raise ValueError(f"--date-format cannot be used: {cause(error)}") from None


def choose_format(source: Source, position: int, texts: list[str]) -> str:
    """The one format that reads the most of a column's cells."""
    if not texts:
        return source.form.date_format or ISO
    given = [source.form.date_format] if source.form.date_format else []
    if n_readable(source, texts, [ISO]) == [len(texts)] and not given:
        return ISO
    formats = _best(given + _FORMATS, n_readable(source, texts, given + _FORMATS))
    if len(formats) <= 1 or formats[0] in given:
        return (formats or given or [ISO])[0]
    # A sorted file may start with nothing but the first twelve days of a month.
    counts = ", ".join(f"count({date_sql('cell', each)})" for each in formats)
    cells = f"SELECT DISTINCT c{position} AS cell FROM source"
    formats = _best(formats, list(source.query(f"SELECT {counts} FROM ({cells})")[0]))
    if len(formats) > 1:
        choices = " or ".join(f"--date-format {literal(each)}" for each in formats)
        raise ValueError(
            f"column {source.names[position]!r} of {source.path} has dates such as "
            f"{texts[0]!r}, whose order of day and month is not clear: give {choices}"
        )
    return formats[0]


def _best(formats: list[str], counts: list[int]) -> list[str]:
    return [each for each, n in zip(formats, counts, strict=True) if n == max(counts) > 0]
