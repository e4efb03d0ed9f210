from types import SimpleNamespace

import numpy as np
import pytest

try:
    import duckdb
    import typer  # noqa: F401
except ImportError:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUTREE_TRACEBACK", raising=False)


@pytest.fixture
def command(capsys):
    """Run `gputree` in this process, and require it to succeed."""
    from gputree.cli import main

    def run(*arguments, fails=False):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return SimpleNamespace(out=out, err=err, status=status)

    return run


@pytest.fixture
def refusal(command):
    """Run `gputree`, and return the one line with which it must fail."""

    def run(*arguments):
        lines = command(*arguments, fails=True).err.splitlines()
        assert len(lines) == 1 and lines[0].startswith("error: "), lines
        return lines[0]

    return run


@pytest.fixture
def sql():
    with duckdb.connect() as connection:
        yield lambda query: connection.execute(query).fetchall()


@pytest.fixture
def loans(tmp_path):
    """loans.csv, and its columns as arrays."""
    rng = np.random.default_rng(0)
    n_rows = 400
    columns = {
        "id": np.array([f"L{number:03}" for number in range(n_rows)]),
        "income": rng.integers(100, 9000, n_rows) / 4,
        "age": rng.integers(18, 80, n_rows),
        "plan": rng.choice(["basic", "pro", "team"], n_rows),
    }
    risky = (columns["income"] < 900) ^ (columns["plan"] == "pro") ^ (rng.random(n_rows) < 0.1)
    columns["late"] = np.where(risky, "yes", "no")
    rows = [columns, *zip(*columns.values(), strict=True)]
    (tmp_path / "loans.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return columns
