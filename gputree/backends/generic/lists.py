"""The list kernels in array-API code, and the oracle for the fused ones."""

import numpy as np

from gputree.backends.arrays import Array, Arrays
from gputree.backends.contract.lists import NOWHERE, Copies, Families, Lists, Offspring
from gputree.backends.contract.nodes import Cuts, Pairs, Routing, RunChunks, Search, Segments
from gputree.backends.contract.statistics import ScanRules
from gputree.backends.generic.copies import offspring, route, targets_of
from gputree.backends.generic.kernels import joined_on_host
from gputree.backends.generic.runs import CHUNK_CELLS, chunks, expand, runs_of_sorted
from gputree.backends.generic.scan import Scan, describe_runs


class GenericListKernels:
    """See `gputree.backends.contract.lists.ListKernels`."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.chunk_cells = CHUNK_CELLS if arrays.name == "cpu" else CHUNK_CELLS << 6

    def lists_at_once(self, n_lists: int) -> int:
        return 1

    def transpose(self, block: Array, out: Array) -> None:
        out[...] = block.T

    def sort(self, values: Array, labels: Array | None, lists: Lists) -> np.ndarray:
        arrays, xp, packing = self.arrays, self.arrays.xp, lists.packing
        n_distinct = np.zeros(values.shape[0], np.int64)
        for feature, start in enumerate(lists.list_start.tolist()):
            given = values[feature, :]
            keys = arrays.widen(given)
            # One NaN for all, since CuPy sorts a NaN whose sign bit is set first.
            rows = xp.argsort(xp.where(xp.isnan(keys), xp.nan, keys))
            ascending = xp.take(given, rows)
            wide = arrays.widen(ascending)
            missing = xp.isnan(wide)
            if lists.n_levels[feature]:
                code = xp.astype(xp.where(missing, 0.0, wide), xp.int64)
            else:
                first = xp.concat([arrays.full(1, True, xp.bool), wide[1:] != wide[:-1]]) & ~missing
                code = xp.cumulative_sum(xp.astype(first, xp.int64)) - 1
                distinct = ascending[first]
                n_distinct[feature] = distinct.shape[0]
                values[feature, : distinct.shape[0]] = distinct
            code = xp.where(missing, packing.missing_code, code)
            entries = code << packing.code_shift | rows << packing.row_shift
            if labels is not None:
                entries |= xp.astype(xp.take(labels, rows), xp.int64)
            lists.entries[start : start + lists.n_rows] = entries
        return n_distinct

    def deal(
        self, lists: Lists, features: np.ndarray, class_list: Array, places: Segments, out: Array
    ) -> None:
        arrays, xp, packing = self.arrays, self.arrays.xp, lists.packing
        n_leaves = len(places.length)
        for chunk in chunks(np.full(len(features), lists.n_rows), self.chunk_cells):
            start, first = places.start[chunk].ravel(), lists.list_start[features[chunk]]
            owner, position = expand(arrays, Segments(first, np.full(len(first), lists.n_rows)))
            entries = xp.take(lists.entries, position)
            leaf_label = xp.take(class_list, packing.row(entries))
            place = owner * n_leaves + (xp.maximum(leaf_label, 0) >> packing.row_shift)
            wanted = (leaf_label != NOWHERE) & xp.take(arrays.put(start != NOWHERE), place)
            length = np.tile(places.length, len(first)) * (start != NOWHERE)
            entries = (entries | packing.label(leaf_label))[wanted]
            self._group(entries, place[wanted], Segments(start, length), out)

    def runs(self, lists: Lists, segments: Segments, pairs: Pairs) -> RunChunks:
        arrays, xp, packing = self.arrays, self.arrays.xp, lists.packing
        start = lists.list_start[pairs.feature] + segments.start[pairs.node]
        length = segments.length[pairs.node]
        for chunk in chunks(length * lists.layout.n_stats, self.chunk_cells):
            pair, position = expand(arrays, Segments(start[chunk], length[chunk]))
            entries = xp.take(lists.entries, position)
            code, targets = packing.code(entries), targets_of(arrays, lists, entries)
            runs = runs_of_sorted(arrays, pair, code, packing.missing_code, targets)
            yield np.arange(chunk.start, chunk.stop), runs

    def score(
        self, lists: Lists, segments: Segments, search: Search, rules: ScanRules
    ) -> np.ndarray:
        return self._score_the_rest(np.full(search.shape, np.nan), lists, segments, search, rules)

    def describe(self, lists: Lists, segments: Segments, search: Search, rules: ScanRules) -> Cuts:
        runs = joined_on_host(self.arrays, self.runs(lists, segments, Pairs.of(search)))
        return describe_runs(runs, search, rules)

    def partition(
        self, lists: Lists, segments: Segments, routing: Routing, n_left: np.ndarray, probe: Array
    ) -> None:
        arrays, xp, packing = self.arrays, self.arrays.xp, lists.packing
        routed = route(arrays, lists, segments, routing)
        arrays.assign_at(probe, packing.row(routed.entries), xp.astype(routed.branch, xp.uint8))
        sides = (
            Segments(segments.start, n_left),
            Segments(segments.start + n_left, segments.length - n_left),
        )
        for chunk in self._list_chunks(lists, segments):
            first = lists.list_start[chunk]
            entries = xp.take(lists.entries, self._positions(first, segments))
            right = xp.take(probe, packing.row(entries)) == 1
            for side, chosen in zip(sides, (~right, right), strict=True):
                arrays.assign_at(lists.entries, self._positions(first, side), entries[chosen])

    def offspring(
        self, lists: Lists, segments: Segments, routing: Routing, families: Families
    ) -> Offspring:
        return offspring(self.arrays, lists, segments, routing, families)

    def distribute(
        self, lists: Lists, segments: Segments, copies: Copies, child_start: np.ndarray, out: Lists
    ) -> None:
        arrays, xp, packing = self.arrays, self.arrays.xp, lists.packing
        child_length = np.diff(child_start, append=out.n_rows)
        for chunk in self._list_chunks(lists, segments):
            entries = xp.take(lists.entries, self._positions(lists.list_start[chunk], segments))
            row = packing.row(entries)
            count = xp.astype(xp.take(copies.count, row), xp.int64)
            source = xp.repeat(arrays.arange(row.shape[0]), count)
            shift = xp.astype(xp.take(copies.first, row), xp.int64) + count
            number = arrays.arange(source.shape[0])
            copy = number + xp.take(shift - xp.cumulative_sum(count), source)
            entries = (
                xp.take(entries ^ row << packing.row_shift, source) | copy << packing.row_shift
            )
            place = number // out.n_rows * len(child_start) + xp.take(copies.child, copy)
            start = out.list_start[chunk, None] + child_start
            places = Segments(start.ravel(), np.tile(child_length, len(start)))
            self._group(entries, place, places, out.entries)

    def _score_the_rest(
        self, gains: np.ndarray, lists: Lists, segments: Segments, search: Search, rules: ScanRules
    ) -> np.ndarray:
        """Fill in the gains that are NaN."""
        rest = np.flatnonzero(np.isnan(gains))
        if len(rest):
            pairs = Pairs.of(search).take(rest)
            for chosen, runs in self.runs(lists, segments, pairs):
                scan = Scan(self.arrays, runs, pairs.take(chosen), search, rules)
                gains.flat[rest[chosen]] = self.arrays.get(scan.best_gains())
        return gains

    def _list_chunks(self, lists: Lists, segments: Segments) -> list[slice]:
        return list(chunks(np.full(len(lists.list_start), segments.length.sum()), self.chunk_cells))

    def _positions(self, list_start: np.ndarray, segments: Segments) -> Array:
        """Of the segments in one list after another."""
        within = expand(self.arrays, segments)[1]
        return self.arrays.xp.reshape(self.arrays.put(list_start)[:, None] + within, (-1,))

    def _group(self, entries: Array, place: Array, places: Segments, out: Array) -> None:
        """Entry i goes to segment `place[i]`, after the earlier ones."""
        xp = self.arrays.xp
        grouped = xp.take(entries, xp.argsort(place))
        self.arrays.assign_at(out, expand(self.arrays, places)[1], grouped)
