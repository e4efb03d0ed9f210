"""Weights and numeric targets as integers, whose sums do not depend on order."""

import math
import warnings
from dataclasses import dataclass
from typing import NamedTuple

from gputree.backends.arrays import Array, Arrays
from gputree.backends.contract.statistics import Layout, Targets
from gputree.data.placement import library_of

SUM_BITS = 61  # no sum over all rows reaches 2**SUM_BITS
MAX_WEIGHT_BITS = 40
FEWEST_VALUE_BITS = 4
MAX_EXPONENT = 1000  # keeps a scale finite when the values are subnormal


class Extent(NamedTuple):
    """All that the scales depend on. The extents of a table's parts merge in any order."""

    n_rows: int = 0
    lightest: float = math.inf
    heaviest: float = 0.0
    whole_weights: bool = True
    lowest: float = math.inf  # of a numeric target
    highest: float = -math.inf
    n_offsets: int = 0  # of each row
    lowest_offset: float = 0.0  # this and the next take in 0
    highest_offset: float = 0.0

    @classmethod
    def of(cls, n_rows: int, numbers: Array | None, weight: Array | None) -> "Extent":
        if not n_rows:
            return cls()
        extent = cls(n_rows, 1.0, 1.0)
        if weight is not None:
            whole = bool((weight == library_of(weight).floor(weight)).all())
            extent = cls(n_rows, float(weight.min()), float(weight.max()), whole)
        if numbers is None:
            return extent
        return extent._replace(lowest=float(numbers.min()), highest=float(numbers.max()))

    def with_offsets(self, offset: Array) -> "Extent":
        lowest, highest = float(offset.min(initial=0.0)), float(offset.max(initial=0.0))
        n_offsets = offset.shape[1] if self.n_rows else 0
        return self._replace(n_offsets=n_offsets, lowest_offset=lowest, highest_offset=highest)

    def merged(self, other: "Extent") -> "Extent":
        if self.n_rows and other.n_rows and self.n_offsets != other.n_offsets:
            raise ValueError("either every batch has as many offsets for a row, or none has any")
        return Extent(
            self.n_rows + other.n_rows,
            min(self.lightest, other.lightest),
            max(self.heaviest, other.heaviest),
            self.whole_weights and other.whole_weights,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            max(self.n_offsets, other.n_offsets),
            min(self.lowest_offset, other.lowest_offset),
            max(self.highest_offset, other.highest_offset),
        )


def scale_below(largest: float, bits: int) -> float:
    """The largest power of two that keeps `largest` times it below 2**bits."""
    return math.ldexp(1.0, min(bits - math.frexp(largest)[1], MAX_EXPONENT))


@dataclass(frozen=True)
class Scales:
    """Integer weight = weight * `weight`; integer value = (y - `centre`) * `value` * that."""

    layout: Layout
    weight: float
    weight_bits: int
    row_bits: int
    centre: float = 0.0
    value: float = 1.0
    span: float = 0.0  # of the target

    @classmethod
    def of(cls, extent: Extent, n_classes: int) -> "Scales":
        row_bits = extent.n_rows.bit_length()
        weighted = not extent.lightest == extent.heaviest == 1.0
        weight_bits, weight = min(MAX_WEIGHT_BITS, SUM_BITS - row_bits), 1.0
        if extent.whole_weights and extent.heaviest < 2.0**weight_bits:
            weight_bits = int(extent.heaviest).bit_length()
        else:
            weight = scale_below(extent.heaviest, weight_bits)
            weight_bits += 1  # rounding may reach the power of two
        layout = Layout(n_classes, weighted)
        if n_classes:
            return cls(layout, weight, weight_bits, row_bits)
        span = extent.highest - extent.lowest
        value = scale_below(span / 2, SUM_BITS - row_bits - weight_bits * weighted)
        return cls(layout, weight, weight_bits, row_bits, extent.lowest + span / 2, value, span)

    def warn_of_outliers(self, typical_deviation: float) -> None:
        """Warn if the target's span leaves fewer than FEWEST_VALUE_BITS for its ordinary values."""
        bits = SUM_BITS - self.row_bits - FEWEST_VALUE_BITS
        if 0 < typical_deviation < math.ldexp(self.span, -bits):
            warnings.warn(
                f"y spans {self.span:.2g}, but most of its values differ by about "
                f"{typical_deviation:.2g}, which is lost in sums at that scale. Remove the "
                "outliers, which may be codes for missing values, or transform y",
                stacklevel=2,
            )

    def targets(self, arrays: Arrays, y: Array, weight: Array | None) -> Targets:
        """`y` holds uint16 labels or float64 numbers; it and `weight` are on the device."""
        xp, layout = arrays.xp, self.layout
        labels = y if layout.n_classes else None
        if not layout.n_amounts:
            return Targets(layout, labels, None, self.weight_bits)
        amounts = arrays.empty((y.shape[0], layout.n_amounts), xp.int64)
        whole = None
        if layout.weighted:
            weight = arrays.full(y.shape[0], 1.0, xp.float64) if weight is None else weight
            whole = xp.maximum(xp.round(weight * self.weight), 1.0)  # no row is weightless
            amounts[:, layout.n_amounts - 1] = xp.astype(whole, xp.int64)
        if not layout.n_classes:
            value = y - self.centre
            value *= self.value
            if whole is not None:
                value *= whole
            amounts[:, 0] = xp.astype(xp.round(value), xp.int64)
        return Targets(layout, labels, amounts, self.weight_bits)
