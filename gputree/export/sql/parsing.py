"""Numbers, dates and clock times from text, in functions that every database has."""

import re
from collections.abc import Callable
from itertools import accumulate

from gputree.export.sql.dialects import Dialect
from gputree.model.input_format import CellFormat
from gputree.model.times import SECONDS_PER_DAY

# Databases do not agree on how to split a text. With each separator made this many spaces, field i
# lies in the i-th window of this width, as long as all the fields together are shorter.
_WINDOW = 32
_GAP = " " * _WINDOW
_GROUP_MARKS = " \u00a0\u202f'\u2019"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(?P<day>(%-?[dmbBYy][ ,./-]+){1,2}%-?[dmbBYy]|(%[dmYy]){2,3}|%d%b%[Yy])"
    r"([ T:]%-?[HI][:.]%M([:.]%S(\.%f)?)?( ?%p)?|(?P<digits>T%H%M%S(Z|%z)?))?"
)
_DAYS_BEFORE_1970 = 719_469  # counted from March of the year 0, with days from 1
_USUAL_FIRST_YEAR = 1969


def can_parse_dates(date_format: str) -> bool:
    return bool(_DATE.fullmatch(date_format))


def is_digits(date_format: str) -> bool:
    """As 20240131, which a loader takes for a number."""
    return bool(re.fullmatch("(%[dmYy])+", date_format))


class Parser:
    """Each method takes the name of a trimmed text. `let` names an expression in a step."""

    def __init__(self, dialect: Dialect, let: Callable[[str], str]) -> None:
        self.dialect, self.let = dialect, let

    def number(self, text: str, cells: CellFormat, cast: str) -> str:
        other_mark = {".": ",", ",": ".", None: ""}[cells.decimal]
        dropped = [*filter(None, [cells.unit]), *other_mark, *_GROUP_MARKS, ")"]
        changes = dict.fromkeys(dropped, "") | {"\u2212": "-", "(": "-"}
        if cells.decimal == ",":
            changes[","] = "."
        signed = self.let(self._replaced(text, changes))
        digits = self.let(
            "CASE "
            + f"WHEN {signed} = '-' THEN '0' " * cells.accounting
            + f"WHEN {signed} LIKE '%-' THEN REPLACE({signed}, '-', '') ELSE {signed} END"
        )
        return f"CASE WHEN {signed} LIKE '%-' THEN -1 ELSE 1 END * {cast.format(digits)}"

    def date(self, text: str, date_format: str, first_year: int | None) -> str:
        """Microseconds since 1970."""
        found = _DATE.fullmatch(date_format)
        assert found
        codes = re.findall(r"%-?(\w)", found["day"])
        spaced = lower = self.let(f"LOWER({text})")
        marks = sorted(set(re.sub(r"%-?\w|[, ]", "", found["day"])))
        if "%d%b" in date_format:  # as in 1Jan2024
            spaced = self.let(self._replaced(lower, {month: f" {month} " for month in _MONTHS}))
        changes = {"am": "", "pm": "", ", ": " ", ",": " ", "  ": " "}
        changes |= dict.fromkeys([*marks, ":", ".", *"tz" * ("T" in date_format)], " ")
        wide = self.let(self._replaced(spaced, changes | {" ": _GAP}))
        if is_digits(found["day"]):
            widths = [4 if code == "Y" else 2 for code in codes]
            fields = dict(zip(codes, self._cut(wide, widths), strict=True))
        else:
            fields = {code: self._field(wide, place) for place, code in enumerate(codes)}

        if name := fields.get("b") or fields.get("B"):
            arms = (f"WHEN '{month}' THEN {n}" for n, month in enumerate(_MONTHS, 1))
            month = f"CASE {self.dialect.substring.format(name, 1, 3)} {' '.join(arms)} END"
        else:
            month = self._read(fields.get("m"), 1)
        year = self._read(fields.get("Y") or fields.get("y"), 1900)
        if "y" in fields:
            century, pivot = divmod(first_year or _USUAL_FIRST_YEAR, 100)
            year = f"{year} + CASE WHEN {year} < {pivot} THEN 100 ELSE 0 END + {century * 100}"
        # In years that begin in March, the leap day comes last.
        months = self.let(f"({year}) * 12 + {month} - 3")
        years = self.let(f"FLOOR({months} / 12e0)")
        days = (
            f"{years} * 365e0 + FLOOR({years} / 4e0) - FLOOR({years} / 100e0) "
            f"+ FLOOR({years} / 400e0) + FLOOR((153 * ({months} - 12 * {years}) + 2) / 5e0) "
            f"+ {self._read(fields.get('d'), 1)} - {_DAYS_BEFORE_1970}"
        )
        first = 1 if is_digits(found["day"]) else len(codes)
        clock = (self._digit_clock if found["digits"] else self._clock)(lower, wide, first)
        return f"({days}) * {SECONDS_PER_DAY}e6 + {clock}"

    def duration(self, text: str) -> str:
        """Microseconds, from such as `6:30 PM`, `25:00:01.5`, `2 days 04:00:00` or seconds."""
        lower = self.let(f"LOWER({text})")
        parts = self.let(self._replaced(lower, {",": "", "days": "day", "day": _GAP}))
        has_days = f"{lower} LIKE '%day%'"
        days = f"CASE WHEN {has_days} THEN {self._read(self._field(parts, 0))} ELSE 0 END"
        clock = f"CASE WHEN {has_days} THEN {self._field(parts, 1)} ELSE {lower} END"
        changes = {"am": "", "pm": "", "-": "", "+": "", ":": _GAP, ".": _GAP}
        wide = self.let(self._replaced(clock, changes))
        # pandas writes minus one hour as -1 days +23:00:00.
        sign = f"CASE WHEN {lower} LIKE '%-%' AND {lower} NOT LIKE '%+%' THEN -1 ELSE 1 END"
        return (
            f"CASE WHEN {has_days} OR {lower} LIKE '%:%' OR {lower} LIKE '%.%.%' "
            f"THEN {days} * {SECONDS_PER_DAY}e6 + {sign} * ({self._clock(lower, wide, 0)}) "
            f"ELSE FLOOR({self.dialect.real.format(lower)} * 1e6 + 0.5) END"
        )

    def _clock(self, lower: str, wide: str, first: int) -> str:
        hours = self.let(self._read(self._field(wide, first)))
        minutes = self._read(self._field(wide, first + 1))
        rest = self.dialect.substring.format(wide, (first + 2) * _WINDOW + 1, 3 * _WINDOW)
        seconds = self._read(f"REPLACE(TRIM({rest}), '{_GAP}', '.')")
        shift = (
            f"CASE WHEN {lower} LIKE '%pm' AND {hours} < 12 THEN 12 "
            f"WHEN {lower} LIKE '%am' AND {hours} = 12 THEN -12 ELSE 0 END"
        )
        return f"(({hours} + {shift}) * 60 + {minutes}) * 60e6 + FLOOR({seconds} * 1e6 + 0.5)"

    def _digit_clock(self, lower: str, wide: str, first: int) -> str:
        """As 183000+0100."""
        clock = self.let(self._field(wide, first))
        hours, minutes, seconds, zone, rest = map(self._read, self._cut(clock, [2, 2, 2, 3, 2]))
        zone_minutes = f"CASE WHEN {clock} LIKE '%-%' THEN -1 ELSE 1 END * {rest}"
        return f"((({hours} - {zone}) * 60 + {minutes} - {zone_minutes}) * 60 + {seconds}) * 1e6"

    def _cut(self, text: str, widths: list[int]) -> list[str]:
        starts = accumulate(widths, initial=1)
        return [
            self.dialect.substring.format(text, *at) for at in zip(starts, widths, strict=False)
        ]

    def _field(self, wide: str, place: int) -> str:
        return f"TRIM({self.dialect.substring.format(wide, place * _WINDOW + 1, _WINDOW)})"

    def _read(self, field: str | None, absent: int = 0) -> str:
        """Never an error: every row is parsed, also those that turn out to be missing."""
        if field is None:
            return str(absent)
        name = self.let(field)
        return f"CASE {name} WHEN '' THEN {absent} ELSE {self.dialect.try_real.format(name)} END"

    def _replaced(self, text: str, changes: dict[str, str]) -> str:
        for old, new in changes.items():
            text = f"REPLACE({text}, {self.dialect.text(old)}, '{new}')"
        return text
