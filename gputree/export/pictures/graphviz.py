"""A tree in Graphviz's DOT language."""

import os
from collections.abc import Sequence
from html import escape
from typing import Any, TextIO

from gputree.export.fitted import check_count
from gputree.export.pictures.diagram import INK, LINE, MAX_LEVELS, Box, Details, boxes, notes
from gputree.export.wording import Wording
from gputree.model.atomic import replacing


def export_graphviz(
    decision_tree: Any,
    out_file: str | os.PathLike[str] | TextIO | None = None,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    filled: bool = True,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = True,
    special_characters: bool = True,
    rotate: bool = True,
    precision: int | None = None,
    fontname: str = "Helvetica",
    tree: int | None = None,
) -> str | None:
    """Return the tree as DOT text, or write it to `out_file`, a path or an open file.

    Each box has the condition that leads to it, and the prediction there. The tree runs from left
    to right unless `rotate` is false. `max_depth` and `max_leaves` fold what lies beyond them,
    `precision` rounds numbers to that many decimals, and `tree` picks a tree of an ensemble.
    `impurity` and `node_ids` add those to the boxes, and `proportion` gives rows as a share of all.
    `special_characters` is accepted as scikit-learn's is: labels can always hold any character.
    """
    check_count("precision", precision)
    words = Wording(decision_tree, tree, feature_names, class_names, precision, MAX_LEVELS)
    font = f"fontname=<{_text(fontname)}>, fontsize=11"
    style = ",".join(["filled", *["rounded"] * rounded])
    caption = "<br/>".join(map(_text, notes(words)))
    lines = [
        f"graph [rankdir={'LR' if rotate else 'TB'}, ordering=out, nodesep=0.12, ranksep=0.3]",
        *[f"graph [{font}, label=<{caption}>]"] * bool(caption),
        f'node [shape=box, style="{style}", {font}, fontcolor="{INK}", color="{LINE}", height=0]',
        f'edge [color="{LINE}", arrowsize=0.6]',
    ]
    for index, box in enumerate(
        boxes(words, max_depth, max_leaves, Details(node_ids, impurity, proportion))
    ):
        colour = box.colour if filled else "#ffffff"
        lines.append(f'{index} [label=<{_label(box)}>, fillcolor="{colour}"]')
        lines += [f"{index} -> {child}" for child in box.children]
    dot = "digraph Tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"

    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        with replacing(out_file) as scratch:
            scratch.write_text(dot, encoding="utf-8")
    else:
        out_file.write(dot)
    return None


def _label(box: Box) -> str:
    result = f"<b>{_text(box.result)}</b>" if box.is_end else _text(box.result)
    return "<br/>".join([*map(_text, box.condition_lines), result])


def _text(text: str) -> str:
    """Graphviz reads a backslash as an escape even in an HTML label."""
    return escape(text, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
