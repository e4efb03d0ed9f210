"""A saved model, and reading a file by its schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import gputree
from gputree.cli.files.format import FileFormat
from gputree.cli.files.source import Source
from gputree.cli.files.table import Request, open_source
from gputree.cli.options import Machine
from gputree.cli.terminal import listed, tell
from gputree.data.columns import NamedColumns, RawColumn
from gputree.model import Schema


def load_model(path: Path, machine: Machine | None = None) -> Any:
    if not path.exists():
        raise FileNotFoundError(f"the model {path} does not exist: gputree train --out writes one")
    if path.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise ValueError(f"{path} is not a model: the model comes first, then the data file")
    estimator = gputree.load(path)
    if machine is not None:
        estimator.set_params(device=machine.device, n_jobs=machine.n_jobs, verbose=False)
    return estimator


@contextmanager
def open_for(estimator: Any, file: Path, form: FileFormat, machine: Machine) -> Iterator[Source]:
    """Open a file with the missing words of training, besides those given now."""
    trained = [str(word) for word in np.ravel(getattr(estimator, "missing_words_", []))]
    form = replace(form, missing=[*trained, *(form.missing or ())])
    with open_source(file, form, machine.memory_limit) as source:
        yield source


def feature_requests(schema: Schema, source: Source, others: list[int]) -> list[Request]:
    """Match by name. `others` are the positions of columns that have another use."""
    if schema.named or all(map(source.has, schema.names)):
        positions = [source.find(name, "which the model needs") for name in schema.names]
    else:
        positions = [i for i, name in enumerate(source.names) if name and i not in others]
        if len(positions) != len(schema.columns):
            raise ValueError(
                f"the model was trained on {len(schema.columns)} columns without names, and "
                f"{source.path} has {len(positions)}: name them {listed(schema.names, 3)}"
            )
        tell("note", "the model's columns have no names, so they are matched by position")
    return [
        Request(position, column.kind, column.levels if column.categorical else None)
        for position, column in zip(positions, schema.columns, strict=True)
    ]


def features(schema: Schema, columns: list[RawColumn]) -> NamedColumns:
    """The first columns of a batch, under the model's names."""
    return NamedColumns(dict(zip(schema.names, columns, strict=False)))
