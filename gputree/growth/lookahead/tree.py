"""A lookahead tree: search a sample, replay the plan on all rows, and beat the greedy tree."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gputree.backends.arrays import HOST
from gputree.backends.contract.statistics import Criterion
from gputree.backends.generic.gains import LN2, log2, sum_in_order
from gputree.data.hashing import derive
from gputree.growth.cart import TreeSettings, grow_cart
from gputree.growth.controller import Grown
from gputree.growth.lookahead.candidates import TESTS_PER_COLUMN
from gputree.growth.lookahead.objective import Objective
from gputree.growth.lookahead.replay import PlannedSplitter
from gputree.growth.lookahead.search import Lookahead, Plan
from gputree.model import Tree
from gputree.rows.source import TableSource
from gputree.rows.stores.hist import HistStore
from gputree.rows.stores.trials import TrialStore

MAX_DEPTH, MAX_LEAVES = 8, 256  # a search must stay within one of them
SAMPLE_CELLS, MIN_SAMPLE_ROWS = 1 << 21, 1 << 14
DRAFT_WORK = 1 << 20  # times the width: the cells that the drafts may read for each test tried
ROUNDING = 1e-12


def grow_lookahead(
    source: TableSource,
    store: HistStore,
    settings: TreeSettings,
    width: int,
    greedy: Grown,
    on_split: Callable[[int], None],
) -> Grown:
    """`greedy` is the tree of the same `settings`, and is returned if no better one is found."""
    if greedy.tree.n_leaves == 1:
        return greedy
    schema, scales = source.schema, source.scales
    limits = settings.limits(scales, int(scales.layout.weight(store.begin())))
    plan = _plan(source, store, settings, width, greedy.tree, on_split)
    splitter = partial(PlannedSplitter, plan, limits.min_gain)
    found = grow_cart(
        store, schema, scales, replace(settings, max_leaf_nodes=None), 0, on_split, splitter
    )
    own, least = _losses(found.tree, settings), _losses(greedy.tree, settings)
    improves = own[1] < least[1] * (1 - ROUNDING) or found.tree.n_leaves < greedy.tree.n_leaves
    return found if improves and (own <= least * (1 + ROUNDING)).all() else greedy


def _plan(
    source: TableSource,
    store: HistStore,
    settings: TreeSettings,
    width: int,
    greedy: Tree,
    on_split: Callable[[int], None],
) -> Plan:
    n_features, scales = len(source.schema.columns), source.scales
    rows = _sample(source.n_rows, max(SAMPLE_CELLS // n_features, MIN_SAMPLE_ROWS))
    settings = _on_a_share(settings, len(rows) / source.n_rows)
    n_drafts = _n_drafts(
        settings, len(rows) * n_features, int(store.bins.n_bins.sum()) * store.layout.n_stats, width
    )
    trials = TrialStore(store, rows, n_drafts, TESTS_PER_COLUMN * width * n_drafts)
    nodes = trials.begin(np.zeros(len(rows), np.int64), np.zeros(1, np.int64))
    policy = settings.policy(source.schema, scales, int(store.layout.weight(nodes.totals.T).sum()))
    noise = _noise(greedy, settings.criterion, scales.value) if policy.rules.level_charge else None
    objective = Objective(policy.rules, policy.limits, policy.purity_threshold, noise)
    return Lookahead(trials, objective, width, n_drafts, on_split).plan(nodes, [""])


def _sample(n_rows: int, size: int) -> np.ndarray:
    """About `size` rows, by a hash of their numbers. It needs no seed of the user's."""
    rows = np.arange(n_rows)
    return rows if n_rows <= size else rows[derive(0, rows) < np.uint64((size << 64) // n_rows)]


def _on_a_share(settings: TreeSettings, share: float) -> TreeSettings:
    return replace(
        settings,
        min_samples_split=math.ceil(settings.min_samples_split * share),
        min_samples_leaf=math.ceil(settings.min_samples_leaf * share),
    )


def _n_drafts(settings: TreeSettings, n_cells: int, histogram_cells: int, width: int) -> int:
    """As many as a fixed amount of work allows, so that the shape of the table alone decides."""
    n_leaves = settings.max_leaf_nodes or 1 << (settings.max_depth or 0)
    depth = min(settings.max_depth or n_leaves, n_leaves.bit_length() + 1)
    if depth <= 2:  # a rollout is then the best subtree
        return 1
    work = (depth - 1) * (n_cells * (depth - 2) + n_leaves * histogram_cells) // 2
    return max(1, min(DRAFT_WORK * width // work, width))


def _noise(greedy: Tree, criterion: Criterion, value_scale: float) -> float:
    """At the root, as the measures have it."""
    if criterion == Criterion.ENTROPY:
        return 0.5 / LN2
    if criterion in (Criterion.GINI, Criterion.ERROR):
        share = float(greedy.value[0].max())
        return 2.0 * share * (1.0 - share)
    return float(greedy.impurity[0]) * value_scale * value_scale


def _losses(tree: Tree, settings: TreeSettings) -> np.ndarray:
    """The impurity of the leaves, and the loss of their values, which bounds may have clipped."""
    weight, impurity = tree.weight[tree.is_leaf], tree.impurity[tree.is_leaf]
    loss = impurity
    if tree.observed is not None:
        seen, said = tree.observed[tree.is_leaf].T, tree.value[tree.is_leaf].T
        loss = _clipped_loss(seen, said, impurity, settings)
    return np.array([math.fsum(weight * impurity), math.fsum(weight * loss)])


def _clipped_loss(
    seen: np.ndarray, said: np.ndarray, impurity: np.ndarray, settings: TreeSettings
) -> np.ndarray:
    if settings.criterion == Criterion.ERROR:
        costs = 1.0 - np.eye(len(seen)) if settings.costs is None else settings.costs
        label = sum_in_order(said[:, None] * costs[:, :, None]).argmin(axis=0)
        return sum_in_order(seen * costs[:, label])
    if settings.criterion not in (Criterion.ENTROPY, Criterion.POISSON):
        return impurity + sum_in_order((said - seen) * (said - seen))
    tiny = np.finfo(float).tiny
    bits = seen * (log2(HOST, np.maximum(seen, tiny)) - log2(HOST, np.maximum(said, tiny)))
    if settings.criterion == Criterion.ENTROPY:
        return impurity + sum_in_order(bits)
    return impurity + sum_in_order(bits * LN2 + said - seen)
