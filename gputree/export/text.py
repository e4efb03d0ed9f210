"""A tree as indented text."""

from collections.abc import Sequence
from typing import Any

from gputree.export.conditions import exits
from gputree.export.fitted import check_count
from gputree.export.wording import BLEND_NOTE, Wording
from gputree.model import BLEND, STOP

MAX_INDENT = 100  # levels; text would otherwise grow with the square of the depth


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = None,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    tree: int | None = None,
) -> str:
    """Return the tree as text, laid out as by scikit-learn's function of this name.

    By default the whole tree is shown and numbers are exact. `max_depth` hides tests below that
    depth, `decimals` rounds, `show_weights` adds each leaf's training weight (by class), and
    `tree` picks a tree of an ensemble.
    """
    check_count("max_depth", max_depth)
    check_count("spacing", spacing, 1)
    check_count("decimals", decimals)
    words = Wording(decision_tree, tree, feature_names, class_names, decimals)
    nodes = words.tree
    n_leaves = nodes.subtree_sums(nodes.is_leaf.astype(int))
    indent, twig = "|" + " " * spacing, "|" + "-" * spacing

    lines = []
    pending: list[tuple[int, int | str]] = [(0, 0)]  # a depth, and a node or a finished line
    while pending:
        depth, item = pending.pop()
        if isinstance(item, str):
            skipped = f"[+{depth - depth % MAX_INDENT}] " if depth >= MAX_INDENT else ""
            lines.append(f"{skipped}{indent * (depth % MAX_INDENT)}{twig} {item}")
        elif nodes.is_leaf[item]:
            pending.append((depth, _leaf(words, item, show_weights)))
        elif max_depth is not None and depth > max_depth:
            pending.append((depth, f"truncated branch with {n_leaves[item]} leaves"))
        else:
            for way, condition in reversed(exits(nodes, item).items()):
                if way == STOP:
                    pending.append((depth, f"otherwise: {words.prediction(item)}"))
                elif way != BLEND:
                    pending.append((depth + 1, int(nodes.first_child[item]) + way))
                    pending.append((depth, words.condition(nodes.feature[item], condition)))
    if words.blends:
        lines.append(BLEND_NOTE)
    return "\n".join(lines) + "\n"


def _leaf(words: Wording, node: int, show_weights: bool) -> str:
    text = f"{words.outcome}: {words.prediction(node)}"
    if not show_weights:
        return text
    weights = words.tree.weight[node] * (words.tree.value[node] if words.has_proportions else 1)
    # A proportion times a weight carries rounding noise, which 12 digits leave out.
    shown = [words.number(float(f"{weight:.12g}")) for weight in weights.reshape(-1)]
    return f"weights: [{', '.join(shown)}] {text}"
