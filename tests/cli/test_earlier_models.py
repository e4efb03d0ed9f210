"""Models of format 1, which do not record how their columns were read."""

import json
from pathlib import Path

import numpy as np
import pytest

import gputree

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

HOURS = np.arange(30)


def write_waits(unit):
    waits = pd.Series(pd.to_timedelta(HOURS, "h")).astype(f"timedelta64[{unit}]")
    table = pd.DataFrame({"wait": waits, "hours": HOURS, "late": HOURS > 14})
    table.to_parquet("waits.parquet")
    return table.assign(wait=waits.astype(np.int64))


def save_as_format_1(model):
    model.save("model.json")
    document = json.loads(Path("model.json").read_text())
    Path("model.json").write_text(json.dumps({**document, "version": 1}))


@pytest.mark.parametrize("categorical", [None, ["wait"]])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_model_of_stored_integers_is_never_given_seconds(command, refusal, unit, categorical):
    stored = write_waits(unit)
    model = gputree.DecisionTreeClassifier(categorical_features=categorical)
    save_as_format_1(model.fit(stored[["wait"]], stored["late"]))
    words = ["evaluate", "model.json", "waits.parquet", "--json"]
    if unit != "s":
        assert "--numeric wait" in refusal(*words)
        words += ["--numeric", "wait"]
    assert json.loads(command(*words).out)["accuracy"] == 1


def test_nor_is_it_scored_against_seconds(command, refusal):
    stored = write_waits("us")
    save_as_format_1(gputree.DecisionTreeRegressor().fit(stored[["hours"]], stored["wait"]))
    words = ["evaluate", "model.json", "waits.parquet", "--json"]
    assert "holds durations" in refusal(*words)
    assert json.loads(command(*words, "--numeric", "wait").out)["r2"] == pytest.approx(1)
