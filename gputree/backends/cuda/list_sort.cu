// The two ends of a sort: floats become integers that order as they do, for the library's radix
// sort, and sorted ones become entries. Only bits are compared, so subnormals stay distinct.
#include "lists.cuh"

template <typename Key>
struct FloatKey {
  static constexpr Key kMissing = ~uint64(0) >> (65 - 8 * sizeof(Key));  // all bits but the sign
  static constexpr Key kInfinity = sizeof(Key) == 4 ? 0x7f800000ll : 0x7ffll << 52;

  // Both zeros have the key 0.
  __device__ static Key of(Key bits) {
    const Key size = bits & kMissing;
    return size > kInfinity ? kMissing : bits < 0 ? -size : size;
  }
  __device__ static Key bits(Key key) { return key < 0 ? -key | ~kMissing : key; }
};

template <typename Float, typename Key>
__device__ inline void write_keys(const Float* values, int64 n_rows, Key* keys) {
  for (int64 row = grid_thread(); row < n_rows; row += grid_threads())
    keys[row] = FloatKey<Key>::of(reinterpret_cast<const Key*>(values)[row]);
}

// `changes[i]` counts the changes of value up to position i + 1. `labels` may be null.
template <typename Float, typename Key>
__device__ inline void write_entries(const Lists& lists, const Key* keys, const int64* rows,
                                     const uint16* labels, const int64* changes, bool categorical,
                                     int64 n_rows, Float* distinct, int64* n_distinct) {
  using Keys = FloatKey<Key>;
  for (int64 i = grid_thread(); i < n_rows; i += grid_threads()) {
    const Key key = keys[i], next = i + 1 < n_rows ? keys[i + 1] : Keys::kMissing;
    int64 code = lists.missing_code();
    if (key != Keys::kMissing && categorical) {
      code = sizeof(Key) == 4 ? int64(__int_as_float(int(key))) : int64(__longlong_as_double(key));
    } else if (key != Keys::kMissing) {
      code = i ? changes[i - 1] : 0;
      if (key != next) reinterpret_cast<Key*>(distinct)[code] = Keys::bits(key);
      if (next == Keys::kMissing) *n_distinct = code + 1;
    }
    const int64 label = labels ? labels[rows[i]] : 0;
    lists.entries[i] = code << lists.code_shift | rows[i] << lists.row_shift | label;
  }
}

#define SORT_KERNELS(Float, Key)                                                                  \
  extern "C" __global__ void Float##_keys(const Float* values, int64 n_rows, Key* keys) {         \
    write_keys(values, n_rows, keys);                                                             \
  }                                                                                               \
  extern "C" __global__ void Float##_entries(                                                     \
      LIST_PARAMETERS, const Key* keys, const int64* rows, const uint16* labels,                  \
      const int64* changes, int64 n_levels, int64 n_rows, Float* distinct, int64* n_distinct) {   \
    write_entries(LISTS, keys, rows, labels, changes, n_levels, n_rows, distinct, n_distinct);    \
  }

SORT_KERNELS(float, int)
SORT_KERNELS(double, int64)
