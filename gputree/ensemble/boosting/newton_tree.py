"""One tree of a boosted model, grown on gradients and hessians."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import HOST
from gputree.backends.contract.nodes import BestCuts
from gputree.backends.contract.statistics import NO_CUT, Criterion, Layout, ScanRules
from gputree.backends.generic.gains import Side
from gputree.data.fixed_point import SUM_BITS
from gputree.ensemble import sampling
from gputree.ensemble.boosting.losses import Precision
from gputree.growth.controller import Controller, Limits
from gputree.growth.finish import Summary
from gputree.growth.nodes import NodeTable
from gputree.growth.splitters.binary import BinarySplitter
from gputree.model import Schema, Tree
from gputree.rows.stores.store import RowStore

ROUNDING = 2.0**-48  # of a node's own loss drop: a smaller gain is an artefact of float64
LARGEST_PENALTY = 2.0**200  # beside integer sums it is as good as infinite, yet safe to multiply


@dataclass(frozen=True)
class NewtonSettings:
    """The estimators' parameters, with fractions of the rows or features made counts."""

    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: int
    min_child_weight: float
    min_split_gain: float
    l1_regularization: float
    l2_regularization: float
    category_smoothing: float
    category_penalty: float
    min_samples_category: int
    tree_features: int
    node_features: int
    monotone: np.ndarray | None


class Cells(NamedTuple):
    """Nodes of the store that hold every row once, and the leaf of the tree that each lies in."""

    nodes: np.ndarray
    leaf: np.ndarray


def grow_newton_tree(
    store: RowStore,
    schema: Schema,
    layout: Layout,
    precision: Precision,
    settings: NewtonSettings,
    seed: int,
    noise: float,
) -> tuple[Tree, Cells]:
    """The tree's values are whole Newton steps, before any learning rate.

    `noise` is what a cut that means nothing gains on average, in the units of `min_split_gain`.
    """
    gradient, hessian = precision.gradient, precision.hessian
    rules = ScanRules(
        criterion=Criterion.GRADIENT,
        layout=layout,
        categorical=np.array([column.categorical for column in schema.columns]),
        monotone=settings.monotone,
        min_rows=settings.min_samples_leaf,
        min_weight=max(1, math.ceil(min(settings.min_child_weight * hessian, 2.0**SUM_BITS))),
        l1=min(settings.l1_regularization * gradient, LARGEST_PENALTY),
        l2=min(settings.l2_regularization * hessian, LARGEST_PENALTY),
        smoothing=min(settings.category_smoothing * hessian, LARGEST_PENALTY),
        min_level_rows=settings.min_samples_category,
        level_charge=settings.category_penalty * noise * gradient / hessian * gradient,
    )
    limits = Limits(
        max_depth=settings.max_depth,
        max_leaves=settings.max_leaf_nodes,
        min_rows=2 * rules.min_rows,
        min_weight=2 * rules.min_weight,
        min_gain=settings.min_split_gain * gradient / hessian * gradient,
    )
    column_key, node_key = sampling.keys(seed, 2)
    features = sampling.columns(column_key, len(schema.columns), settings.tree_features)
    splitter = _GainfulSplitter(
        store, schema, rules, features=features, n_tried=settings.node_features, seed=node_key
    )
    measure = _NewtonMeasure(splitter, precision)
    controller = Controller(store, splitter, measure, limits, layout)
    grown = controller.grow(store.begin())
    return grown.tree, _cells(controller.table, grown.nodes)


class _GainfulSplitter(BinarySplitter):
    """Unlike CART, boosting makes no split that gains nothing."""

    def choose(self, table: NodeTable, nodes: np.ndarray) -> BestCuts:
        best = super().choose(table, nodes)
        totals = table.totals[nodes].astype(np.float64)
        noise = ROUNDING * totals[:, 0] * totals[:, 0] / (totals[:, 1] + self.rules.l2)
        return best._replace(gain=np.where(best.gain > noise, best.gain, NO_CUT))


@dataclass
class _NewtonMeasure:
    """A node's impurity is the change in loss, per unit of hessian and doubled, of its step."""

    splitter: BinarySplitter
    precision: Precision
    needs_rows: bool = True  # to update the scores

    def observe(self, table: NodeTable, nodes: np.ndarray) -> None:
        """The sums tell all."""

    def is_pure(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        return np.zeros(len(nodes), bool)

    def summarise(self, table: NodeTable, nodes: np.ndarray) -> Summary:
        side = Side(HOST, table.totals[nodes].T, self.splitter.rules)
        bounds = None if self.splitter.bounds is None else self.splitter.bounds[nodes].T
        unit = self.precision.hessian / self.precision.gradient
        return Summary(
            value=side.output(bounds)[:, None] * unit + 0.0,
            weight=table.totals[nodes, 1] / self.precision.hessian,
            impurity=0.0 - side.loss_drop(bounds) / side.weight * unit * unit,
        )


def _cells(table: NodeTable, kept: np.ndarray) -> Cells:
    """Best-first growth tries splits that it does not keep, and the rows stay below those."""
    undivided = np.ones(table.size, bool)
    undivided[table.parent[1 : table.size]] = False
    place = np.full(table.size, -1)
    place[kept] = np.arange(len(kept))
    nodes = ancestors = np.flatnonzero(undivided)
    while (dropped := place[ancestors] < 0).any():
        ancestors = np.where(dropped, table.parent[ancestors], ancestors)
    return Cells(nodes, place[ancestors])
