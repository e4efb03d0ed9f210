"""Running an export in the program that it is meant for."""

import datetime
import math

import numpy as np
import pytest

import gputree
from gputree.export import encode


def onnx_answers(estimator, table):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    graph = gputree.export_onnx(estimator)
    onnx.checker.check_model(graph, full_check=True)
    session = runtime.InferenceSession(graph.SerializeToString())
    feed = {}
    for given in session.get_inputs():
        cells = table[given.name]
        if given.type == "tensor(string)":
            feed[given.name] = np.array(["" if cell is None else cell for cell in cells], object)
        else:
            feed[given.name] = np.array(list(map(_number, cells)), np.float64)
    return (*session.run(None, feed), None)[:2]


def _number(cell):
    if isinstance(cell, datetime.datetime):
        whole = cell.replace(microsecond=0, tzinfo=datetime.UTC).timestamp()
        return whole + cell.microsecond / 1e6
    if isinstance(cell, datetime.date):
        return _number(datetime.datetime.combine(cell, datetime.time()))
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return math.nan if cell is None else cell


def treelite_answers(estimator, X):
    treelite, model = pytest.importorskip("treelite"), estimator.model_
    outputs = treelite.gtil.predict(gputree.export_treelite(estimator), encode(estimator, X))[:, 0]
    if model.classes is None:
        return outputs[:, 0], None
    if outputs.shape[1] < len(model.classes):
        outputs = np.column_stack([1 - outputs, outputs])
    return model.classes[outputs.argmax(axis=1)], outputs


def assert_close_answers(model, found, expected):
    """Treelite takes its softmax in float32."""
    assert list(found[0]) == list(expected[0])
    if expected[1] is not None:
        np.testing.assert_allclose(found[1], expected[1], 0, 1e-6 * (model.combine == "sum"))
