"""What holds for boosting and forests alike."""

import pickle

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import gputree
from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support.kernel_sets import other_kernel_sets

SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.75, "max_features": 2}
CASES = {
    "binary": (GradientBoostingClassifier, "binary", False, {"monotonic_cst": [0, 0, 1, 0]}),
    "multiclass": (GradientBoostingClassifier, "multiclass", True, {"n_iter_no_change": 1}),
    "approx": (GradientBoostingClassifier, "binary", False, {"tree_method": "approx"}),
    "squared": (GradientBoostingRegressor, "number", False, {"l1_regularization": 1, **SAMPLED}),
    "quantile": (GradientBoostingRegressor, "number", True, {"loss": "quantile", **SAMPLED}),
    "forest": (RandomForestClassifier, "multiclass", False, {}),
    "regression forest": (RandomForestRegressor, "number", True, {"max_features": 2}),
}


def fit(messy, case, **overrides):
    kind, target, weighted, parameters = CASES[case]
    shared = {"n_estimators": 2, "max_leaf_nodes": 6, "max_bins": 16, "categorical_features": [3]}
    model = kind(random_state=0, **shared | parameters | overrides)
    return model.fit(messy.X, getattr(messy, target), messy.weight if weighted else None)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("case", CASES)
@other_kernel_sets
def test_every_kernel_set_gives_the_same_ensemble(messy, case, kernels, use_kernels):
    expected = fit(messy, case, kernels="generic", device="cpu")
    with use_kernels(kernels):
        found = fit(messy, case)
        predicted = outputs(found, messy.X)
    assert found.model_.same_as(expected.model_)
    assert np.array_equal(predicted, outputs(expected, messy.X))
    assert np.array_equal(*(getattr(m, "validation_loss_", 0) for m in (found, expected)))


@pytest.mark.parametrize("case", ["multiclass", "squared", "forest"])
def test_every_thread_count_gives_the_same_ensemble(messy, case):
    for name, array in vars(messy).items():
        setattr(messy, name, np.concatenate([array] * 150))
    one, *others = (fit(messy, case, n_jobs=n, device="cpu").model_ for n in (1, 2, 5))
    assert all(map(one.same_as, others))


@pytest.mark.parametrize("case", CASES)
def test_saving_and_pickling(messy, case, tmp_path):
    model = fit(messy, case)
    model.save(tmp_path / "model.json")
    for copy in (gputree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert np.array_equal(outputs(copy, messy.X), outputs(model, messy.X))
        assert np.array_equal(copy.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("case", ["squared", "forest"])
def test_rows_of_weight_zero_change_nothing(messy, case):
    model = fit(messy, case)
    expected, y = model.model_, getattr(messy, CASES[case][1])
    X = np.vstack([np.full((3, 4), 1e9), messy.X])
    assert model.fit(X, np.append(y[:3], y), np.arange(len(X)) >= 3).model_.same_as(expected)


@pytest.mark.parametrize(
    ("case", "shown"), [("binary", "2 of 2 rounds"), ("forest", "2 of 2 trees")]
)
def test_progress(messy, case, shown, capsys):
    fit(messy, case, verbose=1)
    assert shown in capsys.readouterr().err


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(tree_method="hist"),
        DecisionTreeRegressor(tree_method="exact"),
        RandomForestClassifier(4),
        RandomForestRegressor(4, max_features=2),
        GradientBoostingClassifier(n_estimators=8, learning_rate=0.5, min_samples_leaf=2),
        GradientBoostingRegressor(n_estimators=8, subsample=0.8, l1_regularization=0.5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_monotonic_models_are_monotonic_on_a_dense_grid(model):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (900, 3))
    y = X[:, 0] - X[:, 1] + np.sin(9 * X[:, :2]).sum(axis=1) * X[:, 2] + random.normal(0, 0.2, 900)
    y = y > 0 if hasattr(model, "predict_proba") else y
    X[random.random(X.shape) < 0.03] = np.nan
    axis = np.linspace(-1.1, 1.1, 60)
    grid = np.stack(np.meshgrid(axis, axis, [*axis[::12], np.nan], indexing="ij"), axis=-1)

    def steps(constraints):
        model.set_params(monotonic_cst=constraints, random_state=0).fit(X, y)
        surface = outputs(model, grid.reshape(-1, 3)).reshape(*grid.shape[:3], -1)[..., -1]
        return np.diff(surface, axis=0), -np.diff(surface, axis=1)

    assert all(step.min() < 0 for step in steps(None))
    assert all(step.min() == 0 < step.max() for step in steps([1, -1, 0]))


def test_quantiles_refuse_monotonic_constraints(messy):
    with pytest.raises(ValueError, match="monotonic_cst is not supported with loss='quantile'"):
        fit(messy, "quantile", monotonic_cst=[1, 0, 0, 0])


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingClassifier(n_estimators=3, learning_rate=0.5, max_depth=2),
        GradientBoostingRegressor(n_estimators=3, learning_rate=0.5, max_depth=2),
        RandomForestClassifier(2, max_depth=3, bootstrap=False),
        RandomForestRegressor(2, max_depth=3, bootstrap=False),
        ExtraTreesClassifier(4, random_state=0),
        ExtraTreesRegressor(2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_checks(model):
    check_estimator(model, on_skip=None)
