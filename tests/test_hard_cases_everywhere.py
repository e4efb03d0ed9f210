"""The hard cases of tests/cart/test_hard_cases.py, for ID3, C4.5, forests and boosting."""

import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest

import gputree
from tests.cart.test_hard_cases import (
    CLOSE_PAIRS,
    INF,
    NAN,
    check_a_leaf_for_each_alternating_row,
    column,
    layouts,
    tree_of,
)

# Settings under which each estimator fits a handful of rows exactly.
FOREST = {"n_estimators": 2, "bootstrap": False, "max_features": None, "random_state": 0}
BOOSTING = {"n_estimators": 2, "learning_rate": 1.0, "min_samples_leaf": 1}
ID3 = gputree.ID3Classifier
C45 = partial(gputree.C45Classifier, min_cases=1, pruning=None)
FOREST_CLASSIFIER = partial(gputree.RandomForestClassifier, **FOREST)
FOREST_REGRESSOR = partial(gputree.RandomForestRegressor, **FOREST)
BOOSTING_CLASSIFIER = partial(gputree.GradientBoostingClassifier, **BOOSTING)
BOOSTING_REGRESSOR = partial(gputree.GradientBoostingRegressor, **BOOSTING)


def each(methods, **makers):
    return [
        pytest.param(partial(make, tree_method=method), id=f"{name}-{method}")
        for name, make in makers.items()
        for method in methods
    ]


ID3S, C45S = each(["sliq", "sprint", "hist", "approx"], id3=ID3), each(["sprint", "hist"], c45=C45)
ENSEMBLES = each(["hist", "approx"], forest=FOREST_CLASSIFIER, boosting=BOOSTING_CLASSIFIER)
REGRESSORS = each(["hist", "approx"], forest_r=FOREST_REGRESSOR, boosting_r=BOOSTING_REGRESSOR)
CLASSIFIERS = ID3S + C45S + ENSEMBLES
ONE_OF_EACH = each(
    ["auto"], id3=ID3, c45=C45, forest=FOREST_CLASSIFIER, boosting=BOOSTING_CLASSIFIER
)

every_estimator = pytest.mark.parametrize("make", CLASSIFIERS + REGRESSORS)
every_kind = pytest.mark.parametrize("make", ONE_OF_EACH)
binary_trees = pytest.mark.parametrize("make", ENSEMBLES + REGRESSORS)
regressors = pytest.mark.parametrize("make", REGRESSORS)


def answers(model, X):
    return np.round(model.predict(X)).tolist()


@pytest.mark.parametrize("make", ID3S + ENSEMBLES + REGRESSORS)
def test_any_two_values_split(make):
    for X in CLOSE_PAIRS:
        model = make().fit(X, [0, 1])
        assert answers(model, X) == [0, 1], X
        assert float(X[0, 0]) <= float(tree_of(model).threshold[0]) < float(X[1, 0])


@pytest.mark.parametrize("make", C45S)
def test_c45_splits_any_two_values_beyond_its_own_tolerance(make):
    for X in CLOSE_PAIRS:
        if float(X[1, 0]) - float(X[0, 0]) > 1e-5:
            assert answers(make().fit(X.repeat(4, 0), np.repeat([0, 1], 4)), X) == [0, 1], X


@every_kind
def test_large_integers_and_identifiers_get_warnings(make):
    with pytest.warns(UserWarning, match="'id' holds integers too large"):
        make().fit(pd.DataFrame({"id": [2**60, 2**60 + 1]}), [0, 1])
    X = pd.DataFrame({"customer": [f"id{row}" for row in range(20_000)]})
    with pytest.warns(UserWarning, match="'customer' has 20,000 categories"):
        make(max_depth=2).fit(X, np.arange(20_000) % 2)


@every_estimator
def test_the_printed_threshold_goes_where_the_rule_says(make):
    model = make().fit(column([0.1, 0.2] * 4), [0, 1] * 4)
    printed = float(gputree.export_text(model, tree=0).split("<=")[1].split()[0])
    assert answers(model, column([printed, np.nextafter(printed, 1)])) == [0, 1]


@every_estimator
def test_infinity_orders_with_the_numbers(make):
    model = make().fit(column([0, 1, 2, INF] * 4 + [NAN] * 2), [0, 0, 0, 1] * 4 + [0] * 2)
    assert answers(model, column([-INF, 2, INF, NAN])) == [0, 0, 1, 0]


@binary_trees
def test_missingness_alone_can_predict(make):
    model = make().fit(column([0, 1, NAN, NAN]), [0, 0, 1, 1])
    assert "is missing" in gputree.export_text(model, tree=0)
    assert answers(model, column([INF, NAN])) == [0, 1]


@every_estimator
@pytest.mark.parametrize("sign", [1, -1])
def test_an_unforeseen_missing_value_is_not_zero(make, sign):
    model = make().fit(sign * column([1, 5, 6, 7] * 4), [0, 1, 1, 1] * 4)
    assert answers(model, [[0], [NAN]]) == [0, 1]


@regressors
def test_a_threshold_sits_in_the_middle_of_the_gap(make):
    X = np.array([[0, 0], [0, 1], [0, 99], [0, 100], *([1, value] for value in range(101))])
    tree = tree_of(make().fit(X, [0, 0, 1, 1] + [50] * 101))
    assert tree.threshold[tree.feature == 1].tolist() == [50.0]


@regressors
def test_bins_go_to_the_distinct_values_of_a_skewed_column(make):
    x = np.concatenate([np.zeros(19_000), np.arange(1, 1001)])
    assert tree_of(make(n_estimators=1, max_leaf_nodes=None).fit(x[:, None], x)).n_leaves >= 200


@regressors
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e9), (1e-149, 0), (1e149, 0)])
def test_the_scale_of_the_target_does_not_matter(make, scale, offset):
    X, y = column([0, 1, 2, 3]), np.array([0, 0, 1, 1]) * scale + offset
    model = make().fit(X, y)
    assert tree_of(model).threshold[~tree_of(model).is_leaf].tolist() == [1.5]
    assert (model.predict(X) - offset) / scale == pytest.approx([0, 0, 1, 1], abs=1e-6)


@regressors
def test_a_constant_target_is_a_leaf(make):
    X, weight = column(range(200)), np.linspace(0.1, 3, 200)
    assert tree_of(make().fit(X, np.full(200, 1000.1), weight)).n_leaves == 1
    assert tree_of(make().fit(X, np.repeat([1000.1, -7.3], 100), weight)).n_leaves == 2


@every_estimator
def test_rows_of_weight_zero_do_not_exist(make):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=120), "kind": random.choice(list("abc"), 120)})
    y, weight = (X["x"] + random.normal(size=120) > 0) * 1, np.tile([1, 0, 2, 0.5], 30)
    X.loc[weight == 0, ["x", "kind"]] = 1e30, "ghost"
    without = make(max_depth=3).fit(X[weight > 0], y[weight > 0], weight[weight > 0])
    assert tree_of(without).n_leaves > 1
    assert make(max_depth=3).fit(X, y, weight).model_.same_as(without.model_)


@every_estimator
def test_uneven_weights_leave_no_empty_node(make):
    X, y = column(range(40)), np.arange(40) // 10 % 2
    model = make(min_samples_leaf=2).fit(X, y, np.tile([0.1, 1e8], 20))
    assert answers(model, X[1::2]) == y[1::2].tolist()
    assert all(tree.weight.min() > 0 and tree.n_rows.min() >= 2 for tree in model.model_.trees)


@every_kind
@pytest.mark.parametrize(
    ("y", "weight", "cause"),
    [
        ([0, NAN], None, "y contains NaN"),
        ([0, 0.5], None, "y is continuous"),
        ([0, 1], [1, -1], "sample_weight is negative"),
        ([0, 1], [1, NAN], "sample_weight contains NaN"),
        ([0, 1], [0, 0], "weight is zero"),
    ],
)
def test_bad_targets_and_weights_are_named(make, y, weight, cause):
    with pytest.raises(ValueError, match=cause):
        make().fit([[0], [1]], y, weight)


@every_estimator
def test_categories_match_by_value_whatever_their_names(make):
    y, unseen = np.repeat([0, 1], [30, 20]), set()
    for names in ("ab", "ba"):
        model = make().fit(pd.DataFrame({"c": [names[label] for label in y]}), y)
        given = pd.Categorical([names[1], names[0], "z"], categories=["z", "b", "a"])
        *seen, other = answers(model, pd.DataFrame({"c": given}))
        assert seen == [1, 0]
        unseen.add(other)
    assert unseen == {0}


@every_kind
def test_reordered_columns_are_refused(make):
    X = pd.DataFrame({"a": [0, 1], "b": [1, 0]})
    with pytest.raises(ValueError, match="same order"):
        make().fit(X, [0, 1]).predict(X[["b", "a"]])


def test_a_very_deep_tree_needs_no_recursion(tmp_path):
    check_a_leaf_for_each_alternating_row(ID3(), 1100, tmp_path)


@every_kind
def test_awkward_names_survive_a_file(make, tmp_path):
    X = pd.DataFrame({'a"<&\n': ["O'Brien", "two\nlines"] * 20})
    make().fit(X, [0, 1] * 20).save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())
    assert answers(gputree.load(tmp_path / "model.json"), X[:2]) == [0, 1]


@every_estimator
def test_degenerate_tables_give_a_working_model(make):
    for X, y in [
        ([[1.0]], [4]),
        ([[1], [2]], [4, 4]),
        ([[1]] * 3, [4, 4, 5]),
        ([[NAN]] * 3, [4, 4, 5]),
    ]:
        assert answers(make().fit(X, y), [[0], [NAN]]) == [4, 4]
    with pytest.raises(ValueError, match="0 sample"):
        make().fit(np.empty((0, 1)), [])


@every_kind
def test_every_layout_gives_the_same_model(make, tmp_path):
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (60, 3)).astype(float)
    y = X.sum(axis=1) > 1
    expected = make().fit(X, y)
    for given in layouts(X, tmp_path):
        model = make().fit(given, y)
        assert tree_of(model).same_as(tree_of(expected))
        np.testing.assert_array_equal(model.predict_proba(given), expected.predict_proba(X))
        np.testing.assert_array_equal(np.asarray(given, float), X)


def fitted(make):
    X = np.random.default_rng(0).normal(size=(300, 3))
    return make(n_jobs=2, max_depth=3, device="cpu").fit(X, X[:, 0] + X[:, 1] > 0), X


@every_kind
@pytest.mark.filterwarnings("ignore:.*fork")
def test_models_survive_forks_threads_and_a_machine_without_a_gpu(make):
    model, X = fitted(make)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        travelled, _ = pool.apply_async(fitted, [make]).get(60)
    assert travelled.model_.same_as(model.model_)
    travelled.set_params(device="cuda:63")
    with ThreadPoolExecutor(2) as threads:
        for probabilities in threads.map(travelled.predict_proba, [X] * 4):
            np.testing.assert_array_equal(probabilities, model.predict_proba(X))
