"""Launches boosting.cu. Nothing here waits for the device."""

from typing import Any

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.boosting import GradientRule
from gputree.backends.contract.nodes import Segments
from gputree.backends.cuda.launch import THREADS, grid_over, table, tile, upload
from gputree.backends.cuda.runtime import CudaRuntime
from gputree.backends.generic.boosting import BoostingKernels

TILE_ROWS = THREADS * 4


class CudaBoostingKernels(BoostingKernels):
    arrays: CudaRuntime

    def log_sum_exp(self, scores: Array) -> Array:
        n_scores, n_rows = scores.shape
        out = self.arrays.empty(n_rows, self.arrays.xp.float64)
        self._launch("log_sum_exp", grid_over(self.arrays, n_rows), scores, n_scores, n_rows, out)
        return out

    def gradients(
        self,
        rule: GradientRule,
        y: Array,
        weight: Array | None,
        score: Array,
        log_sum: Array | None,
        amounts: Array,
    ) -> None:
        target = (y, None) if y.dtype == self.arrays.xp.uint16 else (None, y)
        arguments = *rule, *target, weight, score, log_sum, *amounts.shape, amounts
        self._launch("gradients", grid_over(self.arrays, y.shape[0]), *arguments)

    def add_to_segments(
        self, rows: Array, segments: Segments, values: np.ndarray, score: Array
    ) -> None:
        tiles = tile(segments, TILE_ROWS)
        if tiles.n_blocks:
            tables = upload(self.arrays, tiles.segments, table(values))
            arguments = *tables, len(values), TILE_ROWS, rows, score
            self._launch("add_to_segments", (tiles.n_blocks,), *arguments)

    def _launch(self, kernel: str, grid: tuple[int], *arguments: Any) -> None:
        self.arrays.launch("boosting.cu", kernel, grid, THREADS, arguments)
