"""Random forests."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from gputree.data.placement import to_host
from gputree.ensemble.forest import Forest, ForestSettings
from gputree.estimators.base import Classifier, Regressor
from gputree.estimators.cart import (
    CLASSIFIER_RULES,
    REGRESSOR_RULES,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from gputree.estimators.cart_targets import CartTargets
from gputree.estimators.ensemble import ENSEMBLE_RULES, Ensemble
from gputree.estimators.output_labels import by_output
from gputree.estimators.parameters import FLAG, NONE, Rule, fraction, is_whole, whole
from gputree.estimators.progress import progress
from gputree.estimators.settings import LevelSettings, seed_of, tree_settings
from gputree.model import Model
from gputree.model.costs import best_classes
from gputree.pruning.cost_complexity import prune_at
from gputree.rows.source import RowSource, TableSource

FOREST_LEVELS = LevelSettings(category_penalty=1.0, min_samples_category=3)
FOREST_RULES = {
    **ENSEMBLE_RULES,
    "bootstrap": FLAG,
    "max_samples": whole(1) | fraction("(0, 1]") | NONE,
    "oob_score": FLAG | Rule(callable, "a function of the true and the predicted values"),
}


class RandomForest(CartTargets, Ensemble):
    _trains_on_parts = False
    _oob_attribute: ClassVar[str]

    bootstrap: bool
    ccp_alpha: float
    max_samples: Any
    oob_score: Any

    @property
    def estimators_(self) -> list[Any]:
        """Each tree as a fitted estimator of its own, made anew on each reading."""
        model = self._fitted().model
        kind = DecisionTreeClassifier if self._classifies else DecisionTreeRegressor
        shared = {name: getattr(self, name) for name in kind().get_params() if hasattr(self, name)}
        estimators = [kind(**shared) for _ in model.trees]
        for estimator, tree in zip(estimators, model.trees, strict=True):
            estimator._adopt(replace(model, trees=(tree,), combine="single"))
        return estimators

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True")

    def _train(self, source: RowSource, validation: RowSource | None, method: str) -> Model:
        if validation is not None:
            raise ValueError("a forest has no use for X_val: oob_score=True validates it")
        table, n_trees = source.whole_table(), int(self.n_estimators)
        n_draws = self._n_draws(source.n_rows)
        tree = tree_settings(self, source, FOREST_LEVELS)
        # A row that is drawn several times is still one case.
        tree = replace(tree, level_charge=tree.level_charge * (1 + (n_draws or 0) / source.n_rows))
        settings = ForestSettings(tree, n_trees, n_draws, method, self.max_bins)
        forest = Forest(table, settings, seed_of(self.random_state))
        with progress(bool(self.verbose), "trees", n_trees) as on_tree:
            trees = forest.grow(on_tree)
        if self.ccp_alpha:
            trees = [prune_at(tree, self.ccp_alpha) for tree in trees]
        for name in ("oob_score_", self._oob_attribute):
            self.__dict__.pop(name, None)
        if self.oob_score:
            self._score_out_of_bag(table, forest.out_of_bag(trees))
        return Model(source.schema, tuple(trees), source.classes, "mean", target=source.target)

    def _n_draws(self, n_rows: int) -> int | None:
        if self.max_samples is None:
            return n_rows if self.bootstrap else None
        if not is_whole(self.max_samples):
            return max(1, int(self.max_samples * n_rows))
        if self.max_samples > n_rows:
            raise ValueError(f"max_samples is {self.max_samples}, but there are {n_rows} rows")
        return int(self.max_samples)

    def _score_out_of_bag(self, source: TableSource, values: np.ndarray) -> None:
        outcomes, known = source.dataset.outcomes, ~np.isnan(values[:, 0])
        if not known.all():
            warnings.warn(
                f"{np.count_nonzero(~known)} rows were drawn for every tree, so they have no "
                "out-of-bag estimate: raise n_estimators",
                stacklevel=5,
            )
        y, predicted, metric = to_host(outcomes.y)[known], values[known, 0], r2_score
        if outputs := outcomes.outputs:
            predicted = values[known]
            if self._classifies:
                if any(output.n_classes != 2 for output in outputs):
                    raise ValueError(
                        "The type of target cannot be used to compute OOB estimates: each of "
                        "several outputs must have two classes"
                    )
                values = np.stack(by_output(outputs, values), axis=2)
                y, predicted, metric = y % 2, values[known].argmax(axis=1), accuracy_score
        elif outcomes.classes is not None:
            best = best_classes(values[known], self._costs(outcomes.classes))
            y, predicted = outcomes.classes[y], outcomes.classes[best]
            metric = accuracy_score
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = float(metric(y, predicted)) if known.any() else float("nan")
        if outcomes.kept is not None:  # the result lines up with the rows that were given
            n_given = replace(source.dataset.table, selection=None).n_rows
            values, counted = np.full((n_given, *values.shape[1:]), np.nan), values
            values[outcomes.kept] = counted
        setattr(self, self._oob_attribute, values if self._classifies or outputs else values[:, 0])


class RandomForestClassifier(Classifier, RandomForest):
    """CART trees on bootstrap samples, whose class proportions are averaged.

    Parameters that scikit-learn's forest has mean the same here. For the others, and for `n_jobs`,
    see `DecisionTreeClassifier`. `tree_method` is "hist" (as is "auto") or "approx".
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**FOREST_RULES, **CLASSIFIER_RULES}
    _oob_attribute = "oob_decision_function_"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        random_state: Any = None,
        class_weight: Any = None,
        costs: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: Any = None,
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


class RandomForestRegressor(Regressor, RandomForest):
    """The mean of CART trees on bootstrap samples. See `RandomForestClassifier`."""

    _rules: ClassVar[Mapping[str, Rule]] = {**FOREST_RULES, **REGRESSOR_RULES}
    _oob_attribute = "oob_prediction_"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        quantile: float = 0.5,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        random_state: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: int | float | None = None,
        monotonic_cst: Any = None,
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
