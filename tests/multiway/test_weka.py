"""Against Weka itself, on tables that no reference file covers."""

import re

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from bench import weka
from gputree import C45Classifier
from tests.multiway.j48_text import assert_prints_as
from tests.multiway.tables import random_table
from tests.support.kernel_sets import skip_outside_ci

if not weka.is_installed():
    skip_outside_ci("Java or Debian's weka is not installed")

QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
SETTINGS = [
    ({}, ()),
    ({}, ()),
    ({"pruning": None}, ("-U",)),
    ({"min_cases": 1, "confidence": 0.5}, ("-M", "1", "-C", "0.5")),
    ({"min_cases": 5, "confidence": 0.125}, ("-M", "5", "-C", "0.125")),
    ({"subtree_raising": False}, ("-S",)),
]


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_and_its_labels_are_those_of_j48(seed, tmp_path):
    X, y = random_table(seed, n_rows=2500 if seed % 4 == 0 else None)
    parameters, options = SETTINGS[seed % len(SETTINGS)]
    weka.write_arff(tmp_path / "table.arff", X, y)
    printed = weka.run("J48", tmp_path / "table.arff", *options, java=QUICK_START)
    fitted = C45Classifier(**parameters).fit(X, y)
    text = printed.partition("Number of Leaves")[0]
    assert_prints_as(fitted.model_, text, "v{}".format, "v{}".format)
    confusion = [line.split() for line in re.findall(r"^([\d ]+)\| +\w = ", printed, re.MULTILINE)]
    differences = confusion_matrix(y, fitted.predict(X)) - np.array(confusion, int)
    # Unlike J48's own labels, Weka's summary lets rounding decide between blended ties.
    second, best = np.sort(fitted.predict_proba(X))[:, -2:].T
    n_ties = ((best - second < 1e-9) & X.isna().any(axis=1)).sum()
    assert np.abs(differences).sum() <= 2 * n_ties
