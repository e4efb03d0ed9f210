"""Extremely randomised trees: each tried column offers one random cut, and the best is taken."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar

from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.estimators.forest import RandomForestClassifier, RandomForestRegressor


def _with_defaults(constructor: Any, **defaults: Any) -> Callable[..., None]:
    """A copy of a constructor, with the same parameters."""
    copy = FunctionType(
        constructor.__code__, constructor.__globals__, None, constructor.__defaults__
    )
    copy.__kwdefaults__ = constructor.__kwdefaults__ | defaults
    copy.__annotations__ = constructor.__annotations__
    return copy


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` whose defaults are `splitter="random", max_features="sqrt"`."""

    __init__ = _with_defaults(
        DecisionTreeClassifier.__init__, splitter="random", max_features="sqrt"
    )


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` whose defaults are `splitter="random", max_features=1.0`."""

    __init__ = _with_defaults(DecisionTreeRegressor.__init__, splitter="random", max_features=1.0)


class ExtraTreesClassifier(RandomForestClassifier):
    """A `RandomForestClassifier` of extra trees, whose default is `bootstrap=False`."""

    _tree_class: ClassVar[Any] = ExtraTreeClassifier
    splitter = "random"
    __init__ = _with_defaults(RandomForestClassifier.__init__, bootstrap=False)


class ExtraTreesRegressor(RandomForestRegressor):
    """A `RandomForestRegressor` of extra trees, whose default is `bootstrap=False`."""

    _tree_class: ClassVar[Any] = ExtraTreeRegressor
    splitter = "random"
    __init__ = _with_defaults(RandomForestRegressor.__init__, bootstrap=False)
