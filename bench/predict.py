"""Class probabilities on the CPU beside XGBoost, for a million rows and for one."""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.contest import PredictionContest
from bench.fits import DENSE, TREE, boosting
from bench.measure import warm_in_turn
from bench.report import Case, Row, add_scale, make_parser, report, rounded
from bench.trainers import Predictor, xgboost, xgboost_tree

SINGLE_CALLS = 1_000
SINGLE_TRAINING_SHARE = 0.1  # of the table: enough to fill the trees

CONTESTS = {
    "tree": PredictionContest(
        "predict, one tree of depth 12", DENSE, TREE, {xgboost_tree(12): 1.5}
    ),
    "boosting": PredictionContest(
        "predict, 100 trees of depth 6",
        DENSE,
        boosting(max_depth=6, max_leaf_nodes=None),
        {xgboost(100, eta=0.1, max_depth=6): 1.5},
    ),
}


def row_by_row(predict: Predictor, X: np.ndarray) -> None:
    for row in range(len(X)):
        predict(X[row : row + 1])


def one_row(options: argparse.Namespace) -> Iterator[Row]:
    data = DENSE.load(options.scale * SINGLE_TRAINING_SHARE)
    X = data.X_test[:SINGLE_CALLS]
    for contest in CONTESTS.values():
        trainers = [trainer for trainer in (contest.ours, *contest.peers) if trainer.installed]
        jobs = [partial(row_by_row, trainer.fit(data), X) for trainer in trainers]
        timed = zip(trainers, warm_in_turn(jobs, options.repeats), strict=True)
        yield {
            "One row at a time": contest.work,
            **{f"{t.name}: microseconds": rounded(runs.median / len(X) * 1e6) for t, runs in timed},
            "Target": 100,
        }


def main(argv: list[str]) -> int:
    cases: dict[str, Case] = {**CONTESTS, "one-row": one_row}
    return report(cases, add_scale(make_parser(__doc__, cases, repeats=5)).parse_args(argv))
