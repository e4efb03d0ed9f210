"""Gradient boosting."""

from gputree.estimators.boosting.classifier import GradientBoostingClassifier
from gputree.estimators.boosting.regressor import GradientBoostingRegressor

__all__ = ["GradientBoostingClassifier", "GradientBoostingRegressor"]
