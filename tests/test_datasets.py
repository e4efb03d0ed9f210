import numpy as np
import pytest

from gputree.datasets import AGRAWAL_CATEGORICAL, AGRAWAL_COLUMNS, make_agrawal


def in_group_a(function, salary, commission, age, elevel, car, zipcode, hvalue, hyears, loan):
    """The ten rules for one person, spelled out."""
    band = 0 if age < 40 else 1 if age < 60 else 2
    low, high = [(50e3, 100e3), (75e3, 125e3), (25e3, 75e3)][band]
    educated = elevel in [(0, 1), (1, 2, 3), (2, 3, 4)][band]
    pay_if_educated = [(25e3, 75e3), (50e3, 100e3), (50e3, 100e3)][band]
    pay = pay_if_educated if educated else (low, high)
    if low <= salary <= high:
        loans = [(100e3, 300e3), (200e3, 400e3), (300e3, 500e3)][band]
    else:
        loans = [(200e3, 400e3), (300e3, 500e3), (100e3, 300e3)][band]
    income = 2 / 3 * (salary + commission)
    equity = hvalue * (hyears - 20) / 10 if hyears >= 20 else 0
    return [
        band != 1,
        low <= salary <= high,
        educated,
        pay[0] <= salary <= pay[1],
        loans[0] <= loan <= loans[1],
        low <= salary + commission <= high,
        income - loan / 5 - 20e3 > 0,
        income - 5e3 * elevel - 20e3 > 0,
        income - 5e3 * elevel - loan / 5 - 10e3 > 0,
        income - 5e3 * elevel + equity / 5 - 10e3 > 0,
    ][function - 1]


@pytest.mark.parametrize("function", range(1, 11))
def test_labels_follow_the_rule(function):
    X, y = make_agrawal(4000, function=function, random_state=function)
    assert y.tolist() == [int(not in_group_a(function, *row)) for row in X.tolist()]
    assert set(y) == {0, 1}


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_columns_fill_their_ranges(noise):
    X, _ = make_agrawal(20_000, noise=noise)
    assert X.dtype == np.float32 and X.flags.c_contiguous
    column = dict(zip(AGRAWAL_COLUMNS, X.T, strict=True))
    whole = {
        "age": (20, 80),
        "elevel": (0, 4),
        "car": (0, 19),
        "zipcode": (0, 8),
        "hyears": (1, 30),
    }
    for name, (low, high) in whole.items():
        assert np.unique(column[name]).tolist() == list(range(low, high + 1))
    for values, low, high in [
        (column["salary"], 20e3, 150e3),
        (column["commission"][column["commission"] > 0], 10e3, 75e3),
        (column["hvalue"] / (9 - column["zipcode"]), 50e3, 150e3),
        (column["loan"], 0, 500e3),
    ]:
        quartiles = np.quantile((values - low) / (high - low), [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose(quartiles, [0, 0.25, 0.5, 0.75, 1], atol=0.02)


def test_only_low_salaries_earn_commission():
    X, _ = make_agrawal(5000)
    assert np.array_equal(X[:, 1] == 0, X[:, 0] >= 75_000)


def test_batches_of_any_size_give_the_same_rows():
    options = {"noise": 0.05, "missing": 0.1, "random_state": 3}
    X, y = make_agrawal(40_000, **options)
    cuts = [0, 1, 1, 777, 20_000, 40_000]
    for start, size in zip(cuts, np.diff(cuts), strict=False):
        part_X, part_y = make_agrawal(size, start=start, **options)
        np.testing.assert_array_equal(part_X, X[start : start + size])
        np.testing.assert_array_equal(part_y, y[start : start + size])


def test_seeds_give_other_rows():
    assert not np.any(make_agrawal(50)[0][:, 0] == make_agrawal(50, random_state=1)[0][:, 0])


def test_noise_and_gaps_come_after_labelling():
    clean, y = make_agrawal(10_000)
    noisy, noisy_y = make_agrawal(10_000, noise=0.05)
    holed, holed_y = make_agrawal(10_000, missing=0.2)
    assert np.array_equal(y, noisy_y) and np.array_equal(y, holed_y)
    assert 0.049 < np.abs(noisy - clean)[:, 0].max() / 130_000 <= 0.0501
    assert np.array_equal(noisy[:, AGRAWAL_CATEGORICAL], clean[:, AGRAWAL_CATEGORICAL])
    gaps = np.isnan(holed)
    np.testing.assert_allclose(gaps.mean(axis=0), 0.2, atol=0.02)
    assert np.array_equal(holed[~gaps], clean[~gaps])


def test_frame_holds_the_same_values():
    pytest.importorskip("pandas")
    X, y = make_agrawal(300, missing=0.1, start=5)
    frame, series = make_agrawal(300, missing=0.1, start=5, as_frame=True)
    assert list(frame.select_dtypes("category")) == ["elevel", "car", "zipcode"]
    np.testing.assert_array_equal(frame.astype("float32").to_numpy(), X)
    np.testing.assert_array_equal(series.to_numpy(), y)


@pytest.mark.parametrize(
    "option", [{"function": 11}, {"noise": -1}, {"missing": 2}, {"start": -1}, {"start": 0.5}]
)
def test_bad_arguments_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        make_agrawal(10, **option)
