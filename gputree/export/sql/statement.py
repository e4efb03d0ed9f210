"""A model as one SELECT statement."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.export.conditions import uses
from gputree.export.fitted import labels_of, model_of
from gputree.export.sql.dialects import DIALECTS, Dialect
from gputree.export.sql.query import BREAK, Expression, Query, compose, indented
from gputree.export.sql.trees import TreeWriter
from gputree.model import BLEND, Model
from gputree.model.model import BLEND_TIE

MAX_VALUES = 1_000_000  # leaves times outputs: about 100 MB of SQL
_MAX_ARGUMENTS = 100  # of a function; SQLite takes 127
_LOWEST_POWER = -700  # PostgreSQL raises an error where exp underflows


def export_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "duckdb",
    *,
    keep: Sequence[str] = (),
    probabilities: bool = True,
) -> str:
    """Return a SELECT that gives what `predict` gives, for each row of `table`.

    Its columns are those named in `keep`, then `prediction`, then for a classifier one
    `probability_<class>` for each class, unless `probabilities` is false. `table` is a name,
    "schema.name", or a list of such parts. `dialect` is "duckdb", "sqlite" or "postgresql".
    """
    fitted = model_of(model)
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    syntax = DIALECTS[dialect]
    path = table.split(".") if isinstance(table, str) else list(table)
    kept = [keep] if isinstance(keep, str) else list(keep)
    if not path or not all(isinstance(name, str) for name in [*path, *kept]):
        raise ValueError("table and keep must be given as names")
    size = sum(tree.n_leaves * tree.value.shape[1] for tree in fitted.trees)
    if size > MAX_VALUES:
        raise ValueError(
            f"this model has {size:,} leaf values, and the limit for SQL is {MAX_VALUES:,}: "
            "set max_leaf_nodes, use fewer trees, or export to ONNX"
        )

    tested = np.unique(np.concatenate([tree.feature[~tree.is_leaf] for tree in fitted.trees]))
    columns = [fitted.schema.columns[feature] for feature in tested]
    _check_distinct(syntax, [column.name for column in columns])
    query = Query(syntax, [*path, *(column.name for column in columns)])
    # Qualified, because SQLite takes a bare quoted name that it does not know for a string.
    inputs = {syntax.name(c.name): syntax.read(f"t.{syntax.name(c.name)}", c) for c in columns}
    outputs = []
    for index, name in enumerate(kept):
        inputs[f"{query.prefix}keep{index}"] = f"t.{syntax.name(name)}"
        outputs.append((name, Expression(f"{query.prefix}keep{index}")))

    prediction, shares = _results(query, fitted, probabilities)
    outputs.append(("prediction", prediction))
    if shares:
        outputs += zip(_probability_names(syntax, labels_of(fitted)), shares, strict=True)
    _check_distinct(syntax, [name for name, _ in outputs])
    source = ".".join(map(syntax.name, path)) + " AS t"
    return query.render(source, inputs, {syntax.name(name): value for name, value in outputs})


def _check_distinct(syntax: Dialect, names: list[str]) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if (key := syntax.name_key(name)) in seen:
            raise ValueError(f"{syntax.title} takes {seen[key]!r} and {name!r} for one column")
        seen[key] = name


def _probability_names(syntax: Dialect, labels: list[Any]) -> list[str]:
    names = [f"probability_{label}" for label in labels]
    distinct = len(set(map(syntax.name_key, names))) == len(names)
    return names if distinct else [f"probability_{index}" for index in range(len(labels))]


def _results(
    query: Query, model: Model, probabilities: bool
) -> tuple[Expression, list[Expression]]:
    """The prediction, and the probability of each class if there are any to give."""
    writers = [TreeWriter(query, model.schema, tree) for tree in model.trees]
    if model.classes is None:
        return _outputs(query, model, writers)[0], []
    labels = [query.dialect.label(label) for label in labels_of(model)]
    if len(labels) == 1:
        return Expression(labels[0]), [Expression(query.dialect.result(1.0))] * probabilities
    blends = uses(model.trees[0], BLEND)
    if model.combine == "single" and not blends:
        best = model.trees[0].value.argmax(axis=1)
        label = writers[0].expression([labels[index] for index in best])
        return label, _outputs(query, model, writers) if probabilities else []

    scores = [query.column(output, "score") for output in _outputs(query, model, writers)]
    if len(scores) == 1:
        scores.insert(0, Expression(query.dialect.result(0.0)))  # log odds are a softmax of two
    top = query.column(_greatest(query.dialect, scores), "top")
    floor = f"{top.text} - {query.dialect.result(BLEND_TIE)}" if blends else top.text
    arms = "".join(
        f"{BREAK}WHEN {score.text} >= {floor} THEN {label}"
        for score, label in zip(scores, labels, strict=True)
    )
    label = compose(f"CASE{indented(arms)}{BREAK}END", [top, *scores])
    if not probabilities:
        return label, []
    return label, _softmax(query, scores, top) if model.combine == "sum" else scores


def _outputs(query: Query, model: Model, writers: list[TreeWriter]) -> list[Expression]:
    """The proportion of each class, or each score."""
    constant = query.dialect.result

    def values(writer: TreeWriter, output: int) -> Expression:
        value = writer.expression(list(map(constant, writer.tree.value[:, output].tolist())))
        apart = query.dialect.column_per_tree and len(writers) > 1
        return query.column(value, "tree") if apart else value

    outputs = []
    for output in range(model.n_outputs):
        if model.combine == "sum":
            terms = [values(writer, 0) for writer in writers[output :: model.n_outputs]]
            terms.insert(0, Expression(constant(float(model.baseline[output]))))
        else:
            terms = [values(writer, output) for writer in writers]
        total = query.total(terms)
        if model.combine == "mean":
            total = total._replace(text=f"({total.text}) / {len(writers)}")
        outputs.append(total)
    return outputs


def _greatest(syntax: Dialect, values: list[Expression]) -> Expression:
    while len(values) > 1:
        first, rest = values[:_MAX_ARGUMENTS], values[_MAX_ARGUMENTS:]
        text = f"{syntax.greatest}({', '.join(value.text for value in first)})"
        values = [*rest, compose(text, first)]
    return values[0]


def _softmax(query: Query, scores: list[Expression], top: Expression) -> list[Expression]:
    powers = []
    for score in scores:
        text = f"EXP({query.dialect.greatest}({score.text} - {top.text}, {_LOWEST_POWER}))"
        powers.append(query.column(compose(text, [score, top]), "power"))
    total = query.column(query.total(powers), "total")
    return [compose(f"{power.text} / {total.text}", [power, total]) for power in powers]
