// Moving the entries of sorted lists to their nodes, in order. Each move counts by tile, has the
// host take a prefix sum of the counts, and then writes.
#include "atomics.cuh"
#include "bins.cuh"
#include "lists.cuh"

struct ListTest {
  int64 list_start, low, missing_branch, first_level, end_level;
};

struct Level {
  int64 code, branch;
};

__device__ inline int64 branch_of(const ListTest& test, const Level* levels, int64 code) {
  if (test.low != kAbsent) return code > test.low;
  int64 low = test.first_level, high = test.end_level;
  while (high - low > 1) {
    const int64 middle = (low + high) / 2;
    if (levels[middle].code <= code) low = middle;
    else high = middle;
  }
  return levels[low].branch;
}

#define TILE_PARAMETERS const TiledSegment *nodes, int64 n_nodes, int64 tile_rows

WARP_KERNEL mark_rows(LIST_PARAMETERS, TILE_PARAMETERS, const ListTest* tests, const Level* levels,
                      uint8* probe) {
  const Lists lists = LISTS;
  const Tile tile = block_tile(nodes, n_nodes, tile_rows);
  const ListTest test = tests[tile.segment];
  for (int i = lane_index(); i < tile.length; i += kWarp) {
    const int64 entry = entries[test.list_start + tile.start + i];
    probe[lists.row(entry)] =
        lists.is_missing(entry) ? test.missing_branch : branch_of(test, levels, lists.code(entry));
  }
}

// `spare` has `spare_length` entries for each list, and a node's are at its `spare_start`.
#define SPARE_PARAMETERS \
  const int64 *list_start, int64 n_lists, const int64 *spare_start, int64 spare_length, int64 *spare

// Copies the tiles aside with the bits of right entries flipped, which makes those negative, and
// counts them. `counts` is (lists, tiles), after one zero.
WARP_KERNEL set_aside(LIST_PARAMETERS, TILE_PARAMETERS, SPARE_PARAMETERS, const uint8* probe,
                      int64* counts) {
  const Lists lists = LISTS;
  const Tile tile = block_tile(nodes, n_nodes, tile_rows);
  const int64 offset = spare_start[tile.segment] + tile.start - nodes[tile.segment].start;
  for (int64 list = blockIdx.y; list < n_lists; list += gridDim.y) {
    const int64* __restrict__ from = entries + list_start[list] + tile.start;
    int64* __restrict__ to = spare + list * spare_length + offset;
    int n_right = 0;
#pragma unroll 8
    for (int i = lane_index(); i < tile.length; i += kWarp) {
      const int64 entry = __ldg(from + i);
      const int right = __ldg(probe + lists.row(entry));
      to[i] = right ? ~entry : entry;
      n_right += right;
    }
    n_right = block_sum<kWarp>(n_right);
    if (lane_index() == 0) counts[1 + list * gridDim.x + blockIdx.x] = n_right;
  }
}

WARP_KERNEL put_back(LIST_PARAMETERS, TILE_PARAMETERS, SPARE_PARAMETERS, const int64* n_left,
                     const int64* counts_before) {
  const Tile tile = block_tile(nodes, n_nodes, tile_rows);
  const TiledSegment node = nodes[tile.segment];
  for (int64 list = blockIdx.y; list < n_lists; list += gridDim.y) {
    const int64* before = counts_before + list * gridDim.x;
    const int64 earlier_rights = before[blockIdx.x] - before[node.first_tile];
    const int64* from =
        spare + list * spare_length + spare_start[tile.segment] + (tile.start - node.start);
    int64* left = entries + list_start[list] + tile.start - earlier_rights;
    int64* right = entries + list_start[list] + node.start + n_left[tile.segment] + earlier_rights;
    int n_right = 0;
    int64 next = lane_index() < tile.length ? from[lane_index()] : 0;
    for (int i = lane_index(); i - lane_index() < tile.length; i += kWarp) {
      const int64 entry = next;
      next = i + kWarp < tile.length ? from[i + kWarp] : 0;
      const unsigned rights = __ballot_sync(kAllLanes, entry < 0);
      const int place = n_right + __popc(rights & earlier_lanes());
      if (entry < 0) right[place] = ~entry;
      else if (i < tile.length) left[i - place] = entry;
      n_right += __popc(rights);
    }
  }
}

// `start` is (lists, leaves), and negative where a leaf does not want the list. Without `ends`,
// this fills `counts` (lists, leaves, tiles). With their inclusive prefix sum as `ends`, it writes
// the entries, and counts down again.
WARP_KERNEL deal_tiles(LIST_PARAMETERS, const int64* list_start, const int64* start, int64 n_lists,
                       int64 n_leaves, int64 n_rows, int64 tile_rows, const int64* class_list,
                       int* counts, const int64* ends, int64* out) {
  const Lists lists = LISTS;
  const int64 first = blockIdx.x * tile_rows, stop = min(first + tile_rows, n_rows);
  for (int64 list = blockIdx.y; list < n_lists; list += gridDim.y) {
    for (int64 i = first + lane_index(); i - lane_index() < stop; i += kWarp) {
      const int64 entry = entries[list_start[list] + min(i, stop - 1)];
      const int64 leaf_label = i < stop ? class_list[lists.row(entry)] : -1;
      const int64 place = list * n_leaves + (leaf_label >> row_shift);
      const bool wanted = leaf_label >= 0 && start[place] >= 0;
      const unsigned same = __match_any_sync(kAllLanes, wanted ? int(leaf_label >> row_shift) : -1);
      const int ahead = __popc(same & earlier_lanes());
      const int64 first_cell = place * gridDim.x, cell = first_cell + blockIdx.x;
      const int change = ends ? -__popc(same) : __popc(same);
      int remaining = wanted && !ahead ? atomicAdd(counts + cell, change) : 0;
      if (!ends) continue;
      remaining = __shfl_sync(kAllLanes, remaining, __ffs(same) - 1);
      if (!wanted) continue;
      const int64 through_tile = ends[cell] - (first_cell ? ends[first_cell - 1] : 0);
      out[start[place] + through_tile - remaining + ahead] = entry | lists.label(leaf_label);
    }
  }
}
