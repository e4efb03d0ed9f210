"""From a node's integer statistics to its purity, prediction, weight and impurity."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gputree.backends.arrays import HOST
from gputree.backends.contract.statistics import Criterion
from gputree.backends.generic.gains import LN2, log2, sum_in_order
from gputree.data.fixed_point import MAX_EXPONENT, SUM_BITS, Scales
from gputree.growth.finish import Summary
from gputree.growth.nodes import NodeTable
from gputree.model.ragged import with_room
from gputree.rows.stores.store import RowStore

# A node whose range is this much narrower than its parent's is measured again at its own scale.
NARROW = 2.0**-6
# Class shares are worked out a few nodes at a time, as that takes ten times their own memory.
SUMMARY_CELLS, MIN_SUMMARY_NODES = 1 << 17, 128
LARGEST = 2.0**200  # stands in for a variance that overflowed


class Measure(Protocol):
    needs_rows: bool  # whether the store must hold the rows even of nodes that stay leaves

    def observe(self, table: NodeTable, nodes: np.ndarray) -> None:
        """Learn what the statistics of some new nodes do not tell."""

    def is_pure(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray: ...

    def summarise(self, table: NodeTable, nodes: np.ndarray) -> Summary: ...


class CartMeasure(Measure, Protocol):
    def noise(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        """What one cut that means nothing gains on average, if each row's integer weight is 1."""


@dataclass
class ClassMeasure:
    scales: Scales
    criterion: Criterion
    purity_threshold: float = 1.0
    needs_rows: bool = False

    def observe(self, table: NodeTable, nodes: np.ndarray) -> None:
        """The class weights tell all."""

    def is_pure(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        classes = self._classes(table, nodes)
        heaviest, weight = classes.max(axis=0), classes.sum(axis=0)
        if self.purity_threshold == 1.0:
            return heaviest == weight
        return heaviest / np.maximum(weight, 1) >= self.purity_threshold

    def summarise(self, table: NodeTable, nodes: np.ndarray) -> Summary:
        totals = table.totals[nodes]
        # An empty branch of a multiway test predicts as its parent does.
        empty = np.flatnonzero(self.scales.layout.weight(totals.T) == 0)
        totals[empty] = table.totals[table.parent[nodes[empty]]]
        summary = class_summary(totals, self.scales, self.criterion)
        summary.weight[empty] = summary.impurity[empty] = 0.0
        return summary

    def noise(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        classes = self._classes(table, nodes)
        weight = classes.sum(axis=0)
        if self.criterion == Criterion.GINI:
            share = classes.max(axis=0) / weight  # no other class varies more
            return 2.0 * share * (1.0 - share)
        bits = np.full(len(nodes), 0.5 / LN2)
        return bits / weight if self.criterion == Criterion.GAIN_RATIO else bits

    def _classes(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(table.totals[nodes].T[: self.scales.layout.n_classes])


class NumberMeasure:
    """Gain alone cannot tell a constant target from XOR, so each node's range is looked up."""

    needs_rows = True

    def __init__(self, store: RowStore, scales: Scales, monotone: bool = False) -> None:
        self.store, self.scales, self.monotone = store, scales, monotone
        self._lowest = np.array([scales.centre - scales.span / 2])
        self._highest = np.array([scales.centre + scales.span / 2])
        self._variance = np.zeros(1)

    def observe(self, table: NodeTable, nodes: np.ndarray) -> None:
        self._lowest, self._highest, self._variance = (
            with_room(array, table.size) for array in (self._lowest, self._highest, self._variance)
        )
        outer_span = self._measure(table, nodes, table.parent[nodes])
        span = self._highest[nodes] - self._lowest[nodes]
        narrow = nodes[(span > 0) & (span < NARROW * outer_span)]
        if len(narrow):
            self._measure(table, narrow, narrow)

    def is_pure(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        return self._lowest[nodes] == self._highest[nodes]

    def summarise(self, table: NodeTable, nodes: np.ndarray) -> Summary:
        spread = self._lowest[nodes], self._highest[nodes], self._variance[nodes]
        return number_summary(table.totals[nodes], self.scales, *spread, self.monotone)

    def noise(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        return np.minimum(self._variance[nodes] * self.scales.value * self.scales.value, LARGEST)

    def _measure(self, table: NodeTable, nodes: np.ndarray, outer: np.ndarray) -> np.ndarray:
        """Measure at the scale that the range of the `outer` nodes allows, and return its span."""
        span, weight = self._highest[outer] - self._lowest[outer], table.totals[nodes, 1]
        bits = (SUM_BITS - np.frexp(weight)[1]) // 2 - np.frexp(span)[1]
        scale = np.ldexp(1.0, np.minimum(bits, MAX_EXPONENT))
        mean = _mean(table.totals[nodes], self.scales)
        centre = np.minimum(np.maximum(mean, self._lowest[outer]), self._highest[outer])
        spread = self.store.spread(nodes, centre, scale)
        self._lowest[nodes], self._highest[nodes] = spread.lowest, spread.highest
        self._variance[nodes] = spread.squares / weight / scale / scale
        return span


def class_summary(totals: np.ndarray, scales: Scales, criterion: Criterion) -> Summary:
    """Of nodes (nodes, statistics) that are not empty."""
    n_nodes, n_classes = len(totals), scales.layout.n_classes
    summary = Summary(np.empty((n_nodes, n_classes)), np.empty(n_nodes), np.empty(n_nodes))
    step = max(MIN_SUMMARY_NODES, SUMMARY_CELLS // n_classes)
    for some in (slice(first, first + step) for first in range(0, n_nodes, step)):
        classes = np.ascontiguousarray(totals[some].T[:n_classes])
        weight = classes.sum(axis=0)
        shares = classes / weight
        if criterion == Criterion.GINI:
            impurity = 1.0 - sum_in_order(shares * shares)
        else:
            impurity = 0.0 - sum_in_order(shares * log2(HOST, np.where(shares > 0, shares, 1.0)))
        summary.value[some], summary.weight[some] = shares.T, weight / scales.weight
        summary.impurity[some] = impurity
    return summary


def number_summary(
    totals: np.ndarray,
    scales: Scales,
    lowest: np.ndarray,
    highest: np.ndarray,
    variance: np.ndarray,
    monotone: bool,
) -> Summary:
    mean = _mean(totals, scales)
    # Clipping makes a pure leaf exact, but could undo the order of two near-equal leaves.
    if not monotone:
        mean = np.minimum(np.maximum(mean, lowest), highest)
    impurity = np.where(lowest == highest, 0.0, variance)
    return Summary(mean[:, None] + 0.0, totals[:, 1] / scales.weight, impurity)


def _mean(totals: np.ndarray, scales: Scales) -> np.ndarray:
    return scales.centre + totals[:, 0] / totals[:, 1] / scales.value
