"""Models whose every bit is pinned, so that no change to the code alters one by accident.

After a change that is meant to alter some, pin those again by name or pattern:

    python -m tests.training.pinned 'boost-*' cart-default
"""

import hashlib
import sys
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gputree

PINS = Path(__file__).with_name("pinned.txt")
ARRAYS = (
    "n_children feature threshold missing_branch default_branch n_levels level_code level_branch "
    "value weight n_rows impurity"
)
CATEGORICAL = [4, 5, 6]
RISING_FALLING = [1, -1, 0, 0, 0, 0, 0]


class Case(NamedTuple):
    estimator: str
    target: str
    parameters: dict
    weights: str | None = None
    missing: bool = True
    n_rows: int = 240


@cache
def table(n_rows, missing):
    """Features, targets and weights. RandomState's integers are the same in every NumPy."""
    random = np.random.RandomState(n_rows)
    fine, coarse, flag, rare, few, some, many, noise = (
        random.randint(size, size=n_rows) for size in (100_000, 9, 2, 12, 3, 7, 14, 1000)
    )
    X = np.column_stack([fine / 64 - 700, coarse, flag, (rare > 9) * rare, few, some, many])
    signal = fine // 250 - 30 * coarse + 90 * (flag ^ (few == 1)) + 25 * (many * 5 % 7) + 9 * some
    noisy = signal + noise // 6
    if missing:
        X[:, [0, 1, 5]] = np.where(random.randint(8, size=(n_rows, 3)), X[:, [0, 1, 5]], np.nan)
    targets = {
        "two": (noisy > 300).astype(int),
        "four": np.clip(noisy // 150, 0, 3),
        "twelve": (noisy // 110 + many) % 12,
        "real": noisy / 7,
        "ranks": np.argsort(np.argsort(noisy, kind="stable")) - (n_rows - 1) / 2,
    }
    weights = {
        None: None,
        "whole": random.randint(4, size=n_rows),
        "real": (1 + random.randint(500, size=n_rows)) / 130,
    }
    return X, targets, weights


def cases():
    found = {}

    def add(name, estimator, target, weights=None, missing=True, n_rows=240, **parameters):
        found[name] = Case(estimator, target, parameters, weights, missing, n_rows)

    classifier, regressor = "DecisionTreeClassifier", "DecisionTreeRegressor"
    for method in ("hist", "approx", "sliq", "sprint"):
        for name, estimator, target, options in [
            ("gini", classifier, "two", {"max_depth": None, "missing": False}),
            ("entropy", classifier, "four", {"criterion": "entropy", "weights": "real"}),
            ("ratio", classifier, "twelve", {"criterion": "gain_ratio", "weights": "whole"}),
            ("real", regressor, "real", {"weights": "real", "min_weight_fraction_leaf": 0.03}),
            ("ranks", regressor, "ranks", {"min_samples_leaf": 4, "max_depth": None}),
            ("best-first", classifier, "four", {"max_leaf_nodes": 9, "max_features": 3}),
            ("monotone", regressor, "real", {"monotonic_cst": RISING_FALLING}),
        ]:
            options = {"max_depth": 4, "max_bins": 32, "tree_method": method, **options}
            add(f"cart-{method}-{name}", estimator, target, **options)
    for name, target, options in [
        ("default", "four", {"max_depth": None}),
        ("balanced", "four", {"class_weight": "balanced", "tree_method": "hist"}),
        ("monotone", "two", {"monotonic_cst": RISING_FALLING, "tree_method": "hist"}),
        ("purity", "two", {"purity_threshold": 0.8, "min_samples_split": 12}),
        ("decrease", "four", {"min_impurity_decrease": 0.01}),
        ("alpha", "four", {"ccp_alpha": 0.02}),
        ("auto", "four", {"pruning": "auto", "weights": "real"}),
        ("error", "four", {"criterion": "error"}),
        ("lookahead", "two", {"search": "lookahead", "search_width": 4, "max_depth": 3}),
        ("reduced-error", "four", {"pruning": "reduced_error"}),
        ("pessimistic", "four", {"pruning": "pessimistic"}),
        ("mdl", "two", {"pruning": "mdl"}),
        ("cost-complexity", "two", {"pruning": "cost_complexity", "n_folds": 2}),
    ]:
        add(f"cart-{name}", classifier, target, **{"max_depth": 4, **options})
    for pruning in ("auto", "reduced_error", "cost_complexity"):
        name = f"cart-real-{pruning.replace('_', '-')}"
        add(name, regressor, "real", pruning=pruning, n_folds=2, max_depth=4, tree_method="hist")

    for method in ("hist", "approx", "sliq", "sprint"):
        shared = {"tree_method": method, "max_bins": 32, "max_depth": 3}
        add(f"id3-{method}", "ID3Classifier", "four", "whole", **shared)
        add(f"c45-{method}", "C45Classifier", "four", missing=method != "sliq", **shared)
    add("id3-pruned", "ID3Classifier", "four", pruning="pessimistic")
    add("id3-best-first", "ID3Classifier", "four", max_leaf_nodes=25, min_samples_leaf=2)
    add("c45-default", "C45Classifier", "four")
    add("c45-unpruned", "C45Classifier", "four", "real", pruning=None, min_cases=6)
    add("c45-no-raising", "C45Classifier", "twelve", subtree_raising=False, min_cases=4)

    for name, kind, target, options in [
        ("classes", "Classifier", "four", {"max_depth": None}),
        ("weighted", "Classifier", "two", {"weights": "real", "criterion": "entropy"}),
        ("samples", "Classifier", "twelve", {"max_samples": 0.5, "max_leaf_nodes": 6}),
        ("real", "Regressor", "real", {"max_features": 0.5, "min_samples_leaf": 3}),
        ("approx", "Regressor", "ranks", {"tree_method": "approx", "max_bins": 16}),
        ("whole", "Regressor", "real", {"bootstrap": False, "monotonic_cst": RISING_FALLING}),
    ]:
        options = {"n_estimators": 2, "max_depth": 3, **options}
        add(f"forest-{name}", f"RandomForest{kind}", target, **options)

    penalties = {"l1_regularization": 2.0, "l2_regularization": 3.0, "min_split_gain": 50.0}
    sampling = {"subsample": 0.6, "colsample_bytree": 0.7, "max_features": 0.5}
    stopping = {"n_iter_no_change": 1, "learning_rate": 0.7, "n_estimators": 9}
    for name, kind, target, options in [
        ("two", "Classifier", "two", {"missing": False}),
        ("four", "Classifier", "four", {"weights": "real", "n_estimators": 2}),
        ("levelwise", "Classifier", "two", {"max_leaf_nodes": None, "max_depth": 3}),
        ("balanced", "Classifier", "two", {"class_weight": "balanced", "min_child_weight": 4.0}),
        ("approx", "Classifier", "two", {"tree_method": "approx", "max_bins": 16}),
        ("stopping", "Classifier", "two", stopping),
        ("squared", "Regressor", "ranks", {"category_smoothing": 0.0}),
        ("absolute", "Regressor", "real", {"loss": "absolute_error"}),
        ("quantile", "Regressor", "real", {"loss": "quantile", "weights": "whole"}),
        ("penalties", "Regressor", "real", penalties),
        ("sampling", "Regressor", "real", sampling),
        ("monotone", "Regressor", "real", {"monotonic_cst": RISING_FALLING}),
    ]:
        options = {"n_estimators": 3, "max_leaf_nodes": 5, "min_samples_leaf": 5, **options}
        add(f"boost-{name}", f"GradientBoosting{kind}", target, **options)

    # Enough rows for several threads, and for more distinct values than bins.
    for name, estimator, target, options in [
        ("hist", classifier, "four", {"tree_method": "hist", "max_depth": 12}),
        ("approx", regressor, "real", {"tree_method": "approx", "weights": "real"}),
        ("sliq", classifier, "two", {"tree_method": "sliq", "criterion": "entropy"}),
        ("sprint", regressor, "ranks", {"tree_method": "sprint"}),
        ("c45", "C45Classifier", "four", {"max_depth": 4}),
        ("forest", "RandomForestRegressor", "real", {"n_estimators": 2}),
        ("boost", "GradientBoostingClassifier", "two", {"n_estimators": 3}),
    ]:
        add(f"large-{name}", estimator, target, n_rows=70_000, **{"max_depth": 6, **options})
    return found


CASES = cases()


def train(case, **parameters):
    X, targets, weights = table(case.n_rows, case.missing)
    estimator = getattr(gputree, case.estimator)(
        categorical_features=CATEGORICAL, random_state=5, **case.parameters, **parameters
    )
    return estimator.fit(X, targets[case.target], weights[case.weights]).model_


def fingerprint(model):
    """The count of nodes, and a hash of the values in the trees, whatever types hold them."""
    digest = hashlib.sha256()
    arrays = [getattr(tree, name) for tree in model.trees for name in ARRAYS.split()]
    for array in [model.baseline, *arrays]:
        values = np.asarray(array, "<f8") + 0.0  # one zero and one NaN
        digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes())
    return f"{sum(tree.n_nodes for tree in model.trees)}:{digest.hexdigest()[:16]}"


def read_pins():
    return dict(line.split() for line in PINS.read_text().splitlines())


def pin_again(patterns):
    pins = read_pins()
    for pattern in patterns:
        names = [name for name in CASES if fnmatchcase(name, pattern)]
        if not names:
            sys.exit(f"no case matches {pattern!r}")
        for name in names:
            new = fingerprint(train(CASES[name], kernels="generic", device="cpu"))
            if new != pins.get(name):
                print(f"{name}: {pins.get(name)} -> {new}")
            pins[name] = new
    PINS.write_text("".join(f"{name} {pins[name]}\n" for name in CASES if name in pins))


if __name__ == "__main__":
    pin_again(sys.argv[1:] or sys.exit(__doc__))
