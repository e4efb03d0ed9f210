// Judging a cut from integer statistics, by the criteria that all compiled kernels share.
#include "primitives.cuh"
#include "targets.cuh"
// After the primitives.
#include "../rules/gains.h"

// A node or one side of a cut. It takes its statistics one at a time, so any number of classes fit.
struct Side {
  int64 rows = 0, whole_weight = 0;
  double class_terms = 0.0, value = 0.0;

  __device__ Sums<double> sums() const {
    return {double(max(whole_weight, 1ll)), class_terms, value};
  }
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
    if (stat < layout.n_classes) side.class_terms = gains().with_class(side.class_terms, sum);
  }

  // The part of a gain that depends on the parent alone.
  __device__ double baseline(const int64* totals) const {
    Side parent;
#pragma unroll 1
    for (int stat = 0; stat < layout.n_stats(); ++stat)
      if (totals[stat]) add(parent, stat, totals[stat]);
    return gains().baseline(parent.sums());
  }

  // The gain of a cut, or kNoCut. `monotone` is the feature's direction: 1, -1 or 0.
  __device__ double gain(const Side& left, const Side& right, double baseline, int monotone) const {
    if (!large_enough(left) || !large_enough(right)) return kNoCut;
    if (rules.bounded && (output(right) - output(left)) * monotone < 0.0) return kNoCut;
    return fmax(gains().gain(left.sums(), right.sums(), baseline), 0.0);
  }

 private:
  // As far as the `support` in kernels.py goes.
  __device__ Gains<double, kGradient> gains() const { return {rules, bounds}; }
  __device__ double output(const Side& side) const { return gains().output(side.sums()); }

  __device__ bool large_enough(const Side& side) const {
    return side.rows >= rules.min_rows && side.whole_weight >= rules.min_weight;
  }
};
