"""The scatter operations of every array library against plain Python."""

import numpy as np
import pytest


@pytest.mark.parametrize(("name", "pick"), [("max_at", max), ("min_at", min)])
def test_extremes_keep_all_64_bits(kernels, name, pick):
    arrays, random = kernels.arrays, np.random.default_rng(0)
    values = random.normal(size=60) * 10.0 ** random.integers(-310, 300, 60)
    index, start = random.integers(0, 9, 60), np.resize([-np.inf, np.inf, 0.1], 10)
    target = arrays.put(start.copy())
    getattr(arrays, name)(target, arrays.put(index), arrays.put(values))
    expected = [pick([start[cell], *values[index == cell]]) for cell in range(10)]
    assert arrays.get(target).tolist() == expected


@pytest.mark.parametrize("size", [5, 5000])
@pytest.mark.parametrize("index", [[], [4, 0, 4, 4]])
def test_counts(kernels, size, index):
    counts = kernels.arrays.count(kernels.arrays.put(np.array(index, np.int64)), size)
    assert kernels.arrays.get(counts).tolist() == [index.count(cell) for cell in range(size)]
