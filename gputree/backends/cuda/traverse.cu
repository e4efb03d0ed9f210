// Sending rows down trees, a thread per row. See `PackedTrees` in packed.py.
#include "block.cuh"
#include "float_block.cuh"

struct __align__(16) Links {
  int left, right, missing, feature;
};

struct Trees {
  const Links* links;
  const double* threshold;
  const int64* level_start;
  const int* level_code;
  const int* level_link;

  // The node where a row stops when it starts from `node`.
  __device__ int descend(const FloatBlock& block, int64 row, int node) const {
    while (node >= 0) {
      const Links next = links[node];
      const double limit = threshold[node], value = block.at(row, next.feature);
      if (isnan(value)) node = next.missing;
      else if (isnan(limit)) node = link_of_level(node, __double2ll_rz(value), next.left);
      else node = value > limit ? next.right : next.left;
    }
    return ~node;
  }

  __device__ int link_of_level(int node, int64 code, int unlisted) const {
    int64 low = level_start[node], high = level_start[node + 1];
    while (low < high) {
      const int64 middle = (low + high) / 2;
      if (level_code[middle] == code) return level_link[middle];
      if (level_code[middle] < code) low = middle + 1;
      else high = middle;
    }
    return unlisted;
  }
};

#define TREE_PARAMETERS                                                                   \
  int64 n_trees, const int *roots, const Links *links, const double *threshold,           \
      const int64 *level_start, const int *level_code, const int *level_link
#define TREES (Trees{links, threshold, level_start, level_code, level_link})

// `stops` is (rows, trees).
extern "C" __global__ void apply(BLOCK_PARAMETERS, TREE_PARAMETERS, int* stops) {
  for (int64 row = grid_thread(); row < n_rows; row += grid_threads())
    for (int64 tree = 0; tree < n_trees; ++tree)
      stops[row * n_trees + tree] = TREES.descend(BLOCK, row, roots[tree]);
}

// `values` is (nodes, width). Each tree adds to the `width` outputs after those of the tree before.
extern "C" __global__ void add_values(BLOCK_PARAMETERS, TREE_PARAMETERS, const double* values,
                                      int64 width, double* scores, int64 score_row_stride,
                                      int64 output_stride, int64 n_outputs) {
  for (int64 row = grid_thread(); row < n_rows; row += grid_threads()) {
    double* own = scores + row * score_row_stride;
    int64 output = 0;
    for (int64 tree = 0; tree < n_trees; ++tree) {
      const double* value = values + TREES.descend(BLOCK, row, roots[tree]) * width;
      for (int64 i = 0; i < width; ++i) own[output++ * output_stride] += value[i];
      if (output == n_outputs) output = 0;
    }
  }
}
