"""A C4.5 tree in plain tensor operators, since ONNX's tree operator takes one branch only."""

from typing import NamedTuple

import numpy as np

from gputree.export.onnx.graph import ML, Graph
from gputree.model import BLEND, STOP, Schema, Tree

MAX_DEPTH = 500  # the graph has a few dozen operators for each level
_UNLISTED = -3


class _Level(NamedTuple):
    """The pieces of rows at one depth, and where they go."""

    node: str
    stops: str
    places: str  # (piece, branch) for each piece of the next level
    fraction: str  # of its piece that each of those is
    width: int


def blended_values(op: Graph, matrix: str, schema: Schema, tree: Tree) -> str:
    """(rows, outputs). Pieces of rows go down a level at a time, and their values come back up."""
    if tree.max_depth > MAX_DEPTH:
        raise ValueError(
            f"this tree blends and is {tree.max_depth} deep, and the limit for ONNX is "
            f"{MAX_DEPTH}: prune it or set max_depth"
        )
    n_rows = op("Gather", op("Shape", matrix), 0)
    row = op("Range", 0, n_rows, 1)
    node = op("Mul", row, 0)
    levels = []
    for layer in tree.layers[:-1]:
        way = _way(op, matrix, row, node, schema, tree, layer)
        level, row, node = _descend(op, row, node, way, tree, layer)
        levels.append(level)

    values = op("Gather", tree.value[tree.layers[-1]], node)
    for level, layer in zip(reversed(levels), reversed(tree.layers[:-1]), strict=True):
        shape = op("Concat", op("Shape", level.node), [level.width, tree.value.shape[1]], axis=0)
        zeros = op("ConstantOfShape", shape, value=np.zeros(1))
        terms = op(
            "ScatterND", zeros, level.places, op("Mul", values, op.as_column(level.fraction))
        )
        own = op("Gather", tree.value[layer], level.node)
        values = op("Where", op.as_column(level.stops), own, op.ordered_sum(terms))
    return values


def _way(
    op: Graph, matrix: str, row: str, node: str, schema: Schema, tree: Tree, layer: slice
) -> str:
    """The branch, STOP or BLEND of each piece. Nodes are numbered within their layer."""

    def at_node(array: np.ndarray) -> str:
        wide = np.float64 if array.dtype.kind == "f" else np.int64
        return op("Gather", array[layer].astype(wide), node)

    cell = op("Add", op("Mul", row, len(schema.columns)), at_node(np.maximum(tree.feature, 0)))
    value = op("Gather", op("Reshape", matrix, [-1]), cell)
    missing, threshold = op("IsNaN", value), at_node(tree.threshold)
    by_level, way = op("IsNaN", threshold), at_node(tree.default_branch)

    listed = slice(tree.level_start[layer.start], tree.level_start[layer.stop])
    if listed.stop > listed.start:
        n_codes = 1 + max(len(column.levels) for column in schema.columns)
        owner = np.repeat(np.arange(layer.stop - layer.start), tree.n_levels[layer])
        is_code = op("And", op("Greater", at_node(tree.n_levels), 0), op("Not", missing))
        code = op("Where", is_code, value, 0.0)
        branch = op(
            "LabelEncoder",
            op("Add", op("Mul", node, n_codes), op.cast(code, np.int64)),
            domain=ML,
            keys_int64s=(owner * n_codes + tree.level_code[listed]).tolist(),
            values_int64s=tree.level_branch[listed].tolist(),
            default_int64=_UNLISTED,
        )
        way = op("Where", op("Equal", branch, _UNLISTED), way, branch)
    way = op("Where", by_level, way, op.cast(op("Greater", value, threshold), np.int64))
    return op("Where", missing, at_node(tree.missing_branch), way)


def _descend(
    op: Graph, row: str, node: str, way: str, tree: Tree, layer: slice
) -> tuple[_Level, str, str]:
    """This level, and the row and node of each piece of the next."""
    width = int(tree.n_children[layer].max())
    branches = np.arange(width)
    blends = op("Equal", way, BLEND)
    n_children = op("Gather", tree.n_children[layer].astype(np.int64), node)
    exists = op("Less", branches, op.as_column(n_children))
    chosen = op("Equal", op.as_column(way), branches)
    taken = op("NonZero", op("Or", chosen, op("And", op.as_column(blends), exists)))
    piece, branch = op("Gather", taken, 0), op("Gather", taken, 1)

    first_child = op("Gather", tree.first_child[layer] - layer.stop, node)
    child = op("Add", op("Gather", first_child, piece), branch)
    below = slice(layer.stop, layer.stop + int(tree.n_children[layer].sum()))
    whole = tree.weight[tree.parent[below]]
    shares = tree.weight[below] / np.where(whole > 0, whole, 1)
    fraction = op("Where", op("Gather", blends, piece), op("Gather", shares, child), 1.0)
    level = _Level(node, op("Equal", way, STOP), op("Transpose", taken), fraction, width)
    return level, op("Gather", row, piece), child
