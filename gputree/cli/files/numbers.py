"""Numbers as people write them. The patterns mean the same to Python and to DuckDB."""

import re
from collections.abc import Iterable

from gputree.cli.files.database import literal
from gputree.cli.files.source import trimmed

_MINUS = "\u2212"
_GROUP_MARKS = " \u00a0\u202f'\u2019"  # besides whichever of . and , is not the decimal mark
_OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    groups = f"[1-9][0-9]{{0,2}}([{_OTHER_MARK[mark]}{_GROUP_MARKS}][0-9]{{3}})+"
    digits = f"(([0-9]+|{groups})([{mark}][0-9]*)?|[{mark}][0-9]+)"
    signed = f"[-+{_MINUS}]?({digits}([eE][-+]?[0-9]+)?|(?i:inf|infinity))"
    return f"{signed}|[(]{digits}[)]|{digits}-"  # the last two are accountants' negatives


_WITH_MARK = {mark: re.compile(_pattern(mark)) for mark in _OTHER_MARK}
_ANY = f"(?:{_pattern('.')}|{_pattern(',')})"
_NUMBER = re.compile(rf"-?[0-9]+\.?[0-9]*|{_ANY}")  # the usual form first, for speed
_WITH_UNIT = re.compile(rf"[-+]?(?P<before>[$€£¥₹]) ?{_ANY}|{_ANY}\s?(?P<after>[^\d\s.,+-]{{1,8}})")
_PADDED = re.compile(r"0[0-9]+")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0{1,2})?")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def has_leading_zero(text: str) -> bool:
    return bool(_PADDED.fullmatch(text))


def whole_number(text: str) -> int | None:
    found = _WHOLE.fullmatch(text)
    return int(found[1]) if found else None


def unit_of(text: str) -> str | None:
    """The `$` of `$12` or the `kg` of `12 kg`."""
    found = None if is_number(text) else _WITH_UNIT.fullmatch(text)
    return (found["before"] or found["after"]) if found else None


def witnesses(texts: Iterable[str]) -> dict[str, str]:
    """A number that needs "." as its decimal mark, one that needs ",", and under ".?" and ",?"
    one such as 1.234 that reads either way. A key is absent if there is no such number."""
    found: dict[str, str] = {}
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
            if marks:
                key = marks[0] if len(marks) == 1 else ".?" if "." in text else ",?"
                found.setdefault(key, text)
                if key == ".":  # it outweighs the others
                    break
    return found


def number_sql(cell: str, mark: str | None, unit: str | None, is_missing: str) -> str:
    """SQL for a text cell's number, NaN or NULL. With no known mark, a comma cannot be read."""
    empty = f"if({cell} IS NULL, 'NaN'::DOUBLE, NULL)"
    if unit:
        cell = f"replace({cell}, {literal(unit)}, '')"
    text = f"replace({trimmed(cell)}, '{_MINUS}', '-')"
    fits = f"regexp_full_match({text}, {literal(_pattern(mark or '.'))})"
    if mark is None:
        fits += f" AND NOT contains({cell}, ',')"
    signed = rf"regexp_replace({text}, '^[(](.*)[)]$|^(.*)-$', '-\1\2')"
    group_marks = literal(f"[{_OTHER_MARK[mark or '.']}{_GROUP_MARKS}]")
    plain = f"replace(regexp_replace({signed}, {group_marks}, '', 'g'), ',', '.')"
    # A bare cast is many times faster, and leaves few cells for the pattern.
    if mark == ",":
        cell = f"CASE WHEN NOT contains({cell}, '.') THEN replace({cell}, ',', '.') END"
    spelled_out = f"CASE WHEN {is_missing} THEN 'NaN' WHEN {fits} THEN {plain} END"
    return f"coalesce(try_cast({cell} AS DOUBLE), {empty}, try_cast({spelled_out} AS DOUBLE))"
