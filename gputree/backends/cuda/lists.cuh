// Attribute lists (see lists.py in the backends). In the kernels that read them by tiles, a block
// is one warp, so it walks its tile in order with no barrier.
#include "block.cuh"
#include "targets.cuh"
#include "tiles.cuh"

struct Lists {
  int64* entries;
  const int64* amounts;
  int row_shift, code_shift;
  Layout layout;

  __device__ int64 code(int64 entry) const { return entry >> code_shift; }
  __device__ int64 missing_code() const { return (1ull << (63 - code_shift)) - 1; }
  __device__ bool is_missing(int64 entry) const { return code(entry) == missing_code(); }
  __device__ int64 row(int64 entry) const {
    return (entry & ((1ll << code_shift) - 1)) >> row_shift;
  }
  __device__ int label(int64 entry) const { return int(entry & ((1 << row_shift) - 1)); }

  __device__ RowTarget target(int64 entry) const {
    const int n_amounts = layout.n_amounts();
    const int64* own = amounts + row(entry) * n_amounts;
    return {label(entry), {n_amounts > 0 ? own[0] : 0, n_amounts > 1 ? own[1] : 0}};
  }

  // One statistic of the targets of this lane and the earlier ones, where they count.
  __device__ int64 running_sum(const RowTarget& target, bool counts, int stat) const {
    const int64 amount = counts ? target.statistic(layout, stat) : 0;
    if (!layout.is_rows(stat)) return block_running_sum<kWarp>(amount);
    return __popc(__ballot_sync(kAllLanes, amount != 0) & earlier_lanes()) + amount;
  }
};

// The parameters that `list_arguments` in list_launch.py fills, and the `Lists` that they make.
#define LIST_PARAMETERS                                                                       \
  int64 *entries, const int64 *amounts, int64 row_shift, int64 code_shift, int64 n_classes, \
      int64 weighted
#define LISTS \
  (Lists{entries, amounts, int(row_shift), int(code_shift), {int(n_classes), weighted != 0}})

// Outside these cards, the assembler spills unless it is told that it may take 128 registers.
#if 750 <= __CUDA_ARCH__ && __CUDA_ARCH__ <= 900
#define WARP_KERNEL extern "C" __global__ void __launch_bounds__(kWarp)
#else
#define WARP_KERNEL extern "C" __global__ void __launch_bounds__(kWarp, 16)
#endif
