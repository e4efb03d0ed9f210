"""gputree doctor"""

import platform
from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from typing import Any

import numpy as np

import gputree
from gputree.backends.cpu.builds import MISSING, builds
from gputree.backends.cuda import cards
from gputree.backends.select import thread_count, usable_gpus, why_no_gpu
from gputree.cli.demo import loan_applicants
from gputree.cli.terminal import counted, print_table, working
from gputree.model import Model

_REQUIRED = ("numpy", "scikit-learn", "duckdb")
_OPTIONAL = {"matplotlib": "pictures", "onnx": "ONNX", "treelite": "Treelite", "dask": "clusters"}
_CHECK_ROWS, _CHECK_DEPTH = 5_000, 6

Outcome = tuple[Model, list[Any]]  # with its predictions


def run() -> None:
    rows = [["gputree", gputree.__version__], ["Python", platform.python_version()]]
    for package in [*_REQUIRED, *packages_distributions().get("cupy", []), *_OPTIONAL]:
        try:
            rows.append([package, version(package)])
        except PackageNotFoundError:
            rows.append([package, f"not installed; needed for {_OPTIONAL.get(package, 'gputree')}"])
    print_table(rows, "<<")

    gpus = usable_gpus()
    devices = {"cpu": f"{platform.machine()}, {counted(thread_count(None), 'thread')}", **gpus}
    devices["cpu"] += f", compiled core ({[*builds()][-1]})" if builds() else ", no compiled core"
    print()
    print_table([*devices.items(), *([] if gpus else [("no GPU", why_no_gpu())])], "<<")
    if not builds():
        print(f"\n{MISSING}")
    trials = _trials()
    print(f"\n{', '.join(trials)}, with categories and missing values:", flush=True)
    with working("Training on each device"):
        verdicts = _compare(trials, list(devices))
    print_table(verdicts, "<<<")
    failed = [f"{device} ({kernels})" for device, kernels, verdict in verdicts if "FAIL" in verdict]
    if failed:
        raise RuntimeError(f"the check failed on {', '.join(failed)}")


def _trials() -> dict[str, Callable[[str, str], Outcome]]:
    """Between them, they run every family of kernels."""
    X, y = loan_applicants(_CHECK_ROWS, missing=0.05)
    row = np.arange(_CHECK_ROWS)
    two = np.unique(y, return_inverse=True)[1]
    number, weight, three = two + row % 7 / 10, 1 + row % 3, two + (row % 5 == 0)

    def trial(kind: Any, y: Any, weight: Any = None, **parameters: Any) -> Any:
        def fit(device: str, kernels: str) -> Outcome:
            estimator = kind(max_depth=_CHECK_DEPTH, device=device, kernels=kernels, **parameters)
            return estimator.fit(X, y, weight).model_, estimator.predict(X).tolist()

        return fit

    classifier, regressor = gputree.DecisionTreeClassifier, gputree.DecisionTreeRegressor
    return {
        "Histograms": trial(classifier, y, tree_method="hist"),
        "regression": trial(regressor, number, tree_method="hist"),
        "SPRINT": trial(classifier, y, tree_method="sprint", criterion="entropy"),
        "SLIQ": trial(regressor, number, weight, tree_method="sliq"),
        "C4.5": trial(gputree.C45Classifier, y),
        "boosting": trial(gputree.GradientBoostingClassifier, three, n_estimators=2),
        "a forest": trial(gputree.RandomForestClassifier, y, n_estimators=2, random_state=0),
    }


def _compare(
    trials: dict[str, Callable[[str, str], Outcome]], devices: list[str]
) -> list[tuple[str, str, str]]:
    expected = {name: fit("cpu", "generic") for name, fit in trials.items()}
    n_leaves = sum(tree.n_leaves for model, _ in expected.values() for tree in model.trees)

    def verdict(device: str, kernels: str) -> str:
        if device != "cpu":
            index = int(device.partition(":")[2])
            if reason := cards.why_unusable(index):
                return f"FAILED: {reason}"
            if kernels == "fused" and (reason := cards.why_not_fused(index)):
                return f"not run: {reason}"
        faults = defaultdict(list)
        for name, fit in trials.items():
            try:
                model, predicted = fit(device, kernels)
                if not model.same_as(expected[name][0]) or predicted != expected[name][1]:
                    faults["another tree or other predictions"].append(name)
            except Exception as error:  # a broken driver or compiler is what this check is for
                faults[str(error)].append(name)
        failures = (f"FAILED in {', '.join(names)}: {fault}" for fault, names in faults.items())
        return "; ".join(failures) or "the same trees"

    others = [(device, kernels) for device in devices for kernels in ("generic", "fused")]
    return [("cpu", "generic kernels", f"{n_leaves} leaves")] + [
        (device, f"{kernels} kernels", verdict(device, kernels))
        for device, kernels in others[1 if builds() else 2 :]
    ]
