"""A training file as features, target and weights."""

import shlex
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from gputree.cli.files.readings import KIND_WORDS
from gputree.cli.files.source import Source
from gputree.cli.files.table import LISTED_VALUES, Request, Table
from gputree.cli.options import Recipe, Selection
from gputree.cli.terminal import counted, print_table, printable, tell
from gputree.data.columns import NamedColumns, RawColumn
from gputree.model.schema import Kind

_MOST_NUMBERED_CLASSES = 20
_FEWEST_IDS = 20
_GOLDEN_STEP = 2654435769  # 2^32 over the golden ratio: its multiples spread evenly

Batch = tuple[NamedColumns, NamedColumns, Any]


def labelled_rows(table: Table, target: int, skip_unlabelled: bool) -> str:
    """SQL for the rows that have a target."""
    path, name, missing = table.source.path, table.names[target], table.is_missing(target)
    if not table.n_rows:
        raise ValueError(f"{path} has column names but no rows")
    n_missing = table.n_missing(target)
    if n_missing == table.n_rows:
        raise ValueError(f"the target {name!r} is missing in every row of {path}")
    if not n_missing:
        return "true"
    if not skip_unlabelled:
        raise ValueError(
            f"the target {name!r} is missing in {counted(n_missing, 'row')} of {path}, first in "
            f"row {table.first_row(missing):,}: give --skip-unlabelled to leave such rows out, or "
            "--not-missing if a word such as NA is a class"
        )
    tell("note", f"left out {counted(n_missing, 'row')} without a value of {name!r}")
    return f"NOT {missing}"


class Examples:
    """The table's columns are the features, then the target, then any weights."""

    def __init__(
        self, source: Source, target: str, skip: bool, selection: Selection, recipe: Recipe
    ) -> None:
        requests = _requests(source, target, selection, recipe)
        self.table = table = Table(source, requests, selection.merge_spellings)
        self.target = len(requests) - 1 - bool(selection.weight)
        labelled = labelled_rows(table, self.target, skip)
        self.regression = self._is_regression(recipe)
        if selection.weight:
            self._check_weights(labelled)
        self._warn_of_ids()

        self.training, self.testing = labelled, None
        if selection.test_fraction:
            turn = f"(rowid::UBIGINT + {recipe.seed + 1})::UHUGEINT * {_GOLDEN_STEP} % {2**32}"
            held_out = f"({turn} < {int(selection.test_fraction * 2**32)})"
            self.training = f"{labelled} AND NOT {held_out}"
            self.testing = f"{labelled} AND {held_out}"
            if not table.count(self.training) or not table.count(self.testing):
                raise ValueError(f"{source.path} has too few rows for this --test-fraction")
        self.n_rows = table.count(self.training)

    def whole(self, where: str) -> Batch:
        return self._split(self.table.fetch(where))

    def batches(self, where: str) -> Iterator[Batch]:
        return (batch for batch in map(self._split, self.table.batches(where)) if len(batch[0]))

    def print_columns(self) -> None:
        table, source = self.table, self.table.source
        rows = {
            position: [name or f"(column {position + 1})", "left out", ""]
            for position, name in enumerate(source.names)
            if name or any(source.head(position))
        }
        for column, reading in enumerate(table.readings):
            words = self._read_as(column)
            if column == self.target:
                words = (
                    f"target, for {'regression' if self.regression else 'classification'}: {words}"
                )
            elif column > self.target:
                words = "weights"
            rows[reading.position][1:] = [words, f"{table.n_missing(column):,}"]
        print(f"Read {counted(table.n_rows, 'row')} from {printable(source.path)}\n")
        print_table([["column", "read as", "missing"], *rows.values()], "<<>")

    def _read_as(self, column: int) -> str:
        reading = self.table.readings[column]
        if reading.kind == "categorical":
            if len(self.table.texts[column]) == LISTED_VALUES:
                return f"{LISTED_VALUES:,} categories or more"
            return counted(self.table.n_levels(column), "category", "categories")
        if reading.kind == "datetime" and "%" in reading.date_format:
            return f"dates, as {reading.date_format}"
        words = KIND_WORDS[reading.kind] + ", with decimal commas" * (reading.decimal == ",")
        return f"{words}, in {reading.unit}" if reading.unit else words

    def _is_regression(self, recipe: Recipe) -> bool:
        kind, name = self.table.readings[self.target].kind, self.table.names[self.target]
        if kind == "datetime":
            raise ValueError(
                f"the target {name!r} holds dates: predict a number of days, or give "
                f"--categorical {shlex.quote(name)}"
            )
        if kind != "numeric" or recipe.task == "regression":
            return recipe.task == "regression"
        values = self.table.distinct(self.target, _MOST_NUMBERED_CLASSES + 1)
        whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
        repeated = max(self.table.n_rows // 2, 2)
        return not whole or len(values) > min(_MOST_NUMBERED_CLASSES, repeated)

    def _check_weights(self, labelled: str) -> None:
        column = self.target + 1
        bad = f"{labelled} AND NOT (v{column} >= 0 AND isfinite(v{column}))"
        if self.table.count(bad):
            raise ValueError(
                f"the weight {self.table.names[column]!r} is missing, negative or infinite in "
                f"row {self.table.first_row(bad):,} of {self.table.source.path}"
            )

    def _warn_of_ids(self) -> None:
        for column, name in enumerate(self.table.names[: self.target]):
            counts = self.table.texts.get(column, {}).values()
            if len(counts) >= _FEWEST_IDS and max(counts) == 1:
                warnings.warn(
                    f"column {name!r} has another value in every row, like an id: "
                    f"consider --ignore {shlex.quote(name)}",
                    stacklevel=2,
                )

    def _split(self, columns: list[RawColumn]) -> Batch:
        names, y = self.table.names, columns[self.target]
        if isinstance(y, np.ndarray) and not self.regression:
            y = y.astype(np.int64)
        X = NamedColumns(dict(zip(names[: self.target], columns, strict=False)))
        weight = columns[-1] if len(columns) > self.target + 1 else None
        return X, NamedColumns({names[self.target]: y}), weight


def _requests(source: Source, target: str, selection: Selection, recipe: Recipe) -> list[Request]:
    target_at = source.find(target, "the target")
    weight_at = source.find(selection.weight, "given to --weight") if selection.weight else None
    ignored = source.find_all(selection.ignore, "given to --ignore")
    categorical = source.find_all(selection.categorical, "given to --categorical")
    if target_at in (weight_at, *ignored):
        raise ValueError(f"{target!r} is the target, so it cannot be ignored or be the weight")
    for position in set(categorical) & set(source.find_all(source.form.numeric, "--numeric")):
        raise ValueError(f"{source.names[position]!r} is given as --categorical and as --numeric")

    requests = [
        Request(source.find(name, "a feature"), "categorical" if position in categorical else None)
        for position, name in enumerate(source.names)
        if name and position not in (target_at, weight_at, *ignored)
    ]
    if not requests:
        raise ValueError(f"{source.path} has no column to learn from besides the target")
    target_kind: Kind | None = None
    if recipe.task == "regression":
        target_kind = "numeric"
    elif recipe.task == "classification" or target_at in categorical:
        target_kind = "categorical"
    requests.append(Request(target_at, target_kind))
    return requests if weight_at is None else [*requests, Request(weight_at, "numeric")]
