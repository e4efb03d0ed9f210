// Small kernels, some wrong on purpose, that show what the emulator does and catches.
typedef long long i64;
typedef unsigned long long u64;
typedef unsigned u32;

constexpr int kThreads = 256;
constexpr u32 kAllLanes = 0xffffffff;

template <typename T>
__device__ T block_sum(T value, bool synchronise) {
  __shared__ T partial[kThreads / 32], total;
  for (int step = 16; step; step /= 2) value += __shfl_down_sync(kAllLanes, value, step);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  if (synchronise) __syncthreads();
  if (threadIdx.x == 0) {
    total = 0;
    for (const T part : partial) total += part;
  }
  __syncthreads();
  return total;
}

#define SUM_KERNEL(name, T)                                                                  \
  extern "C" __global__ void __launch_bounds__(kThreads)                                     \
      name(const T* __restrict__ values, i64 n, i64 synchronise, T* sums) {                  \
    const i64 i = (i64(blockIdx.y) * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;     \
    const T total = block_sum<T>(i < n ? __ldg(values + i) : 0, synchronise);                \
    if (threadIdx.x == 0) sums[i / kThreads] = total;                                        \
  }
SUM_KERNEL(sum_int64, i64)
SUM_KERNEL(sum_float64, double)

extern "C" __global__ void histogram(const unsigned char* bins, i64 n, i64 atomic, u64* counts) {
  extern __shared__ u32 cells[];
  for (int bin = threadIdx.x; bin < 16; bin += blockDim.x) cells[bin] = 0;
  __syncthreads();
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    if (atomic) atomicAdd(&cells[bins[i]], 1u);
    else cells[bins[i]] += 1;
  }
  __syncthreads();
  if (threadIdx.x < 16) atomicAdd(&counts[threadIdx.x], u64(cells[threadIdx.x]));
}

extern "C" __global__ void warp_operations(const i64* values, i64* out) {
  const int lane = threadIdx.x;
  const i64 value = values[lane];
  int row = 0;
  const auto write = [&](i64 result) { out[32 * row++ + lane] = result; };
  write(__shfl_sync(kAllLanes, value, 5));
  write(__shfl_sync(kAllLanes, value, 1, 8));
  write(__shfl_up_sync(kAllLanes, value, 3));
  write(__shfl_down_sync(kAllLanes, value, 3, 16));
  write(__shfl_xor_sync(kAllLanes, value, 9));
  write(__ballot_sync(kAllLanes, value % 2));
  write(__match_any_sync(kAllLanes, value));
  write(__any_sync(kAllLanes, lane == 7) + 2 * __all_sync(kAllLanes, lane != 7));
  write(lane < 8 ? __shfl_sync(0xff, value, 2) : __shfl_sync(~0xffu, value, 20));
}

extern "C" __global__ void count_survivors(i64 survivors, i64* out) {
  if (threadIdx.x >= survivors) return;
  const int in_warp = __popc(__ballot_sync(kAllLanes, true));
  out[threadIdx.x] = 1000 * __syncthreads_count(threadIdx.x % 2 == 0) + in_warp;
}

extern "C" __global__ void take_tickets(u64* next, i64* tickets) {
  tickets[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(next, 1ull);
}

extern "C" __global__ void multiply_add(double a, double b, double c, double* out) {
  *out = a * b + c;
}

extern "C" __global__ void read_fresh_shared(i64 index, i64* out) {
  __shared__ i64 fixed[4];
  extern __shared__ i64 sized[];
  out[2 * blockIdx.x] = fixed[index];
  out[2 * blockIdx.x + 1] = sized[0];
  fixed[index] = sized[0] = 0;
}

extern "C" __global__ void load_vector(const unsigned char* bytes, i64 offset, u32* out) {
  const uint4 words = *reinterpret_cast<const uint4*>(bytes + offset);
  *out = words.x + words.y + words.z + words.w;
}

extern "C" __global__ void divergent_barrier() {
  if (threadIdx.x < 32) __syncthreads();
  else __syncthreads();
}

extern "C" __global__ void deadlock() {
  if (threadIdx.x < 16) __syncwarp();
  __syncthreads();
}
