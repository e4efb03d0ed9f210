"""Choosing and applying the post-pruning of a single tree."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from gputree.backends.select import Work
from gputree.estimators.base import TreeEstimator
from gputree.growth.source import RowSource
from gputree.model import Tree
from gputree.pruning.reduced_error import prune_reduced_error


class PostPruning(TreeEstimator):
    pruning: str | None
    validation_fraction: float

    def prune(self, X_val: Any, y_val: Any) -> Self:
        """A copy after reduced-error pruning on the given rows."""
        model = self._fitted().model
        kernels = self._kernels(Work(len(y_val), len(y_val) * self._fitted().steps, None, True))
        validation = self._validation_source(kernels, model, X_val, y_val)
        assert validation is not None
        pruned = copy.copy(self)
        with kernels.arrays.active():
            pruned._adopt(replace(model, trees=(_reduced_error(model.trees[0], validation),)))
        return pruned

    def _grow_pruned(
        self,
        grow: Callable[[RowSource], Tree],
        source: RowSource,
        validation: RowSource | None,
        seed: int,
    ) -> Tree:
        if self.pruning != "reduced_error":
            return grow(source)
        if validation is None:
            source, validation = source.hold_out(seed, 0.0, self.validation_fraction)
        return _reduced_error(grow(source), validation)


def _reduced_error(tree: Tree, validation: RowSource) -> Tree:
    return prune_reduced_error(tree, validation.tallies(tree), validation.scales)
