// Scans and reductions over a block of kThreads threads. Every thread of the block must call them.
#include "integers.cuh"

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

__device__ inline int lane_index() { return threadIdx.x % kWarp; }
__device__ inline int warp_index() { return threadIdx.x / kWarp; }
__device__ inline unsigned earlier_lanes() { return (1u << lane_index()) - 1; }

// For loops in which all the threads of a one-dimensional grid share the items.
__device__ inline int64 grid_thread() { return int64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline int64 grid_threads() { return int64(gridDim.x) * blockDim.x; }

// The sum of `value` over this thread and all earlier ones.
template <int kThreads, typename T>
__device__ inline T block_running_sum(T value) {
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, value, step);
    if (lane_index() >= step) value += earlier;
  }
  if constexpr (kThreads > kWarp) {
    __shared__ T warp_sums[kThreads / kWarp];
    if (lane_index() == kWarp - 1) warp_sums[warp_index()] = value;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < kThreads / kWarp - 1; ++warp)
      if (warp < warp_index()) value += warp_sums[warp];
    __syncthreads();
  }
  return value;
}

// Every thread gets the result. `combine` must not depend on the order of its operands.
template <int kThreads, typename T, typename Combine>
__device__ inline T block_reduce(T value, Combine combine) {
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, step));
  if constexpr (kThreads > kWarp) {
    __shared__ T warp_results[kThreads / kWarp];
    if (lane_index() == 0) warp_results[warp_index()] = value;
    __syncthreads();
    value = warp_results[0];
#pragma unroll
    for (int warp = 1; warp < kThreads / kWarp; ++warp) value = combine(value, warp_results[warp]);
    __syncthreads();
  }
  return value;
}

template <int kThreads, typename T>
__device__ inline T block_sum(T value) {
  return block_reduce<kThreads>(value, [](T a, T b) { return a + b; });
}

template <int kThreads, typename T>
__device__ inline T block_min(T value) {
  return block_reduce<kThreads>(value, [](T a, T b) { return a < b ? a : b; });
}

template <int kThreads, typename T>
__device__ inline T block_max(T value) {
  return block_reduce<kThreads>(value, [](T a, T b) { return a > b ? a : b; });
}
