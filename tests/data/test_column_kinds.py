"""One table has one reading, whichever library holds it and however it is divided."""

import datetime
import enum
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import BaggingClassifier

import gputree
from gputree import DecisionTreeClassifier

pytestmark = pytest.mark.filterwarnings("error")

ESTIMATORS = [name for name in gputree.__all__ if name.endswith(("Classifier", "Regressor"))]
SIZES = pd.CategoricalDtype(["XS", "S", "M", "L", "XL", "XXL"], ordered=True)
Y = [0, 0, 1, 1]


def small(name, **parameters):
    model = getattr(gputree, name)(random_state=0, device="cpu", **parameters)
    return model.set_params(**{"n_estimators": 3} if hasattr(model, "n_estimators") else {})


def frame(values):
    return pd.DataFrame({"a": values})


def column_of(model):
    return model.model_.schema.columns[0]


def same_trees(one, other):
    return all(a.same_as(b) for a, b in zip(one.model_.trees, other.model_.trees, strict=True))


def reloaded(model, folder):
    model.save(folder / "model.json")
    return gputree.load(folder / "model.json")


@pytest.fixture
def sizes():
    """Ordered categories without the highest, their positions, and a target that rises."""
    random = np.random.default_rng(0)
    codes = random.choice([-1, 0, 1, 3, 4], 240)
    y = (codes + random.normal(size=240) > 2).astype(int)
    positions = frame(np.where(codes < 0, np.nan, codes))
    return frame(pd.Categorical.from_codes(codes, dtype=SIZES)), positions, y


@pytest.mark.parametrize("name", ESTIMATORS)
def test_ordered_categories_train_as_their_positions(name, sizes, tmp_path):
    X, positions, y = sizes
    rising = {"monotonic_cst": {"a": 1}} if hasattr(small(name), "monotonic_cst") else {}
    model, plain = small(name, **rising).fit(X, y), small(name, **rising).fit(positions, y)
    assert same_trees(model, plain)
    assert column_of(model).levels == tuple(SIZES.categories)
    names = frame(["XXL", "M", "XS", "huge", None])
    expected = plain.predict(frame([5, 2, 0, np.nan, np.nan]))
    for given in (names, names.astype("category")):
        np.testing.assert_array_equal(reloaded(model, tmp_path).predict(given), expected)


def test_every_library_keeps_the_order(sizes):
    X, _, y = sizes
    expected = DecisionTreeClassifier().fit(X, y).model_
    arrow = pa.table(X)
    for table in (
        pl.DataFrame(X).cast(pl.String).cast(pl.Enum(list(SIZES.categories))),
        pa.concat_tables([arrow[:7], arrow[7:]]),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
    ):
        assert DecisionTreeClassifier().fit(table, y).model_.same_as(expected)


def test_categorical_features_sets_the_order_aside(sizes):
    X, _, y = sizes
    model = DecisionTreeClassifier(categorical_features=["a"]).fit(X, y)
    assert model.model_.same_as(DecisionTreeClassifier().fit(X.astype(object), y).model_)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "GradientBoostingRegressor"])
def test_ordered_categories_in_batches(name, sizes):
    X, _, y = sizes
    order = np.argsort(X["a"].cat.codes, kind="stable")  # so the first batch is blank
    X, y = X.iloc[order], y[order]
    batches = [(X[row : row + 30], y[row : row + 30]) for row in range(0, len(y), 30)]
    whole = small(name, tree_method="hist").fit(X, y)
    assert small(name).fit_batches(lambda: batches).model_.same_as(whole.model_)


def test_batches_that_disagree_on_the_order_lose_it_with_a_warning():
    batches = [(frame(pd.Categorical(list(part), ordered=True)), Y) for part in ("aacc", "bbdd")]
    with pytest.warns(UserWarning, match="'a' the same ordered categories"):
        model = DecisionTreeClassifier().fit_batches(lambda: batches)
    assert column_of(model).categorical
    assert model.predict(frame(list("abcd"))).tolist() == Y


TIMES = [datetime.time(0), datetime.time(9, 30, 0, 250_000), None, datetime.time(23, 59, 59)]
WAITS = [datetime.timedelta(-1), datetime.timedelta(0, 0.5), None, datetime.timedelta(3)]


@pytest.mark.parametrize(
    ("cells", "kind", "seconds"),
    [(TIMES, "time", [0, 34_200.25, 86_399]), (WAITS, "duration", [-86_400, 0.5, 259_200])],
)
def test_times_are_seconds_in_every_library(cells, kind, seconds):
    y = [0, 1, 2, 3]
    plain = DecisionTreeClassifier().fit(frame([*seconds[:2], np.nan, seconds[2]]), y)
    arrow = pa.table({"a": cells})
    on_arrow = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    tables = frame(cells), pl.DataFrame({"a": cells}), arrow, on_arrow
    coded = DecisionTreeClassifier().fit(frame(pd.Categorical(cells)), y)
    assert column_of(coded).level_kind == kind
    assert column_of(coded).level_values == tuple(seconds)
    for table in tables:
        model = DecisionTreeClassifier().fit(table, y)
        assert column_of(model).kind == kind
        assert same_trees(model, plain)
        assert coded.predict(table).tolist() == y
    assert model.predict(frame(pd.Categorical(cells))).tolist() == y
    with pytest.warns(UserWarning, match="now holds numbers, which are taken as seconds"):
        assert model.predict(frame(seconds)).tolist() == [0, 1, 3]
    with pytest.raises(ValueError, match=f"was {kind} in training, but now holds dates"):
        model.predict(frame([pd.Timestamp("2020")]))


def test_a_time_with_a_zone_is_read_in_utc():
    east = datetime.timezone(datetime.timedelta(hours=2))
    model = DecisionTreeClassifier().fit(frame([datetime.time(1), datetime.time(23)]), [0, 1])
    assert model.predict(frame([datetime.time(1, tzinfo=east)])).tolist() == [1]


def test_dates_as_categories_are_told_from_text():
    days = pd.to_datetime(["1970-01-02", "1970-01-02 00:01:00"], format="ISO8601")
    model = DecisionTreeClassifier(categorical_features=["a"]).fit(frame(days), [0, 1])
    assert column_of(model).level_kind == "datetime"
    assert column_of(model).level_values == (86_400, 86_460)


def test_dates_that_match_no_text_are_announced():
    months = frame(pd.period_range("2020", periods=4, freq="M"))
    model = DecisionTreeClassifier().fit(months.astype("category"), Y)
    with pytest.warns(UserWarning, match="'2020-01' in training, and none matches"):
        model.predict(months)


def test_nan_in_a_dictionary_and_masked_cells_are_missing(tmp_path):
    coded = pa.table({"a": pa.array([1.5, None, np.nan, 2.5]).dictionary_encode()})
    masked = np.ma.array([["u"], ["v"], ["w"], ["x"]], mask=[[0], [1], [1], [0]])
    for X, levels in ((coded, (1.5, 2.5)), (masked, ("u", "x"))):
        model = reloaded(DecisionTreeClassifier().fit(X, [0, 1, 1, 2]), tmp_path)
        assert (column_of(model).levels, model.predict(X).tolist()) == (levels, [0, 1, 1, 2])


def test_bytes_are_text_in_a_column_and_stay_bytes_as_labels(tmp_path):
    cells, y = [b"clay", b"clay", "sänd".encode(), b"\xff"], pd.Series([b"n", b"n", b"y", b"y"])
    records = np.array(cells, [("a", "S8")])
    for X in (frame(cells), pl.DataFrame({"a": cells}), pa.table({"a": cells}), records):
        model = reloaded(DecisionTreeClassifier().fit(X, y), tmp_path)
        assert column_of(model).levels == ("\\xff", "clay", "sänd")
        assert model.predict(X).tolist() == y.tolist()
        assert model.score(frame(["clay", "clay", "sänd", "sänd"]), y) == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "20.25", "3", " "], r"'a' holds numbers as text, such as '1.5' \(but also ' '\)"),
        (["$1,200", "$15", "$7.50", "$8"], "numbers as text"),
        (["2024-01-05", "2024-02-11", "2024-03-01", "2023-01-01"], "dates or times as text"),
    ],
)
def test_numbers_held_as_text_are_announced(cells, message):
    X = frame(cells)
    for table in (X, pl.DataFrame(X), pa.table(X)):
        with pytest.warns(UserWarning, match=message):
            DecisionTreeClassifier().fit(table, Y)
    with pytest.warns(UserWarning, match=message):
        DecisionTreeClassifier().fit_batches(lambda: [(X[:2], Y[:2]), (X[2:], Y[2:])])
    DecisionTreeClassifier().fit(X.astype("category"), Y)
    DecisionTreeClassifier(categorical_features=["a"]).fit(X, Y)


@pytest.mark.parametrize("trained", [np.float32, np.float64, np.longdouble])
@pytest.mark.parametrize("given", [np.float32, np.float64, np.longdouble])
def test_codes_match_in_any_float_width(trained, given, tmp_path):
    codes, y = np.array([[0.1], [0.2], [250.83], [7]]), [0, 1, 2, 3]
    model = DecisionTreeClassifier(categorical_features=[0]).fit(codes.astype(trained), y)
    assert reloaded(model, tmp_path).predict(codes.astype(given)).tolist() == y


@pytest.mark.parametrize("widths", [(np.float64, np.float32), (np.float32, np.float64)])
def test_codes_that_float32_has_rounded_are_announced(widths):
    codes = np.array([[20180131], [20190131]])
    model = DecisionTreeClassifier(categorical_features=[0]).fit(codes.astype(widths[0]), [0, 1])
    with pytest.warns(UserWarning, match="'x0' has the category 20180131.0 in one table"):
        model.predict(codes.astype(widths[1]))


@pytest.mark.parametrize("labels", [[("p", 1), ("p", 2)], pd.to_datetime(["2020", "2021"])])
def test_columns_with_other_labels_than_text_cannot_be_swapped(labels):
    X = pd.DataFrame({labels[0]: Y, labels[1]: 0})
    model = DecisionTreeClassifier().fit(X, Y)
    assert model.feature_names_in_.tolist() == pa.table(X).column_names
    assert model.predict(X).tolist() == Y
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="training had"):
        model.predict(X.iloc[:, ::-1])


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [2020, 2021]])
def test_swapped_integer_labels_are_announced(labels, tmp_path):
    X = pd.DataFrame({labels[0]: Y, labels[1]: 0})
    model = reloaded(DecisionTreeClassifier().fit(X, Y), tmp_path)
    assert model.predict(X).tolist() == model.predict(X.to_numpy()).tolist() == Y
    with pytest.warns(UserWarning, match=f"column {labels[1]} where training had {labels[0]}"):
        model.predict(X.iloc[:, ::-1])


@pytest.mark.parametrize("empty", [np.nan, None, pd.NaT], ids=str)
@pytest.mark.parametrize("later", ["a note", 3.5, pd.Timestamp("2020")], ids=str)
def test_a_column_that_was_empty_may_hold_anything(empty, later, tmp_path):
    X = frame(Y).assign(note=empty)
    in_batches = DecisionTreeClassifier().fit_batches(lambda: [(X[:2], Y[:2]), (X[2:], Y[2:])])
    for model in (DecisionTreeClassifier().fit(X, Y), in_batches):
        assert reloaded(model, tmp_path).predict(X.assign(note=later)).tolist() == Y


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name.endswith("Classifier")])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_without_weight_stays_a_class(name, class_weight, tmp_path):
    X, y = np.arange(90.0)[:, None], np.repeat(["a", "b", "c"], 30)
    model = small(name, class_weight=class_weight).fit(X, y, y != "b")
    assert model.classes_.tolist() == ["a", "b", "c"]
    shares = reloaded(model, tmp_path).predict_proba(X)
    assert shares[:, 1].max() < 1e-6
    assert model.predict(X[[0, -1]]).tolist() == ["a", "c"]
    if name in ("DecisionTreeClassifier", "GradientBoostingClassifier"):
        batches = [(X[k : k + 30], y[k : k + 30], y[k : k + 30] != "b") for k in (0, 30, 60)]
        np.testing.assert_array_equal(model.fit_batches(lambda: batches).predict_proba(X), shares)


def test_bagging_that_misses_a_rare_class():
    X = np.random.default_rng(0).random((60, 2))
    y = np.where(np.arange(60) == 0, 2, X[:, 0] > 0.5)
    bag = BaggingClassifier(DecisionTreeClassifier(), 25, oob_score=True, random_state=0)
    assert bag.fit(X, y).oob_score_ > 0.9


class Soil(enum.StrEnum):
    CLAY = "clay"
    SAND = "sand"


@pytest.mark.parametrize(
    "pair",
    [
        list(Soil),
        [Fraction(1, 2), Fraction(3, 2)],
        [np.float32(0.5), np.int8(2)],
        [True, 2],
        [np.str_("u"), "v"],
        [2**70, 2**71],
    ],
    ids=repr,
)
def test_levels_of_any_type_save(pair, tmp_path):
    cells = pd.Categorical.from_codes(Y, pd.Index(pair, dtype=object))
    for X in (frame(cells), frame(cells.as_ordered())):
        model = reloaded(DecisionTreeClassifier().fit(X, Y), tmp_path)
        assert model.predict(X).tolist() == Y


@pytest.mark.parametrize(
    "parameters",
    [
        {"categorical_features": pd.Index(["a"])},
        {"categorical_features": pd.Series([True], ["a"])},
        {"categorical_features": pl.Series(["a"])},
        {"categorical_features": {"a": 1}.keys()},
        {"monotonic_cst": pd.Series([1])},
        {"ccp_alpha": Fraction(1, 100), "min_impurity_decrease": np.longdouble(0.01)},
    ],
    ids=lambda parameters: type(next(iter(parameters.values()))).__name__,
)
def test_parameters_of_any_type_save(parameters, tmp_path):
    X, y = frame([1, 2, 3, 4]), np.array(Y, np.longdouble)
    model = DecisionTreeClassifier(**parameters).fit(X, y)
    assert reloaded(model, tmp_path).fit(X, y).model_.same_as(model.model_)
