"""Synthetic tables that need no download."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

__all__ = ["AGRAWAL_CATEGORICAL", "AGRAWAL_COLUMNS", "AGRAWAL_LEVELS", "make_agrawal", "make_loans"]

AGRAWAL_COLUMNS = (
    "salary", "commission", "age", "elevel", "car", "zipcode", "hvalue", "hyears", "loan",
)  # fmt: skip
AGRAWAL_LEVELS = {"elevel": 5, "car": 20, "zipcode": 9}  # codes run from 0 to one below these
AGRAWAL_CATEGORICAL = tuple(AGRAWAL_COLUMNS.index(name) for name in AGRAWAL_LEVELS)

_BLOCK_ROWS = 1 << 14  # a block's columns stay in the cache

_People = dict[str, np.ndarray]


def make_agrawal(
    n_samples: int,
    *,
    function: int = 2,
    noise: float = 0.0,
    missing: float = 0.0,
    random_state: int = 0,
    start: int = 0,
    as_frame: bool = False,
) -> tuple[Any, Any]:
    """Loan applicants in two groups: the generator of Agrawal, Imielinski and Swami (1993).

    Each seed defines one endless table, of which this returns the rows from `start` to
    `start + n_samples`, so batches of any sizes add up to the same rows.

    Parameters
    ----------
    function : which of the ten rules, numbered as in MOA, assigns the group.
    noise : after labelling, numbers move by up to this share of their range (0.05 is usual).
    missing : the share of cells that are missing.
    as_frame : return a pandas frame with category columns, and a series.

    Returns
    -------
    X : float32 (n_samples, 9), with the columns `AGRAWAL_COLUMNS`. Those at the positions
        `AGRAWAL_CATEGORICAL` hold category codes.
    y : int64, 0 for group A and 1 for group B.
    """
    for name, whole in [("n_samples", n_samples), ("start", start), ("random_state", random_state)]:
        if not isinstance(whole, int | np.integer) or whole < 0:
            raise ValueError(f"{name} must be a whole number, 0 or more, not {whole!r}")
    for name, share in [("noise", noise), ("missing", missing)]:
        if not 0 <= share <= 1:
            raise ValueError(f"{name} must be between 0 and 1, not {share!r}")
    if function not in _IN_GROUP_A:
        raise ValueError(f"function must be from 1 to 10, not {function!r}")

    # One random stream per use, with one draw per row: row i is draw i of every stream.
    stream_numbers = count()

    def streams() -> dict[str, np.random.Generator]:
        seeds = {name: [int(random_state), next(stream_numbers)] for name in AGRAWAL_COLUMNS}
        return {
            name: np.random.Generator(np.random.PCG64(seed).advance(int(start)))
            for name, seed in seeds.items()
        }

    for_values, for_noise, for_gaps = streams(), streams(), streams()
    X = np.empty((n_samples, len(AGRAWAL_COLUMNS)), np.float32)
    y = np.empty(n_samples, np.int64)
    for first in range(0, n_samples, _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        size = len(y[rows])
        people = _draw_people({name: rng.random(size) for name, rng in for_values.items()})
        y[rows] = ~_IN_GROUP_A[function](people)
        if noise:
            _perturb(people, noise, for_noise)
        for position, name in enumerate(AGRAWAL_COLUMNS):
            if missing:
                people[name][for_gaps[name].random(size) < missing] = np.nan
            X[rows, position] = people[name]
    return _as_frame(X, y, start) if as_frame else (X, y)


def make_loans(n_samples: int, *, drift: float = 0.0, random_state: int = 0) -> dict[str, Any]:
    """Invented loans, of which about 3% default, as a dict of columns with `default` last.

    Some incomes are missing. `drift`, from 0 to 1, brings younger borrowers with more debt, as a
    later month might. The chance that a given borrower defaults stays the same.
    """
    rng = np.random.default_rng(random_state)
    age = (19 + rng.gamma(4, 5.5 - 1.5 * drift, n_samples)).clip(max=85).round()
    score = rng.normal(640 + age - 20 * drift, 60).clip(300, 850).round()
    income = rng.lognormal(10.7, 0.5, n_samples).round(-2)
    income[rng.random(n_samples) < 0.06] = np.nan
    debt = rng.beta(2 + drift, 5, n_samples).round(2)
    late = rng.poisson(np.exp((560 - score) / 110))
    housing = rng.choice(["mortgage", "own", "rent"], n_samples, p=[0.45, 0.15, 0.4])
    purpose = rng.choice(["business", "car", "debt", "home", "study"], n_samples)
    log_odds = (
        -5.15
        + (680 - score) / 65
        + 0.55 * np.minimum(late, 3)
        + 1.5 * (debt > 0.45)
        + 0.9 * (np.isnan(income) | (income < 25_000))
        + 0.8 * ((housing == "rent") & (age < 30))
        + 0.8 * (purpose == "business")
    )
    return {
        "id": np.char.mod("L%07d", np.arange(1, n_samples + 1)),
        "age": age.astype(np.int64),
        "income": income,
        "score": score.astype(np.int64),
        "debt_ratio": debt,
        "late_payments": late,
        "housing": housing,
        "purpose": purpose,
        "default": np.where(rng.logistic(size=n_samples) < log_odds, "yes", "no"),
    }


def _draw_people(uniform: _People) -> _People:
    people = {name: np.floor(uniform[name] * n) for name, n in AGRAWAL_LEVELS.items()}
    salary = 20_000 + 130_000 * uniform["salary"]
    people.update(
        salary=salary,
        commission=(salary < 75_000) * (10_000 + 65_000 * uniform["commission"]),
        age=20 + np.floor(61 * uniform["age"]),
        hvalue=(9 - people["zipcode"]) * 100_000 * (0.5 + uniform["hvalue"]),
        hyears=1 + np.floor(30 * uniform["hyears"]),
        loan=500_000 * uniform["loan"],
    )
    return people


def _perturb(people: _People, noise: float, streams: dict[str, np.random.Generator]) -> None:
    def moved(name: str, low: Any, high: Any) -> np.ndarray:
        shift = streams[name].uniform(-noise, noise, len(people[name]))
        return np.clip(people[name] + shift * (high - low), low, high)

    typical_house = (9 - people["zipcode"]) * 100_000
    people.update(
        salary=moved("salary", 20_000, 150_000),
        commission=(people["commission"] > 0) * moved("commission", 10_000, 75_000),
        age=np.rint(moved("age", 20, 80)),
        hvalue=moved("hvalue", 0.5 * typical_house, 1.5 * typical_house),
        hyears=np.rint(moved("hyears", 1, 30)),
        loan=moved("loan", 0, 500_000),
    )


def _as_frame(X: np.ndarray, y: np.ndarray, start: int) -> tuple[Any, Any]:
    import pandas as pd

    index = pd.RangeIndex(start, start + len(y))
    frame = pd.DataFrame(X, columns=list(AGRAWAL_COLUMNS), index=index)
    for name, n_levels in AGRAWAL_LEVELS.items():
        codes = frame[name].fillna(-1).to_numpy(np.int8)
        frame[name] = pd.Categorical.from_codes(codes, categories=list(range(n_levels)))
    return frame, pd.Series(y, index=index, name="group")


def _by_age(people: _People, *young_middle_old: int) -> np.ndarray:
    band = (people["age"] >= 40).astype(np.intp) + (people["age"] >= 60)
    return np.array(young_middle_old)[band]


def _within(values: np.ndarray, low: np.ndarray, width: int) -> np.ndarray:
    return (low <= values) & (values <= low + width)


def _usual_pay(people: _People, pay: np.ndarray) -> np.ndarray:
    return _within(pay, _by_age(people, 50_000, 75_000, 25_000), 50_000)


def _usual_education(people: _People) -> np.ndarray:
    return _within(people["elevel"], _by_age(people, -1, 1, 2), 2)


def _pay_suits_education(people: _People) -> np.ndarray:
    if_usual = _by_age(people, 25_000, 50_000, 50_000)
    otherwise = _by_age(people, 50_000, 75_000, 25_000)
    lowest = np.where(_usual_education(people), if_usual, otherwise)
    return _within(people["salary"], lowest, 50_000)


def _loan_suits_pay(people: _People) -> np.ndarray:
    if_usual = _by_age(people, 100_000, 200_000, 300_000)
    otherwise = _by_age(people, 200_000, 300_000, 100_000)
    lowest = np.where(_usual_pay(people, people["salary"]), if_usual, otherwise)
    return _within(people["loan"], lowest, 200_000)


def _income(people: _People) -> np.ndarray:
    return 2 * (people["salary"] + people["commission"]) / 3


def _equity(people: _People) -> np.ndarray:
    return people["hvalue"] * np.maximum(people["hyears"] - 20, 0) / 10


_IN_GROUP_A: dict[int, Callable[[_People], np.ndarray]] = {
    1: lambda p: (p["age"] < 40) | (p["age"] >= 60),
    2: lambda p: _usual_pay(p, p["salary"]),
    3: _usual_education,
    4: _pay_suits_education,
    5: _loan_suits_pay,
    6: lambda p: _usual_pay(p, p["salary"] + p["commission"]),
    7: lambda p: _income(p) - p["loan"] / 5 > 20_000,
    8: lambda p: _income(p) - 5_000 * p["elevel"] > 20_000,
    9: lambda p: _income(p) - 5_000 * p["elevel"] - p["loan"] / 5 > 10_000,
    10: lambda p: _income(p) - 5_000 * p["elevel"] + _equity(p) / 5 > 10_000,
}
