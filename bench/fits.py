"""Whole fits on the CPU, from the user's table to a model, beside the peers."""

from functools import partial

from bench import workloads
from bench.contest import Contest, Table
from bench.report import add_scale, make_parser, report
from bench.trainers import (
    lightgbm,
    lightgbm_tree,
    onedal_forest,
    ours,
    scikit_learn,
    xgboost,
    xgboost_tree,
    ydf_tree,
)

DENSE = Table(workloads.dense, 1_000_000)
REGRESSION = Table(partial(workloads.dense, regression=True), 1_000_000)
HEAVY_TAILED = Table(workloads.heavy_tailed, 1_000_000)
FLIGHTS = Table(workloads.flights, 261_876)
FASHION = Table(workloads.fashion, 60_000)

TREE, LIGHTGBM, SCIKIT_LEARN = ours(max_depth=12), lightgbm_tree(12), scikit_learn(12)
boosting = partial(ours, "GradientBoosting", n_estimators=100, learning_rate=0.1)
LEAF_WISE = {
    lightgbm(100, learning_rate=0.1, num_leaves=63): 1.5,
    xgboost(100, eta=0.1, grow_policy="lossguide", max_leaves=63, max_depth=0): 1.5,
}
DEPTH_WISE = {
    lightgbm(100, learning_rate=0.1, num_leaves=64, max_depth=6): 1.5,
    xgboost(100, eta=0.1, max_depth=6): 1.5,
}

CONTESTS = {
    "dense": Contest("dense, depth 12", DENSE, TREE, {LIGHTGBM: 5, xgboost_tree(12): None}),
    "exact": Contest(
        "dense, exact, depth 12",
        DENSE,
        ours(max_depth=12, tree_method="exact"),
        {SCIKIT_LEARN: 25, ydf_tree(12): 4},
    ),
    "generic": Contest(
        "dense, depth 12, NumPy kernels",
        DENSE,
        ours(max_depth=12, kernels="generic"),
        {SCIKIT_LEARN: 5},
    ),
    "unlimited": Contest("dense, unlimited depth", DENSE, ours(), {xgboost_tree(None): 15}),
    "boosting": Contest(
        "dense, 100 rounds, 63 leaves", DENSE, boosting(max_leaf_nodes=63), LEAF_WISE
    ),
    "boosting-depth": Contest(
        "dense, 100 rounds, depth 6", DENSE, boosting(max_depth=6, max_leaf_nodes=None), DEPTH_WISE
    ),
    "forest": Contest(
        "dense, forest of 20, depth 16",
        DENSE,
        ours("RandomForest", n_estimators=20, max_depth=16),
        {onedal_forest(n_estimators=20, max_depth=16): 3},
    ),
    "regression": Contest("dense regression, depth 12", REGRESSION, TREE, {LIGHTGBM: 4}),
    "heavy-tailed": Contest("heavy-tailed, depth 12", HEAVY_TAILED, TREE, {LIGHTGBM: 3}),
    "flights": Contest("flights, depth 12", FLIGHTS, TREE, {LIGHTGBM: 3, xgboost_tree(12): None}),
    "flights-boosting": Contest(
        "flights, 100 rounds, 63 leaves", FLIGHTS, boosting(max_leaf_nodes=63), LEAF_WISE
    ),
    "fashion": Contest("fashion, depth 12", FASHION, TREE, {SCIKIT_LEARN: 20}),
}


def main(argv: list[str]) -> int:
    return report(CONTESTS, add_scale(make_parser(__doc__, CONTESTS)).parse_args(argv))
