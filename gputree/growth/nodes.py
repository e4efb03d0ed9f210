"""The nodes of a growing tree, as arrays indexed by node number."""

from typing import NamedTuple

import numpy as np

from gputree.backends.contract.nodes import Routing
from gputree.model import STOP
from gputree.model.ragged import offsets, ranges, with_room
from gputree.rows.stores.store import Children


class Splits(NamedTuple):
    """The tests of some nodes: how training rows are routed, and what the model will hold."""

    routing: Routing
    n_children: np.ndarray
    child_totals: np.ndarray  # int64 (children, statistics)
    threshold: np.ndarray  # NaN for a categorical test
    default_branch: np.ndarray  # for levels that `routing` does not list


class NodeTable:
    """Append-only. Best-first growth may try a split and leave it out of the tree."""

    def __init__(self, root_totals: np.ndarray) -> None:
        self.size = 1
        self.totals = root_totals[None].copy()
        self.parent = np.zeros(1, np.int64)  # the root is its own parent
        self.depth = np.zeros(1, np.int64)
        self.feature = np.zeros(1, np.int32)  # the best one, once the node is scored
        self.gain = np.zeros(1)
        self.first_child = np.zeros(1, np.int64)
        self.n_children = np.zeros(1, np.int64)
        self._splits: list[tuple[np.ndarray, Splits]] = []

    def add_children(self, parents: np.ndarray, splits: Splits) -> Children:
        counts, first = splits.n_children, self.size
        self.size += len(splits.child_totals)
        if self.size > len(self.parent):
            for name, array in list(vars(self).items()):
                if isinstance(array, np.ndarray):
                    setattr(self, name, with_room(array, self.size))
        new = slice(first, self.size)
        self.parent[new] = parents.repeat(counts)
        self.depth[new] = self.depth[self.parent[new]] + 1
        self.totals[new] = splits.child_totals
        self.n_children[parents] = counts
        self.first_child[parents] = first + counts.cumsum() - counts
        self._splits.append((parents, splits._replace(child_totals=splits.child_totals[:0].copy())))
        return Children(np.arange(first, self.size), counts, splits.child_totals)

    def breadth_first(self) -> np.ndarray:
        """The nodes that the root leads to."""
        layers = [np.zeros(1, np.int64)]
        while len(layer := layers[-1]):
            layers.append(ranges(self.first_child[layer], self.n_children[layer]))
        return np.concatenate(layers)

    def tests(self, nodes: np.ndarray, other_codes: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays of `Tree` that hold the tests of `nodes`.

        `other_codes` has each feature's code for pooled levels, which the model does not list.
        """
        feature = np.where(self.n_children[nodes] > 0, self.feature[nodes], -1)
        threshold = np.full(self.size, np.nan)
        missing, default, level_start, n_levels = np.zeros((4, self.size), np.int64)
        codes = branches = np.zeros(0, np.int64)
        if self._splits:
            parents = np.concatenate([parents for parents, _ in self._splits])
            threshold[parents], default[parents], missing[parents], lengths, codes, branches = (
                np.concatenate(parts)
                for parts in zip(*(_model_parts(splits) for _, splits in self._splits), strict=True)
            )
            level_start[parents], n_levels[parents] = offsets(lengths)[:-1], lengths
        is_test = feature >= 0
        lengths = n_levels[nodes] * is_test
        listed, owner = ranges(level_start[nodes], lengths), np.arange(len(nodes)).repeat(lengths)
        named = codes[listed] != other_codes[feature[owner]]
        whole_numbers = {
            "n_children": self.n_children[nodes],
            "feature": feature,
            "missing_branch": np.where(is_test, missing[nodes], STOP),
            "default_branch": np.where(is_test, default[nodes], STOP),
            "n_levels": np.bincount(owner[named], minlength=len(nodes)),
            "level_code": codes[listed[named]],
            "level_branch": branches[listed[named]],
        }
        arrays = {name: array.astype(np.int32) for name, array in whole_numbers.items()}
        return {**arrays, "threshold": np.where(is_test, threshold[nodes], np.nan)}


def _model_parts(splits: Splits) -> tuple[np.ndarray, ...]:
    routing = splits.routing
    return (
        splits.threshold,
        splits.default_branch,
        routing.missing_branch,
        routing.level_start[1:] - routing.level_start[:-1],
        routing.level_code,
        routing.level_branch,
    )
