"""The trees and labels that Weka gave on the reference tables."""

import json

import numpy as np
import pytest

from gputree import C45Classifier, ID3Classifier
from tests.multiway.j48_text import assert_prints_as

pd = pytest.importorskip("pandas")

TABLES = "contact_lenses credit_g diabetes iris labor soybean vote weather weather_numeric"


def load(shared, name):
    answers = json.loads((shared / "reference" / f"{name}.json").read_text())
    table = pd.read_csv(shared / "data" / f"{name}.csv")
    return table.iloc[:, :-1], table.iloc[:, -1], answers


@pytest.mark.parametrize("name", TABLES.split())
@pytest.mark.parametrize(("key", "pruning"), [("j48", "pessimistic"), ("j48_unpruned", None)])
def test_c45_is_j48(shared, name, key, pruning):
    X, y, answers = load(shared, name)
    fitted, answer = C45Classifier(pruning=pruning).fit(X, y), answers[key]
    assert fitted.get_n_leaves() == answer["leaves"]
    assert_prints_as(fitted.model_, answer["tree"])
    assert fitted.predict(X).tolist() == answer["predictions"]
    sure = fitted.predict_proba(X).max(axis=1)
    np.testing.assert_allclose(sure, answer["predicted_probability"], atol=0.000501)


@pytest.mark.parametrize("name", ["contact_lenses", "weather"])
def test_id3_is_wekas(shared, name):
    X, y, answers = load(shared, name)
    fitted, answer = ID3Classifier().fit(X, y), answers["id3"]
    tree = fitted.model_.trees[0]
    assert (tree.n_leaves, tree.n_nodes) == (answer["leaves"], answer["size"])
    assert X.columns[tree.feature[0]] == answer["root_attribute"]
    assert fitted.predict(X).tolist() == answer["predictions"]


@pytest.mark.parametrize("name", ["adult", "letter", "satellite", "shuttle", "dna"])
def test_c45_is_j48_on_the_large_tables(shared, name):
    answer = json.loads((shared / "reference" / "summary_large.json").read_text())["datasets"][name]
    parts = {
        part: pd.read_csv(shared / "data" / answer[f"{part}_file"])[slice(*answer[f"{part}_rows"])]
        for part in ("train", "test")
    }
    fitted = C45Classifier(tree_method="exact")
    fitted.fit(parts["train"].iloc[:, :-1], parts["train"].iloc[:, -1])
    tree = fitted.model_.trees[0]
    assert (tree.n_leaves, tree.n_nodes) == (answer["leaves"], answer["size"])
    for part, rows in parts.items():
        correct = fitted.predict(rows.iloc[:, :-1]) == rows.iloc[:, -1]
        assert correct.sum() == answer[f"{part}_correct"]
