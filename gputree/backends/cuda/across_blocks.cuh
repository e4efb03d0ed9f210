// Steps that the blocks of one launch take in turn, which spares a launch for each step.
//
// Every thread of a block must make each call. A `state` or `count` starts at 0. One thread speaks
// for its block: with a barrier and a fence, its atomic orders the writes of all the others.
#include "integers.cuh"

constexpr uint64 kNotBegun = 0, kBegun = 1, kDone = 2;

// The first block to get here does `step`. No block waits.
template <typename Step>
__device__ inline void begin_once(uint64* state, Step step) {
  if (!__syncthreads_or(threadIdx.x == 0 && atomicCAS(state, kNotBegun, kBegun) == kNotBegun))
    return;
  step();
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicExch(state, kDone);
  }
}

// After `begin_once`, so the block that is awaited is already running and waits for no other.
__device__ inline void await_done(uint64* state) {
  if (threadIdx.x == 0) {
    while (atomicOr(state, 0ull) != kDone) {
    }
    __threadfence();
  }
  __syncthreads();
}

// True in the last of `n_blocks` to get here, which then sees what the others wrote before.
__device__ inline bool arrives_last(uint64* count, uint64 n_blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicAdd(count, 1ull) == n_blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(last);
}
