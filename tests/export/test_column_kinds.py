"""Every export over every kind of column, against `predict`."""

import datetime as dt
from functools import cache

import numpy as np
import pytest

import gputree
from gputree.export import encode
from tests.export.random_models import assert_same_answers
from tests.export.runners import assert_close_answers, onnx_answers, treelite_answers

pd = pytest.importorskip("pandas")

NOON = dt.datetime(2024, 2, 29, 12)
TICKS = [dt.timedelta(microseconds=n) for n in (0, 1, 2, 250_000, 10**6, 10**11)]
DAYS = [dt.date(1969, 12, 31), *(dt.date(2024, 2, day) for day in (5, 6, 7, 29))]
MOMENTS = [dt.datetime(1969, 12, 31, 23, 59, 59, 900_000), *(NOON + tick for tick in TICKS)]
DURATIONS = [dt.timedelta(hours=-26), dt.timedelta(seconds=-0.5), *TICKS]
TIMES = [dt.time(0), dt.time(0, 0, 1), dt.time(9, 30), dt.time(12, 0, 0, 500), dt.time(23, 59, 59)]
SIZES = ["tiny", "small", "medium", "large", "huge", "vast"]
# The values, of which training sees all but the second, and how the frame holds them.
KINDS = {
    "number": ([-1e300, -0.1, 0.0, 0.1, 0.30000000000000004, 7.48], "float64"),
    "float32": (np.float32([0.1, 0.2, 0.3, 7.47, 7.48]).tolist(), "float32"),
    "integer": ([-5, 0, 20180131, 20180132, 2**40], "Int64"),
    "boolean": ([False, True, True], "boolean"),
    "date": (DAYS, object),
    "moment": (MOMENTS, "datetime64[us]"),
    "zoned moment": (MOMENTS, "zoned"),
    "duration": (DURATIONS, "timedelta64[ns]"),
    "time of day": (TIMES, object),
    "text": (["a", "new", "A", "a ", "O'Brien", "é", "${x}", "NA"], object),
    "yes and no": (["no", "perhaps", "yes"], object),
    "digits as text": (["01", "2", "1", "1.0"], "category"),
    "integer category": ([-1, 0, 3, 7, 2**40], "category"),
    "float category": ([-0.5, 0.0, 0.1, 2.0], "category"),
    "category in another width": ([0.7, float(np.float32(0.1)), 0.1, 0.3, 2.5], "category"),
    "boolean category": ([False, True, True], "category"),
    "date category": (DAYS, "category"),
    "moment category": (MOMENTS, "category"),
    "duration category": (DURATIONS, "category"),
    "time of day category": (TIMES, "category"),
    "ordered text": (SIZES, "ordered"),
    "ordered integers": ([30, 7, 20, 10, 40], "ordered"),
    "ordered dates": (DAYS[::-1], "ordered"),
}


def frame(cells, dtype, levels):
    if dtype == "zoned":
        series = pd.to_datetime(pd.Series(cells), utc=True).dt.tz_convert("Asia/Kolkata")
    elif dtype in ("category", "ordered"):
        categories = list(dict.fromkeys(levels))
        series = pd.Series(pd.Categorical(cells, categories, ordered=dtype == "ordered"))
    else:
        series = pd.Series(cells, dtype=dtype)
    return series.to_frame("x")


@cache
def fit(kind):
    """A tree with a leaf for each value, new rows as a frame and as a table, and its answers."""
    values, dtype = KINDS[kind]
    seen = list(dict.fromkeys([values[0], *values[2:]]))
    model = gputree.DecisionTreeClassifier()
    model.fit(frame([*seen, None], dtype, seen), range(len(seen) + 1))
    assert model.get_n_leaves() == len(seen) + 1
    X = frame([*values, None], dtype, values)
    return model, X, {"x": [*values, None]}, (model.predict(X), model.predict_proba(X))


@pytest.fixture(params=KINDS)
def case(request):
    return fit(request.param)


def test_sql(case, any_database):
    model, _, table, answers = case
    assert_same_answers(model.model_, any_database.answers(model, table), answers)


def test_duckdb_on_the_frame_itself(case, connect):
    model, X, _, answers = case
    database = connect("duckdb")
    database.connection.register("frame", X.assign(row=range(len(X))))
    assert [row[0] for row in database.rows(model, table="frame")] == list(answers[0])


def test_onnx(case):
    model, _, table, answers = case
    assert_same_answers(model.model_, onnx_answers(model, table), answers)


def test_treelite(case):
    model, X, _, answers = case
    assert_close_answers(model.model_, treelite_answers(model, X), answers)


def test_shap_values(case):
    pytest.importorskip("shap")
    model, X, _, answers = case
    found = gputree.shap_values(model, X)
    np.testing.assert_allclose(found.base_values + found.values[:, 0], answers[1], atol=1e-12)
    column = model.model_.schema.columns[0]
    if column.level_kind or column.kind not in ("numeric", "boolean", "categorical", "ordered"):
        assert isinstance(found.display_data[0, 0], str)


def test_scikit_learn(case, recwarn):
    model, X, _, answers = case
    matrix = pd.DataFrame(encode(model, X), columns=["x"])
    if model.model_.schema.columns[0].categorical:
        with pytest.raises(ValueError, match="categories of 'x'"):
            gputree.to_sklearn(model)
        return
    converted = gputree.to_sklearn(model)
    if matrix["x"].abs().max() > 2**24:
        assert "float32" in str(recwarn.pop(UserWarning).message)
    else:
        np.testing.assert_array_equal(converted.predict_proba(matrix), answers[1])


@pytest.mark.parametrize("name", ["DecisionTree", "RandomForest", "GradientBoosting"])
def test_one_class(name, connect):
    table, database = {"x": [1.0, 2.0, None]}, connect("duckdb")
    X = pd.DataFrame(table)
    model = getattr(gputree, f"{name}Classifier")().fit(X, ["ok"] * 3)
    answers = ["ok"] * 3, np.ones((3, 1))
    assert_same_answers(model.model_, database.answers(model, table), answers)
    assert_same_answers(model.model_, onnx_answers(model, table), answers)
    assert_same_answers(model.model_, treelite_answers(model, X), answers)
