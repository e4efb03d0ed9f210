"""How the integer weight of a row with a missing value is shared among a test's branches."""

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.model.ragged import offsets

NEGLIGIBLE_SHARE = 1e-6  # as in Weka's J48, a branch with no more than this gets nothing


def cumulative_shares(known: np.ndarray, n_branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each branch, the fraction of its node's known weight before it and up to its end.

    `known` (int64) lists the branches of one node after another. A node's last fraction is
    exactly 1, and the branches of a node with no known weight share equally.
    """
    bounds = offsets(n_branches)
    node = np.repeat(np.arange(len(n_branches)), n_branches)
    total = np.diff(offsets(known)[bounds])[node]
    weight = np.where(total == 0, 1, known * (known > NEGLIGIBLE_SHARE * total))
    running = offsets(weight)
    first, total = running[bounds[:-1]][node], np.diff(running[bounds])[node]
    return (running[:-1] - first) / total, (running[1:] - first) / total


def share_out(
    arrays: Arrays, weight: Array, cumulative_before: Array, cumulative_after: Array
) -> Array:
    """A branch's part of each int64 weight (below 2**53). The parts add up to the weight.

    An entry whose part is 0 does not enter the branch.
    """
    xp = arrays.xp
    whole = xp.astype(weight, xp.float64)
    part = xp.floor(whole * cumulative_after) - xp.floor(whole * cumulative_before)
    return xp.astype(part, xp.int64)
