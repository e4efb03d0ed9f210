"""Scoring the model after each round, and deciding when to stop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputree.backends.arrays import HOST, Array
from gputree.backends.generic.kernels import GenericKernels
from gputree.ensemble.boosting.float_losses import CustomLoss
from gputree.ensemble.boosting.losses import Loss
from gputree.ensemble.boosting.row_sums import weighted_means
from gputree.ensemble.boosting.state import ValidationState, start_scores
from gputree.model import Tree
from gputree.rows.parts import Parts
from gputree.rows.source import RowSource

SCORED_TRAINING_ROWS = 10_000

# Of y, the scores (rows, scores) and the weights, all on the host. Higher is better.
Metric = Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]


class Round(NamedTuple):
    """What a callback is told. A figure that is not measured is None."""

    number: int  # of rounds that the model now has
    train_score: float | None
    validation_score: float | None
    validation_loss: float | None


@dataclass(frozen=True)
class Watch:
    metric: Metric | None  # None is the loss, negated
    n_iter_no_change: int | None
    tol: float
    callback: Callable[[Round], Any] | None


class Monitor:
    """`history` begins with the model as it is before the first round."""

    def __init__(
        self,
        watch: Watch,
        loss: Loss,
        training: tuple[RowSource, Parts],
        validation: RowSource | None,
        start: np.ndarray,
        n_rounds: int,
    ) -> None:
        self.watch, self.loss, self.training, self.validation = watch, loss, training, validation
        if validation is not None:
            self.parts = validation.float_parts(ValidationState)
            self.parts.map(start_scores, start)
        self.history = [self._measure(n_rounds)]
        self.best = 0 if n_rounds else 1  # in `history`; a model needs a round
        self.is_done = False

    def add_round(self, trees: Sequence[Tree]) -> None:
        if self.validation is not None:
            self.parts.tell(ValidationState.add_round, trees)
        watch, now = self.watch, self._measure(self.history[-1].number + 1)
        self.history.append(now)
        best = self.history[self.best].validation_score
        if watch.n_iter_no_change and now.validation_score is not None and best is not None:
            if now.validation_score > best + watch.tol:
                self.best = len(self.history) - 1
            self.is_done = len(self.history) - 1 - self.best == watch.n_iter_no_change
        if watch.callback is not None and watch.callback(now):
            self.is_done = True

    def _measure(self, number: int) -> Round:
        source, parts = self.training
        train_score = self._score_on_host(parts, -(-source.n_rows // SCORED_TRAINING_ROWS))
        if self.validation is None:
            return Round(number, train_score, None, None)
        loss = score = None
        if not isinstance(self.loss, CustomLoss):
            loss = weighted_means(self.validation, self.parts, _losses, self.loss).item()
            score = -loss
        if self.watch.metric is not None:
            score = self._score_on_host(self.parts, 1)
            if score != score and self.watch.n_iter_no_change:
                raise ValueError(
                    "scoring gives NaN on the validation rows, so it cannot stop a fit"
                )
        return Round(number, train_score, score, loss)

    def _score_on_host(self, parts: Parts, stride: int) -> float | None:
        if self.watch.metric is None and isinstance(self.loss, CustomLoss):
            return None
        rows = np.concatenate(parts.ask(_rows_on_host, stride), axis=1)
        if self.watch.metric is not None:  # whose sums may depend on the order of the parts
            rows = rows[:, np.lexsort(rows)]
        weight, scores = rows[1], rows[2:]
        y = rows[0].astype(np.int64) if self.loss.classifies else rows[0]
        if self.watch.metric is not None:
            return self.watch.metric(y, scores.T, None if (weight == 1).all() else weight)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self.loss.per_row(GenericKernels(HOST), y, scores)
        return -math.fsum((losses * (weight / math.fsum(weight.tolist()))).tolist())


def _losses(part: ValidationState, loss: Loss) -> Array:
    return loss.per_row(part.kernels, part.y, part.scores)[None, :]


def _rows_on_host(part: Any, stride: int) -> np.ndarray:
    """y, the weight and the scores, as lines, of the rows whose number `stride` divides."""
    arrays = part.kernels.arrays
    rows = slice(min(-part.first_row % stride, part.n_rows) if stride > 1 else 0, None, stride)
    y, scores = (arrays.wrap(arrays.unwrap(each)[..., rows]) for each in (part.y, part.scores))
    weight = np.ones(y.shape[0])
    if part.weight is not None:
        weight = arrays.get(arrays.wrap(arrays.unwrap(part.weight)[rows]))
    return np.vstack([arrays.get(y), weight, arrays.get(scores)])
