"""Predictions under costs, against the definition."""

from contextlib import closing
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree.model.costs import least_cost
from tests.export.databases import DATABASES
from tests.export.runners import onnx_answers

COSTS = {2: [[0, 1], [6, 0]], 3: [[-1, 2, 1], [9, 0, 4], [3, 3, 0.5]]}
MODELS = {
    "DecisionTreeClassifier": {"max_depth": 3},
    "ID3Classifier": {"max_depth": 2},
    "C45Classifier": {"max_depth": 3, "pruning": None},
    "RandomForestClassifier": {"n_estimators": 3, "max_depth": 3, "random_state": 0},
    "GradientBoostingClassifier": {"n_estimators": 3, "max_depth": 2, "learning_rate": 0.5},
}


def table(n_classes, n_rows=400):
    random = np.random.default_rng(n_classes)
    X = pd.DataFrame(random.integers(9, size=(n_rows, 2)).astype(float), columns=["a", "b"])
    score = X.a + X.b + random.normal(0, 4, n_rows)
    X.loc[::9, "a"] = np.nan
    return X, np.array(list("nyz"))[np.digitize(score, [13] if n_classes == 2 else [8, 13])]


@pytest.mark.parametrize("n_classes", COSTS)
@pytest.mark.parametrize("name", MODELS)
def test_every_form_of_a_model_takes_the_least_expected_cost(name, n_classes, tmp_path):
    (X, y), costs = table(n_classes), COSTS[n_classes]
    plain = getattr(gputree, name)(**MODELS[name]).fit(X, y)
    model = getattr(gputree, name)(**MODELS[name], costs=costs).fit(X, y)
    assert np.array_equal(model.predict_proba(X), plain.predict_proba(X))
    expected = list(model.classes_[(plain.predict_proba(X) @ costs).round(9).argmin(axis=1)])
    assert list(model.predict(X)) == expected != list(plain.predict(X))

    model.save(tmp_path / "model.json")
    assert list(gputree.load(tmp_path / "model.json").predict(X)) == expected
    cells = {name: [None if x != x else x for x in X[name]] for name in X}
    for dialect in ("duckdb", "sqlite", "ansi"):
        with closing(DATABASES[dialect](dialect)) as database:
            database.store(cells)
            for probabilities in (False, True):
                rows = database.rows(model, probabilities=probabilities)
                assert [row[0] for row in rows] == expected
    assert list(onnx_answers(model, cells)[0]) == expected


def test_views_name_the_cheapest_class(kernels, use_kernels):
    X, y = table(2)
    with use_kernels(kernels):
        model = gputree.DecisionTreeClassifier(max_depth=2, costs=COSTS[2]).fit(X, y)
        predicted = dict(zip(model.apply(X).tolist(), model.predict(X), strict=True))
    rules = gputree.export_rules(model, format="table")
    assert {rule["leaf"]: rule["prediction"] for rule in rules} == predicted
    assert gputree.export_text(model).count("class: y") == list(predicted.values()).count("y")
    assert "cost: y where its probability is over 14.3%" in gputree.export_text(model, rates=True)
    assert [each["prediction"] for each in gputree.explain(model, X)] == list(model.predict(X))


def test_a_tie_on_paper_goes_to_the_first_class():
    for cost in range(1, 60):
        rate = Fraction(1, cost + 1)
        shares = np.array([[1 - rate, rate], [1 - rate * 1.001, rate * 1.001]], float)
        assert least_cost(shares, ((0, 1), (cost, 0))).tolist() == [0, 1]


@pytest.mark.parametrize("pruning", ["reduced_error", "cost_complexity"])
def test_pruning_keeps_a_test_that_saves_cost_and_no_mistake(pruning):
    X, y = np.repeat([[0.0], [1.0]], 500, axis=0), np.r_[np.zeros(850), np.ones(150)]
    model = gputree.DecisionTreeClassifier(pruning=pruning, random_state=0)
    assert model.fit(X, y).get_n_leaves() == 1
    assert model.set_params(costs=[[0, 1], [5, 0]]).fit(X, y).predict([[0], [1]]).tolist() == [0, 1]


def test_a_labelled_matrix_is_read_by_its_labels():
    costs = pd.DataFrame([[0.0, 6], [1, 0]], index=["y", "n"], columns=["y", "n"])
    model = gputree.DecisionTreeClassifier(max_depth=1, costs=costs).fit(*table(2))
    assert model.model_.costs == ((0, 1), (6, 0))
    with pytest.raises(ValueError, match="without costs"):
        gputree.to_sklearn(model)


@pytest.mark.parametrize("costs", [[1, 5], [[0, 1], [1]], [[0, np.nan], [1, 0]], "a", COSTS[3]])
def test_bad_costs_are_refused(costs):
    with pytest.raises(ValueError, match=r"2 rows of 2 finite numbers.*\['n', 'y'\]"):
        gputree.DecisionTreeClassifier(costs=costs).fit(*table(2))
