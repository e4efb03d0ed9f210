"""A tree drawn with Matplotlib, from left to right so that labels have room."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputree.export.fitted import check_count, optional_module
from gputree.export.pictures.diagram import INK, LINE, MAX_LEVELS, Box, Details, boxes, notes
from gputree.export.wording import Wording
from gputree.model.atomic import replacing

MAX_LEAVES = 500
# Lengths are in units of the font size.
_LINE_HEIGHT, _PADDING, _COLUMN_GAP, _ROW_GAP, _MARGIN = 1.25, 0.4, 1.6, 0.45, 1.0
_POINTS_PER_INCH, _FONT_SIZE, _DPI, _MAX_PIXELS = 72, 10, 150, 40e6


class _Layout(NamedTuple):
    """Where each box lies, with y growing downward."""

    left: np.ndarray
    middle: np.ndarray
    width: np.ndarray
    height: np.ndarray


def plot_tree(
    decision_tree: Any,
    *,
    path: str | os.PathLike[str] | None = None,
    max_depth: int | None = None,
    max_leaves: int = 50,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    filled: bool = True,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = True,
    precision: int | None = None,
    ax: Any = None,
    fontsize: float | None = None,
    tree: int | None = None,
) -> list[Any]:
    """Draw the tree and return its text artists.

    The picture goes to `ax`, or else to an empty current figure, or else to a new one sized to
    fit. `path` (.png, .svg, .pdf) saves it, with no need for a display. Beyond `max_leaves` and
    `max_depth`, branches are folded. Other arguments are as in `export_graphviz`.
    """
    check_count("precision", precision)
    if max_leaves is None or max_leaves > MAX_LEAVES:
        raise ValueError(f"max_leaves can be at most {MAX_LEAVES}: export_graphviz has no limit")
    words = Wording(decision_tree, tree, feature_names, class_names, precision, MAX_LEVELS)
    drawn = boxes(words, max_depth, max_leaves, Details(node_ids, impurity, proportion))
    caption = notes(words)
    layout = _layout(drawn)
    bottom = (layout.middle + layout.height / 2).max() + _MARGIN
    width = max([(layout.left + layout.width).max(), *map(_text_width, caption)]) + 2 * _MARGIN
    height = bottom + _MARGIN + _LINE_HEIGHT * len(caption)

    if ax is None:
        inches = np.array([width, height]) * (fontsize or _FONT_SIZE) / _POINTS_PER_INCH
        ax = _new_axes(inches, on_screen=path is None)
    ax.clear()
    ax.set_axis_off()
    ax.set(xlim=(-_MARGIN, width - _MARGIN), ylim=(height - _MARGIN, -_MARGIN))
    room = ax.get_position().size * ax.figure.bbox.size / ax.figure.dpi * _POINTS_PER_INCH
    size = fontsize or min(room[0] / width, room[1] / height)

    def write(x: float, y: float, text: str, bold: bool = False) -> Any:
        style = {"color": INK, "weight": "bold" if bold else "normal", "va": "center_baseline"}
        return ax.text(x, y, text, size=size, parse_math=False, usetex=False, **style)

    texts = []
    for index, box in enumerate(drawn):
        _draw_shapes(ax, layout, index, box, filled, rounded, size / _FONT_SIZE)
        lines = [*box.condition_lines, box.result]
        for row, line in enumerate(lines):
            y = layout.middle[index] + (row - (len(lines) - 1) / 2) * _LINE_HEIGHT
            bold = box.is_end and row == len(lines) - 1
            texts.append(write(layout.left[index] + _PADDING, y, line, bold))
    texts += [write(0, bottom + row * _LINE_HEIGHT, line) for row, line in enumerate(caption)]
    if path is not None:
        _save(ax.figure, path)
    return texts


def _matplotlib(module: str) -> Any:
    return optional_module(f"matplotlib.{module}", "'gputree[plot]'")


def _text_width(text: str, bold: bool = False) -> float:
    font = _matplotlib("font_manager").FontProperties(size=100, weight="bold" if bold else "normal")
    measure = _matplotlib("textpath").text_to_path.get_text_width_height_descent
    return measure(text, font, ismath=False)[0] / 100 * 1.03  # hinting can widen it a little


def _layout(drawn: list[Box]) -> _Layout:
    """A column for each depth, as wide as its widest box."""
    width = 2 * _PADDING + np.array(
        [max(_text_width(b.result, b.is_end), *map(_text_width, b.condition_lines)) for b in drawn]
    )
    height = np.array([(len(box.condition_lines) + 1) * _LINE_HEIGHT + _PADDING for box in drawn])
    depth, middle = np.zeros(len(drawn), int), _offsets(drawn, height + _ROW_GAP)
    for index, box in enumerate(drawn):
        depth[box.children] = depth[index] + 1
        middle[box.children] += middle[index]
    widest = np.zeros(depth.max() + 1)
    np.maximum.at(widest, depth, width)
    left = (widest + _COLUMN_GAP).cumsum() - (widest + _COLUMN_GAP)
    return _Layout(left[depth], middle - (middle - height / 2).min(), widest[depth], height)


def _offsets(drawn: list[Box], height: np.ndarray) -> np.ndarray:
    """How far each box lies below its parent, with subtrees as close as their outlines allow."""
    offsets = np.zeros(len(drawn))
    outlines: dict[int, np.ndarray] = {}  # a subtree's top and bottom at each depth
    for index, box in reversed(list(enumerate(drawn))):
        stacked = np.zeros((0, 2))
        for child in box.children:
            outline = outlines.pop(child)
            shared = min(len(stacked), len(outline))
            offsets[child] = max(stacked[:shared, 1] - outline[:shared, 0], default=0)
            outline += offsets[child]
            outline[:shared, 0] = stacked[:shared, 0]
            stacked = np.concatenate([outline, stacked[shared:]])
        centre = offsets[box.children].max(initial=0) / 2
        offsets[box.children] -= centre
        outlines[index] = np.vstack([height[index] * np.array([-0.5, 0.5]), stacked - centre])
    return offsets


def _new_axes(inches: np.ndarray, on_screen: bool) -> Any:
    if not on_screen:
        return _matplotlib("figure").Figure(figsize=inches).add_axes((0, 0, 1, 1))
    pyplot = _matplotlib("pyplot")
    if pyplot.get_fignums() and not (pyplot.gcf().axes and pyplot.gca().has_data()):
        return pyplot.gca()
    return pyplot.figure(figsize=inches).add_axes((0, 0, 1, 1))


def _draw_shapes(
    ax: Any, layout: _Layout, index: int, box: Box, filled: bool, rounded: bool, scale: float
) -> None:
    """A box, and the lines to its children."""
    left, middle, width, height = (array[index] for array in layout)
    ax.add_patch(
        _matplotlib("patches").FancyBboxPatch(
            (left, middle - height / 2),
            width,
            height,
            boxstyle=f"round,pad=0,rounding_size={_PADDING}" if rounded else "square,pad=0",
            facecolor=box.colour if filled else "white",
            edgecolor=LINE,
            linewidth=0.6 * scale,
        )
    )
    start, bend = left + width, left + width + _COLUMN_GAP / 2
    for child in box.children:
        x, y = layout.left[child], layout.middle[child]
        ax.plot([start, bend, bend, x], [middle, middle, y, y], color=LINE, linewidth=scale)


def _save(figure: Any, path: str | os.PathLike[str]) -> None:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"cannot tell a picture format from {path}: end it in .png, .svg or .pdf")
    inches = figure.bbox.size / figure.dpi
    dpi = min(_DPI, (_MAX_PIXELS / inches.prod()) ** 0.5)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=dpi)
