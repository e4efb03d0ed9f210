"""Real databases to run the SQL in. Their tables are temporary."""

import datetime
import math
import os
import sqlite3

import numpy as np
import pytest

import gputree
from gputree.export.sql.dialects import DIALECTS
from tests.support.kernel_sets import skip_outside_ci

_SQL_TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    str: "TEXT",
    datetime.date: "DATE",
    datetime.datetime: "TIMESTAMP",
    datetime.time: "TIME",
    datetime.timedelta: "INTERVAL",
}


def _setting(name, what):
    if not (value := os.environ.get(name)):
        skip_outside_ci(f"{name} names no {what}")
    return value


class Database:
    """A subclass connects, and implements `_load`."""

    temporary_schema = "temp"
    types = _SQL_TYPES

    def __init__(self, dialect):
        self.dialect, self.name = dialect, DIALECTS[dialect].name
        self.connection = self._connect()

    def execute(self, sql):
        return self.connection.execute(sql)

    def fetch(self, sql):
        return list(self.execute(sql).fetchall())

    def column_names(self, sql):
        return [column[0] for column in self.execute(sql).description]

    def close(self):
        self.connection.close()

    def store(self, table, name="data", types=None):
        """`table` maps names to lists of Python values. The column `row` is added, to sort by."""
        table = table | {"row": list(range(max(map(len, table.values()))))}
        kinds = {k: next((type(v) for v in c if v is not None), str) for k, c in table.items()}
        types = {column: self.types[kind] for column, kind in kinds.items()} | (types or {})
        columns = ", ".join(f"{self.name(column)} {kind}" for column, kind in types.items())
        self._replace(name, columns, table)

    def _replace(self, name, columns, table):
        self.execute(f"DROP TABLE IF EXISTS {self.temporary_schema}.{self.name(name)}")
        self.execute(f"CREATE TEMPORARY TABLE {self.name(name)} ({columns})")
        self._load(self.name(name), table, list(zip(*table.values(), strict=True)))

    def rows(self, estimator, **options):
        sql = gputree.export_sql(estimator, dialect=self.dialect, keep="row", **options)
        return [row[1:] for row in sorted(self.fetch(sql))]

    def answers(self, estimator, table=None):
        if table is not None:
            self.store(table)
        rows = self.rows(estimator)
        return [row[0] for row in rows], np.array([row[1:] for row in rows])


class DuckDB(Database):
    def _connect(self):
        connection = pytest.importorskip("duckdb").connect()
        connection.execute("SET TimeZone = 'America/New_York'")
        return connection

    def _load(self, name, table, rows):
        self.connection.from_arrow(pytest.importorskip("pyarrow").table(table)).insert_into(name)


class SQLite(Database):
    def _connect(self):
        return sqlite3.connect(":memory:")

    def _load(self, name, table, rows):
        def stored(cell):
            if isinstance(cell, datetime.timedelta):
                return cell.total_seconds()
            return str(cell) if isinstance(cell, datetime.date | datetime.time) else cell

        marks = ", ".join("?" * len(table))
        rows = (list(map(stored, row)) for row in rows)
        self.connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)


class PostgreSQL(Database):
    temporary_schema = "pg_temp"

    def _connect(self):
        dsn = _setting("GPUTREE_TEST_POSTGRES", "PostgreSQL server")
        import psycopg

        connection = psycopg.connect(dsn, autocommit=True)
        connection.execute("SET jit = off; SET TimeZone = 'America/New_York'")
        return connection

    def _load(self, name, table, rows):
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


class MariaDB(Database):
    temporary_schema = "test"
    types = _SQL_TYPES | {
        datetime.datetime: "DATETIME(6)",
        datetime.time: "TIME(6)",
        datetime.timedelta: "TIME(6)",
    }

    def _connect(self):
        socket = _setting("GPUTREE_TEST_MARIADB", "socket of a MariaDB server")
        import pymysql

        return pymysql.connect(unix_socket=socket, user="root", database="test", autocommit=True)

    def execute(self, sql):
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor

    def _replace(self, name, columns, table):
        self.execute(f"DROP TEMPORARY TABLE IF EXISTS {self.name(name)}")
        self.execute(f"CREATE TEMPORARY TABLE {self.name(name)} ({columns}) CHARACTER SET utf8mb4")
        self._load(self.name(name), table, list(zip(*table.values(), strict=True)))

    def _load(self, name, table, rows):
        def stored(cell):
            if isinstance(cell, datetime.timedelta):
                hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
                return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
            return None if isinstance(cell, float) and math.isnan(cell) else cell

        marks = ", ".join(["%s"] * len(table))
        rows = [list(map(stored, row)) for row in rows]
        self.connection.cursor().executemany(f"INSERT INTO {name} VALUES ({marks})", rows)


class Spark(Database):
    types = _SQL_TYPES | {
        float: "DOUBLE",
        str: "STRING",
        datetime.datetime: "TIMESTAMP_NTZ",
        datetime.time: "STRING",
        datetime.timedelta: "INTERVAL DAY TO SECOND",
    }

    def _connect(self):
        if not (master := os.environ.get("GPUTREE_TEST_SPARK")):  # CI gives it a run of its own
            pytest.skip("GPUTREE_TEST_SPARK names no Spark master, such as local[1]")
        from pyspark.sql import SparkSession

        settings = {
            "spark.ui.enabled": "false",
            # Generate code as for a real table, instead of working a small one out in the planner.
            "spark.sql.optimizer.excludedRules": "org.apache.spark.sql.catalyst.optimizer."
            "ConvertToLocalRelation",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.session.timeZone": "America/New_York",
        }
        return SparkSession.builder.master(master).config(map=settings).getOrCreate()

    def fetch(self, sql):
        return list(map(tuple, self.connection.sql(sql).collect()))

    def column_names(self, sql):
        return self.connection.sql(sql).columns

    def close(self):
        self.connection.stop()

    def _replace(self, name, columns, table):
        def stored(cell):
            return str(cell) if isinstance(cell, datetime.time) else cell

        import pyarrow  # rows of Python values would each time start a Python worker

        arrow = pyarrow.table({column: list(map(stored, cells)) for column, cells in table.items()})
        self.connection.createDataFrame(arrow, columns).createOrReplaceTempView(self.name(name))


DATABASES = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgresql": PostgreSQL,
    "mysql": MariaDB,
    "ansi": DuckDB,
    "spark": Spark,
}
