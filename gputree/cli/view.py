"""Options that word and draw a tree, under the names that `plot_tree` has for them."""

import re
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class whose rate is shown. By default, the rarer one."),
]


def _names(text: str) -> list[str]:
    import csv

    return next(csv.reader([text], skipinitialspace=True), [])


def _inches(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"(\d+\.?\d*) *[x,:] *(\d+\.?\d*)", text.strip().lower())
    if not found or not all(1 <= float(side) <= 200 for side in found.groups()):
        raise BadParameter(f"{text!r} is not a size such as 16x9, from 1 to 200 inches a side")
    return float(found[1]), float(found[2])


@dataclass(frozen=True)
class View:
    positive: Positive = None
    missing: Annotated[
        Literal["all", "seen"] | None,
        Option(help='Say "or missing" at all tests, or only where training had missing values.'),
    ] = None
    max_levels: Annotated[
        int | None, Option(min=1, help="The most categories to name in a condition.")
    ] = None
    feature_names: Annotated[
        Any, Option(parser=_names, metavar="A,B,...", help="Other names for all the columns.")
    ] = None
    class_names: Annotated[
        Any, Option(parser=_names, metavar="A,B,...", help="Other names for the sorted classes.")
    ] = None


@dataclass(frozen=True)
class Drawing:
    max_leaves: Annotated[
        int | None, Option(min=2, help="Fold the picture to this many leaves. By default, 50.")
    ] = None
    figsize: Annotated[
        Any, Option(parser=_inches, metavar="WxH", help="The picture's inches, such as 16x9.")
    ] = None
    fontsize: Annotated[float | None, Option(min=1, max=200, help="In points.")] = None
    precision: Annotated[int | None, Option(min=0, max=30, help="Decimals in the picture.")] = None
    node_ids: Annotated[bool, Option("--node-ids", help="Number the boxes.")] = False
    impurity: Annotated[bool, Option("--impurity", help="Add each box's impurity.")] = False
    proportion: Annotated[bool, Option("--proportion", help="Give shares, not rows.")] = False
    filled: Annotated[bool, Option(help="Colour the boxes.")] = True
    rounded: Annotated[bool, Option(help="Round their corners.")] = True


def given(options: View | Drawing) -> dict[str, Any]:
    """Those that are not at their defaults, as keyword arguments."""
    values = ((field, getattr(options, field.name)) for field in fields(options))
    return {field.name: value for field, value in values if value != field.default}
