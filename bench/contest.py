"""One piece of work, timed for gputree and its peers in turn."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import zip_longest

from bench.measure import PATIENCE, Runs, in_turn, warm_in_turn
from bench.report import Row, rounded
from bench.trainers import Trainer, score
from bench.workloads import Workload

COLUMNS = (
    "Work", "Rows", "Seconds", "Score", "Host MB",
    "Peer", "Peer seconds", "Peer score", "Peer host MB", "Speed-up", "Target",
)  # fmt: skip
PEER_WARM_UP_ROWS = 5_000  # peers compile nothing, so a few rows load all that they need


@dataclass(frozen=True)
class Table:
    make: Callable[[int], Workload]
    n_rows: int

    @lru_cache(maxsize=1)  # noqa: B019 (tables are constants)
    def load(self, scale: float) -> Workload:
        return self.make(round(self.n_rows * scale))


@dataclass(frozen=True)
class Entry:
    runs: Runs
    score: float

    def cells(self) -> tuple[float | None, ...]:
        return rounded(self.runs.median), round(self.score, 4), rounded(self.runs.peak_mb)


_slow_fits: dict[tuple[Table, Trainer], Entry] = {}  # run once, and shared between contests


@dataclass(frozen=True)
class Contest:
    """Whole fits. `peers` maps each peer to the speed-up aimed at, if there is one."""

    work: str
    table: Table
    ours: Trainer
    peers: Mapping[Trainer, float | None] = field(default_factory=dict)

    def __call__(self, options: argparse.Namespace) -> Iterator[Row]:
        data = self.table.load(options.scale)
        peers = [peer for peer in self.peers if peer.installed]
        entries = self.run(data, peers, options.repeats)
        mine = entries[self.ours]
        row = partial(_row, self.work, len(data.y), *mine.cells())
        if not self.peers:
            yield row()
        for peer, target in self.peers.items():
            if theirs := entries.get(peer):
                speed_up = rounded(theirs.runs.median / mine.runs.median)
                yield row(peer.name, *theirs.cells(), speed_up, target)
            else:
                yield row(f"{peer.name}: not installed")

    def run(self, data: Workload, peers: list[Trainer], repeats: int) -> dict[Trainer, Entry]:
        entries = {p: _slow_fits[self.table, p] for p in peers if (self.table, p) in _slow_fits}
        trainers = [self.ours, *(peer for peer in peers if peer not in entries)]
        few = replace(data, X=data.X[:PEER_WARM_UP_ROWS], y=data.y[:PEER_WARM_UP_ROWS])
        for trainer in trainers:
            trainer.fit(data if trainer.package == self.ours.package else few)
        timed = in_turn([partial(trainer.fit, data) for trainer in trainers], repeats)
        for trainer, runs in zip(trainers, timed, strict=True):
            entries[trainer] = Entry(runs, score(runs.result, data))
            runs.result = None
            if runs.median > PATIENCE:
                _slow_fits[self.table, trainer] = entries[trainer]
        return entries


@dataclass(frozen=True)
class PredictionContest(Contest):
    """Class probabilities for all the rows of the table, from models fitted on it."""

    def run(self, data: Workload, peers: list[Trainer], repeats: int) -> dict[Trainer, Entry]:
        trainers = [self.ours, *peers]
        models = [trainer.fit(data) for trainer in trainers]
        timed = warm_in_turn([partial(model, data.X) for model in models], repeats)
        return {
            trainer: Entry(runs, score(model, data))
            for trainer, model, runs in zip(trainers, models, timed, strict=True)
        }


def _row(*cells: object) -> Row:
    return dict(zip_longest(COLUMNS, cells))
