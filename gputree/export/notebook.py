"""A tree as HTML with branches that fold, and no script."""

from html import escape
from typing import Any

from gputree.export.pictures.diagram import INK, LINE, Box, boxes, notes
from gputree.export.wording import Wording

_MAX_LEAVES = 200
_MAX_LEVELS = 20
_OPEN_ROWS = 60  # branches start open, from the root down, while about this many rows show
_BRANCHES = f"margin-left:.3em;padding-left:1.2em;border-left:1px solid {LINE}"


def tree_html(estimator: Any, *, tree: int | None = None) -> str:
    """Return an HTML fragment that shows the tree, or the first tree of an ensemble."""
    words = Wording(estimator, tree or 0, max_levels=_MAX_LEVELS)
    drawn = boxes(words, None, _MAX_LEAVES)
    parts = []
    pending: list[int | str] = [0]  # a box, or tags that close one
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            parts.append(item)
        elif not drawn[item].children:
            parts.append(f'<div style="padding-left:1em">{_row(drawn[item])}</div>')
        else:
            box = drawn[item]
            parts.append(
                f"<details{' open' * (box.children[-1] < _OPEN_ROWS or not item)}>"
                f'<summary style="display:list-item;cursor:pointer">{_row(box)}</summary>'
                f'<div style="{_BRANCHES}">'
            )
            pending += ["</div></details>", *reversed(box.children)]
    parts += [f"<p>{escape(note)}</p>" for note in notes(words)]
    # The classes keep MathJax from reading two dollar signs as a formula.
    return (
        '<div class="gputree tex2jax_ignore mathjax_ignore" '
        f'style="font:13px/1.8 sans-serif;text-align:left">{"".join(parts)}</div>'
    )


def _row(box: Box) -> str:
    weight = "bold" if box.is_end else "normal"
    style = f"background:{box.colour};color:{INK};font-weight:{weight}"
    return (
        f"{escape(box.condition)} "
        f'<span style="{style};padding:1px 6px;border-radius:4px;white-space:nowrap">'
        f"{escape(box.result)}</span>"
    )
