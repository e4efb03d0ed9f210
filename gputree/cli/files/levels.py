"""From the distinct texts of a column to its categories."""

import math
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from gputree.cli.files.numbers import whole_number
from gputree.cli.files.source import SPACES, Source, cleaned
from gputree.cli.terminal import counted, listed
from gputree.model import Level

LevelOf = Callable[[str], Level | None]  # None for a missing value
_TRUTH = {"true": True, "false": False}


def new_levels(
    source: Source, name: str, texts: Counter[str], complete: bool, merge: bool
) -> LevelOf:
    """For training. `texts` has the most frequent first, and all of them if `complete`."""
    levels: Counter[str] = Counter()
    for text, count in texts.items():
        if text.strip(SPACES) not in source.missing_words:
            levels[cleaned(text)] += count
    typed: dict[str, Level | None] = {}
    if complete and {level.lower() for level in levels} <= set(_TRUTH):
        typed = {level: _TRUTH[level.lower()] for level in levels}
    elif complete and None not in map(whole_number, levels):
        typed = {level: whole_number(level) for level in levels}
    else:
        usual: dict[str, str] = {}
        for level, _ in levels.most_common():
            if usual.setdefault(_spelling(level), level) != level:
                typed[level] = usual[_spelling(level)]
        if typed and not merge:
            rare, common = next(iter(typed.items()))
            warnings.warn(
                f"column {name!r} has both {common!r} and {rare!r}, which count as different "
                "values: give --merge-spellings if they are the same",
                stacklevel=2,
            )
            typed = {}

    def level_of(text: str) -> Level | None:
        if text.strip(SPACES) in source.missing_words:
            return None
        return typed.get(cleaned(text), cleaned(text))

    return level_of


def known_levels(source: Source, name: str, texts: Counter[str], known: Sequence[Level]) -> LevelOf:
    """For a trained model: its own level where one fits, else a level that it does not know."""
    exact = {level: level for level in known}
    spellings: dict[str, list[Level]] = {}
    for level in known:
        spellings.setdefault(_spelling(str(level)), []).append(level)
    by_number = bool(known) and not isinstance(known[0], str)

    def level_of(text: str) -> Level | None:
        if text and text in exact:
            return text
        text = cleaned(text)
        if not text or (text in source.missing_words and text not in exact):
            return None
        if by_number:
            for parse in (int, float):
                with suppress(ValueError, KeyError):
                    return exact[parse(text.replace(",", "."))]
        alike = spellings.get(_spelling(text), [])
        if len(alike) == 1 and text not in exact:
            return alike[0]
        return math.inf if by_number else text  # a column's levels are all text or all numbers

    unseen = [text for text in texts if level_of(text) not in exact and level_of(text) is not None]
    if unseen:
        warnings.warn(
            f"column {name!r} has values that the model does not know, in "
            f"{counted(sum(texts[text] for text in unseen), 'row')}: {listed(unseen, 3)}",
            stacklevel=2,
        )
    return level_of


def _spelling(text: str) -> str:
    """The same for texts that differ in letter case, letter width, spacing or a final period."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return " ".join(words).removesuffix(".") or text
