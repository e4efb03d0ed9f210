"""The rows of the children of a split that has many branches, or shares rows among them."""

from typing import NamedTuple

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.backends.generic.lists import route, targets_of
from gputree.backends.generic.runs import select, tally
from gputree.backends.generic.shares import cumulative_shares, share_out
from gputree.backends.lists import Copies, Lists
from gputree.backends.protocol import Routing, Segments
from gputree.backends.statistics import Layout, Targets
from gputree.growth.store import Children
from gputree.model import BLEND, STOP
from gputree.model.ragged import offsets


class Offspring(NamedTuple):
    copies: Copies
    row: Array  # by copy: the row that it comes from
    amounts: Array | None  # by copy
    totals: np.ndarray  # (children, statistics)


def shared_rows(layout: Layout, length: np.ndarray, routing: Routing, children: Children) -> int:
    """How many copies the rows that enter several branches become, if no share of one is 0."""
    blends = routing.missing_branch == BLEND
    if not blends.any():
        return 0
    rows, families = layout.rows(children.totals.T), offsets(children.counts)[:-1]
    n_missing = (length - np.add.reduceat(rows, families)) * blends
    return int(n_missing @ np.add.reduceat(rows > 0, families, dtype=np.int64))


def offspring(
    arrays: Arrays, lists: Lists, segments: Segments, routing: Routing, children: Children
) -> Offspring:
    xp, n_children = arrays.xp, len(children.nodes)
    owner, entries, branch = route(arrays, lists, segments, routing)
    row, targets = lists.packing.row(entries), targets_of(arrays, lists, entries)
    child = xp.take(arrays.put(offsets(children.counts)), owner) + branch
    if shared_rows(lists.layout, segments.length, routing, children):
        source, child, targets = _shared(arrays, owner, child, branch, targets, children)
        totals = arrays.get(tally(arrays, targets, child, n_children)).T
    else:
        source, totals = xp.nonzero(branch != STOP)[0], children.totals
        child, targets = xp.take(child, source), select(arrays, targets, source)
    count = arrays.count(source, row.shape[0])
    by_row = [arrays.empty(lists.n_rows, xp.int32) for _ in range(2)]
    for table, numbers in zip(by_row, (xp.cumulative_sum(count) - count, count), strict=True):
        arrays.assign_at(table, row, xp.astype(numbers, xp.int32))
    copies = Copies(by_row[0], by_row[1], xp.astype(child, xp.int32))
    return Offspring(copies, xp.take(row, source), targets.amounts, totals)


def _shared(
    arrays: Arrays, owner: Array, child: Array, branch: Array, targets: Targets, children: Children
) -> tuple[Array, Array, Targets]:
    """For each copy: the entry that it comes from, its child, and its label and weight."""
    xp, layout = arrays.xp, targets.layout
    if not (layout.n_classes and layout.weighted):
        raise ValueError("only rows with a class and a weight can be shared among branches")
    known = layout.weight(children.totals.T)
    takers = np.flatnonzero(known > 0)
    first_taker = np.searchsorted(takers, offsets(children.counts))
    blends, n_takers = branch == BLEND, xp.take(arrays.put(np.diff(first_taker)), owner)
    count = xp.where(blends, n_takers, xp.astype(branch != STOP, xp.int64))
    source = xp.repeat(arrays.arange(owner.shape[0]), count)
    shift = xp.take(arrays.put(first_taker), owner) - (xp.cumulative_sum(count) - count)
    child, targets = xp.take(child, source), select(arrays, targets, source)

    shared = xp.nonzero(xp.take(blends, source))[0]
    taker = xp.take(arrays.put(takers), shared + xp.take(shift, xp.take(source, shared)))
    ends = (xp.take(arrays.put(end), taker) for end in cumulative_shares(known, children.counts))
    weight = xp.reshape(targets.amounts, (-1,))
    arrays.assign_at(weight, shared, share_out(arrays, xp.take(weight, shared), *ends))
    arrays.assign_at(child, shared, taker)
    kept = xp.nonzero(weight > 0)[0]
    targets = select(arrays, Targets(layout, targets.labels, weight[:, None]), kept)
    return xp.take(source, kept), xp.take(child, kept), targets
