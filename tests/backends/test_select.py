import sys
from types import SimpleNamespace

import pytest

from gputree.backends import select
from gputree.backends.select import Work

MILLION = 1_000_000


@pytest.mark.parametrize(
    ("work", "gpu"),
    [
        (Work(3_000, 3_000 * 28 * 2), None),
        (Work(100_000, 100_000 * 28 * 2), 0),
        (Work(10, 10 * 28 * 2, gpu=1), 1),
        (Work(100 * MILLION, 100 * MILLION * 13, predicting=True), None),
        (Work(MILLION, MILLION * 700, predicting=True), 0),
        (Work(1_000, 1_000 * 700, predicting=True), None),
        (Work(1, 13, gpu=1, predicting=True), 1),
    ],
    ids=["small", "large", "on-gpu", "one-tree", "many-trees", "few-rows", "predict-on-gpu"],
)
def test_auto_copies_a_table_to_the_gpu_only_for_enough_work(monkeypatch, work, gpu):
    cupy = SimpleNamespace(cuda=SimpleNamespace(Device=lambda: SimpleNamespace(id=0)))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(select, "usable_gpus", lambda: {"cuda:0": "card", "cuda:1": "card"})
    assert select._choose_gpu("auto", work) == gpu
