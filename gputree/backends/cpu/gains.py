"""The criteria, for several cuts at once, in the operation order of `generic.gains`.

Statistics come as a `Layout` has them, except that classes which the node lacks may be left out:
they would only add zeros.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.statistics import NO_CUT, Criterion, ScanRules
from gputree.backends.cpu.compiler import inline, subroutine
from gputree.backends.cpu.pointers import Pointer
from gputree.backends.cpu.vectors import (
    LANES,
    Vector,
    lane,
    lane_numbers,
    load,
    maximum,
    minimum,
    reinterpret,
    small_to_float,
    splat,
    store,
    to_float,
    where,
)
from gputree.backends.generic.gains import LOG2_SERIES, SQRT_HALF

GINI = int(Criterion.GINI)
GAIN_RATIO = int(Criterion.GAIN_RATIO)
SQUARED_ERROR = int(Criterion.SQUARED_ERROR)
GRADIENT = int(Criterion.GRADIENT)

_FRACTION_BITS = 52
_FRACTION = (1 << _FRACTION_BITS) - 1
_EXPONENT_OF_HALF = 1022
_ALL_BUT_SIGN = (1 << 63) - 1


class Rules(NamedTuple):
    """The scalars of `ScanRules`."""

    criterion: int
    n_classes: int
    weighted: bool
    bounded: bool
    min_rows: int
    min_weight: int
    l1: float
    l2: float
    smoothing: float

    @classmethod
    def of(cls, rules: ScanRules, bounded: bool) -> "Rules":
        layout = int(rules.layout.n_classes), bool(rules.layout.weighted)
        sizes = int(rules.min_rows), int(rules.min_weight)
        penalties = float(rules.l1), float(rules.l2), float(rules.smoothing)
        return cls(int(rules.criterion), *layout, bounded, *sizes, *penalties)


class Parent(NamedTuple):
    """A node whose cuts are being judged."""

    rules: Rules
    totals: Pointer
    n_sums: int  # the classes that are kept, or 1 for a numeric target
    n_stats: int
    weight: int
    lower: float
    upper: float
    baseline: float


@inline
def x_log2_x(whole: Vector) -> Vector:
    bits = reinterpret(maximum(whole, splat(1.0)), np.int64)
    exponent = small_to_float(bits >> _FRACTION_BITS) - _EXPONENT_OF_HALF
    mantissa = reinterpret(bits & _FRACTION | _EXPONENT_OF_HALF << _FRACTION_BITS, np.float64)
    small = where(mantissa < SQRT_HALF, splat(1.0), 0.0)
    mantissa = mantissa + mantissa * small
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = splat(0.0)
    for coefficient in LOG2_SERIES:
        series = series * square + coefficient
    return whole * ((exponent - small) + ratio * series)


@inline
def _absolute(value: Vector) -> Vector:
    return reinterpret(reinterpret(value, np.int64) & _ALL_BUT_SIGN, np.float64)


@inline
def _newton(parent: Parent, bounded: bool, value: Vector, weight: Vector) -> tuple[Vector, Vector]:
    """The Newton step, and twice the loss that it removes."""
    l1, curvature = parent.rules.l1, weight + parent.rules.l2
    size = maximum(_absolute(value) - l1, splat(0.0))
    step = where(value < 0.0, 0.0 - size, size) / curvature
    if not bounded:
        return step, size * size / curvature
    step = minimum(maximum(step, splat(parent.lower)), splat(parent.upper))
    pull = value * step - l1 * _absolute(step)
    return step, 2.0 * pull - curvature * step * step


@subroutine
def parent_of(rules: Rules, totals: Pointer, n_sums: int, lower: float, upper: float) -> Parent:
    """`lower` and `upper` bound leaf values if `rules.bounded`."""
    n_stats = (n_sums if rules.n_classes else 2) + rules.weighted
    whole = 0 if rules.n_classes else totals[1]
    terms = 0.0
    for k in range(n_sums if rules.n_classes else 0):
        whole += totals[k]
        amount = float(totals[k])
        terms += amount * amount if rules.criterion == GINI else lane(x_log2_x(splat(amount)), 0)
    weight = float(max(whole, 1))
    if rules.criterion == GINI:
        baseline = terms / weight
    elif rules.criterion == SQUARED_ERROR:
        baseline = weight
    elif rules.criterion == GRADIENT:
        parent = Parent(rules, totals, n_sums, n_stats, whole, lower, upper, 0.0)
        baseline = lane(
            _newton(parent, rules.bounded, splat(float(totals[0])), splat(weight))[1], 0
        )
    else:
        baseline = lane(x_log2_x(splat(weight)), 0) - terms
    return Parent(rules, totals, n_sums, n_stats, whole, lower, upper, baseline)


@inline
def _both_sides(left: Vector, total: int, small: bool) -> tuple[Vector, Vector]:
    if small:
        converted = small_to_float(left)
        return converted, float(total) - converted
    return to_float(left), to_float(total - left)


@inline
def _gains(
    parent: Parent, form: tuple[int, int, bool, bool], direction: float, left: Pointer, stride: int
) -> Vector:
    """`form` is (criterion, n_sums, bounded, whether all sums are exact as floats)."""
    criterion, n_sums, bounded, small = form
    rules, classes = parent.rules, criterion <= GAIN_RATIO
    whole = splat(0) if classes else load(left + stride, LANES)
    left_sum = right_sum = left_terms = right_terms = splat(0.0)
    for k in range(n_sums):
        sums = load(left + k * stride, LANES)
        left_sum, right_sum = _both_sides(sums, parent.totals[k], small)
        if classes:
            whole = whole + sums
        if criterion == GINI:
            left_terms = left_terms + left_sum * left_sum
            right_terms = right_terms + right_sum * right_sum
        elif classes:
            left_terms = left_terms + x_log2_x(left_sum)
            right_terms = right_terms + x_log2_x(right_sum)

    rows, all_rows = whole, parent.weight
    if rules.weighted:
        last = parent.n_stats - 1
        rows, all_rows = load(left + last * stride, LANES), parent.totals[last]
    legal = (rows >= rules.min_rows) & (rows <= all_rows - rules.min_rows)
    legal = legal & (whole >= rules.min_weight) & (whole <= parent.weight - rules.min_weight)
    left_weight, right_weight = _both_sides(whole, parent.weight, small)
    left_weight, right_weight = maximum(left_weight, splat(1.0)), maximum(right_weight, splat(1.0))

    left_output, right_output = left_sum / left_weight, right_sum / right_weight
    if criterion == GINI:
        weighted = left_terms * right_weight + right_terms * left_weight
        gain = weighted / (left_weight * right_weight) - parent.baseline
    elif criterion == SQUARED_ERROR:
        gap = left_sum * right_weight - right_sum * left_weight
        gain = gap * gap / (left_weight * right_weight * parent.baseline)
    elif criterion == GRADIENT:
        left_output, left_drop = _newton(parent, bounded, left_sum, left_weight)
        right_output, right_drop = _newton(parent, bounded, right_sum, right_weight)
        gain = (left_drop + right_drop) - parent.baseline
    else:
        left_size, right_size = x_log2_x(left_weight), x_log2_x(right_weight)
        gain = parent.baseline - ((left_size - left_terms) + (right_size - right_terms))
        if criterion == GAIN_RATIO:
            split = x_log2_x(left_weight + right_weight) - (left_size + right_size)
            gain = gain / maximum(split, splat(1.0))

    if bounded:
        legal = legal & ((right_output - left_output) * direction >= 0.0)
    return where(legal, maximum(gain, splat(0.0)), NO_CUT)


@inline
def _sweep(
    parent: Parent,
    form: tuple[int, int, bool, bool],
    direction: float,
    cuts: tuple[Pointer, int, int],
    gains: Pointer,
) -> Vector:
    left, stride, n_cuts = cuts
    best, first = splat(NO_CUT), 0
    while first < n_cuts:
        gain = _gains(parent, form, direction, left + first, stride)
        store(gains + first, gain)
        best = maximum(best, where(lane_numbers() < n_cuts - first, gain, NO_CUT))
        first += LANES
    return best


@subroutine
def judge_cuts(
    parent: Parent, direction: float, left: Pointer, stride: int, n_cuts: int, gains: Pointer
) -> float:
    """Write the gain of each cut, or NO_CUT, and return the greatest.

    Statistic k of cut i's left side is `left[k * stride + i]`, and `direction` is the feature's
    monotone sign. Both `left` and `gains` need room for `n_cuts` rounded up to LANES.
    """
    criterion, bounded, cuts = parent.rules.criterion, parent.rules.bounded, (left, stride, n_cuts)
    small = parent.rules.n_classes > 0 and parent.weight <= _FRACTION
    # The common forms are spelled out so that each gets a loop of its own, without the branches.
    if criterion == GINI and small and not bounded and parent.n_sums == 2:
        best = _sweep(parent, (GINI, 2, False, True), direction, cuts, gains)
    elif criterion == GINI and small and not bounded:
        best = _sweep(parent, (GINI, parent.n_sums, False, True), direction, cuts, gains)
    elif criterion == SQUARED_ERROR and not bounded:
        best = _sweep(parent, (SQUARED_ERROR, 1, False, False), direction, cuts, gains)
    elif criterion == GRADIENT and not bounded:
        best = _sweep(parent, (GRADIENT, 1, False, False), direction, cuts, gains)
    else:
        best = _sweep(parent, (criterion, parent.n_sums, bounded, small), direction, cuts, gains)
    return max(lane(best, 0), lane(best, 1), lane(best, 2), lane(best, 3))
