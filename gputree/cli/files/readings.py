"""Deciding what each column holds, and how its cells become values."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from gputree.cli.files import dates, numbers
from gputree.cli.files.source import SPACES, Source, trimmed
from gputree.model.schema import Kind

_STORED_KINDS: dict[Kind, re.Pattern[str]] = {
    "numeric": re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\)"),
    "boolean": re.compile(r"BOOLEAN"),
    "datetime": re.compile(r"DATE|TIMESTAMP[A-Z_ ]*"),
    "categorical": re.compile(r"VARCHAR|UUID|TIME|ENUM\(.*\)"),
}
KIND_WORDS = {
    "numeric": "numbers",
    "boolean": "true or false",
    "datetime": "dates",
    "categorical": "categories",
}
_FEW_VALUES = 5  # below this, "36 months" and "60 months" serve as well as categories


@dataclass(frozen=True)
class Reading:
    position: int
    kind: Kind
    decimal: str | None = None
    unit: str | None = None
    date_format: str = dates.ISO
    doubt: str | None = None  # why a column of digits was taken for categories


def choose_readings(
    source: Source, wanted: list[tuple[int, Kind | None]], samples: dict[int, Counter[str]]
) -> list[Reading]:
    """A reading for each (position, kind or None), given some cells of each column."""
    forced = source.find_all(source.form.numeric, "given to --numeric")
    readings, number_texts = [], {}
    for position, kind in wanted:
        if source.types[position] != "VARCHAR":
            readings.append(_stored_reading(source, position, kind))
            continue
        cells: Counter[str] = Counter()
        for text, count in samples[position].items():
            if (text := text.strip(SPACES)) not in source.missing_words:
                cells[text] = cells.get(text, 0) + count
        kind = kind or ("numeric" if position in forced else None)
        reading = Reading(position, kind) if kind else _guess(source, position, cells)
        if reading.kind == "datetime":
            date_format = dates.choose_format(source, position, list(cells))
            reading = replace(reading, date_format=date_format)
        elif reading.kind == "numeric":
            unit = _usual_unit(cells) if position in forced else None
            reading = replace(reading, unit=unit)
            number_texts[position] = [text.replace(unit or "", "").strip(SPACES) for text in cells]
        readings.append(reading)
    mark = source.form.decimal or _decimal_mark(source, number_texts)
    return [
        replace(reading, decimal=mark) if reading.position in number_texts else reading
        for reading in readings
    ]


def value_sql(source: Source, reading: Reading) -> str:
    """SQL for a cell's value: NaN or an infinite date if missing, and NULL if unreadable."""
    cell, stored = f"c{reading.position}", source.types[reading.position]
    if reading.kind == "categorical":
        return f"coalesce({cell}::VARCHAR, '')"
    number = "FLOAT" if stored == "FLOAT" or reading.kind == "boolean" else "DOUBLE"
    own_type = "TIMESTAMP" if reading.kind == "datetime" else number
    gap = "'infinity'::TIMESTAMP" if reading.kind == "datetime" else f"'NaN'::{number}"
    if stored != "VARCHAR":
        value = f"coalesce({cell}::{own_type}, {gap})"
    elif reading.kind == "numeric":
        value = numbers.number_sql(cell, reading.decimal, reading.unit, source.is_missing(cell))
    else:
        flag = f"try_cast({trimmed(cell)} AS BOOLEAN)::FLOAT"
        parsed = flag if reading.kind == "boolean" else dates.date_sql(cell, reading.date_format)
        value = f"CASE WHEN {source.is_missing(cell)} THEN {gap} ELSE {parsed} END"
    if reading.kind == "numeric" and (stand_ins := _missing_numbers(source, number)):
        return f"CASE WHEN {value} IN ({stand_ins}) THEN {gap} ELSE {value} END"
    return value


def _missing_numbers(source: Source, number_type: str) -> str:
    """Stand-ins such as -999, which are missing however they are spelled."""
    found = []
    for word in source.form.missing or ():
        with suppress(ValueError):
            found.append(f"'{float(word.replace(',', '.'))}'::{number_type}")
    return ", ".join(found)


def _stored_reading(source: Source, position: int, wanted: Kind | None) -> Reading:
    stored = source.types[position]
    own = next((kind for kind, types in _STORED_KINDS.items() if types.fullmatch(stored)), None)
    if stored == '"NULL"':  # a column with no values has no type
        return Reading(position, wanted or "numeric")
    if own and (wanted in (None, own, "categorical") or {own, wanted} == {"numeric", "boolean"}):
        return Reading(position, wanted or own)
    problem = f"not {KIND_WORDS[wanted]}" if wanted else "which a tree cannot test: --ignore it"
    raise ValueError(
        f"column {source.names[position]!r} of {source.path} holds {stored}, {problem}"
    )


def _guess(source: Source, position: int, cells: Counter[str]) -> Reading:
    def mostly(texts: list[str]) -> bool:
        """By rows, or by distinct values: "unknown" may fill most of a numeric column."""
        by_rows = 2 * sum(cells[text] for text in texts) >= cells.total()
        return bool(texts) and (by_rows or 4 * len(texts) >= 3 * len(cells))

    if not cells:
        return Reading(position, "categorical")
    if {text.lower() for text in cells} <= {"true", "false"}:
        return Reading(position, "boolean")
    given = source.form.date_format
    if given and dates.n_readable(source, list(cells), [given]) == [len(cells)]:
        return Reading(position, "datetime")
    if mostly(digits := list(filter(numbers.is_number, cells))):
        if padded := next(filter(numbers.has_leading_zero, digits), None):
            return Reading(position, "categorical", doubt=f"has leading zeros, as in {padded!r}")
        if source.text_is_deliberate:
            return Reading(position, "categorical", doubt="is stored as text")
        return Reading(position, "numeric")
    if mostly(list(filter(dates.is_date, cells))):
        return Reading(position, "datetime")
    unit = _usual_unit(cells)
    with_unit = [text for text in cells if unit and numbers.unit_of(text) == unit]
    if len(with_unit + digits) >= _FEW_VALUES and mostly(with_unit + digits):
        return Reading(position, "numeric")  # its cells are then refused, with the flag to use
    return Reading(position, "categorical")


def _usual_unit(cells: Counter[str]) -> str | None:
    units = Counter(filter(None, map(numbers.unit_of, cells)))
    return units.most_common(1)[0][0] if units else None


def _decimal_mark(source: Source, texts: dict[int, list[str]]) -> str | None:
    """The mark that the file's numbers show, or None if they show none."""
    found: dict[str, tuple[int, str]] = {}
    for position, column in texts.items():
        for key, text in numbers.witnesses(column).items():
            found.setdefault(key, (position, text))
    for mark in ".,":
        if mark in found:
            return mark
    unclear = found.get(",?") or (found.get(".?") if source.decimal_comma_is_likely else None)
    if unclear:
        raise ValueError(
            f"column {source.names[unclear[0]]!r} of {source.path} has {unclear[1]!r}, which may "
            "be a fraction or thousands: give the decimal mark, --decimal . or --decimal ,"
        )
    return None
