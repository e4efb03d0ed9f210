"""Files that a release wrote load for good, and predict what they predicted then.

Never rewrite a sample or its answers. A new version of the format adds samples of its own.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import gputree

pd = pytest.importorskip("pandas")

FOLDER = Path(__file__).parent
SAMPLES = sorted((FOLDER / "samples").glob("*.json"))


@pytest.fixture(scope="module")
def stored():
    return json.loads((FOLDER / "sample_answers.json").read_text())


def frame(rows):
    return pd.DataFrame(rows).astype({"size": float, "open": "boolean", "day": "datetime64[s]"})


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_predicts_as_it_did(path, stored):
    model, X, answers = gputree.load(path), frame(stored["rows"]), stored["answers"][path.name]
    assert type(model).__name__ == answers["estimator"]
    assert model.predict(X).tolist() == answers["predict"]
    if "predict_proba" in answers:
        np.testing.assert_allclose(model.predict_proba(X), answers["predict_proba"], 0, 1e-15)


def test_every_estimator_has_a_sample(stored):
    sampled = {stored["answers"][path.name]["estimator"] for path in SAMPLES}
    assert sampled == {name for name in gputree.__all__ if name[0].isupper()}
