"""The boxes of a picture of a tree, shared by Graphviz, Matplotlib and the notebook view."""

import heapq
import math
import textwrap
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gputree.export.conditions import exits, uses
from gputree.export.fitted import check_count
from gputree.export.wording import BLEND_NOTE, STOP_NOTE, Wording
from gputree.model import BLEND, STOP, Tree

MAX_LEVELS = 10  # categories named in one box
INK, LINE = "#1a1a1a", "#8a8a8a"
_LINE_LENGTH = 28
_MAX_LINES = 9
# Okabe and Ito's colours, which stay apart for colour-blind readers, then some of Paul Tol's.
_PALETTE = (
    *("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"),
    *("#999933", "#aa4499", "#44aa99", "#8877dd", "#999999"),
)


class Details(NamedTuple):
    """What each box says besides its condition and prediction."""

    node_ids: bool = False
    impurity: bool = False
    proportion: bool = False  # the share of all rows, in place of their number


PLAIN = Details()


@dataclass
class Box:
    """A node: the condition that leads to it, and what its training rows say."""

    condition: str
    result: str
    colour: str = "#ffffff"
    is_end: bool = True
    children: list[int] = field(default_factory=list)  # positions in the list of boxes

    @property
    def condition_lines(self) -> list[str]:
        """Wrapped between words, but not inside "or missing"."""
        text = self.condition.replace(" or missing", " or\0missing")
        lines = textwrap.wrap(text, _LINE_LENGTH, break_on_hyphens=False)
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES - 2 : -1] = ["…"]
        return [line.replace("\0", " ") for line in lines]


def boxes(
    words: Wording, max_depth: int | None, max_leaves: int | None, details: Details = PLAIN
) -> list[Box]:
    """Parents before children. Past a limit, the branches with least weight are folded."""
    check_count("max_depth", max_depth)
    check_count("max_leaves", max_leaves, 2)
    tree = words.tree
    shown = _shown(tree, max_depth, max_leaves)
    n_leaves = tree.subtree_sums(tree.is_leaf.astype(int))
    colours = _Colours(words)

    def box(node: int, condition: str) -> Box:
        result, is_end = _result(words, node, details.proportion), node not in shown
        if details.node_ids:
            result = f"#{node} {result}"
        if details.impurity:
            result += f", impurity {tree.impurity[node]:.3g}"
        if is_end and not tree.is_leaf[node]:
            result += f" (+{n_leaves[node]:,} leaves)"
        return Box(condition, result, colours.of(node, is_end), is_end)

    made, nodes = [box(0, "all rows")], [0]
    for parent, node in zip(made, nodes, strict=True):  # both grow as they are read
        if node not in shown:
            continue
        conditions, first = exits(tree, node), int(tree.first_child[node])
        for child in shown[node]:
            parent.children.append(len(made))
            made.append(box(child, words.condition(tree.feature[node], conditions[child - first])))
            nodes.append(child)
        if hidden := tree.n_children[node] - len(shown[node]):
            parent.children.append(len(made))
            name = words.features[tree.feature[node]]
            made.append(Box(f"other values of {name}", f"{hidden:,} more branches"))
            nodes.append(-1)
    return made


def notes(words: Wording) -> list[str]:
    """What the boxes cannot say."""
    lines = [
        note for way, note in ((BLEND, BLEND_NOTE), (STOP, STOP_NOTE)) if uses(words.tree, way)
    ]
    if len(words.model.trees) > 1:
        lines.insert(0, f"Tree {words.index} of {len(words.model.trees)}, counting from 0.")
    return lines


def _shown(tree: Tree, max_depth: int | None, max_leaves: int | None) -> dict[int, list[int]]:
    """The children to draw for each opened node. The heaviest nodes open first."""
    room = math.inf if max_leaves is None else max_leaves - 1
    shown: dict[int, list[int]] = {}
    heap = [(0.0, 0, 0)]
    while heap and room:
        _, node, depth = heapq.heappop(heap)
        children = list(tree.children(node))
        if not children or depth == max_depth:
            continue
        room -= len(children) - 1
        if room < 0:  # keep one place for the box that stands for the rest
            heaviest = np.argsort(-tree.weight[children], kind="stable")[: int(room) - 1]
            children, room = [children[index] for index in sorted(heaviest)], 0
        shown[node] = children
        for child in children:
            heapq.heappush(heap, (-tree.weight[child], child, depth + 1))
    return shown


def _result(words: Wording, node: int, proportion: bool) -> str:
    value, n_rows = words.tree.value[node], int(words.tree.n_rows[node])
    rows = f"{n_rows:,} row{'s' * (n_rows != 1)}"
    if words.blends:  # a row can be in many boxes, each with a share of its weight
        rows = f"{words.tree.weight[node]:,.1f}".removesuffix(".0") + " cases"
    if proportion:
        sizes = words.tree.weight if words.blends else words.tree.n_rows
        rows = f"{100 * sizes[node] / sizes[0]:.3g}% of the rows"
    if words.has_proportions:
        percent = min(round(value.max() * 100), 99 + (value.max() == 1))  # 100% means every row
        share = f"{percent}%, {rows}" if proportion else f"{percent}% of {rows}"
        share = share if words.tree.weight[node] else "no rows"
        return f"{words.prediction(node)}: {share}"
    number = f"{value[0]:,.0f}" if 1e3 <= abs(value[0]) < 1e12 else f"{value[0]:.4g}"
    return f"{words.outcome} {number if words.decimals is None else words.prediction(node)}, {rows}"


class _Colours:
    """A hue for each class, deeper as it is purer; for numbers, blue below the root and orange
    above."""

    def __init__(self, words: Wording) -> None:
        value = words.tree.value
        if words.has_proportions:
            n_classes = value.shape[1]
            self.hue = value.argmax(axis=1)
            self.strength = (value.max(axis=1) * n_classes - 1) / max(n_classes - 1, 1)
        else:
            shift = value[:, 0] / 2 - value[0, 0] / 2  # halved against overflow
            self.hue = (shift > 0).astype(int)
            self.strength = np.sqrt(np.abs(shift) / (np.abs(shift).max() or 1))

    def of(self, node: int, is_end: bool) -> str:
        ink = (0.2 + 0.5 * self.strength[node]) if is_end else 0.18 * self.strength[node]
        channels = bytes.fromhex(_PALETTE[self.hue[node] % len(_PALETTE)][1:])
        return "#" + bytes(round(255 - ink * (255 - channel)) for channel in channels).hex()
