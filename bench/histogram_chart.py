"""Draw the results of `histograms`: each kernel set's speed against the rows, a panel per run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report import Row
from gputree.model.atomic import replacing

CPU, GPU = "#5b6470", "#1b7f5c"
NOT_SPEEDS = ("rows", "features", "classes", "transfer, ms")


def speeds(rows: list[Row]) -> dict[str, list[tuple[int, float]]]:
    """For each kernel set that ran, (rows, billions of cells a second) at the first row's shape."""
    shape = rows[0]["features"], rows[0]["classes"]
    sweep = [row for row in rows if (row["features"], row["classes"]) == shape]
    return {
        name: [(row["rows"], row[name] / 1000) for row in sweep]
        for name, value in rows[0].items()
        if name not in NOT_SPEEDS and not isinstance(value, str)
    }


def _draw_run(axes: Axes, run: Mapping[str, Any]) -> None:
    for name, points in speeds(run["rows"]).items():
        on_gpu = "CuPy" in name or "CUDA" in name
        colour, line = GPU if on_gpu else CPU, "--o" if name.startswith("generic") else "-o"
        label = f"{'GPU' if on_gpu else 'CPU'}: {name}"
        axes.loglog(*zip(*points, strict=True), line, color=colour, markersize=4, label=label)
    first = run["rows"][0]
    axes.set_xlabel(f"Rows (features: {first['features']}, classes: {first['classes']})")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(color="#e6e8eb")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9)
    axes.set_title(run["machine"].replace("; ", "\n"), loc="left", fontsize=9)


def draw(runs: Sequence[Mapping[str, Any]], out: Path) -> None:
    figure = Figure((1.5 + 5.5 * len(runs), 4.4), layout="constrained")
    figure.suptitle("Building one histogram (higher is faster)", weight="bold")
    panels = figure.subplots(1, len(runs), squeeze=False, sharey=True)[0]
    panels[0].set_ylabel("Billions of cells a second")
    for axes, run in zip(panels, runs, strict=True):
        _draw_run(axes, run)
    with replacing(out) as scratch:
        figure.savefig(scratch, dpi=120)
