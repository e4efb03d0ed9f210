from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def messy():
    """Three columns of numbers and one of categories, all with missing values."""
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 4))
    X[:, 3] = random.integers(7, size=len(X))
    number = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 3] % 2 + random.normal(0, 0.3, len(X))
    X[random.random(X.shape) < 0.05] = np.nan
    return SimpleNamespace(
        X=X,
        number=number,
        binary=number > 0.3,
        multiclass=np.digitize(number, [0, 1]),
        weight=random.lognormal(size=len(X)),
    )
