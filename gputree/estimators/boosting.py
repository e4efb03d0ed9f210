"""Gradient boosting."""

from collections.abc import Mapping
from typing import Any, ClassVar

from gputree.backends.arrays import Array
from gputree.backends.contract.boosting import LossKind
from gputree.backends.contract.kernels import Kernels
from gputree.data.table import Table
from gputree.ensemble.boosting.loop import BoostingSettings, boost
from gputree.ensemble.boosting.losses import Loss, probabilities
from gputree.ensemble.boosting.newton_tree import NewtonSettings
from gputree.estimators.base import Classifier, Regressor
from gputree.estimators.ensemble import ENSEMBLE_RULES, Ensemble
from gputree.estimators.parameters import NONE, Rule, number, one_of, whole
from gputree.estimators.progress import progress
from gputree.estimators.settings import (
    LevelSettings,
    feature_count,
    monotone_directions,
    row_count,
    seed_of,
    tried_columns,
)
from gputree.model import Model
from gputree.rows.source import RowSource

_AMOUNTS = (
    "min_child_weight",
    "min_split_gain",
    "l1_regularization",
    "l2_regularization",
    "category_smoothing",
)
BOOSTING_LEVELS = LevelSettings(category_penalty=0.8, min_samples_category=5)
BOOSTING_RULES = {
    **ENSEMBLE_RULES,
    **dict.fromkeys((*_AMOUNTS, "tol"), number("[0, inf)")),
    "colsample_bytree": number("(0, 1]"),
    "learning_rate": number("(0, inf)"),
    "n_iter_no_change": whole(1) | NONE,
    "subsample": number("(0, 1]"),
}


class GradientBoosting(Ensemble):
    """A subclass implements `_loss`."""

    _keeps_scores = True

    colsample_bytree: float
    learning_rate: float
    max_depth: int | None
    max_features: Any
    max_leaf_nodes: int | None
    min_samples_leaf: Any
    monotonic_cst: Any
    n_iter_no_change: int | None
    subsample: float
    tol: float
    validation_fraction: float

    def _loss(self, source: RowSource) -> Loss:
        raise NotImplementedError

    def _why_not_in_parts(self) -> str | None:
        if self.tree_method == "approx":
            return (
                "boosting with tree_method='approx' bins the table anew for every tree, so it "
                "needs the table in memory. On batches and Dask collections, use 'hist'"
            )
        return super()._why_not_in_parts()

    def _train(self, source: RowSource, validation: RowSource | None, method: str) -> Model:
        seed = seed_of(self.random_state)
        if self.n_iter_no_change is not None and validation is None:
            source, validation = source.hold_out(seed, 0.0, self.validation_fraction)
            if not (source.n_rows and validation.n_rows):
                raise ValueError(
                    f"validation_fraction={self.validation_fraction} leaves {source.n_rows} rows "
                    f"to train on and {validation.n_rows} for early stopping: both need some"
                )
        settings = BoostingSettings(
            loss=self._loss(source),
            tree=self._tree_settings(source),
            n_estimators=int(self.n_estimators),
            learning_rate=float(self.learning_rate),
            subsample=float(self.subsample),
            n_iter_no_change=self.n_iter_no_change,
            tol=float(self.tol),
            tree_method=method,
            max_bins=int(self.max_bins),
        )
        with progress(bool(self.verbose), "rounds", settings.n_estimators) as on_round:
            model, self.validation_loss_ = boost(source, validation, settings, seed, on_round)
        return model

    def _tree_settings(self, source: RowSource) -> NewtonSettings:
        tree_features = feature_count(float(self.colsample_bytree), len(source.schema.columns))
        levels = BOOSTING_LEVELS.as_given(self, source)
        return NewtonSettings(
            category_penalty=levels.category_penalty,
            min_samples_category=levels.min_samples_category,
            max_depth=self.max_depth,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=row_count(self.min_samples_leaf, source.n_rows),
            tree_features=tree_features,
            node_features=tried_columns(self.max_features, source.schema, tree_features),
            monotone=monotone_directions(self.monotonic_cst, source.schema, source.classes),
            **{name: float(getattr(self, name)) for name in _AMOUNTS},
        )

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.n_trees_per_iteration_ = model.n_outputs
        self.n_estimators_ = len(model.trees) // model.n_outputs


class GradientBoostingClassifier(Classifier, GradientBoosting):
    """Second-order boosting of the log loss, with LightGBM's defaults.

    n_estimators: the rounds. Each adds one tree, or with three or more classes one per class.
    max_leaf_nodes, max_depth: with a limit on leaves the best leaf is split first, as in LightGBM.
        With None trees grow level by level, as in XGBoost.
    min_child_weight: the least sum of weighted hessians in a leaf.
    min_split_gain: the least gain of a split, in LightGBM's and XGBoost's units.
    l1_regularization, l2_regularization: penalties on the leaf values.
    category_smoothing: hessian added to each category when they are ordered for a split.
    category_penalty, min_samples_category: as in `DecisionTreeClassifier`; None is 0.8 and 5.
    subsample, colsample_bytree, max_features: the rows of a round, the columns of a tree, and
        those of the tree's columns that a node tries.
    n_iter_no_change, tol: stop after so many rounds that do not lower the validation loss by more
        than `tol`, and drop those rounds. Without `X_val`, `validation_fraction` is held out.
    tree_method: "hist" (as is "auto"), or "approx", which bins anew by the hessians for each tree.

    For the other parameters see `DecisionTreeClassifier`.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**BOOSTING_RULES, "loss": one_of("log_loss")}

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        class_weight: Any = None,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        min_child_weight: float = 0.001,
        min_split_gain: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        category_smoothing: float = 10.0,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        max_features: int | float | str | None = None,
        n_iter_no_change: int | None = None,
        tol: float = 0.0,
        validation_fraction: float = 0.1,
        monotonic_cst: Any = None,
        random_state: Any = None,
        category_penalty: float | None = None,
        min_samples_category: int | None = None,
        tree_method: str = "auto",
        max_bins: int = 255,
        categorical_features: Any = None,
        device: str = "auto",
        kernels: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    def decision_function(self, X: Any, *, by_name: bool = False) -> Array:
        """The log odds of the second class, or with three or more classes a score for each."""
        scores = self._predict(X, self._fitted().scores, by_name)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any, *, by_name: bool = False) -> Array:
        """(rows, classes), in the order of `classes_`."""
        predictor = self._fitted()

        def compute(kernels: Kernels, table: Table) -> Array:
            return probabilities(kernels, predictor.scores(kernels, table), self.n_classes_)

        return self._predict(X, compute, by_name)

    def _loss(self, source: RowSource) -> Loss:
        return Loss.of_classes(source.scales.layout.n_classes)


class GradientBoostingRegressor(Regressor, GradientBoosting):
    """Boosting for a number. See `GradientBoostingClassifier` for the other parameters.

    loss: "squared_error", "absolute_error" or "quantile".
    alpha: the quantile that loss="quantile" predicts.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BOOSTING_RULES,
        "alpha": number("(0, 1)"),
        "loss": one_of("squared_error", "absolute_error", "quantile"),
    }
    alpha: float
    loss: str

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        alpha: float = 0.9,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        min_child_weight: float = 0.001,
        min_split_gain: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        category_smoothing: float = 10.0,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        max_features: int | float | str | None = None,
        n_iter_no_change: int | None = None,
        tol: float = 0.0,
        validation_fraction: float = 0.1,
        monotonic_cst: Any = None,
        random_state: Any = None,
        category_penalty: float | None = None,
        min_samples_category: int | None = None,
        tree_method: str = "auto",
        max_bins: int = 255,
        categorical_features: Any = None,
        device: str = "auto",
        kernels: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    def _loss(self, source: RowSource) -> Loss:
        if self.loss == "squared_error":
            return Loss(LossKind.SQUARED_ERROR)
        if monotone_directions(self.monotonic_cst, source.schema, None) is not None:
            raise ValueError(
                f"monotonic_cst is not supported with loss={self.loss!r}, whose leaves are "
                "quantiles that need not keep the order"
            )
        quantile = float(self.alpha) if self.loss == "quantile" else 0.5
        return Loss(LossKind.QUANTILE, quantile=quantile)
