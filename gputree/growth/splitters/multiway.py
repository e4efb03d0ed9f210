"""Tests with a branch for every level, or a threshold, judged by their information gain."""

from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import HOST
from gputree.backends.contract.kernels import Kernels
from gputree.backends.contract.multiway import ANY_GAP, GainRules, Gaps
from gputree.backends.contract.nodes import ABSENT, Pairs, Routing
from gputree.backends.contract.statistics import NO_CUT
from gputree.backends.generic.information import level_tests, term
from gputree.backends.multiway import multiway_kernels
from gputree.growth.nodes import NodeTable, Splits
from gputree.model import Schema
from gputree.model.ragged import offsets, ranges, with_room
from gputree.rows.memory import require_memory
from gputree.rows.stores.multiway import MultiwayStore
from gputree.rows.stores.store import Children

NO_FEATURE = -1
NODE_BYTES, STATISTIC_BYTES = 200, 48  # at the peak, while the model is put together


class Candidates(NamedTuple):
    """The best test of each (node, feature). Gains are in bits per unit of the node's weight."""

    legal: np.ndarray
    gain: np.ndarray
    split_information: np.ndarray  # with the missing values as one more branch
    known: np.ndarray  # weight
    n_cuts: np.ndarray  # the thresholds that were tried
    low: np.ndarray
    high: np.ndarray


class MultiwaySplitter:
    """A subclass implements `_select`. `missing_branch` is STOP or BLEND."""

    def __init__(
        self,
        store: MultiwayStore,
        kernels: Kernels,
        schema: Schema,
        rules: GainRules,
        missing_branch: int,
    ) -> None:
        self.store, self.rules, self.missing_branch = store, rules, missing_branch
        self.kernels = multiway_kernels(kernels)
        self.categorical = np.array([column.categorical for column in schema.columns])
        self.pooled = np.array([column.pooled for column in schema.columns])
        self.n_levels = np.array([len(column.levels) for column in schema.columns]) + self.pooled
        no_reach = store.arrays.put(np.zeros(1, np.int32))
        self.gaps = Gaps(np.full(len(schema.columns), ANY_GAP), no_reach)  # `start` is per feature
        self._codes = np.zeros((1, 2), np.int64)  # on the two sides of each node's cut

    def choose(self, table: NodeTable, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = table.totals[nodes, :-1].sum(axis=1)
        candidates = self._candidates(nodes, weight)
        feature, gain = self._select(candidates, weight)
        chosen = np.arange(len(nodes)), feature
        self._codes = with_room(self._codes, table.size)
        self._codes[nodes] = np.stack([candidates.low[chosen], candidates.high[chosen]], axis=1)
        return feature, np.where(feature == NO_FEATURE, NO_CUT, gain[chosen] * weight)

    def describe(self, table: NodeTable, nodes: np.ndarray) -> Splits:
        feature, (low, high) = table.feature[nodes], self._codes[nodes].T
        n_levels, numeric = self.n_levels[feature], ~self.categorical[feature]
        n_children = np.where(numeric, 2, n_levels)
        _require_room(table.size + int(n_children.sum()), table.totals.shape[1])
        threshold = np.full(len(nodes), np.nan)
        threshold[numeric] = self._thresholds(feature[numeric], low[numeric], high[numeric])
        levels = ranges(np.zeros_like(n_levels), n_levels)
        missing = np.full(len(nodes), self.missing_branch)
        low = np.where(numeric, low, ABSENT)
        routing = Routing(feature, low, missing, offsets(n_levels), levels, levels)
        known = self._known_totals(nodes, routing, n_children, table.totals.shape[1])
        default = np.where(self.pooled[feature], n_levels - 1, missing)
        return Splits(routing, n_children, known, threshold, default)

    def inherit(self, table: NodeTable, parents: np.ndarray, children: Children) -> None:
        """Children start afresh."""

    def _select(self, found: Candidates, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's feature, or NO_FEATURE, and the gain that counts for each candidate."""
        raise NotImplementedError

    def _thresholds(self, feature: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return self.store.thresholds(feature, low, high)

    def _candidates(self, nodes: np.ndarray, weight: np.ndarray) -> Candidates:
        shape, rules = (len(nodes), len(self.categorical)), self.rules
        legal, (gain, branch_terms) = np.zeros(shape, bool), np.zeros((2, *shape))
        known, n_cuts, low, high, left = np.zeros((5, *shape), np.int64)
        pairs = _all_pairs(len(nodes), self.n_levels > 1)
        for chosen, runs in self.store.runs(nodes, pairs) if len(pairs.node) else ():
            at = pairs.take(chosen)
            found = level_tests(self.store.arrays, runs, weight[at.node], rules)
            gain[at], legal[at], branch_terms[at], known[at] = found
        pairs = _all_pairs(len(nodes), ~self.categorical)
        for chosen, runs in self.store.runs(nodes, pairs) if len(pairs.node) else ():
            at = pairs.take(chosen)
            gaps = self.gaps._replace(start=self.gaps.start[at.feature])
            cuts = self.kernels.best_thresholds(runs, weight[at.node], gaps, rules)
            gain[at], n_cuts[at], low[at], high[at], left[at], known[at] = cuts

        whole, has_cut = weight[:, None], ~self.categorical & (gain > 0)
        terms = term(HOST, np.stack([left, known - left, whole - known]), rules)
        branch_terms = np.where(has_cut, (terms[0] + terms[1]) / whole, branch_terms)
        split_information = (term(HOST, whole, rules) - terms[2]) / whole - branch_terms
        return Candidates(legal | has_cut, gain, split_information, known, n_cuts, low, high)

    def _known_totals(
        self, nodes: np.ndarray, routing: Routing, n_children: np.ndarray, n_stats: int
    ) -> np.ndarray:
        """The statistics of each branch, without the rows whose value is missing."""
        arrays, xp = self.store.arrays, self.store.arrays.xp
        first_child, nowhere = offsets(n_children)[:-1], int(n_children.sum())
        totals = arrays.full(n_stats * (nowhere + 1), 0, xp.int64)
        pairs = Pairs(np.arange(len(nodes)), routing.feature.astype(np.int64))
        for chosen, runs in self.store.runs(nodes, pairs):
            low = xp.take(arrays.put(routing.low[chosen]), runs.pair)
            branch = xp.where(low == ABSENT, runs.code, xp.astype(runs.code > low, xp.int64))
            child = xp.take(arrays.put(first_child[chosen]), runs.pair) + branch
            child = xp.where(runs.missing, nowhere, child)
            for statistic in range(n_stats):
                arrays.add_at(totals[statistic * (nowhere + 1) :], child, runs.cells[statistic, :])
        return np.ascontiguousarray(arrays.get(totals).reshape(n_stats, -1)[:, :-1].T)


def _require_room(n_nodes: int, n_stats: int) -> None:
    """Empty branches can far outnumber the rows."""
    require_memory(
        HOST,
        n_nodes * (NODE_BYTES + STATISTIC_BYTES * n_stats),
        f"a tree of {n_nodes:,} nodes, with a branch for every category,",
        "Leave out the columns with the most categories, or set max_depth or min_samples_split",
    )


def _all_pairs(n_nodes: int, wanted: np.ndarray) -> Pairs:
    features = np.flatnonzero(wanted)
    return Pairs(np.arange(n_nodes).repeat(len(features)), np.tile(features, n_nodes))
