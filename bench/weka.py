"""Weka's trees, run from Debian's `weka` package on a pandas frame."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

JAR = Path("/usr/share/java/weka.jar")


def is_installed() -> bool:
    return JAR.is_file() and shutil.which("java") is not None


def write_arff(path: Path, X: Any, y: Any) -> None:
    """Columns are named a0, a1, ...; the levels present and the classes v0, v1, ... as sorted."""
    import pandas as pd

    header, cells = ["@relation table"], {}
    for index, column in enumerate([*(X[name] for name in X), pd.Series(y).astype("category")]):
        if pd.api.types.is_numeric_dtype(column):
            header.append(f"@attribute a{index} numeric")
            cells[index] = column.to_numpy(np.float64)
        else:
            codes, levels = pd.factorize(column.to_numpy(object), sort=True)
            names = [f"v{code}" for code in range(len(levels))]
            header.append(f"@attribute a{index} {{{','.join(names)}}}")
            cells[index] = np.array([*names, "?"])[codes]
    with path.open("w") as file:
        print(*header, "@data", sep="\n", file=file)
        pd.DataFrame(cells).to_csv(file, header=False, index=False, na_rep="?")


def run(tree: str, arff: Path, *options: str, java: tuple[str, ...] = ()) -> str:
    """What Weka prints when it trains "J48" or "Id3" on a file, without cross-validation."""
    command = ["java", *java, "-cp", str(JAR), f"weka.classifiers.trees.{tree}", "-t", str(arff)]
    done = subprocess.run(
        [*command, "-no-cv", *options], capture_output=True, text=True, check=True
    )
    if not done.stdout.strip():  # Weka reports errors with an exit status of 0
        raise RuntimeError(f"Weka failed: {done.stderr.strip()[:500]}")
    return done.stdout


def figure(output: str, label: str) -> float:
    """The number after the last `label`, such as "Number of Leaves"."""
    return float(re.findall(rf"{label}[\s:]*([\d.]+)", output)[-1])
