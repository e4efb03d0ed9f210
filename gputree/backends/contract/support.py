"""What the fused kernels of a set know. All else falls to the generic kernels."""

from dataclasses import MISSING, dataclass, fields
from functools import cache
from typing import Any

import numpy as np

from gputree.backends.contract.boosting import GradientRule, LossKind
from gputree.backends.contract.multiway import GainRules
from gputree.backends.contract.statistics import Criterion, ScanRules


@dataclass(frozen=True)
class Support:
    """An option is a field of some rules that has a default, which must mean "off".

    A set names each thing that it knows, so it does not know one that is added later.
    """

    criteria: tuple[Criterion, ...] = ()
    losses: tuple[LossKind, ...] = ()
    options: tuple[str, ...] = ()

    def covers(self, rules: ScanRules | GradientRule | GainRules) -> bool:
        if isinstance(rules, ScanRules) and rules.criterion not in self.criteria:
            return False
        if isinstance(rules, GradientRule) and rules.loss not in self.losses:
            return False
        kind: type = type(rules)
        return all(_is_off(getattr(rules, name), off) for name, off in _unknown(kind, self.options))


def _is_off(value: Any, off: Any) -> bool:
    return value is off or (np.isscalar(value) and value == off)


@cache
def _unknown(kind: Any, known: tuple[str, ...]) -> list[tuple[str, Any]]:
    """The other options of a dataclass or a named tuple, each with its default."""
    defaults = getattr(kind, "_field_defaults", None)
    if defaults is None:
        defaults = {field.name: field.default for field in fields(kind)}
    return [
        (name, off) for name, off in defaults.items() if off is not MISSING and name not in known
    ]
