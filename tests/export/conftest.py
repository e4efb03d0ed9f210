from functools import cache

import pytest

from tests.export.databases import DATABASES


@pytest.fixture(scope="session")
def connect(request):
    @cache
    def connected(dialect):
        opened = DATABASES[dialect](dialect)
        request.addfinalizer(opened.close)
        return opened

    return connected


@pytest.fixture(params=["duckdb", "sqlite", "postgresql", "mysql"])
def database(request, connect):
    return connect(request.param)


@pytest.fixture(params=DATABASES)
def any_database(request, connect):
    """Also standard SQL, which DuckDB runs, and Spark, which takes a second or so for a query."""
    return connect(request.param)
