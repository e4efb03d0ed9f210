"""Running an export in the program that it is meant for."""

import datetime
import math
import os
import sqlite3

import numpy as np
import pytest

import gputree
from gputree.export import encode
from tests.support.kernel_sets import skip_outside_ci

_SQL_TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    str: "TEXT",
    datetime.date: "DATE",
    datetime.datetime: "TIMESTAMP",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """A connection whose tables are temporary."""

    def __init__(self, dialect):
        self.dialect = dialect
        if dialect == "sqlite":
            self.connection = sqlite3.connect(":memory:")
        elif dialect == "duckdb":
            self.connection = pytest.importorskip("duckdb").connect()
        else:
            if not (dsn := os.environ.get("GPUTREE_TEST_POSTGRES")):
                skip_outside_ci("GPUTREE_TEST_POSTGRES names no PostgreSQL server")
            import psycopg

            self.connection = psycopg.connect(dsn, autocommit=True)
            self.connection.execute("SET jit = off")

    def fetch(self, sql):
        return self.connection.execute(sql).fetchall()

    def store(self, table, name="data", types=None):
        """`table` maps names to lists of Python values. The column `row` is added, to sort by."""
        table = table | {"row": list(range(max(map(len, table.values()))))}
        kinds = {k: next((type(v) for v in c if v is not None), str) for k, c in table.items()}
        types = {column: _SQL_TYPES[kind] for column, kind in kinds.items()} | (types or {})
        name, rows = quoted(name), zip(*table.values(), strict=True)
        schema = "pg_temp" if self.dialect == "postgresql" else "temp"
        self.connection.execute(f"DROP TABLE IF EXISTS {schema}.{name}")
        columns = ", ".join(f"{quoted(column)} {kind}" for column, kind in types.items())
        self.connection.execute(f"CREATE TEMP TABLE {name} ({columns})")
        if self.dialect == "sqlite":
            rows = ([str(v) if isinstance(v, datetime.date) else v for v in row] for row in rows)
            marks = ", ".join("?" * len(table))
            self.connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
        elif self.dialect == "duckdb":
            arrow = pytest.importorskip("pyarrow").table(table)
            self.connection.from_arrow(arrow).insert_into(name)
        else:
            with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def answers(self, estimator, table=None):
        if table is not None:
            self.store(table)
        rows = sorted(self.fetch(gputree.export_sql(estimator, dialect=self.dialect, keep="row")))
        return [row[1] for row in rows], np.array([row[2:] for row in rows])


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
