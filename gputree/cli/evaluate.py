"""gputree evaluate"""

import json
from pathlib import Path

from gputree.cli.examples import labelled_rows
from gputree.cli.files.format import FileFormat
from gputree.cli.files.table import Table
from gputree.cli.models import feature_requests, features, load_model, open_for, target_request
from gputree.cli.options import Machine
from gputree.cli.scores import labels_of, print_scores, score
from gputree.cli.terminal import working


def run(
    model: Path,
    file: Path,
    target: str | None,
    as_json: bool,
    skip_unlabelled: bool,
    form: FileFormat,
    machine: Machine,
) -> None:
    estimator = load_model(model, machine)
    schema, labels = estimator.model_.schema, labels_of(estimator)
    target = target or estimator.model_.target
    if target is None:
        raise ValueError(f"{model} does not record the name of its target: give --target COLUMN")

    with working(f"Scoring {file}"), open_for(estimator, file, form, machine) as source:
        position = source.find(target, "the target")
        truth = target_request(source, position, labels)
        table = Table(source, [*feature_requests(schema, source, [position]), truth])
        batches = table.batches(labelled_rows(table, len(schema.columns), skip_unlabelled))
        scores = score(estimator, ((features(schema, batch), batch[-1]) for batch in batches))
    if as_json:
        print(json.dumps(scores, allow_nan=False))
    else:
        print_scores(scores)
