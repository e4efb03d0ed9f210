"""What becomes of the nodes at which a tile of rows has stopped."""

from typing import NamedTuple

from gputree.backends.cpu.compiler import inline
from gputree.backends.cpu.pointers import Pointer

TASK_ROWS = 2048


class Results(NamedTuple):
    nodes: Pointer  # int32 (rows, trees), written if there are no outputs
    scores: Pointer  # float64 (rows, outputs), added to
    value: Pointer  # float64 (nodes, width)
    n_trees: int
    n_outputs: int
    width: int


@inline
def record(results: Results, tree: int, first_row: int, n_rows: int, stops: Pointer) -> None:
    """`stops` holds `~node` for each row."""
    n_outputs, width = results.n_outputs, results.width
    if n_outputs == 0:
        for row in range(n_rows):
            results.nodes[(first_row + row) * results.n_trees + tree] = ~stops[row]
    elif n_outputs == 1:
        for row in range(n_rows):
            results.scores[first_row + row] += results.value[~stops[row]]
    else:
        for k in range(width):
            sums = results.scores + (first_row * n_outputs + tree * width % n_outputs + k)
            for row in range(n_rows):
                sums[row * n_outputs] += results.value[~stops[row] * width + k]
