// Atomic operations on 64-bit numbers.
#include "integers.cuh"

// Returns the old value. CUDA adds only unsigned 64-bit integers, which gives the same bits.
__device__ inline int64 global_add(int64* sum, int64 amount) {
  return atomicAdd(reinterpret_cast<uint64*>(sum), uint64(amount));
}

// Shared memory adds 32 bits natively, but 64 only in a compare-and-swap loop.
// The sum is right once every thread has added both halves.
__device__ inline void shared_add(unsigned* low, unsigned* high, int64 amount) {
  const unsigned low_part = unsigned(amount);
  const unsigned carry = atomicAdd(low, low_part) > ~low_part;
  const unsigned high_part = unsigned(amount >> 32) + carry;
  if (high_part) atomicAdd(high, high_part);
}

__device__ inline void shared_add(int64* sum, int64 amount) {
  unsigned* halves = reinterpret_cast<unsigned*>(sum);
  shared_add(halves, halves + 1, amount);
}

// An integer that sorts as `x` does, for atomicMin and atomicMax. See `from_ordered` in launch.py.
__device__ inline int64 ordered(double x) {
  const int64 bits = __double_as_longlong(x);
  return bits < 0 ? bits ^ 0x7fffffffffffffff : bits;
}
