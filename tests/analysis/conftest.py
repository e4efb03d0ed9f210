import pandas as pd
import pytest

from gputree.datasets import make_loans


@pytest.fixture(scope="session")
def loans():
    """X and y of training, and of a later month."""
    frames = [
        pd.DataFrame(make_loans(1000, drift=d, random_state=n)) for n, d in enumerate([0.8, 1])
    ]
    return [(frame.drop(columns=["id", "default"]), frame["default"]) for frame in frames]
