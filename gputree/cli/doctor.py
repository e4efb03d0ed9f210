"""gputree doctor"""

import platform
from importlib.metadata import PackageNotFoundError, packages_distributions, version

import gputree
from gputree.backends.cpu.builds import MISSING, builds
from gputree.backends.select import thread_count, usable_gpus, why_no_gpu
from gputree.cli.demo import loan_applicants
from gputree.cli.terminal import counted, print_table, working
from gputree.model import Model

_REQUIRED = ("numpy", "scikit-learn", "duckdb")
_OPTIONAL = {"matplotlib": "pictures", "onnx": "ONNX", "treelite": "Treelite", "dask": "clusters"}
_CHECK_ROWS = 20_000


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
    print(f"\nOne tree on {_CHECK_ROWS:,} rows with categories and missing values:", flush=True)
    with working("Training on each device"):
        verdicts = _compare(list(devices))
    print_table(verdicts, "<<<")
    failed = [f"{device} ({kernels})" for device, kernels, verdict in verdicts if "FAIL" in verdict]
    if failed:
        raise RuntimeError(f"the check failed on {', '.join(failed)}")


def _compare(devices: list[str]) -> list[tuple[str, str, str]]:
    X, y = loan_applicants(_CHECK_ROWS, missing=0.05)

    def fit(device: str, kernels: str) -> tuple[Model, list[int]]:
        estimator = gputree.DecisionTreeClassifier(
            max_depth=8, tree_method="hist", device=device, kernels=kernels
        ).fit(X, y)
        return estimator.model_, estimator.predict(X).tolist()

    reference, labels = fit("cpu", "generic")
    verdicts = [("cpu", "generic kernels", f"{reference.trees[0].n_leaves} leaves")]
    others = [(device, kernels) for device in devices for kernels in ("generic", "fused")]
    others = others[1 if builds() else 2 :]
    for device, kernels in others:
        try:
            model, predicted = fit(device, kernels)
            same = model.same_as(reference) and predicted == labels
            verdict = "the same tree" if same else "FAILED: another tree or other predictions"
        except Exception as error:  # a broken driver or compiler is what this check is for
            verdict = f"FAILED: {error}"
        verdicts.append((device, f"{kernels} kernels", verdict))
    return verdicts
