// The criteria: the float64 operations of generic/gains.py, in the same order.
#include "targets.cuh"

constexpr double kNoCut = -1.0;
enum Criterion { kGini, kEntropy, kGainRatio, kSquaredError, kGradient };

// `ScanRules`, as `packed_rules` in launch.py lays them out.
struct Rules {
  int64 criterion, min_rows, min_weight;
  int64 bounded;  // whether `Bounds` and the features' directions apply
  double l1, l2, smoothing;
};

struct Bounds {
  double low, high;
};

// From basic arithmetic, as libraries differ in the last bit. `x` is positive.
__device__ inline double portable_log2(double x) {
  constexpr double kSqrtHalf = 0.7071067811865476, kLn2 = 0.6931471805599453;
  int exponent;
  double mantissa = frexp(x, &exponent);
  const double small = mantissa < kSqrtHalf;
  mantissa = mantissa + mantissa * small;
  const double ratio = (mantissa - 1.0) / (mantissa + 1.0);
  const double square = ratio * ratio;
  double series = 2.0 / (kLn2 * 19);
#pragma unroll
  for (int power = 8; power >= 0; --power)
    series = series * square + 2.0 / (kLn2 * (2 * power + 1));
  return (exponent - small) + ratio * series;
}

__device__ inline double x_log2_x(double whole) { return whole * portable_log2(fmax(whole, 1.0)); }

// A node or one side of a cut. It takes its statistics one at a time, so any number of classes fit.
struct Side {
  int64 rows = 0, whole_weight = 0;
  double class_terms = 0.0;  // the sum of squares for Gini, and otherwise of x_log2_x
  double value = 0.0;        // the sum of the target, or the weight of the last class

  __device__ double weight() const { return double(max(whole_weight, 1ll)); }
};

struct Judge {
  const Rules& rules;  // left in memory, as registers are scarce
  Layout layout;
  Bounds bounds;

  // Call in ascending order of `stat`. A class of which the parent has nothing can be left out.
  __device__ void add(Side& side, int stat, int64 amount) const {
    if (layout.is_rows(stat)) side.rows += amount;
    if (layout.is_weight(stat)) side.whole_weight += amount;
    const double sum = double(amount);
    if (stat == max(layout.n_classes - 1, 0)) side.value = sum;
    if (stat >= layout.n_classes) return;
    if (rules.criterion == kGini) side.class_terms += sum * sum;
    else side.class_terms += x_log2_x(sum);
  }

  // The part of a gain that depends on the parent alone.
  __device__ double baseline(const int64* totals) const {
    Side parent;
#pragma unroll 1
    for (int stat = 0; stat < layout.n_stats(); ++stat)
      if (totals[stat]) add(parent, stat, totals[stat]);
    switch (rules.criterion) {
      case kGini: return parent.class_terms / parent.weight();
      case kSquaredError: return parent.weight();
      case kGradient: return loss_drop(parent);
      default: return information(parent);
    }
  }

  // The gain of a cut, or kNoCut. `monotone` is the feature's direction: 1, -1 or 0.
  __device__ double gain(const Side& left, const Side& right, double baseline, int monotone) const {
    if (!large_enough(left) || !large_enough(right)) return kNoCut;
    if (rules.bounded && (output(right) - output(left)) * monotone < 0.0) return kNoCut;
    return fmax(raw_gain(left, right, baseline), 0.0);
  }

 private:
  __device__ bool large_enough(const Side& side) const {
    return side.rows >= rules.min_rows && side.whole_weight >= rules.min_weight;
  }

  __device__ double raw_gain(const Side& left, const Side& right, double baseline) const {
    const double left_weight = left.weight(), right_weight = right.weight();
    if (rules.criterion == kGini) {
      const double weighted = left.class_terms * right_weight + right.class_terms * left_weight;
      return weighted / (left_weight * right_weight) - baseline;
    }
    if (rules.criterion == kSquaredError) {
      const double gap = left.value * right_weight - right.value * left_weight;
      return gap * gap / (left_weight * right_weight * baseline);
    }
    if (rules.criterion == kGradient) return (loss_drop(left) + loss_drop(right)) - baseline;
    const double gain = baseline - (information(left) + information(right));
    if (rules.criterion == kEntropy) return gain;
    const double parts = x_log2_x(left_weight) + x_log2_x(right_weight);
    return gain / fmax(x_log2_x(left_weight + right_weight) - parts, 1.0);
  }

  __device__ double information(const Side& side) const {
    return x_log2_x(side.weight()) - side.class_terms;
  }

  __device__ double shrunk_sum(const Side& side) const {
    return copysign(fmax(fabs(side.value) - rules.l1, 0.0), side.value);
  }

  // What a leaf would say under bounds: the mean, the last class's share or the Newton step.
  __device__ double output(const Side& side) const {
    if (rules.criterion != kGradient) return side.value / side.weight();
    const double step = shrunk_sum(side) / (side.weight() + rules.l2);
    return fmin(fmax(step, bounds.low), bounds.high);
  }

  // Twice the loss that the Newton step removes.
  __device__ double loss_drop(const Side& side) const {
    const double curvature = side.weight() + rules.l2;
    if (!rules.bounded) {
      const double shrunk = shrunk_sum(side);
      return shrunk * shrunk / curvature;
    }
    const double step = output(side);
    const double pull = side.value * step - rules.l1 * fabs(step);
    return 2.0 * pull - curvature * step * step;
  }
};
