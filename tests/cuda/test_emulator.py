"""The emulator runs correct kernels correctly, and exposes wrong ones."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.kernel_sets import require_strict_arrays

require_strict_arrays()

from tests.support.emulator import EmulatedRuntime, KernelFault  # noqa: E402

PROBES = Path(__file__).with_name("emulator_probes.cu").read_text(encoding="utf-8")
POISON = 0x7B7B7B7B7B7B7B7B


class Probes(EmulatedRuntime):
    def source(self, file):
        return PROBES

    def run(self, kernel, grid, threads, *arguments, shared_bytes=0):
        """Launch with host arrays, and return the last one as the kernel left it."""
        placed = [self.put(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.launch("probes.cu", kernel, grid, threads, placed, shared_bytes)
        return self.get(placed[-1])


@pytest.fixture
def gpu():
    return Probes()


def zeros(shape, dtype=np.int64):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize("options", [(), ("-DPORTABLE_FIBERS",)], ids=["native", "portable"])
@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_block_sums_on_a_two_dimensional_grid(gpu, dtype, options):
    gpu.scheduler_options = options
    values = np.random.default_rng(0).integers(-(2**40), 2**40, 1500).astype(dtype)
    sums = gpu.run(f"sum_{dtype}", (3, 2), 256, values, values.size, 1, zeros(6, dtype))
    np.testing.assert_array_equal(sums, np.add.reduceat(values, np.arange(0, 1500, 256)))


def test_a_removed_barrier_gives_a_wrong_sum(gpu):
    sums = gpu.run("sum_int64", (16,), 256, np.ones(4096, np.int64), 4096, 0, zeros(16))
    assert (sums != 256).sum() > 8


@pytest.mark.parametrize("atomic", [1, 0])
def test_a_shared_histogram_is_right_only_with_atomics(gpu, atomic):
    bins = np.random.default_rng(0).integers(0, 16, 5000, dtype=np.uint8)
    counts = gpu.run("histogram", (3,), 128, bins, bins.size, atomic, zeros(16), shared_bytes=64)
    assert np.array_equal(counts, np.bincount(bins)) == bool(atomic)


def test_warp_operations(gpu):
    values = np.random.default_rng(0).integers(0, 9, 32) * (2**40 + 1)
    lane = np.arange(32)
    expected = [
        values[5],
        values[lane // 8 * 8 + 1],
        values[np.where(lane >= 3, lane - 3, lane)],
        values[np.where(lane % 16 < 13, lane + 3, lane)],
        values[lane ^ 9],
        (values % 2) @ 2**lane,
        (values[:, None] == values) @ 2**lane,
        1,
        np.where(lane < 8, values[2], values[20]),
    ]
    out = gpu.run("warp_operations", (1,), 32, values, zeros((9, 32)))
    np.testing.assert_array_equal(out, np.broadcast_arrays(*expected))


def test_nobody_waits_for_threads_that_returned(gpu):
    out = gpu.run("count_survivors", (1,), 128, 40, zeros(40))
    assert out.tolist() == [20_032] * 32 + [20_008] * 8


def test_the_seed_shuffles_threads_and_blocks():
    first, again, other = (
        Probes(seed).run("take_tickets", (8,), 64, zeros(1), zeros((8, 64))) for seed in (1, 1, 2)
    )
    assert sorted(first.ravel()) == list(range(512))
    assert (np.diff(first[0]) < 0).any()
    assert (np.diff(first[:, 0]) < 0).any()
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_multiply_and_add_round_separately(gpu):
    a, b = 1 + 2.0**-30, 1 - 2.0**-30
    assert gpu.run("multiply_add", (1,), 1, a, b, -1.0, np.ones(1)) == 0


def test_fresh_memory_is_poisoned(gpu):
    assert (gpu.run("read_fresh_shared", (3,), 1, 2, zeros(6), shared_bytes=8) == POISON).all()
    assert (gpu.get(gpu.empty((2, 3), gpu.xp.int64)) == POISON).all()


@pytest.mark.parametrize(
    ("kernel", "arguments", "shared_bytes", "message"),
    [
        ("divergent_barrier", [], 0, "divergent barrier"),
        ("deadlock", [], 0, r"(?s)deadlock.*__syncwarp"),
        ("count_survivors", [41, zeros(40)], 0, "byte 320 of the 320 bytes of .* out"),
        ("count_survivors", [1, None], 0, "out of bounds"),
        ("read_fresh_shared", [4, zeros(2)], 8, "index 4 of a fixed-size array"),
        ("read_fresh_shared", [0, zeros(2)], 4, "dynamic shared memory"),
        ("load_vector", [zeros(64, np.uint8), 4, zeros(1, np.uint32)], 0, "misaligned"),
    ],
)
def test_faults_are_reported_and_leave_the_emulator_usable(
    gpu, kernel, arguments, shared_bytes, message
):
    with pytest.raises(KernelFault, match=message):
        gpu.run(kernel, (1,), 64, *arguments, shared_bytes=shared_bytes)
    assert gpu.run("load_vector", (1,), 1, np.ones(32, np.uint8), 16, zeros(1, np.uint32)) == (
        4 * 0x01010101
    )


def test_arguments_are_checked_against_the_signature(gpu):
    values, sums = gpu.put(zeros(8)), gpu.put(zeros(1))
    for arguments, message in [
        ([values, 8, 1], "takes 4 arguments"),
        ([gpu.put(zeros(8, np.int32)), 8, 1, sums], "values .* array of int32"),
        ([gpu.put(zeros(8, np.float64)), 8, 1, sums], "values .* array of float64"),
        ([values[::2], 4, 1, sums], "not contiguous"),
        ([zeros(8), 8, 1, sums], "got numpy.ndarray"),
        ([gpu.xp.zeros(8, dtype=gpu.xp.int64), 8, 1, sums], "CPU_DEVICE"),
        ([values, 8.0, 1, sums], "parameter n .* got builtins.float"),
        ([values, np.int32(8), 1, sums], "got numpy.int32"),
        ([values, 8, True, sums], "got builtins.bool"),
        ([values, sums, 1, sums], "parameter n .* got an array"),
        ([0, 8, 1, sums], "values .* got builtins.int"),
    ]:
        with pytest.raises(TypeError, match=message):
            gpu.launch("probes.cu", "sum_int64", (1,), 256, arguments)


@pytest.mark.parametrize(
    ("grid", "threads", "shared_bytes", "message"),
    [
        ((0,), 256, 0, "grid"),
        ((1, 65536), 256, 0, "grid"),
        ((1,), 512, 0, "512 threads"),
        ((1,), 256, 2**20, "shared memory"),
        ((1,), 256, 64 * 1024, "72 static and 65536 dynamic"),
    ],
)
def test_the_limits_of_a_launch_are_checked(gpu, grid, threads, shared_bytes, message):
    with pytest.raises(ValueError, match=message):
        gpu.run("sum_int64", grid, threads, zeros(8), 8, 1, zeros(1), shared_bytes=shared_bytes)


def test_transfers_copy_and_keep_the_order(gpu):
    host = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    placed = gpu.put(host)
    host[0, 0] = gpu.get(placed)[0, 1] = 9
    assert gpu.get(placed).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert gpu.get(placed).flags.f_contiguous
    with pytest.raises(RuntimeError, match="Can't convert"):
        np.asarray(placed)


def test_a_slice_is_a_view_and_traffic_is_counted(gpu):
    out = gpu.put(np.zeros(3))
    gpu.launch("probes.cu", "multiply_add", (1,), 1, [2.0, 3.0, 1.0, gpu.put(out[1:])])
    assert gpu.get(out[:2]).tolist() == [0, 7]
    traffic = gpu.traffic
    assert (traffic.launches, traffic.puts, traffic.gets) == (1, 1, 1)
    assert (traffic.bytes_to_device, traffic.bytes_to_host) == (24, 16)
