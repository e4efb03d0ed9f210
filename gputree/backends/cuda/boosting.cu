// Boosting's passes over rows: the float64 operations of generic/boosting.py, in the same order.
#include "block.cuh"
#include "gains.cuh"
#include "tiles.cuh"

constexpr int kThreads = 256;
enum class Loss { kSquaredError, kQuantile, kLogistic, kSoftmax };

// For x <= 0, from basic arithmetic, as libraries differ in the last bit.
__device__ inline double portable_exp(double x) {
  constexpr double kLog2E = 1.4426950408889634, kLowestPower = -700.0;
  constexpr double kLn2High = 0.6931471803691238, kLn2Low = 1.9082149292705877e-10;
  constexpr int kDegree = 13;
  constexpr double kFactorials[kDegree + 1] = {
      1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600, 6227020800.0};
  x = fmax(x, kLowestPower);
  const double twos = rint(x * kLog2E);
  const double rest = (x - twos * kLn2High) - twos * kLn2Low;
  double series = 0.0;
#pragma unroll
  for (int power = kDegree; power >= 0; --power) series = series * rest + 1.0 / kFactorials[power];
  return series * __longlong_as_double((__double2ll_rn(twos) + 1023) << 52);
}

// `scores` is (n_scores, n_rows). A lone score has a score of 0 beside it.
extern "C" __global__ void __launch_bounds__(kThreads)
    log_sum_exp(const double* scores, int64 n_scores, int64 n_rows, double* out) {
  constexpr double kLn2 = 0.6931471805599453;
  for (int64 row = grid_thread(); row < n_rows; row += grid_threads()) {
    double top = n_scores == 1 ? 0.0 : scores[row];
    for (int64 k = 0; k < n_scores; ++k) top = fmax(top, scores[k * n_rows + row]);
    double total = n_scores == 1 ? portable_exp(0.0 - top) : 0.0;
    for (int64 k = 0; k < n_scores; ++k) total += portable_exp(scores[k * n_rows + row] - top);
    out[row] = top + portable_log2(total) * kLn2;
  }
}

// The first five arguments are a `GradientRule`. The target is in `labels` or else in `numbers`.
extern "C" __global__ void __launch_bounds__(kThreads)
    gradients(int64 loss_kind, int64 label, double quantile, double gradient_scale,
              double hessian_scale, const uint16* labels, const double* numbers,
              const double* weights, const double* scores, const double* log_sums, int64 n_rows,
              int64 n_amounts, int64* amounts) {
  const Loss loss = Loss(loss_kind);
  for (int64 row = grid_thread(); row < n_rows; row += grid_threads()) {
    const double score = scores[row];
    double pull, hessian = 1.0;
    if (loss == Loss::kSquaredError) {
      pull = numbers[row] - score;
    } else if (loss == Loss::kQuantile) {
      pull = numbers[row] > score ? quantile : numbers[row] < score ? quantile - 1.0 : 0.0;
    } else {
      double own, others;
      if (loss == Loss::kLogistic) {
        const double odds = portable_exp(-fabs(score));
        const double likelier = 1.0 / (1.0 + odds), other = odds * likelier;
        own = score > 0.0 ? likelier : other;
        others = score > 0.0 ? other : likelier;
      } else {
        own = portable_exp(score - log_sums[row]);
        others = 1.0 - own;
      }
      pull = labels[row] == label ? others : -own;
      hessian = own * others;
    }
    const double weight = weights ? weights[row] : 1.0;
    int64* out = amounts + row * n_amounts;
    out[0] = __double2ll_rn(pull * weight * gradient_scale);
    if (n_amounts == 2) out[1] = max(__double2ll_rn(hessian * weight * hessian_scale), 1ll);
  }
}

struct Addend {
  double value;
};

extern "C" __global__ void __launch_bounds__(kThreads)
    add_to_segments(const TiledSegment* segments, const Addend* addends, int64 n_segments,
                    int64 tile_rows, const int* rows, double* scores) {
  const Tile tile = block_tile(segments, n_segments, tile_rows);
  const double value = addends[tile.segment].value;
  for (int i = threadIdx.x; i < tile.length; i += kThreads) scores[rows[tile.start + i]] += value;
}
