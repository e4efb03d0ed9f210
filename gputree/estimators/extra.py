"""Extremely randomised trees: each tried column offers one random cut, and the best is taken."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor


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
