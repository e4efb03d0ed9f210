"""`--search lookahead` gives Python's tree."""

import pandas as pd

import gputree

TRAIN = "train", "loans.csv", "--target", "late", "--out", "model.json", "--search", "Lookahead"


def test_the_flags_take_what_python_takes(command, loans):
    command(*TRAIN, "--search-width", "2", "--criterion", "error", "--max-depth", "3")
    X = pd.DataFrame(loans).drop(columns="id")
    y = X.pop("late")
    model = gputree.DecisionTreeClassifier(
        search="lookahead",
        search_width=2,
        criterion="error",
        max_depth=3,
        pruning="auto",
        thresholds="round",
    )
    saved = gputree.load("model.json")
    assert (saved.search, saved.search_width) == ("lookahead", 2)
    assert saved.model_.trees[0].same_as(model.fit(X, y).model_.trees[0])


def test_what_cannot_search_says_so(refusal, loans):
    for flags, words in (
        (("--memory-limit", "1GB"), "needs the table in memory"),
        (("--algorithm", "forest"), "--search does not apply"),
        (("--pruning", "none"), "is for small trees"),
    ):
        assert words in refusal(*TRAIN, "--ignore", "id", *flags)
