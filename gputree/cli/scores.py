"""How well a model predicts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn import metrics

from gputree.cli.terminal import listed, print_table
from gputree.data.columns import Categories, Flags, NamedColumns, RawColumn
from gputree.model import Level

_WIDEST_MATRIX = 30
_NAMES = {
    "rows": "rows",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "majority_accuracy": "share of the largest class",
    "auc": "AUC",
    "r2": "R2",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
}

Scores = dict[str, Any]
Labelled = Iterable[tuple[NamedColumns, RawColumn]]


def labels_of(estimator: Any) -> list[Level] | None:
    classes = estimator.model_.classes
    if classes is None:
        return None
    return (classes if classes.dtype.kind in "biufO" else classes.astype(str)).tolist()


def score(estimator: Any, batches: Labelled) -> Scores:
    """Plain numbers and lists, with None for a score that these rows do not define."""
    batches = ((X, y) for X, y in batches if len(X))
    labels = labels_of(estimator)
    if labels is None:
        return _score_numbers(estimator, batches)
    return _score_classes(estimator, labels, batches)


def print_scores(scores: Scores) -> None:
    print_table([[_NAMES[key], _number(scores[key])] for key in _NAMES if key in scores], "<>")
    if "classes" not in scores:
        return
    classes = scores["classes"]
    shown = classes if len(classes) <= _WIDEST_MATRIX else []
    rows = [["true \\ predicted", *shown, "recall", "precision"]]
    for label, counts, recall, precision in zip(
        classes, scores["confusion_matrix"], scores["recall"], scores["precision"], strict=True
    ):
        rows.append([label, *map(_number, [*counts[: len(shown)], recall, precision])])
    if any(unknown := scores["unknown_class"]):
        rows.append(["(unknown class)", *map(_number, unknown[: len(shown)]), "", ""])
    print()
    print_table(rows, "<" + ">" * (len(shown) + 2))


def _score_numbers(estimator: Any, batches: Labelled) -> Scores:
    pairs = [(y, estimator.predict(X)) for X, y in batches]
    truth, predicted = (np.concatenate(parts, dtype=float) for parts in zip(*pairs, strict=True))
    if not np.isfinite(truth).all():
        raise ValueError("the target holds infinity, so no error can be measured")
    return {
        "rows": len(truth),
        "r2": float(metrics.r2_score(truth, predicted)) if np.ptp(truth) else None,
        "rmse": float(metrics.root_mean_squared_error(truth, predicted)),
        "mae": float(metrics.mean_absolute_error(truth, predicted)),
    }


def _score_classes(estimator: Any, labels: list[Level], batches: Labelled) -> Scores:
    n_classes = len(labels)
    counts = np.zeros((n_classes + 1, n_classes), np.int64)  # the last row: unknown classes
    ranked = []
    for X, y in batches:
        truth = _class_numbers(y, labels)
        np.add.at(counts, (truth, np.searchsorted(estimator.classes_, estimator.predict(X))), 1)
        if n_classes == 2:
            ranked.append((truth == 1, estimator.predict_proba(X)[:, 1].copy()))
    known, n_rows = counts[:-1], int(counts.sum())
    if not known.any():
        raise ValueError(f"the target has none of the model's classes, {listed(labels, 5)}")
    right, n_true = known.diagonal(), known.sum(axis=1)
    scores: Scores = {
        "rows": n_rows,
        "accuracy": float(right.sum() / n_rows),
        "balanced_accuracy": float(np.mean(right[n_true > 0] / n_true[n_true > 0])),
        "majority_accuracy": float(n_true.max() / n_rows),
    }
    if ranked:
        positive, probability = map(np.concatenate, zip(*ranked, strict=True))
        scores["auc"] = float(metrics.roc_auc_score(positive, probability)) if all(n_true) else None
    return scores | {
        "classes": labels,
        "recall": _ratios(right, n_true),
        "precision": _ratios(right, counts.sum(axis=0)),
        "confusion_matrix": known.tolist(),
        "unknown_class": counts[-1].tolist(),
    }


def _class_numbers(y: RawColumn, labels: list[Level]) -> np.ndarray:
    """Positions in `labels`, and one past them for any other value."""
    if not isinstance(y, Categories):
        values, codes = np.unique(y.values if isinstance(y, Flags) else y, return_inverse=True)
        y = Categories(codes, values.tolist())
    number_of = {label: number for number, label in enumerate(labels)}
    return np.array([number_of.get(level, len(labels)) for level in y.levels])[y.codes]


def _ratios(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [
        float(part / whole) if whole else None for part, whole in zip(parts, wholes, strict=True)
    ]


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.4f}" if value == 0 or 0.001 <= abs(value) < 1e12 else f"{value:.3e}"
