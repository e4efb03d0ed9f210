"""The record of how a training file was read is saved whole and checked when it is loaded."""

import json
from dataclasses import replace

import pytest

import gputree
from gputree.model.input_format import CellFormat, InputFormat

RECORD = InputFormat(
    columns=(
        CellFormat(plain=False, decimal=",", unit="€", accounting=True),
        CellFormat(date_format="%d/%m/%y", first_year=1930),
    ),
    target=CellFormat(spellings=(("1.0", 1),)),
    missing_words=("?", "-999"),
    missing_numbers=(-999.0,),
    left_out=(("id", "an id"),),
    encoding="cp1252",
)


@pytest.fixture
def path(tmp_path):
    estimator = gputree.DecisionTreeClassifier(kernels="generic").fit([[1, 2], [3, 4]], [0, 1])
    estimator._adopt(replace(estimator.model_, input_format=RECORD))
    estimator.save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_the_record_survives_saving(path):
    model = gputree.load(path).model_
    assert model.input_format == RECORD
    assert model.same_as(replace(model, input_format=None))


@pytest.mark.parametrize(
    "damage",
    [
        {"columns": [{}]},
        {"columns": [{}, 3]},
        {"columns": {}},
        {"columns": [{}, {"decimal": "');"}]},
        {"columns": [{}, {"first_year": "1930"}]},
        {"target": {"spellings": {"tuple": [{"tuple": ["a"]}]}}},
        {"missing_numbers": {"tuple": ["-999"]}},
        {"macro": "run"},
    ],
)
def test_a_damaged_record_is_refused(path, damage):
    document = json.loads(path.read_text())
    document["input_format"] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        gputree.load(path)
