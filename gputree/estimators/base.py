"""What all estimators share: checking input, choosing a backend, predicting and saving."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from gputree.backends import select
from gputree.backends.arrays import Array
from gputree.backends.contract.kernels import Kernels
from gputree.data.columns import NamedColumns
from gputree.data.dataset import Dataset, Outcomes
from gputree.data.frames import on_host
from gputree.data.outcomes import read_labels, read_vector, read_weights
from gputree.data.placement import gpu_context, library_of, to_gpu, to_host
from gputree.data.raw import RawTable, check_columns, positions_of, read_table
from gputree.data.survey import schema_from, survey_columns
from gputree.data.table import Table
from gputree.distributed.stream import Stream
from gputree.estimators import parts, persistence
from gputree.estimators.parameters import Rule, check_parameters, is_whole
from gputree.estimators.predictor import Predictor
from gputree.model import Model
from gputree.rows.source import BINNED_METHODS, RowSource, TableSource

MEMORY_LIMIT = 1 << 30
MAX_EXACT_LEVELS = 4096  # categories per column that the exact methods tell apart


class TreeEstimator(BaseEstimator):
    """A subclass sets its parameters and implements `_train`."""

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _classifies: ClassVar[bool]
    _trains_on_parts: ClassVar[bool] = True

    tree_method: str
    max_bins: int
    categorical_features: Any
    device: str
    kernels: str
    n_jobs: int | None
    random_state: Any
    verbose: int

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on a table or a Dask collection. `X_val` serves pruning or early stopping."""
        self._check_parameters()
        if parts.is_dask(X):
            return self._fit_dask(X, y, sample_weight, X_val, y_val)
        raw = read_table(X)
        with gpu_context(raw.gpu):
            source, method, factors = self._table_source(raw, y, sample_weight)
            if not self._classifies:
                source.scales.warn_of_outliers(source.dataset.outcomes.typical_deviation())
            validation = self._validation_source(source.kernels, source, X_val, y_val, factors)
        with source.kernels.arrays.active():
            streams = self._trains_on_parts and method in BINNED_METHODS and raw.gpu is None
            if streams and parts.outgrows_gpu(self, source):
                batches = parts.slices_of(raw, y, sample_weight)
                return self.fit_batches(batches, X_val=X_val, y_val=y_val)
            return self._fit_source(source, validation, method, source.kernels.arrays.name, factors)

    def fit_batches(
        self,
        source: Callable[[], Iterable[Any]],
        *,
        X_val: Any = None,
        y_val: Any = None,
        validation_source: Callable[[], Iterable[Any]] | None = None,
        memory_limit: int = MEMORY_LIMIT,
    ) -> Self:
        """Train on a table too large for memory, with the result that `fit` would give.

        Each call of `source()` returns a fresh iterator of the same `(X, y)` or `(X, y, weight)`
        batches. `memory_limit` bounds, in bytes, what training holds besides the current batch.
        """
        self._check_parameters()
        parts.check_trains_on_parts(self)
        if not is_whole(memory_limit) or memory_limit < 1:
            raise ValueError(f"memory_limit must be a number of bytes, not {memory_limit!r}")
        validation = None if validation_source is None else Stream(validation_source, memory_limit)
        if validation is not None and (X_val is not None or y_val is not None):
            raise ValueError("give either validation_source, or X_val and y_val")
        parts.fit_parts(self, Stream(source, memory_limit), X_val, y_val, validation)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `gputree.load`."""
        persistence.save(self, path)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the impurity (in boosting, the loss) that the splits remove."""
        model = self._fitted().model
        gains = np.array([tree.feature_gains(self.n_features_in_) for tree in model.trees])
        return _shares((_shares(gains) if model.combine == "mean" else gains).sum(axis=0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release lacks the parameters that were added since."""
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        super().__setstate__(defaults | state)

    def _keep_parameters(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _train(self, source: RowSource, validation: RowSource | None, method: str) -> Model:
        raise NotImplementedError

    def _method(self, n_cells: int) -> str:
        """The tree method that runs on a table in memory."""
        return "hist" if self.tree_method == "auto" else self.tree_method

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _max_levels(self, method: str) -> int:
        return self.max_bins if method in BINNED_METHODS else MAX_EXACT_LEVELS

    def _work(
        self, n_rows: int, n_features: int, n_classes: int, gpu: int | None = None
    ) -> select.Work:
        size = n_rows * n_features * max(n_classes, 2)
        return select.Work(n_rows, size, gpu, n_trees=getattr(self, "n_estimators", 1))

    def _fit_dask(self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any) -> Self:
        from gputree.distributed.collections import cluster_of

        parts.check_trains_on_parts(self)
        validation = cluster_of(X_val, y_val) if parts.is_dask(X_val) else None
        parts.fit_parts(self, cluster_of(X, y, sample_weight), X_val, y_val, validation)
        return self

    def _table_source(
        self, raw: RawTable, y: Any, sample_weight: Any
    ) -> tuple[TableSource, str, np.ndarray | None]:
        """The rows on the chosen backend, the tree method, and the factors of `class_weight`."""
        outcomes = Outcomes.read(y, sample_weight, raw.n_rows, self._classifies)
        class_factors = outcomes.class_factors(getattr(self, "class_weight", None))
        outcomes = outcomes.reweighted(class_factors)
        n_rows = len(outcomes.y)
        if not n_rows:
            raise ValueError("every row's weight is zero: check sample_weight and class_weight")
        method = self._method(n_rows * raw.n_features)
        has_levels = not raw.is_matrix or self.categorical_features is not None
        weight = outcomes.weight_of_all(raw.n_rows) if has_levels else None
        surveys = survey_columns(raw, self.categorical_features, weight)
        schema = schema_from(surveys, raw.given_names is not None, self._max_levels(method))
        kernels = self._kernels(self._work(n_rows, raw.n_features, outcomes.n_classes, raw.gpu))
        return TableSource(kernels, Dataset.encode(raw, schema, outcomes)), method, class_factors

    def _validation_source(
        self,
        kernels: Kernels,
        training: RowSource | Model,
        X_val: Any,
        y_val: Any,
        class_factors: np.ndarray | None = None,
    ) -> TableSource | None:
        """Rows of a class that training never met are left out: no tree could get them right."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is None:
            return None
        X_val, y_val = parts.in_memory(X_val, y_val)
        try:
            raw = read_table(X_val)
            check_columns(raw.given_names, raw.n_features, training.schema)
            outcomes = Outcomes.read(y_val, None, raw.n_rows, self._classifies)
            outcomes = outcomes.under(training.classes).reweighted(class_factors)
            if not len(outcomes.y):
                raise ValueError("no row has one of the classes met in training")
            return TableSource(kernels, Dataset.encode(raw, training.schema, outcomes))
        except (ValueError, TypeError) as error:
            raise type(error)(f"in X_val and y_val: {error}") from error

    def _fit_source(
        self,
        source: RowSource,
        validation: RowSource | None,
        method: str,
        device: str,
        class_factors: np.ndarray | None,
    ) -> Self:
        model = self._train(source, validation, method)
        if class_factors is not None:
            model = replace(model, class_factors=tuple(class_factors.tolist()))
        self._adopt(model)
        self.tree_method_, self.device_ = method, device
        return self

    def _kernels(self, work: select.Work) -> Kernels:
        return select.select_kernels(self.device, self.kernels, self.n_jobs, work)

    def _adopt(self, model: Model) -> None:
        """Become the fitted estimator of `model`."""
        self.model_, self._predictor = model, Predictor(model)
        self.n_features_in_ = len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if model.classes is not None:
            self.classes_, self.n_classes_ = model.classes, len(model.classes)
        self.n_outputs_ = 1

    def _fitted(self) -> Predictor:
        if "model_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._predictor

    def _predict(
        self, X: Any, compute: Callable[[Kernels, Table], Array], by_name: bool = False
    ) -> Array:
        """What `compute` gives for X, on the GPU if X is there and otherwise on the host."""
        if parts.is_dask(X):
            method = partial(TreeEstimator._predict, compute=compute)
            return parts.predict_lazily(self, self._lazily_named(X) if by_name else X, method)
        predictor = self._fitted()
        schema = predictor.model.schema
        raw = read_table(X, only=self._names() if by_name else None)
        if raw.n_features != len(schema.columns) or raw.given_names != schema.given_names:
            if isinstance(X, NamedColumns) or (raw.given_names and not hasattr(X, "columns")):
                check_columns(raw.given_names, raw.n_features, schema)
            else:  # scikit-learn's own errors and warnings
                named_alike = raw.given_names is not None
                shaped = X if named_alike else np.broadcast_to(0.0, (1, raw.n_features))
                validate_data(self, shaped, reset=False, skip_check_array=True)
                check_columns(raw.given_names, raw.n_features, schema)
        gpu = raw.gpu
        kernels = self._kernels(select.Work(raw.n_rows, raw.n_rows * predictor.steps, gpu, True))
        arrays = kernels.arrays
        with arrays.active():
            result = compute(kernels, Table.encode(raw, schema))
            return arrays.get(result) if gpu is None else to_gpu(arrays.unwrap(result), gpu)

    def _names(self) -> list[str]:
        schema = self._fitted().model.schema
        if not schema.named:
            raise ValueError("by_name cannot serve a model trained on columns without names")
        return schema.names

    def _lazily_named(self, X: Any) -> Any:
        labels = list(getattr(X, "columns", ()))
        return X[[labels[position] for position in positions_of(self._names(), labels)]]


class Classifier(ClassifierMixin, TreeEstimator):
    _classifies = True

    def predict(self, X: Any, *, by_name: bool = False) -> Array:
        """The most probable class of each row; the first in `classes_` on a tie.

        With `by_name`, here and in the other methods that predict, a frame may hold the columns
        of training in any order, among others.
        """
        if parts.is_dask(X):
            return parts.predict_lazily(
                self, self._lazily_named(X) if by_name else X, Classifier.predict
            )
        labels = self._predict(X, self._fitted().labels, by_name)
        if self.classes_.dtype.kind not in "fiub" or isinstance(labels, np.ndarray):
            return self.classes_.take(to_host(labels))
        with labels.device:
            return library_of(labels).asarray(self.classes_)[labels]

    def predict_proba(self, X: Any, *, by_name: bool = False) -> Array:
        """(rows, classes), in the order of `classes_`."""
        return self._predict(X, self._fitted().scores, by_name)

    def predict_log_proba(self, X: Any, *, by_name: bool = False) -> Array:
        probabilities = self.predict_proba(X, by_name=by_name)
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        y, predicted, weight = _on_host(y, self.predict(X), sample_weight)
        classes, labels = read_labels(read_vector(y, "y", len(predicted))[1], None)
        given, trained = classes[:1].tolist()[0], self.classes_[:1].tolist()[0]
        if isinstance(given, str) != isinstance(trained, str):
            raise ValueError(f"y holds {given!r}, but training had classes such as {trained!r}")
        weight = read_weights(weight, len(predicted))
        return float(np.average(classes[labels] == predicted, weights=weight))


class Regressor(RegressorMixin, TreeEstimator):
    _classifies = False

    def predict(self, X: Any, *, by_name: bool = False) -> Array:
        return self._predict(X, self._fitted().scores, by_name)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R2."""
        y, predicted, weight = _on_host(y, self.predict(X), sample_weight)
        return float(r2_score(y, predicted, sample_weight=weight))


def _on_host(*arrays: Any) -> list[Any]:
    return list(map(on_host, parts.in_memory(*arrays)))


def _shares(amounts: np.ndarray) -> np.ndarray:
    totals = amounts.sum(axis=-1, keepdims=True)
    return amounts / np.where(totals > 0, totals, 1.0)
