"""Boosting's passes over rows, in the operation order of `generic.boosting`."""

import numpy as np

from gputree.backends.arrays import Array
from gputree.backends.contract.boosting import GradientRule, LossKind
from gputree.backends.contract.nodes import Segments
from gputree.backends.cpu.compiler import frozen, inline, kernel, subroutine, typed
from gputree.backends.cpu.pointers import Pointer, cast, clear, pointer
from gputree.backends.cpu.threads import Pieces, Work, claimed, locate, run
from gputree.backends.cpu.vectors import load, reinterpret, store, where
from gputree.backends.generic.boosting import (
    EXP_SERIES,
    LN2_HIGH,
    LN2_LOW,
    LOG2_E,
    LOWEST_POWER,
)
from gputree.backends.generic.gains import LN2, LOG2_SERIES, SQRT_HALF

SQUARED_ERROR, QUANTILE, LOGISTIC = map(int, list(LossKind)[:3])
TILE_ROWS = 1024  # each step is a loop over a tile, simple enough for the compiler to vectorise
PIECE_ROWS = 1 << 14

_FRACTION_BITS = 52
_EXPONENT_OF_ONE = 1023
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS  # adding it leaves a small number, rounded, in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_EXP_LANES = 16  # several registers, as each step of the series waits for the one before
_NOTHING = frozen(np.empty(0), np.float64)


def log_sum_exp(n_threads: int, scores: Array) -> Array:
    out = np.empty(scores.shape[1])
    run(_log_sum_exp, _tiles(n_threads, len(out), 3 * (len(scores) + 1)), scores, out)
    return out


def gradients(
    n_threads: int,
    rule: GradientRule,
    y: Array,
    weight: Array | None,
    score: Array,
    log_sum: Array | None,
    amounts: Array,
) -> None:
    optional = (
        _NOTHING if part is None else frozen(part, np.float64) for part in (weight, log_sum)
    )
    work = _tiles(n_threads, len(y), 3)
    run(_gradients, work, rule, frozen(y, y.dtype), *optional, score, amounts)


def add_to_segments(
    n_threads: int, rows: Array, segments: Segments, values: np.ndarray, score: Array
) -> None:
    pieces = Pieces.of(segments, PIECE_ROWS)
    # Neighbouring scores belong to different segments, so threads would fight for cache lines.
    work = Work(1, pieces.n_pieces, int(pieces.length.sum()))
    run(_add_to_segments, work, pieces, rows, typed(values, np.float64), score)


def _tiles(n_threads: int, n_rows: int, row_nanoseconds: int) -> Work:
    n_tasks = -(-n_rows // PIECE_ROWS)
    return Work(n_threads, n_tasks, n_rows * row_nanoseconds, 2 * TILE_ROWS)


@subroutine
def _exponentiate(tile: Pointer, size: int) -> None:
    """In place, on scratch space, which has room for a last whole vector."""
    for first in range(0, size, _EXP_LANES):
        x = load(tile + first, _EXP_LANES)
        x = where(x > LOWEST_POWER, x, LOWEST_POWER)
        rounded = x * LOG2_E + _ROUNDER
        twos = rounded - _ROUNDER
        rest = (x - twos * LN2_HIGH) - twos * LN2_LOW
        series = rest * 0.0
        for coefficient in EXP_SERIES:
            series = series * rest + coefficient
        exponent = reinterpret(rounded, np.int64) + _EXPONENT_OF_ONE
        store(tile + first, series * reinterpret(exponent * (1 << _FRACTION_BITS), np.float64))


@inline
def _rounded(x: float) -> np.int64:
    """The nearest int64, in two halves, since AVX2 has no instruction that converts to one."""
    high = x * 2.0**-32 + _ROUNDER
    low = (x - (high - _ROUNDER) * 2.0**32) + _ROUNDER
    return (np.float64(high).view(np.int64) << 32) + (
        np.float64(low).view(np.int64) - _ROUNDER_BITS
    )


@inline
def _log2(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    exponent = (bits >> _FRACTION_BITS) - (_EXPONENT_OF_ONE - 1)
    mantissa = np.int64(bits - (exponent << _FRACTION_BITS)).view(np.float64)
    small = 1.0 if mantissa < SQRT_HALF else 0.0
    mantissa = mantissa + mantissa * small
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = ratio * ratio, 0.0
    for coefficient in LOG2_SERIES:
        series = series * square + coefficient
    return (exponent - small) + ratio * series


@kernel
def _log_sum_exp(
    tasks: np.ndarray, scratch: np.ndarray, scores: np.ndarray, out: np.ndarray
) -> None:
    (n_scores, n_rows), total = scores.shape, cast(pointer(scratch), np.float64)
    term = total + TILE_ROWS
    for task in claimed(tasks):
        for first in range(task * PIECE_ROWS, min((task + 1) * PIECE_ROWS, n_rows), TILE_ROWS):
            size, top = min(TILE_ROWS, n_rows - first), pointer(out) + first
            for i in range(size):
                top[i] = 0.0 if n_scores == 1 else -np.inf
            for k in range(n_scores):
                score = pointer(scores) + (k * n_rows + first)
                for i in range(size):
                    top[i] = score[i] if score[i] > top[i] else top[i]
            clear(total, size)
            for k in range(-1 if n_scores == 1 else 0, n_scores):  # -1 stands for the score of 0
                score = pointer(scores) + (k * n_rows + first)
                for i in range(size):
                    term[i] = (score[i] if k >= 0 else 0.0) - top[i]
                _exponentiate(term, size)
                for i in range(size):
                    total[i] += term[i]
            for i in range(size):
                top[i] += _log2(total[i]) * LN2


@inline
def _derivatives(
    rule: GradientRule,
    y: Pointer,
    score: Pointer,
    log_sum: Pointer,
    size: int,
    pull: Pointer,
    hessian: Pointer,
) -> None:
    if rule.loss == SQUARED_ERROR:
        for i in range(size):
            pull[i], hessian[i] = y[i] - score[i], 1.0
    elif rule.loss == QUANTILE:
        for i in range(size):
            above, below = y[i] > score[i], y[i] < score[i]
            pull[i], hessian[i] = above * rule.quantile + below * (rule.quantile - 1.0), 1.0
    elif rule.loss == LOGISTIC:
        for i in range(size):
            pull[i] = -abs(score[i])
        _exponentiate(pull, size)
        for i in range(size):
            odds = pull[i]
            likelier = 1.0 / (1.0 + odds)
            other = odds * likelier
            own = likelier if score[i] > 0.0 else other
            others = other if score[i] > 0.0 else likelier
            pull[i], hessian[i] = others if y[i] == rule.label else -own, own * others
    else:
        for i in range(size):
            pull[i] = score[i] - log_sum[i]
        _exponentiate(pull, size)
        for i in range(size):
            own, others = pull[i], 1.0 - pull[i]
            pull[i], hessian[i] = others if y[i] == rule.label else -own, own * others


@kernel
def _gradients(
    tasks: np.ndarray,
    scratch: np.ndarray,
    rule: GradientRule,
    y: np.ndarray,
    weights: np.ndarray,
    log_sums: np.ndarray,
    scores: np.ndarray,
    amounts: np.ndarray,
) -> None:
    n_rows, n_amounts = amounts.shape
    pull = cast(pointer(scratch), np.float64)
    hessian = pull + TILE_ROWS
    for task in claimed(tasks):
        for first in range(task * PIECE_ROWS, min((task + 1) * PIECE_ROWS, n_rows), TILE_ROWS):
            size = min(TILE_ROWS, n_rows - first)
            score, log_sum = pointer(scores) + first, pointer(log_sums) + first
            _derivatives(rule, pointer(y) + first, score, log_sum, size, pull, hessian)
            weight, out = pointer(weights) + first, pointer(amounts) + first * n_amounts
            for i in range(size if len(weights) else 0):
                pull[i] *= weight[i]
                hessian[i] *= weight[i]
            if n_amounts == 1:
                for i in range(size):
                    out[i] = _rounded(pull[i] * rule.gradient_scale)
            else:
                for i in range(size):
                    out[2 * i] = _rounded(pull[i] * rule.gradient_scale)
                    out[2 * i + 1] = max(_rounded(hessian[i] * rule.hessian_scale), 1)


@kernel
def _add_to_segments(
    tasks: np.ndarray,
    scratch: np.ndarray,
    pieces: Pieces,
    all_rows: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    for piece in claimed(tasks):
        segment, start, n_rows = locate(pointer(pieces), piece)
        rows, value, score = pointer(all_rows) + start, values[segment], pointer(scores)
        for i in range(n_rows):
            score[rows[i]] += value
