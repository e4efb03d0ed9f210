"""A CART tree from settings in the user's units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gputree.backends.contract.statistics import Criterion, ScanRules
from gputree.data.fixed_point import Scales
from gputree.growth.controller import Controller, Grown, Limits
from gputree.growth.measures import CartMeasure, ClassMeasure, NumberMeasure
from gputree.growth.splitters.binary import BinarySplitter
from gputree.model import Schema
from gputree.rows.stores.store import RowStore

ROUNDING = 1e-12  # a gain that meets `min_impurity_decrease` on paper is not lost to its last bits


@dataclass(frozen=True)
class TreeSettings:
    """The parameters of the same names, with fractions of the rows or features made counts."""

    criterion: Criterion
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    purity_threshold: float = 1.0
    max_features: int | None = None
    monotone: np.ndarray | None = None
    min_samples_category: int = 1
    level_charge: float = 0.0  # `category_penalty` times the weight that counts as one case

    def feature_share(self, schema: Schema) -> float:
        return (self.max_features or len(schema.columns)) / len(schema.columns)

    def min_leaf_weight(self, total_weight: int) -> int:
        return max(1, math.ceil(self.min_weight_fraction_leaf * total_weight))

    def limits(self, scales: Scales, total_weight: int) -> Limits:
        min_gain = self.min_impurity_decrease * total_weight * (1 - ROUNDING)
        return Limits(
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_rows=max(self.min_samples_split, 2 * self.min_samples_leaf),
            min_weight=2 * self.min_leaf_weight(total_weight),
            min_gain=min_gain * scales.value * scales.value,
        )


def grow_cart(
    store: RowStore,
    schema: Schema,
    scales: Scales,
    settings: TreeSettings,
    seed: int,
    on_split: Callable[[int], None] = lambda n_nodes: None,
) -> Grown:
    layout, totals = scales.layout, store.begin()
    total_weight = int(layout.weight(totals))
    rules = ScanRules(
        criterion=settings.criterion,
        layout=layout,
        categorical=np.array([column.categorical for column in schema.columns]),
        monotone=settings.monotone,
        min_rows=settings.min_samples_leaf,
        min_weight=settings.min_leaf_weight(total_weight),
        min_level_rows=settings.min_samples_category,
        level_charge=settings.level_charge * scales.weight,
    )
    measure: CartMeasure = (
        ClassMeasure(scales, settings.criterion, settings.purity_threshold)
        if layout.n_classes
        else NumberMeasure(store, scales, monotone=settings.monotone is not None)
    )
    noise = measure.noise if rules.level_charge else None
    splitter = BinarySplitter(
        store, schema, rules, n_tried=settings.max_features, seed=seed, noise=noise
    )
    limits = settings.limits(scales, total_weight)
    grown = Controller(store, splitter, measure, limits, layout, on_split).grow(totals)
    if splitter.bounds is not None:
        grown = grown._replace(tree=replace(grown.tree, observed=grown.tree.value.copy()))
        _clip_values(grown.tree.value, splitter.bounds[grown.nodes], scales)
    return grown


def _clip_values(value: np.ndarray, bounds: np.ndarray, scales: Scales) -> None:
    """Bounds are on the last class's share, or on the mean in integer units."""
    value[:, -1] = value[:, -1].clip(*(scales.centre + bounds.T / scales.value))
    if value.shape[1] == 2:
        value[:, 0] = 1.0 - value[:, 1]
