"""Default boosting beside LightGBM and default forests beside scikit-learn, row by row."""

import argparse
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
from joblib import Memory

import gputree
from bench.quality import peers
from bench.quality.peers import Fitted
from bench.quality.tasks import available
from bench.report import Row
from bench.workloads import Unavailable, Workload

MOST_ROWS = 10_000  # to train on
BEYOND_NOISE = 2.0  # standard errors of the difference


def boosting(options: argparse.Namespace) -> Iterator[Row]:
    if find_spec("lightgbm") is None:
        raise Unavailable("it needs the lightgbm package")
    return _compare(options, "GradientBoosting", "LightGBM", peers.lightgbm, "log loss")


def forests(options: argparse.Namespace) -> Iterator[Row]:
    """A forest can give a class no vote, which makes its log loss infinite."""
    return _compare(options, "RandomForest", "scikit-learn", peers.forest, "Brier")


def losses(fit: Fitted, data: Workload, class_loss: str) -> np.ndarray:
    if data.regression:
        return (fit.predicted - data.y_test) ** 2 / data.y_test.var()
    own = fit.predicted[np.arange(len(data.y_test)), data.y_test]
    if class_loss == "Brier":
        return (fit.predicted**2).sum(axis=1) - 2 * own + 1
    return -np.log(np.maximum(own, np.finfo(float).eps))


def _compare(
    options: argparse.Namespace,
    family: str,
    peer_name: str,
    peer: Callable[[Workload], Fitted],
    class_loss: str,
) -> Iterator[Row]:
    peer = Memory(options.cache, verbose=0).cache(peer)
    plain, noisy = (available(options, noise=noise, most_rows=MOST_ROWS) for noise in (False, True))
    for (row, folds), (_, noisy_folds) in zip(plain, noisy, strict=True):
        row["Loss"] = "1 - R2" if folds[0].regression else class_loss
        for suffix, tables in ("", folds), (", noise", noisy_folds):
            ours = [losses(peers.default_fit(gputree, family, d), d, class_loss) for d in tables]
            theirs = [losses(peer(data), data, class_loss) for data in tables]
            excess = np.concatenate(ours) - np.concatenate(theirs)
            errors = excess.mean() / (excess.std() / np.sqrt(len(excess)))
            verdict = "" if abs(errors) <= BEYOND_NOISE else "WORSE" if errors > 0 else "better"
            row[f"gputree{suffix}"] = round(np.concatenate(ours).mean(), 4)
            row[f"{peer_name}{suffix}"] = round(np.concatenate(theirs).mean(), 4)
            row[f"Verdict{suffix}"] = verdict
        yield row
