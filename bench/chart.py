"""Draw the speed-ups in the JSON results of `fits`, `predict` and `gpu`, a panel per machine."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report import Row
from gputree.model.atomic import replacing

OURS, THEIRS = "#1b7f5c", "#b9bec4"


def against_fastest_peer(paths: list[Path]) -> dict[str, dict[str, Row]]:
    """For each machine and piece of work, the row with the least speed-up. Later files win."""
    machines: dict[str, dict[str, Row]] = defaultdict(dict)
    for path in paths:
        results = json.loads(path.read_text())
        fastest: dict[str, Row] = {}
        for row in results["rows"]:
            if row.get("Speed-up"):
                rivals = row, fastest.get(row["Work"], row)
                fastest[row["Work"]] = min(rivals, key=lambda rival: rival["Speed-up"])
        if fastest:
            machines[results["machine"]].update(fastest)
    return machines


def draw(axes: Axes, machine: str, rows: list[Row]) -> None:
    for place, row in enumerate(rows):
        ours, theirs = row["Seconds"], row["Peer seconds"]
        longest = max(ours, theirs)
        bars = [
            (-0.2, ours, OURS, f"gputree {ours:g} s ({row['Speed-up']:.1f}x)"),
            (0.2, theirs, THEIRS, f"{row['Peer']} {theirs:g} s"),
        ]
        for shift, seconds, colour, label in bars:
            bar = axes.barh(place + shift, seconds / longest, height=0.38, color=colour)
            axes.bar_label(bar, [label], padding=4, fontsize=8)
    axes.set_yticks(range(len(rows)), [row["Work"] for row in rows], fontsize=9)
    axes.set(xlim=(0, 1.35), ylim=(len(rows) - 0.4, -0.6), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(machine, loc="left", fontsize=9)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("docs/speed.png"))
    options = parser.parse_args(argv)
    if not (machines := against_fastest_peer(options.results)):
        parser.error("the results hold no comparison with a peer")
    sizes = [len(rows) for rows in machines.values()]
    figure = Figure((8.5, 0.42 * sum(sizes) + 0.4 * len(sizes) + 0.4), layout="constrained")
    figure.suptitle("Time beside the fastest peer measured (shorter is better)", weight="bold")
    panels = figure.subplots(len(sizes), squeeze=False, height_ratios=sizes)[:, 0]
    for axes, (machine, rows) in zip(panels, machines.items(), strict=True):
        draw(axes, machine, list(rows.values()))
    with replacing(options.out) as scratch:
        figure.savefig(scratch, dpi=120)
    return 0
