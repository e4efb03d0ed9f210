"""A file's columns by name, before their cells have any meaning."""

import unicodedata
from abc import ABC, abstractmethod
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gputree.cli.files.database import Database, literal, literals
from gputree.cli.files.format import FileFormat
from gputree.cli.terminal import listed

SPACES = " \t\r\n\0\u00a0\u202f\u3000"
HEAD_ROWS = 1000  # a first guess at each column comes from these; every cell is then checked


def trimmed(cell: str) -> str:
    """The SQL twin of `text.strip(SPACES)`."""
    return f"trim({cell}, {literal(SPACES.replace(chr(0), ''))} || chr(0))"


def cleaned(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(SPACES))


def folded(name: str) -> str:
    return cleaned(name).casefold()


class Source(ABC):
    """Makes the view `source`, with the file's columns as c0, c1, ... and the flag `filled`."""

    names: list[str]  # "" for a column without a name
    types: list[str]  # DuckDB's
    usual_missing_words: tuple[str, ...] = ()
    decimal_comma_is_likely = False
    text_is_deliberate = False  # the file could have stored a number, and chose text

    def __init__(self, path: Path, form: FileFormat, database: Database) -> None:
        self.path, self.form, self.database = path, form, database
        words = {*self.usual_missing_words, *(word.strip(SPACES) for word in form.missing or ())}
        self.missing_words = words - set(form.not_missing or ()) | {""}

    @abstractmethod
    def head(self, position: int) -> list[str]:
        """The first cells of a text column."""

    @abstractmethod
    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Run SQL that reads the view."""

    def is_missing(self, cell: str) -> str:
        """SQL for whether a text cell stands for a missing value."""
        words = literals(sorted(self.missing_words))
        return f"({cell} IS NULL OR list_contains({words}, {trimmed(cell)}))"

    def total_sql(self) -> str:
        """SQL for the word that marks a row of totals, or NULL."""
        return "NULL::VARCHAR"

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def find(self, name: str, role: str) -> int:
        """A column's position. Letter case counts only where it tells columns apart."""
        for key in (cleaned, folded):
            found = [i for i, own in enumerate(self.names) if own and key(own) == key(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise ValueError(
                    f"{self.path} has {len(found)} columns named {name!r}: rename all but one"
                )
        raise ValueError(f"{self.path} has no column {name!r} ({role}): {self._advice(name)}")

    def find_all(self, names: list[str] | None, role: str) -> list[int]:
        """Each of `names` is a column, or several with commas between them."""
        positions = []
        for name in names or ():
            same = [i for i, own in enumerate(self.names) if own == cleaned(name)]
            parts = [name] if self.has(name) else name.split(",")
            positions += same or [self.find(part, role) for part in parts]
        return list(dict.fromkeys(positions))

    def _advice(self, name: str) -> str:
        names = {folded(own): own for own in self.names if own}
        close = get_close_matches(folded(name), names, n=1, cutoff=0.75)
        if close:
            return f"the nearest name is {names[close[0]]!r}"
        return f"its columns are {listed(list(names.values()), 12)}"
