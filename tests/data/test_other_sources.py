"""Tables and tensors of libraries that need care, and columns found by name."""

import sys
import types

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, GradientBoostingClassifier

X = pd.DataFrame({"size": [1.0, 2, 3, 4], "city": ["u", "v", "v", None]})
Y = [0, 1, 2, 3]


def test_an_arrow_reader_is_read_to_its_end():
    arrow = pa.table(X)
    model = DecisionTreeClassifier().fit(arrow.to_reader(max_chunksize=3), Y)
    assert model.model_.same_as(DecisionTreeClassifier().fit(X, Y).model_)
    assert model.predict(arrow.to_reader(max_chunksize=1)).tolist() == Y


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: duckdb.from_df(X), "DuckDB relation has no fixed order of rows: fetch it once"),
        (lambda: pl.DataFrame(X).lazy(), "LazyFrame is a lazy table: collect it"),
        (lambda: pyarrow.dataset.dataset(pa.table(X)), "Dataset is a lazy table"),
        (lambda: X.to_dict("list"), "X is a dict"),
    ],
)
def test_what_is_no_table_yet_is_told_what_to_do(make, message):
    with pytest.raises(TypeError, match=message):
        DecisionTreeClassifier().fit(make(), Y)


class Tensor:
    """As PyTorch's: it cannot be exported while it tracks gradients, nor to NumPy as bfloat16."""

    def __init__(self, values, dtype="torch.bfloat16", requires_grad=True):
        self.values, self.dtype, self.requires_grad = values, dtype, requires_grad
        self.__dlpack_device__ = values.__dlpack_device__

    def detach(self):
        return Tensor(self.values, self.dtype, False)

    def float(self):
        return Tensor(self.values, "torch.float32", self.requires_grad)

    def __dlpack__(self, **options):
        if self.requires_grad or self.dtype != "torch.float32":
            raise BufferError
        return self.values.__dlpack__(**options)


@pytest.mark.parametrize("library", ["ml_dtypes", "like torch"])
def test_bfloat16(library):
    values, y = np.array([[0.5], [3], [-2], [256]], np.float32), np.array(Y, np.float32)
    if library == "ml_dtypes":
        given = [each.astype(pytest.importorskip(library).bfloat16) for each in (values, y)]
    else:
        given = [Tensor(values), Tensor(y)]
    model = DecisionTreeRegressor().fit(*given)
    assert model.model_.same_as(DecisionTreeRegressor().fit(values, y).model_)
    assert model.predict(given[0]).tolist() == Y
    assert model.score(*given) == 1


class CudfSeries:
    """What is used of cuDF 26.10, over Arrow, and with NumPy in place of CuPy."""

    def __init__(self, cells, name=None):
        self.cells, self.name, self.null_count = cells, name, cells.null_count
        plain = pa.types.is_primitive(cells.type) and not getattr(cells.type, "tz", None)
        self.dtype = np.dtype(cells.type.to_pandas_dtype()) if plain else pd.StringDtype()

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed")

    def to_arrow(self):
        return self.cells

    def astype(self, dtype):
        return CudfSeries(self.cells.cast(pa.from_numpy_dtype(dtype)), self.name)

    def to_cupy(self, na_value=None):
        filled = self.dtype.kind == "f" and na_value is not None
        if self.dtype.kind not in "fiub" or (self.null_count and not filled):
            raise ValueError(f"CuPy cannot hold this column of {self.dtype}")
        return self.cells.to_numpy(zero_copy_only=False)


class CudfFrame:
    __array__ = CudfSeries.__array__

    def __init__(self, frame):
        self.table, self.columns = pa.table(frame), frame.columns

    def items(self):
        return ((name, CudfSeries(self.table[name].chunk(0), name)) for name in self.columns)

    def to_pandas(self):
        return self.table.to_pandas()


@pytest.mark.parametrize("library", ["stand-in", pytest.param("cudf", marks=pytest.mark.gpu)])
def test_cudf_frames(library, monkeypatch):
    frame = X.assign(
        count=pd.array([1, None, 3, 4], "Int32"),
        id=pd.array([1, None, 3, 4], "Int64"),
        member=pd.array([True, None, False, True]),
        grade=pd.Categorical(list("BABC"), list("CBA"), ordered=True),
        day=pd.date_range("2024", periods=4),
    )
    labels = pd.Series(list("pqrs"), name="y")
    amounts = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [4.0, 0, 1, 2]})
    if library == "cudf":
        given, y, several = map(pytest.importorskip("cudf").from_pandas, (frame, labels, amounts))
    else:
        cudf = types.SimpleNamespace(DataFrame=CudfFrame, Series=CudfSeries)
        monkeypatch.setitem(sys.modules, "cudf", cudf)
        given, y, several = CudfFrame(frame), CudfSeries(pa.array(labels), "y"), CudfFrame(amounts)
    model = DecisionTreeClassifier().fit(given, y)
    assert model.model_.same_as(DecisionTreeClassifier().fit(frame, labels).model_)
    assert (model.model_.target, model.score(given, y)) == ("y", 1)
    assert DecisionTreeRegressor().fit(given, several).score(given, several) == 1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_found_by_name_on_request(library):
    wider = library(X.assign(tags=[[1], [], [2], [3]])[["tags", "city", "size"]])
    tree = DecisionTreeClassifier().fit(X, Y)
    boosted = GradientBoostingClassifier(n_estimators=2, min_samples_leaf=1).fit(X, Y)
    for method in (
        tree.predict,
        tree.predict_proba,
        tree.predict_log_proba,
        tree.apply,
        boosted.predict_proba,
        boosted.decision_function,
        DecisionTreeRegressor().fit(X, Y).predict,
    ):
        np.testing.assert_array_equal(method(wider, by_name=True), method(X))


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (X, X[["size"]], "lacks columns that training had: 'city'"),
        (X, X[["size", "city", "size"]], "more than one column named 'size'"),
        (X, X.to_numpy(), "needs a table with named columns"),
        (X.to_numpy(), X, "trained on columns without names"),
    ],
)
def test_columns_that_cannot_be_found_by_name(trained, given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DecisionTreeClassifier().fit(trained, Y).predict(given, by_name=True)
