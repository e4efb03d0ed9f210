"""A table's columns as the trees compare them, read as the training file was."""

import math
import re
import warnings
from collections import Counter
from contextlib import suppress

from gputree.export.sql.parsing import Parser, can_parse_dates, is_digits
from gputree.export.sql.query import BREAK, Query, indented
from gputree.model import Column
from gputree.model.input_format import ISO, CellFormat, InputFormat, spelling_key
from gputree.model.times import TIME_KINDS

_TRUTH = {
    "0": ["false", "f", "no", "n", "0"],
    "1": ["true", "t", "yes", "y", "1"],
}
_DAY_OR_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d[T ]?)?(\d\d(:\d\d){1,2})?(?<=\d)")
_NO_LEVEL = "0.5"  # among whole numbers and booleans


class Reader:
    """One column. `kind` is what `value()` gives: "text", "whole", "numeric", "boolean" (0 or 1),
    or a kind of time in microseconds. A plain dialect keeps each of these in its own type."""

    def __init__(self, query: Query, column: Column, record: InputFormat | None, feature: int):
        self.query, self.dialect, self.column = query, query.dialect, column
        self.source = f"t.{self.dialect.name(column.name)}"
        self.cells = record.columns[feature] if record else CellFormat()
        self.stand_ins = record.missing_numbers if record and column.kind == "numeric" else ()
        self.cleans = record is not None and not (self.dialect.plain and self.cells.plain)
        words = {"", *(record.missing_words if record else ())}
        self.missing_words = sorted(words - set(column.levels))
        self.kind = self._kind()
        self._parser = Parser(self.dialect, self._let)
        self._n_steps = 0

    def value(self, tested: set[int]) -> str:
        """NULL if missing. `tested` has the codes of the levels that the trees tell apart."""
        if self.dialect.plain and not self.cleans:
            value = self.source
        elif self.kind == "text":
            value = self._category(sorted(tested))
        elif self.cleans or self.kind in ("time", "duration"):
            value = self._text_or_typed()
        else:
            value = self._typed(self.source)
        for number in filter(math.isfinite, self.stand_ins):
            value = f"NULLIF({value}, {self.dialect.number(number)})"
        return value

    def _kind(self) -> str:
        column = self.column
        if column.level_kind or not column.coded:
            return column.level_kind or column.kind
        kinds = {bool: "boolean", int: "whole", float: "numeric", str: "text"}
        kind = kinds[type(column.levels[0])] if column.levels else "text"
        if kind == "whole" and self.cleans:  # a parsed number is a double
            return "text" if max(abs(int(level)) for level in column.levels) >= 2**53 else "numeric"
        return kind

    def _let(self, expression: str) -> str:
        self._n_steps += 1
        return self.query.prepared(expression, self._n_steps - 1)

    def _typed(self, source: str) -> str:
        """The empty text if the dialect has no type for this kind."""
        syntax = self.dialect
        templates = {
            "numeric": syntax.real,
            "whole": syntax.whole or f"CASE WHEN {syntax.real} IS NOT NULL THEN {{0}} END",
            "boolean": syntax.flag or syntax.real,
            "datetime": syntax.instant,
            "duration": "{0}" if syntax.plain else syntax.interval,
            "time": "CAST({0} AS TIME)" if syntax.plain else "",
        }
        return templates[self.kind].format(source)

    def _trimmed(self) -> str:
        return self.dialect.trim.format(self.dialect.string.format(self.source))

    def _is_among(self, text: str, words: list[str]) -> str:
        return f"{self.dialect.exact.format(text)} IN ({', '.join(map(self.dialect.text, words))})"

    def _text_or_typed(self) -> str:
        typed, trimmed = self._typed(self.source), self._trimmed()
        if is_digits(self.cells.date_format or "") and not self.dialect.plain:
            typed = ""
        if typed and self.dialect.is_text:
            trimmed = f"CASE WHEN {self.dialect.is_text.format(self.source)} THEN {trimmed} END"
        text = self._let(trimmed)
        arms = [(self._is_among(text, self.missing_words), "NULL")]
        if self.dialect.plain:
            if details := self.cells.details():
                self._warn(details)
        elif self.kind == "boolean":
            arms += [(f"LOWER({text}) IN {tuple(words)}", flag) for flag, words in _TRUTH.items()]
            arms += [(f"{text} IS NOT NULL", _NO_LEVEL)] * self.column.coded
        else:
            arms += self._parsed(text)
        return _case(arms, typed or "NULL")

    def _parsed(self, text: str) -> list[tuple[str, str]]:
        syntax, cells, known = self.dialect, self.cells, f"{text} IS NOT NULL"
        if self.kind == "numeric":
            cast = f"COALESCE({syntax.try_real}, {_NO_LEVEL})" if self.column.coded else syntax.real
            if cells.plain and cells.decimal != ",":
                return [(known, cast.format(text))]
            return [(known, self._parser.number(text, cells, cast))]
        if self.kind != "datetime":
            return [(known, self._parser.duration(text))]
        date_format = cells.date_format or ISO
        if date_format == ISO and cells.plain:
            return [(known, self._typed(text))]
        is_iso = f"{text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:%'"
        arms = [(is_iso, self._typed(text))] * ("%Y-%d" not in date_format)
        if date_format == ISO:  # some casts refuse 2024/1/5 9:30
            text, date_format = f"REPLACE({text}, '/', '-')", "%Y-%m-%d"
        if not can_parse_dates(date_format):
            self._warn(cells.details())
            return arms
        return [*arms, (known, self._parser.date(text, date_format, cells.first_year))]

    def _warn(self, details: str) -> None:
        warnings.warn(
            f"the training file had {self.column.name!r} {details.removeprefix(', ')}, which this "
            f"SQL does not parse: store the column as "
            f"{'a timestamp' if self.kind in TIME_KINDS else 'a number'}",
            stacklevel=2,
        )

    def _category(self, tested: list[int]) -> str:
        syntax, levels = self.dialect, [str(self.column.levels[code]) for code in tested]
        text, arms = syntax.string.format(self.source), []
        if self.cleans:
            text = self._let(self._trimmed())
            arms.append((self._is_among(text, self.missing_words), "NULL"))
        if syntax.is_text:
            arms += self._guessed_types(text, levels)
        for spelling, level in self.cells.spellings:
            if str(level) in levels:
                arms.append((self._is_among(text, [spelling]), syntax.text(str(level))))
        if self.cleans and not syntax.plain:
            alike = Counter(spelling_key(str(level)) for level in self.column.levels)
            loose = self._let(syntax.exact.format(f"REPLACE(LOWER({text}), '  ', ' ')"))
            for level in levels:
                if alike[key := spelling_key(level)] == 1:
                    keys = f"{syntax.text(key)}, {syntax.text(key + '.')}"
                    arms.append((f"{loose} IN ({keys})", syntax.text(level)))
        return syntax.exact.format(_case(arms, text))

    def _guessed_types(self, text: str, levels: list[str]) -> list[tuple[str, str]]:
        """The levels back from what a loader made of `yes`, `1.50`, `2024-03-01` or `18:30`."""
        syntax, tests = self.dialect, {}
        for level in levels:
            for words in _TRUTH.values():
                if level.lower() in words[:-1] and level != words[0]:
                    tests[level] = f"{text} = '{words[0]}'"
            with suppress(ValueError):
                if self.cleans and abs(number := float(level)) < 2**53:
                    tests[level] = f"{syntax.try_real.format(text)} = {syntax.number(number)}"
            if _DAY_OR_CLOCK.fullmatch(level):
                seconds = ":00" if ":" in level else " 00:00:00"
                spelled = level.replace("T", " ")
                tests[level] = f"{text} IN ('{spelled}', '{spelled}{seconds}')"
        typed = f"NOT {syntax.is_text.format(self.source)}"
        return [(f"{typed} AND {test}", syntax.text(level)) for level, test in tests.items()]


def _case(arms: list[tuple[str, str]], otherwise: str) -> str:
    if not arms:
        return otherwise
    lines = [*(f"WHEN {test} THEN {result}" for test, result in arms), f"ELSE {otherwise}"]
    return f"CASE{indented(BREAK + BREAK.join(lines))}{BREAK}END"
