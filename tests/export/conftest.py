import pytest

from tests.export.runners import Database


@pytest.fixture(scope="session", params=["duckdb", "sqlite", "postgresql"])
def database(request):
    opened = Database(request.param)
    yield opened
    opened.connection.close()
