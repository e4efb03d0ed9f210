"""Counts with an exposure, and quantiles."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import gputree

TRAIN = ("train", "policies.csv", "--target", "claims", "--out", "model.json")
EXPOSED = (*TRAIN, "--exposure", "years")


@pytest.fixture
def policies():
    random = np.random.default_rng(0)
    young, years = random.random(1500) < 0.3, random.integers(0, 11, 1500) / 10
    claims = random.poisson(years * np.where(young, 1.5, 0.2))
    rows = (f"{a},{b},{c}\n" for a, b, c in zip(years, 50 - 30 * young, claims, strict=True))
    Path("policies.csv").write_text("years,age,claims\n" + "".join(rows))
    return young, years, claims


@pytest.mark.parametrize("more", [(), ("--memory-limit", "1GB")])
def test_a_leaf_is_its_claims_over_its_exposure(policies, command, more):
    young, years, claims = policies
    trained = command(*EXPOSED, *more)
    assert "Rate of claims per unit of years" in trained.out and not trained.err
    rates = [claims[side].sum() / years[side].sum() for side in (young, ~young)]
    Path("new.csv").write_text("age\n20\n50\n")
    predicted = command("predict", "model.json", "new.csv").out.split()[1:]
    np.testing.assert_allclose(np.array(predicted, float), rates)

    scores = json.loads(command("evaluate", "model.json", "policies.csv", "--json").out)
    expected, exposed = np.where(young, *rates) * years, years > 0
    deviance = mean_poisson_deviance(claims[exposed], expected[exposed]) * exposed.mean()
    assert scores["deviance"] == pytest.approx(deviance)
    command("report", "model.json", "policies.csv", "--out", "segments.csv")
    table = np.genfromtxt("segments.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["mean"], rates)


@pytest.mark.parametrize(("algorithm", "name"), [("forest", "criterion"), ("boosting", "loss")])
def test_ensembles_take_an_exposure_and_a_quantile(policies, command, algorithm, name):
    options = ("--algorithm", algorithm, "--n-estimators", 3, "--test-fraction", 0.2)
    assert "mean Poisson deviance" in command(*EXPOSED, *options).out
    assert getattr(gputree.load("model.json"), name) == "poisson"
    assert "mean pinball loss" in command(*TRAIN, "--quantile", 0.8, *options).out
    assert getattr(gputree.load("model.json"), name) == "quantile"


def test_a_quantile_tree_prints_its_quantiles_and_is_scored_by_them(policies, command):
    young, _, claims = policies
    trained = command(*TRAIN, "--quantile", 0.9, "--ignore", "years", "--pruning", "none")
    assert "90% quantile of claims" in trained.out
    predicted = np.where(young, *(np.quantile(claims[side], 0.9) for side in (young, ~young)))
    scores = json.loads(command("evaluate", "model.json", "policies.csv", "--json").out)
    assert scores["pinball"] == pytest.approx(mean_pinball_loss(claims, predicted, alpha=0.9))


@pytest.mark.parametrize(
    ("row", "more", "words"),
    [
        ("0,20,1", (), "its exposure 'years' is 0 in row 2"),
        ("1,20,-1", (), "the count 'claims' is negative in row 2"),
        (",20,1", (), "the exposure 'years' is missing"),
        ("1,20,1", ("--weight", "age"), "takes no --weight"),
        ("1,20,1", ("--task", "classification"), "predicts a quantity"),
    ],
)
def test_what_is_no_rate_is_refused(refusal, row, more, words):
    Path("policies.csv").write_text(f"years,age,claims\n1,50,0\n{row}\n0.5,30,2\n")
    assert words in refusal(*EXPOSED, *more)
