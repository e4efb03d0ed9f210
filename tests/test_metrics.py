import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mutual_info_score

from gputree import metrics

OF_A_SPLIT = [metrics.information_gain, metrics.gain_ratio, metrics.gini_gain]
ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 4), st.integers(0, 5)), min_size=1)


def gini(labels):
    return np.mean([a != b for a, b in itertools.product(labels, repeat=2)])


def test_quinlans_figures_for_outlook():
    outlook = ["sunny"] * 5 + ["overcast"] * 4 + ["rain"] * 5
    play = list("yynnn" + "yyyy" + "yyynn")
    assert metrics.entropy(play) == pytest.approx(0.940, abs=1e-3)
    assert metrics.information_gain(play, outlook) == pytest.approx(0.246, abs=1e-3)
    assert metrics.split_information(outlook) == pytest.approx(1.577, abs=1e-3)
    assert metrics.gain_ratio(play, outlook) == pytest.approx(0.156, abs=1e-3)


@pytest.mark.parametrize(
    "column", [list, pd.Series, pd.Categorical, lambda cells: pd.factorize(np.array(cells))[0]]
)
def test_a_missing_group_counts_as_in_c45(column):
    outlook = column(["sunny"] * 5 + [None] + ["overcast"] * 3 + ["rain"] * 5)
    if isinstance(outlook, np.ndarray):
        outlook = np.where(outlook < 0, np.nan, outlook)
    play = list("yynnn" + "yyyy" + "yyynn")
    assert metrics.information_gain(play, outlook) == pytest.approx(0.199, abs=1e-3)
    assert metrics.split_information(outlook) == pytest.approx(1.809, abs=1e-3)


@given(ROWS)
def test_weighted_measures_equal_independent_ones_on_repeated_rows(rows):
    y, groups, weight = np.array([*rows, (0, 0, 1)]).T
    labels, branches = y.repeat(weight), groups.repeat(weight)
    gain = mutual_info_score(labels, branches) / np.log(2)
    split = stats.entropy(np.bincount(branches + 2), base=2)
    after = sum(gini(labels[branches == g]) * np.mean(branches == g) for g in set(branches))
    expected = [
        (metrics.entropy, [y], stats.entropy(np.bincount(labels), base=2)),
        (metrics.gini_impurity, [y], gini(labels)),
        (metrics.split_information, [groups], split),
        (metrics.information_gain, [y, groups], gain),
        (metrics.gain_ratio, [y, groups], gain / split if split else 0),
        (metrics.gini_gain, [y, groups], gini(labels) - after),
    ]
    for measure, columns, value in expected:
        assert measure(*columns, sample_weight=weight / 7) == pytest.approx(value, abs=1e-12)


@given(ROWS)
def test_the_gini_coefficient_is_half_the_relative_mean_difference(rows):
    values, _, weight = np.array([*rows, (2, 0, 1)]).T
    people = values.repeat(weight)
    expected = np.abs(people[:, None] - people).mean() / (2 * people.mean())
    assert metrics.gini_coefficient(values, sample_weight=weight) == pytest.approx(expected)


def test_the_lorenz_curve_starts_with_the_poorest():
    people, held = metrics.lorenz_curve([6, 0, 3, 1])
    assert people.tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert held.tolist() == [0, 0, 0.1, 0.4, 1]


def test_an_id_column_needs_no_square_table():
    ids = np.arange(2**17)
    assert metrics.information_gain(ids, ids) == pytest.approx(17)


@pytest.mark.parametrize("measure", OF_A_SPLIT)
def test_a_column_with_nothing_known_gains_nothing(measure):
    assert measure([0, 1], [np.nan, np.nan]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.entropy([]), "above 0"),
        (lambda: metrics.entropy(["a", np.nan]), "missing label at row 1"),
        (lambda: metrics.entropy(np.eye(2)), "one value per row"),
        (lambda: metrics.entropy([0, 1], sample_weight=[0, 0]), "0 for every row"),
        (lambda: metrics.entropy([0, 1], sample_weight=[1, -1]), "negative at row 1"),
        (lambda: metrics.gini_gain([0, 1], [0]), "'y': 2, 'groups': 1"),
        (lambda: metrics.gini_coefficient([1, -1]), "negative at row 1"),
        (lambda: metrics.gini_coefficient([1, np.nan]), "NaN at row 1"),
        (lambda: metrics.lorenz_curve([0, 0]), "add up to 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.gpu
def test_results_for_cupy_arrays_stay_on_the_gpu():
    import cupy

    y, groups, weight = np.random.default_rng(0).integers(0, 4, (3, 1000))
    groups = np.where(groups == 3, np.nan, groups)
    of_labels = [metrics.entropy, metrics.gini_impurity, metrics.gini_coefficient]
    calls = [(measure, y, groups) for measure in OF_A_SPLIT] + [(m, y) for m in of_labels]
    for measure, *columns in [*calls, (metrics.split_information, groups)]:
        result = measure(*map(cupy.asarray, columns), sample_weight=weight)
        assert isinstance(result, cupy.ndarray)
        assert float(result) == pytest.approx(measure(*columns, sample_weight=weight))
