// The runs of one (node, feature) pair, one per thread, in order of code.
//
// `code` is this thread's, or kAbsent. Only the last thread can have kMissingBin.
// `cells(stat)` gives one statistic of every thread's run, and holds until the next call.
// All the threads of the block must call `load` and `cells` together.
#include "atomics.cuh"
#include "bins.cuh"
#include "block.cuh"
#include "targets.cuh"

struct NodeData {
  const int64* histograms;  // (features, statistics, kBins), or null if the node has no slot
  const int* rows;
  int n_rows;
  const uint8* by_row;
  int64 row_bytes;
  Targets targets;

  __device__ int code(int64 row, int feature) const { return by_row[row * row_bytes + feature]; }
};

// A thread per bin. Without a histogram, each statistic is summed from the rows when it is needed.
struct BinRuns {
  static constexpr int kThreads = kBins;
  const NodeData node;
  int feature, code;

  __device__ explicit BinRuns(const NodeData& node) : node(node) {}

  __device__ void load(int new_feature) {
    feature = new_feature;
    code = (node.histograms ? in_histogram() : in_rows()) ? int(threadIdx.x) : kAbsent;
  }

  __device__ const int64* cells(int stat) const {
    const Layout layout = node.targets.layout;
    if (node.histograms) return node.histograms + (int64(feature) * layout.n_stats() + stat) * kBins;
    int64* sums = cleared_sums();
    for (int64 i = threadIdx.x; i < node.n_rows; i += kThreads) {
      const int row = node.rows[i];
      const int64 amount = node.targets.of(row).statistic(layout, stat);
      if (amount) shared_add(sums + node.code(row, feature), amount);
    }
    __syncthreads();
    return sums;
  }

 private:
  __device__ static int64* cleared_sums() {
    __shared__ int64 sums[kThreads];
    __syncthreads();
    sums[threadIdx.x] = 0;
    __syncthreads();
    return sums;
  }

  __device__ bool in_histogram() const {
    const int n_stats = node.targets.layout.n_stats();
    const int64* own = node.histograms + int64(feature) * n_stats * kBins + threadIdx.x;
    int64 rows = 0;
    for (int stat = node.targets.layout.n_amounts() ? n_stats - 1 : 0; stat < n_stats; ++stat)
      rows += own[stat * kBins];
    return rows != 0;
  }

  __device__ bool in_rows() const {
    int64* counts = cleared_sums();
    for (int64 i = threadIdx.x; i < node.n_rows; i += kThreads)
      atomicAdd(reinterpret_cast<unsigned*>(counts + node.code(node.rows[i], feature)), 1u);
    __syncthreads();
    return counts[threadIdx.x] != 0;
  }
};

// One warp for a node of at most kWarp rows. Each lane also keeps one of the rows in registers.
struct FewRuns {
  static constexpr int kThreads = kWarp;
  const NodeData node;
  const bool has_row;
  const int row;
  const RowTarget target;
  int run_of_row, code;

  __device__ explicit FewRuns(const NodeData& node)
      : node(node),
        has_row(lane_index() < node.n_rows),
        row(has_row ? node.rows[lane_index()] : 0),
        target(has_row ? node.targets.of(row) : RowTarget{}) {}

  __device__ void load(int feature) {
    const int row_code = has_row ? node.code(row, feature) : 0;
    unsigned lower = 0, equal = __ballot_sync(kAllLanes, has_row);  // lanes, by their rows' codes
#pragma unroll
    for (int bit = kBins / 2; bit; bit /= 2) {
      const unsigned with_bit = __ballot_sync(kAllLanes, row_code & bit);
      if (row_code & bit) lower |= equal & ~with_bit;
      equal &= row_code & bit ? with_bit : ~with_bit;
    }
    run_of_row = row_code == kMissingBin ? kThreads - 1 : __popc(lower);

    __shared__ int codes[kThreads];
    codes[lane_index()] = kAbsent;
    __syncwarp();
    if (has_row && !(equal & earlier_lanes())) codes[run_of_row] = row_code;
    __syncwarp();
    code = codes[lane_index()];
  }

  __device__ const int64* cells(int stat) const {
    __shared__ int64 sums[kThreads];
    __syncwarp();
    sums[lane_index()] = 0;
    __syncwarp();
    const int64 amount = has_row ? target.statistic(node.targets.layout, stat) : 0;
    if (amount) shared_add(sums + run_of_row, amount);
    __syncwarp();
    return sums;
  }
};
