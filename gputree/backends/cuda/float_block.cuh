// The user's float32 or float64 cells, read where they lie.
#include "integers.cuh"
#include "widen.cuh"

struct FloatBlock {
  const void* cells;
  int64 row_stride, column_stride;  // in cells
  bool is_double;

  __device__ double at(int64 row, int64 column) const {
    const int64 index = row * row_stride + column * column_stride;
    return is_double ? static_cast<const double*>(cells)[index]
                     : widen(static_cast<const float*>(cells)[index]);
  }
};

// The parameters that `block_arguments` in launch.py fills, and the `FloatBlock` that they make.
#define BLOCK_PARAMETERS \
  const void *cells, int64 row_stride, int64 column_stride, int64 is_double, int64 n_rows
#define BLOCK (FloatBlock{cells, row_stride, column_stride, is_double != 0})
