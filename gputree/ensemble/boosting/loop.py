"""The boosting loop. It never touches a row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.contract.boosting import LossKind
from gputree.data.fixed_point import SUM_BITS, scale_below
from gputree.data.hashing import derive_one
from gputree.data.sketch_bins import bins_from_sketches, merge_columns
from gputree.ensemble import sampling
from gputree.ensemble.boosting.losses import Interval, Loss, Precision, weight_bound
from gputree.ensemble.boosting.newton_tree import Cells, NewtonGrower, NewtonSettings
from gputree.ensemble.boosting.quantiles import residual_quantiles
from gputree.ensemble.boosting.state import TrainingState, ValidationState, start_scores
from gputree.model import Model, Tree
from gputree.rows.parts import summed
from gputree.rows.source import RowSource

MAX_SCORE = 1e153  # its square is finite
NOISE_ROUNDS = 8  # between two measurements of the residuals' variance


@dataclass(frozen=True)
class BoostingSettings:
    """The estimators' parameters of the same names."""

    loss: Loss
    tree: NewtonSettings
    n_estimators: int
    learning_rate: float
    subsample: float
    n_iter_no_change: int | None
    tol: float
    tree_method: str
    max_bins: int


class Boosted(NamedTuple):
    model: Model
    validation_loss: np.ndarray  # after each round that ran; empty without validation rows


def boost(
    source: RowSource,
    validation: RowSource | None,
    settings: BoostingSettings,
    seed: int,
    on_round: Callable[[int], None],
) -> Boosted:
    """With `n_iter_no_change`, the model ends at the last round that improved the loss."""
    booster = _Booster(source, settings)
    monitor = None if validation is None else _Monitor(validation, settings, booster.baseline)
    rounds: list[list[Tree]] = []
    while len(rounds) < settings.n_estimators and not (monitor and monitor.has_stalled):
        rounds.append(booster.grow_round(derive_one(seed, len(rounds))))
        if monitor:
            monitor.add_round(rounds[-1], booster.reach)
        on_round(1)
    if monitor and settings.n_iter_no_change:
        del rounds[monitor.best_round + 1 :]
    trees = tuple(tree for trees in rounds for tree in trees)
    model = Model(source.schema, trees, source.classes, "sum", booster.baseline, source.target)
    return Boosted(model, np.array(monitor.losses if monitor else []))


class _Booster:
    def __init__(self, source: RowSource, settings: BoostingSettings) -> None:
        self.source, self.settings, self.loss = source, settings, settings.loss
        self.layout = self.loss.layout(source.scales)
        feature_share = settings.tree.node_features / len(source.schema.columns)
        kind = partial(TrainingState, layout=self.layout)
        self.parts, self.store = source.binned_parts(
            kind, self.layout, settings.max_bins, feature_share
        )
        self.grower = NewtonGrower(self.store, source.schema, self.layout, settings.tree)
        self.baseline = self._baseline()
        self.parts.map(start_scores, self.baseline)
        # Bounds on the score of any row at all, which spare looking at the rows for a scale.
        self.reach = Interval(float(self.baseline.min()), float(self.baseline.max()))
        self._has_sketched = False
        self._n_rounds, self._noise = 0, [0.0] * self.loss.n_scores

    def grow_round(self, seed: int) -> list[Tree]:
        """One tree for each score."""
        row_key, *tree_keys = sampling.keys(seed, 1 + self.loss.n_scores)
        if self.settings.subsample < 1:
            self.parts.map(TrainingState.draw, row_key, self.settings.subsample)
        precision = self.loss.precision(self.source.scales, self.source.n_rows, self.reach)
        trees = [self._grow(score, precision, key) for score, key in enumerate(tree_keys)]
        steps = np.concatenate([tree.value[tree.is_leaf, 0] for tree in trees])
        lowest, highest = self.reach
        self.reach = Interval(lowest + float(steps.min()), highest + float(steps.max()))
        self._n_rounds += 1
        return trees

    def _baseline(self) -> np.ndarray:
        scales = self.source.scales
        if self.loss.kind != LossKind.QUANTILE:
            return self.loss.mean_baseline(scales, summed(self.parts, TrainingState.totals, scales))
        self.parts.map(start_scores, np.zeros(1))
        largest = Interval(0.0, 0.0).farthest_from(scales)
        return residual_quantiles(self.parts, None, scales, self.loss.quantile, largest)

    def _grow(self, score: int, precision: Precision, seed: int) -> Tree:
        parts, settings, schema = self.parts, self.settings, self.source.schema
        parts.map(
            TrainingState.load_gradients, self.loss.rule(score, precision), precision.hessian_bits
        )
        # The hessians of a regression never change.
        if settings.tree_method == "approx" and (self.loss.classifies or not self._has_sketched):
            max_bins, self._has_sketched = settings.max_bins, True
            sketches = merge_columns(parts.map(TrainingState.sketch, max_bins), max_bins)
            self.store.bins = bins_from_sketches(schema, sketches, max_bins)
            parts.map(TrainingState.rebin, self.store.bins)
        if settings.tree.category_penalty:
            self._measure_noise(score, precision)
        tree, cells = self.grower.grow(precision, seed, self._noise[score])
        steps = self._quantiles(tree, cells) if self.loss.kind == LossKind.QUANTILE else tree.value
        largest = float(np.abs(steps).max()) * settings.learning_rate
        if not max(-self.reach.lowest, self.reach.highest) + largest < MAX_SCORE:
            raise ValueError(
                f"boosting diverged: the scores are growing past {MAX_SCORE} and would become "
                f"non-finite. Lower learning_rate (now {settings.learning_rate}), or raise "
                "l2_regularization or min_child_weight"
            )
        tree = replace(tree, value=steps * settings.learning_rate)
        parts.map(TrainingState.add_tree, score, tree, cells)
        return tree

    def _measure_noise(self, score: int, precision: Precision) -> None:
        """The squared gradients over the hessians. For classes it falls only by overfitting."""
        if self._n_rounds and (self.loss.classifies or self._n_rounds % NOISE_ROUNDS):
            return
        bits = SUM_BITS - self.source.n_rows.bit_length()
        scale = 2.0 ** (bits // 2 - precision.gradient_bits)
        squares, hessians = summed(self.parts, TrainingState.gradient_moments, scale).tolist()
        unit = scale * precision.gradient
        self._noise[score] = squares / hessians / unit * precision.hessian / unit

    def _quantiles(self, tree: Tree, cells: Cells) -> np.ndarray:
        """The pinball loss has no curvature, so a leaf steps to the quantile of its residuals."""
        scales = self.source.scales
        largest = self.reach.farthest_from(scales)
        leaves = residual_quantiles(self.parts, cells, scales, self.loss.quantile, largest)
        means = tree.subtree_sums(leaves * tree.weight) / np.where(tree.weight > 0, tree.weight, 1)
        return np.where(tree.is_leaf, leaves, means)[:, None]


class _Monitor:
    """The loss on the validation rows."""

    def __init__(self, rows: RowSource, settings: BoostingSettings, baseline: np.ndarray) -> None:
        self.rows, self.settings = rows, settings
        self.parts = rows.float_parts(ValidationState)
        self.parts.map(start_scores, baseline)
        self.losses: list[float] = []
        self.best_round = 0

    @property
    def has_stalled(self) -> bool:
        return len(self.losses) - 1 - self.best_round == self.settings.n_iter_no_change

    def add_round(self, trees: list[Tree], reach: Interval) -> None:
        self.parts.map(ValidationState.add_round, trees)
        loss, scales = self.settings.loss, self.rows.scales
        weight_scale = scale_below(weight_bound(scales), SUM_BITS - self.rows.n_rows.bit_length())
        loss_scale = scale_below(loss.bound(scales, reach), 0)
        sums = summed(self.parts, ValidationState.loss_sums, loss, weight_scale, loss_scale)
        self.losses.append(float(sums[0] / sums[1] / loss_scale))
        if self.losses[-1] < self.losses[self.best_round] - self.settings.tol:
            self.best_round = len(self.losses) - 1
