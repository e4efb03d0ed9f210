"""A fit's launches, round trips and transfers depend on the tree, and not on the rows."""

import numpy as np
import pytest

import gputree
from gputree.backends.cuda.kernels import CudaKernels
from tests.support.kernel_sets import make_arrays

N_FEATURES, DEPTH = 4, 3
LAUNCHES_PER_LEVEL = 9
UPLOADS_PER_LEVEL = 5
ROUND_TRIPS_PER_LEVEL = 2  # the winning cuts, and the spread of a numeric target
BYTES_PER_NODE = 512


@pytest.fixture(params=["DecisionTreeClassifier", "DecisionTreeRegressor"])
def traffic_of(request, use_kernels):
    def fit(n_rows, max_depth):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_rows, N_FEATURES)).astype(np.float32)
        y = X.sum(axis=1) + 3 * rng.normal(size=n_rows)
        model = getattr(gputree, request.param)(
            tree_method="hist", max_depth=max_depth, min_samples_leaf=n_rows // 25
        )
        with use_kernels(CudaKernels(make_arrays("emulated"))) as kernels:
            model.fit(X, y > 0 if "Classifier" in request.param else y)
        assert model.get_depth() == max_depth
        return kernels.arrays.traffic, 2 * model.get_n_leaves() - 1

    return fit


@pytest.mark.parametrize("n_rows", [2000, 40_000])
def test_each_level_costs_a_few_small_transfers(traffic_of, n_rows):
    (stump, _), (deep, n_nodes) = traffic_of(n_rows, 1), traffic_of(n_rows, 1 + DEPTH)
    assert 0 < deep.launches - stump.launches <= DEPTH * LAUNCHES_PER_LEVEL
    assert 0 < deep.puts - stump.puts <= DEPTH * UPLOADS_PER_LEVEL
    assert 0 < deep.gets - stump.gets <= DEPTH * ROUND_TRIPS_PER_LEVEL
    assert deep.bytes_to_device - stump.bytes_to_device <= n_nodes * BYTES_PER_NODE
    assert deep.bytes_to_host - stump.bytes_to_host <= n_nodes * BYTES_PER_NODE


def test_rows_go_to_the_device_once_and_never_come_back(traffic_of):
    """Both tables are larger than the sample that bin edges come from, and their samples equal."""
    n_rows = 140_000
    (small, _), (large, _) = traffic_of(n_rows, 1), traffic_of(2 * n_rows, 1)
    row_bytes = N_FEATURES * 4 + 8  # the cells and the target
    assert (large.launches, large.puts, large.gets) == (small.launches, small.puts, small.gets)
    assert large.bytes_to_device - small.bytes_to_device <= n_rows * row_bytes
    assert large.bytes_to_host == small.bytes_to_host


@pytest.mark.parametrize("method", ["hist", "sprint"])
def test_a_level_of_a_classifier_waits_for_the_device_once(use_kernels, method):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(600, 2)), rng.integers(0, 6, (600, 2))])
    y = X[:, 0] + X[:, 2] % 2 + rng.normal(size=600) > 0.5

    def waits(max_depth):
        model = gputree.DecisionTreeClassifier(
            tree_method=method, max_depth=max_depth, categorical_features=[2, 3]
        )
        with use_kernels(CudaKernels(make_arrays("emulated"))) as kernels:
            model.fit(X, y)
        return kernels.arrays.traffic.gets

    assert waits(1 + DEPTH) - waits(1) == DEPTH
