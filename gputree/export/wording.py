"""One tree's tests and predictions in words, for text, rules and pictures."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from gputree.export.conditions import Condition, Interval, LevelSet, uses
from gputree.export.fitted import check_count, model_of
from gputree.model import BLEND, Column

BLEND_NOTE = (
    "A missing value or a category with no branch goes down every branch of its test, "
    "and the results are averaged by training weight."
)
STOP_NOTE = (
    "A missing value or a category with no branch stops at its test and takes the prediction "
    "of all the training rows there."
)
_READS_AS_SYNTAX = re.compile(r"""^$|^\s|\s$|^['"]|[,{}]|^missing$|\s(?i:and|or|then)\s""")
_LAST_SECOND = 1e15  # NumPy can write dates this far from 1970


def plain(value: object) -> str:
    """A name, level or label on one line, quoted if it could be taken for anything else."""
    text = str(value)
    return text if text.isprintable() and not _READS_AS_SYNTAX.search(text) else repr(text)


def date_text(seconds: float) -> str:
    """ISO form in UTC, with as many decimals as it takes to give `seconds` back."""
    exact = Decimal(repr(seconds))
    whole = math.floor(exact)
    text = str(np.datetime64(whole, "s")).replace("T", " ")
    if exact == whole:
        return text.removesuffix(" 00:00:00")
    return text + f"{exact - whole:f}".removeprefix("0")


class Wording:
    """Numbers are exact unless `decimals` is given. `max_levels` shortens lists of categories."""

    def __init__(
        self,
        estimator: Any,
        tree: int | None,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[str] | bool | None = None,
        decimals: int | None = None,
        max_levels: int | None = None,
    ) -> None:
        self.model = model = model_of(estimator)
        check_count("tree", tree)
        last = len(model.trees) - 1
        if (tree is None and last) or (tree or 0) > last:
            raise ValueError(f"choose one of the model's trees with tree=0 to tree={last}")
        self.index = tree or 0
        self.tree = model.trees[self.index]
        self.blends = uses(self.tree, BLEND)
        self.decimals, self.max_levels = decimals, max_levels
        self.features = _names("feature_names", feature_names, model.schema.names)
        self.classes: list[str] = []
        if model.classes is not None:
            given = None if isinstance(class_names, bool) else class_names
            self.classes = _names("class_names", given, list(model.classes))
        self.has_proportions = model.classes is not None and model.combine != "sum"

    def number(self, value: float) -> str:
        return repr(float(value)) if self.decimals is None else f"{value:.{self.decimals}f}"

    @property
    def outcome(self) -> str:
        """What a leaf holds."""
        if self.has_proportions:
            return "class"
        if not self.classes:
            return "value"
        n_scores = len(self.model.baseline)
        return f"score for {self.classes[self.index % n_scores if n_scores > 1 else -1]}"

    def prediction(self, node: int) -> str:
        value = self.tree.value[node]
        return self.classes[value.argmax()] if self.has_proportions else self.number(value[0])

    def condition(self, feature: int, condition: Condition) -> str:
        name, column = self.features[feature], self.model.schema.columns[feature]
        if condition.no_value:
            return f"{name} is missing" if condition.missing else f"{name} in {{}}"
        if condition.any_value:
            return f"{name} is anything" if condition.missing else f"{name} is not missing"
        if isinstance(condition, LevelSet):
            text = self._levels(name, column, condition)
        else:
            text = self._interval(name, column, condition)
        return f"{text} or missing" if condition.missing else text

    def _levels(self, name: str, column: Column, levels: LevelSet) -> str:
        shown = [plain(column.levels[code]) for code in sorted(levels.codes)[: self.max_levels]]
        if len(levels.codes) == 1:
            return f"{name} {'!=' if levels.negated else '='} {shown[0]}"
        if len(shown) < len(levels.codes):
            shown.append(f"… {len(levels.codes) - len(shown)} more")
        return f"{name} {'not in' if levels.negated else 'in'} {{{', '.join(shown)}}}"

    def _interval(self, name: str, column: Column, interval: Interval) -> str:
        if column.kind == "boolean" and interval.holds(0) != interval.holds(1):
            return f"{name} = {interval.holds(1)}"

        def bound(value: float) -> str:
            is_date = column.kind == "datetime" and abs(value) < _LAST_SECOND
            return date_text(value) if is_date else self.number(value)

        if interval.low is None:
            return f"{name} <= {bound(interval.high)}"
        if interval.high == math.inf:
            return f"{name} > {bound(interval.low)}"
        return f"{bound(interval.low)} < {name} <= {bound(interval.high)}"


def _names(argument: str, given: Sequence[str] | None, own: list[Any]) -> list[str]:
    if given is not None and (isinstance(given, str) or len(given) != len(own)):
        raise ValueError(f"{argument} must be a list of {len(own)} names")
    return [plain(name) for name in (own if given is None else given)]
