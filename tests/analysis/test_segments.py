"""Segment tables, against pandas and SciPy on the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, segment_table


def table_of(*arguments, **options):
    return pd.DataFrame(segment_table(*arguments, **options)).set_index("leaf")


@pytest.mark.parametrize("parameters", [{}, {"class_weight": "balanced"}], ids=str)
@pytest.mark.parametrize("positive", [None, "no"])
def test_rates_equal_those_of_pandas(loans, parameters, positive):
    model, (X, y) = DecisionTreeClassifier(max_depth=6, **parameters).fit(*loans[0]), loans[1]
    table = table_of(model, X, y, positive=positive)
    events = (y == (positive or "yes")).groupby(model.apply(X))
    assert list(table.index) == [r["leaf"] for r in gputree.export_rules(model, format="table")]
    filled = table[table.rows > 0].sort_index()
    assert filled.rows.to_dict() == events.size().to_dict()
    assert filled.events.to_dict() == events.sum().to_dict()
    np.testing.assert_allclose(filled.share, events.size() / len(y))
    np.testing.assert_allclose(filled.rate, events.mean())
    np.testing.assert_allclose(filled.lift, events.mean() / events.obj.mean())
    intervals = [
        stats.binomtest(k, n).proportion_ci(method="wilson")
        for k, n in zip(filled.events, filled.rows, strict=True)
    ]
    np.testing.assert_allclose(filled[["rate_low", "rate_high"]], intervals, atol=1e-12)


def test_a_leaf_without_rows_stays_with_no_rate(loans):
    model, (X, y) = DecisionTreeClassifier(max_depth=2).fit(*loans[0]), loans[1]
    table = table_of(model, X[:1], y[:1]).drop(model.apply(X[:1]))
    assert len(table) == 3 and not table[["rows", "share", "events"]].any(axis=None)
    assert table[["rate", "rate_low", "rate_high", "lift"]].isna().all(axis=None)


def test_means_and_their_intervals_survive_a_large_offset(loans):
    (X, _), (later, _) = loans
    model = DecisionTreeRegressor(max_depth=3).fit(X.drop(columns="score"), X.score)
    later, y = later.drop(columns="score"), later.score
    table = table_of(model, later, y + 1e9).query("rows > 1")
    for leaf, row in table.iterrows():
        own = y[model.apply(later) == leaf]
        expected = [own.mean(), *stats.ttest_1samp(own, 0).confidence_interval()]
        found = row[["mean", "mean_low", "mean_high"]].astype(float) - 1e9
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_weights_shape_all_but_the_rows(loans):
    model, (X, y) = DecisionTreeClassifier(max_depth=2).fit(*loans[0]), loans[1]
    weight = pd.Series(np.arange(len(y)) % 4 * 0.5)
    table, leaf = table_of(model, X, y, weight).sort_index(), model.apply(X)
    total, events = weight.groupby(leaf).sum(), (weight * (y == "yes")).groupby(leaf).sum()
    assert table.rows.to_dict() == (weight > 0).groupby(leaf).sum().to_dict()
    np.testing.assert_allclose(table[["weight", "events"]], np.c_[total, events])
    np.testing.assert_allclose(table.rate, events / total)
    # The unit of the weights cannot narrow an interval.
    scaled = table_of(model, X, y, np.full(len(y), 1e6))
    np.testing.assert_allclose(scaled.rate_low, table_of(model, X, y).rate_low, atol=1e-12)


def test_conditions_mention_the_missing_values_of_these_rows(loans):
    model, (X, y) = DecisionTreeClassifier(max_depth=1).fit(*loans[0]), loans[1]
    name = X.columns[model.model_.trees[0].feature[0]]
    assert not table_of(model, X, y).conditions.str.contains("missing").any()
    table = table_of(model, X.assign(**{name: np.nan}), y)
    assert list(table.conditions.str.endswith("or missing")) == list(table.rows > 0)


@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier"])
def test_rows_that_find_no_branch_make_a_segment_of_their_own(name):
    X = pd.DataFrame({"c": list("aabbcc") * 5})
    model = getattr(gputree, name)().fit(X, X.c == "a")
    table = table_of(model, pd.DataFrame({"c": ["a", "z", None]}), [True, True, False])
    assert table.rows.to_dict() == {1: 1, 2: 0, 3: 0, 0: 2}
    assert table.conditions[0] == "c not in {a, b, c} or missing"


@pytest.mark.parametrize("name", ["RandomForestClassifier", "GradientBoostingClassifier"])
def test_an_ensemble_has_deciles(loans, name):
    (X, y), few = loans[1], {"n_estimators": 8, "min_samples_leaf": 30, "random_state": 0}
    model = getattr(gputree, name)(**few).fit(*loans[0])
    chance = pd.Series(model.predict_proba(X)[:, 1])
    edges = [-1, *chance.quantile(np.arange(1, 10) / 10, interpolation="lower").unique(), 1]
    expected = (y == "yes").groupby(pd.cut(chance, edges), observed=True).agg(["size", "sum"])
    table = table_of(model, X, y)
    assert list(table.index) == list(range(1, len(expected) + 1)) and len(table) > 5
    assert table[["rows", "events"]].to_numpy().tolist() == expected[::-1].to_numpy().tolist()
    assert table.conditions.is_unique and table.conditions[1].startswith("probability > ")


def test_labels_and_columns_that_are_not_the_models(loans):
    model, (X, y) = DecisionTreeClassifier(max_depth=1).fit(*loans[0]), loans[1]
    with pytest.raises(ValueError, match="holds 0, which is not among the model's classes"):
        segment_table(model, X, (y == "yes") * 1)
    with pytest.warns(UserWarning, match="holds 'Yes'"):
        segment_table(model, X, y.replace("yes", "Yes"))
    with pytest.raises(ValueError, match="'purpose' where training had 'age'"):
        segment_table(model, X.iloc[:, ::-1], y)
    with pytest.raises(ValueError, match="no row with a weight above 0"):
        segment_table(model, X, y, np.zeros(len(y)))
