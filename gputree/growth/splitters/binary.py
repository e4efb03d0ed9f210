"""Two-way tests: which features are tried, which wins, and where the unforeseen goes."""

import numpy as np

from gputree.backends.arrays import HOST
from gputree.backends.contract.nodes import ABSENT, Cuts, Routing, Search
from gputree.backends.contract.statistics import Criterion, ScanRules
from gputree.backends.generic.gains import Side
from gputree.data.hashing import derive
from gputree.growth.nodes import NodeTable, Splits
from gputree.model import STOP, Schema
from gputree.model.ragged import offsets, with_room
from gputree.rows.stores.store import Children, RowStore

FIRST_FEATURE_KEY = 2  # a node's stream of keys starts with those of its two children


class BinarySplitter:
    """Each node tries `n_tried` of `features` (by default all of all), drawn by its path."""

    def __init__(
        self,
        store: RowStore,
        schema: Schema,
        rules: ScanRules,
        *,
        features: np.ndarray | None = None,
        n_tried: int | None = None,
        seed: int = 0,
    ) -> None:
        self.store, self.rules = store, rules
        self.features = np.arange(len(schema.columns)) if features is None else features
        self.features = self.features.astype(np.int32)
        self.n_tried = min(n_tried or len(self.features), len(self.features))
        self._other_codes = np.array([len(column.levels) for column in schema.columns])
        self._path = derive(seed, 0)
        self.bounds = None if rules.monotone is None else np.array([[-np.inf, np.inf]])

    def choose(self, table: NodeTable, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.n_tried < len(self.features):
            feature, gain = self._best_of_a_draw(table, nodes)
        else:
            gains = self._score(table, nodes, self.features[None])
            feature, gain = self.features[gains.argmax(axis=1)], gains.max(axis=1)
        if self.rules.criterion == Criterion.GAIN_RATIO:  # like other gains, it counts by weight
            gain = gain * self.rules.layout.weight(table.totals[nodes].T)
        return feature, gain

    def describe(self, table: NodeTable, nodes: np.ndarray) -> Splits:
        feature = table.feature[nodes]
        search = self._search(table, nodes, feature[:, None])
        cuts = self.store.describe(nodes, search, self.rules)
        child_totals = np.empty((2 * len(nodes), cuts.left.shape[1]), np.int64)
        child_totals[0::2], child_totals[1::2] = cuts.left, search.totals - cuts.left
        weight = self.rules.layout.weight(child_totals.T)
        heavier = (weight[1::2] >= weight[0::2]).astype(np.int64)

        default = np.full(len(nodes), STOP)
        categorical = self.rules.categorical[feature]
        if categorical.any():
            heavier = _untie(heavier, child_totals, categorical & (weight[1::2] == weight[0::2]))
            default = self._default_branch(cuts, feature, np.where(categorical, heavier, STOP))
            threshold, numeric = np.full(len(nodes), np.nan), ~categorical
            threshold[numeric] = self.store.thresholds(
                feature[numeric], cuts.low[numeric], cuts.high[numeric]
            )
        else:
            threshold = self.store.thresholds(feature, cuts.low, cuts.high)
        missing = np.where(cuts.missing_branch == ABSENT, heavier, cuts.missing_branch)
        levels = offsets(cuts.n_levels), cuts.level_code, cuts.level_branch
        routing = Routing(feature, cuts.low, missing, *levels)
        return Splits(routing, np.full(len(nodes), 2), child_totals, threshold, default)

    def inherit(self, table: NodeTable, parents: np.ndarray, children: Children) -> None:
        if self.n_tried < len(self.features):
            self._path = with_room(self._path, table.size)
            self._path[children.nodes] = derive(self._path[parents, None], np.arange(2)).ravel()
        if self.bounds is not None and self.rules.monotone is not None:
            bounds = self.bounds[parents].repeat(2, axis=0)
            outputs = Side(HOST, children.totals.T, self.rules).output().clip(*bounds.T)
            middle = outputs[0::2] / 2 + outputs[1::2] / 2
            direction = self.rules.monotone[table.feature[parents]]
            for sign, left_end in ((1, 1), (-1, 0)):  # rising: the left child gets a ceiling
                bound = np.flatnonzero(direction == sign)
                bounds[2 * bound, left_end] = bounds[2 * bound + 1, 1 - left_end] = middle[bound]
            self.bounds = with_room(self.bounds, table.size)
            self.bounds[children.nodes] = bounds

    def _search(self, table: NodeTable, nodes: np.ndarray, features: np.ndarray) -> Search:
        bounds = None if self.bounds is None else self.bounds[nodes]
        return Search(table.totals[nodes], features, bounds)

    def _score(self, table: NodeTable, nodes: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.store.score(nodes, self._search(table, nodes, features), self.rules)

    def _best_of_a_draw(self, table: NodeTable, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A node whose draw allows no cut takes the next drawn feature that does."""
        n_features = len(self.features)
        keys = derive(self._path[nodes, None], FIRST_FEATURE_KEY + np.arange(n_features))
        # The low bits name the feature, so that no keys are equal and sorting them is enough.
        low_bits = np.uint64((1 << n_features.bit_length()) - 1)
        keys = (keys & ~low_bits) | np.arange(n_features, dtype=np.uint64)
        keys.sort(axis=1)
        drawn = self.features[(keys & low_bits).view(np.int64)]
        tried = np.sort(drawn[:, : self.n_tried], axis=1)
        gains = self._score(table, nodes, tried)
        feature, gain = tried[np.arange(len(nodes)), gains.argmax(axis=1)], gains.max(axis=1)
        stuck = np.flatnonzero(gain < 0)
        if len(stuck):
            rest = drawn[stuck, self.n_tried :]
            gains = self._score(table, nodes[stuck], rest)
            first = np.arange(len(stuck)), (gains >= 0).argmax(axis=1)
            feature[stuck], gain[stuck] = rest[first], gains[first]
        return feature, gain

    def _default_branch(self, cuts: Cuts, feature: np.ndarray, heavier: np.ndarray) -> np.ndarray:
        """An unlisted level joins the pooled ones, or without those the heavier child."""
        owner = np.arange(len(feature)).repeat(cuts.n_levels)
        pooled = cuts.level_code == self._other_codes[feature[owner]]
        heavier[owner[pooled]] = cuts.level_branch[pooled]
        return heavier


def _untie(heavier: np.ndarray, child_totals: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Between sides of equal weight the statistics decide, as level names decide which is left."""
    gap = child_totals[1::2] - child_totals[0::2]
    first_gap = gap[np.arange(len(gap)), (gap != 0).argmax(axis=1)]
    return np.where(tied, first_gap >= 0, heavier)
