"""What is particular to the Numba kernels: their large-input paths, threads and the cache."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gputree.backends.contract.packed import pack
from gputree.backends.contract.statistics import Criterion, Layout
from gputree.backends.cpu import compiler, lockstep, tally, threads, traverse
from gputree.backends.cpu.kernels import CpuKernels
from gputree.backends.generic.kernels import GenericKernels
from tests.backends import cases
from tests.backends.cases import LAYOUTS, case_name

ORACLE = GenericKernels()


def gains_of(kernels, table, variant="plain", pooled=True):
    criterion = Criterion.GINI if table.targets.layout.n_classes else Criterion.GRADIENT
    search, rules = cases.random_search(np.random.default_rng(0), table, criterion, variant)
    data, slots = cases.filled(kernels, table, np.full(table.n_nodes, pooled))
    return kernels.score(data, table.segments, slots, search, rules)


@pytest.mark.parametrize("layout", LAYOUTS[:6], ids=case_name)
@pytest.mark.parametrize("variant", ["plain", "limits"])
def test_wide_nodes_around_a_tile_are_read_directly(layout, variant):
    sizes = [3, tally.TILE_ROWS, 5000, tally.TILE_ROWS + 1, 200]
    table = cases.random_table(np.random.default_rng(1), layout, sizes, 71, weight_bits=41)
    table.codes[:, 2] //= 255  # nearly a whole tile in one cell
    table.categorical[:] = False
    if layout.weighted:
        table.targets.amounts[:, -1] = 2**41 - 1
    expected = gains_of(ORACLE, table, variant)
    for n_threads in (1, 5):
        assert_array_equal(gains_of(CpuKernels(n_threads), table, variant, False), expected)


def test_a_class_without_weight_still_counts_as_rows():
    table = cases.random_table(np.random.default_rng(2), Layout(4, True), [60, 300])
    table.targets.amounts[table.targets.labels % 2 == 0] = 0
    expected = gains_of(ORACLE, table, "limits")
    assert_array_equal(gains_of(CpuKernels(1), table, "limits", pooled=False), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["c", "fortran", "strided"])
@pytest.mark.parametrize(
    ("n_levels", "stops", "width", "n_outputs", "rewritten"),
    [
        ([0, 0, 0], False, 1, 1, True),
        ([0, 3, 0, 255], False, 1, 3, True),
        ([7, 0], False, 2, 2, True),
        ([0, 3], True, 1, 1, False),
        ([0, 900], False, 1, 1, False),
    ],
)
def test_many_walks(monkeypatch, dtype, order, n_levels, stops, width, n_outputs, rewritten):
    monkeypatch.setattr(traverse, "LOCKSTEP_WALKS", 0)
    rng = np.random.default_rng(3)
    block = cases.rows_to_predict(rng, 2203, n_levels, dtype)
    sizes = (70, 0, 1, 20, 5, 0)
    trees = pack([cases.random_tree(rng, block, n_levels, size, width, stops) for size in sizes])
    assert (lockstep.rewrite(trees) is not None) == rewritten
    kernels, placed = CpuKernels(3), cases.laid_out(ORACLE.arrays, block, order)
    assert_array_equal(kernels.apply(placed, trees), ORACLE.apply(block, trees))
    scores, expected = np.ones((2, len(block), n_outputs))
    kernels.add_values(placed, trees, scores)
    ORACLE.add_values(block, trees, expected)
    assert_array_equal(scores, expected)


def test_one_traversal_kernel_serves_both_float_types():
    """Or else a small prediction could wait for the compiler."""
    rng = np.random.default_rng(4)
    block = cases.rows_to_predict(rng, 9, [0, 0], np.float32)
    trees = pack([cases.random_tree(rng, block, [0, 0], 3, 1)])
    for rows in (block, block.astype(np.float64), block.T.copy().T):
        CpuKernels(1).apply(rows, trees)
    assert CpuKernels.traversal_is_loaded()
    assert len(traverse._traverse.signatures) == 1


@pytest.fixture(scope="module")
def large():
    table = cases.random_table(np.random.default_rng(5), Layout(2, True), [50_000, 9000, 70])
    return table, gains_of(ORACLE, table)


def test_threads_may_share_a_kernel_set(large):
    (table, expected), kernels = large, CpuKernels(4)
    with ThreadPoolExecutor(4) as callers:
        for gains in callers.map(lambda i: gains_of(kernels, table, pooled=i % 2 == 0), range(16)):
            assert_array_equal(gains, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own(large, monkeypatch):
    table, expected = large
    monkeypatch.setattr(threads, "UNINTERRUPTED", 0)  # so only the pool's threads do any work

    def check():
        assert_array_equal(gains_of(CpuKernels(3), table), expected)

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_ends_long_work():
    caller, seen = threading.get_ident(), []

    def interrupted(tasks, scratch):
        seen.append(tasks)
        signal.pthread_kill(caller, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        threads.run(interrupted, threads.Work(1, 1000, nanoseconds=1e12))
    assert seen[0][threads._END] == 0


def test_an_error_on_a_pool_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.share(lambda: 1 / 0, 2, caller_waits=True)


def test_the_cache_stamp_follows_imports(monkeypatch):
    scan = Path(compiler.__file__).with_name("scan.py")
    before, read = compiler.source_digest(scan), compiler._read
    for name, matters in [("vectors.py", True), ("statistics.py", True), ("binning.py", False)]:
        edited = lambda path, name=name: read(path) + b"\n" * (path.name == name)  # noqa: E731
        monkeypatch.setattr(compiler, "_read", edited)
        assert (compiler.source_digest(scan) != before) == matters


def test_only_a_real_compile_is_announced(tmp_path):
    script = """if True:
        import sys, numpy
        from numba.core import caching
        def refuse(locator): raise PermissionError
        if sys.argv[1] == "read-only": caching._CacheLocator.ensure_cache_path = refuse
        from gputree.backends.cpu.kernels import CpuKernels
        print(CpuKernels(1).sort_columns(numpy.array([[2.0], [1.0]])))
    """
    for folders, notices in [("writable", 1), ("writable", 0), ("read-only", 1)]:
        done = subprocess.run(
            [sys.executable, "-c", script, folders],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            cwd=Path(compiler.__file__).parents[3],
            capture_output=True,
            text=True,
        )
        assert (done.stdout, done.stderr.count("is compiling")) == ("[[1. 2.]]\n", notices)
