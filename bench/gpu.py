"""Whole fits and prediction on a GPU beside XGBoost, with the table on the device and the host."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from bench import workloads
from bench.contest import Contest, PredictionContest, Table
from bench.report import add_scale, make_parser, report
from bench.trainers import on_host, ours, xgboost, xgboost_tree

NO_GPU = "not run: CuPy is missing or finds no GPU"


def gpu_is_usable() -> bool:
    if find_spec("cupy") is None:
        return False
    import cupy

    return cupy.cuda.is_available()


def device_dense(n_rows: int, regression: bool = False) -> workloads.Workload:
    import cupy

    return workloads.dense(n_rows, regression=regression, xp=cupy)


def host_dense(n_rows: int) -> workloads.Workload:
    """The same rows as `device_dense`."""
    data = device_dense(n_rows)
    return workloads.Workload(*map(on_host, (data.X, data.y, data.X_test, data.y_test)))


DEVICE = Table(device_dense, 10_000_000)
REGRESSION = Table(partial(device_dense, regression=True), 10_000_000)
HOST = Table(host_dense, 10_000_000)

cuda: Any = partial(ours, device="cuda")
boosting = partial(cuda, "GradientBoosting", n_estimators=100, learning_rate=0.1)
TREE, XGBOOST_TREE = cuda(max_depth=12), xgboost_tree(12, device="cuda")
DEPTH_WISE = boosting(max_depth=6, max_leaf_nodes=None)
XGBOOST_DEPTH_WISE = xgboost(100, eta=0.1, max_depth=6, device="cuda")
XGBOOST_LEAF_WISE = xgboost(
    100, eta=0.1, grow_policy="lossguide", max_leaves=63, max_depth=0, device="cuda"
)
# The share of rows in a bootstrap sample, and the square root of the number of columns.
XGBOOST_FOREST = xgboost_tree(
    16, num_parallel_tree=20, subsample=0.632, colsample_bynode=0.19, device="cuda"
)

CONTESTS = {
    "dense": Contest("dense, depth 12", DEVICE, TREE, {XGBOOST_TREE: 2}),
    "predict": PredictionContest(
        "predict, one tree of depth 12", DEVICE, TREE, {XGBOOST_TREE: None}
    ),
    "boosting-depth": Contest(
        "dense, 100 rounds, depth 6", DEVICE, DEPTH_WISE, {XGBOOST_DEPTH_WISE: 1}
    ),
    "boosting": Contest(
        "dense, 100 rounds, 63 leaves", DEVICE, boosting(max_leaf_nodes=63), {XGBOOST_LEAF_WISE: 1}
    ),
    "predict-boosting": PredictionContest(
        "predict, 100 trees of depth 6", DEVICE, DEPTH_WISE, {XGBOOST_DEPTH_WISE: None}
    ),
    "exact": Contest("dense, exact, depth 12", DEVICE, cuda(max_depth=12, tree_method="exact")),
    "forest": Contest(
        "dense, forest of 20, depth 16",
        DEVICE,
        cuda("RandomForest", n_estimators=20, max_depth=16),
        {XGBOOST_FOREST: None},
    ),
    "regression": Contest("dense regression, depth 12", REGRESSION, TREE, {XGBOOST_TREE: None}),
    "host": Contest(
        "dense, depth 12, from the host", HOST, TREE, {XGBOOST_TREE: None, ours(max_depth=12): None}
    ),
    "predict-host": PredictionContest(
        "predict, one tree of depth 12, from the host", HOST, TREE, {XGBOOST_TREE: None}
    ),
}


def main(argv: list[str]) -> int:
    options = add_scale(make_parser(__doc__, CONTESTS)).parse_args(argv)
    if not gpu_is_usable():
        print(NO_GPU)
        return 0
    return report(CONTESTS, options)
