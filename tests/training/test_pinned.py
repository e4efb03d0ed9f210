import pytest

from tests.support.kernel_sets import SLOW_SETS, kernel_sets_but
from tests.training.pinned import CASES, fingerprint, read_pins, train

PINNED = read_pins()
LARGE = [name for name in CASES if name.startswith("large-")]
SMALL = [name for name in CASES if name not in LARGE]


def check(name):
    assert fingerprint(train(CASES[name])) == PINNED[name], (
        f"if the model is meant to change, run: python -m tests.training.pinned {name}"
    )


@pytest.mark.parametrize("name", SMALL)
def test_a_small_model_keeps_its_bits(name, kernels, use_kernels):
    with use_kernels(kernels):
        check(name)


@kernel_sets_but(*SLOW_SETS)
@pytest.mark.parametrize("name", LARGE)
def test_a_large_model_keeps_its_bits(name, kernels, use_kernels):
    with use_kernels(kernels):
        check(name)


def test_no_pin_has_lost_its_case():
    assert set(PINNED) == set(CASES)
