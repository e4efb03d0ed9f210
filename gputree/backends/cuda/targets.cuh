// What each row adds to the statistics. See `Layout` and `Targets` in statistics.py.
#include "integers.cuh"

struct Layout {
  int n_classes;  // 0 for a numeric target
  bool weighted;

  __device__ int n_stats() const { return (n_classes ? n_classes : 2) + weighted; }
  __device__ int n_amounts() const { return (n_classes == 0) + weighted; }
  __device__ bool is_weight(int stat) const { return n_classes ? stat < n_classes : stat == 1; }
  __device__ bool is_rows(int stat) const { return n_amounts() == 0 || stat == n_stats() - 1; }
};

struct RowTarget {
  int label;
  int64 amount[2];

  // Calls `add(stat, amount)` for each statistic that the row adds to.
  template <typename Add>
  __device__ void for_each_term(const Layout& layout, Add add) const {
    if (layout.n_amounts() > 0) add(label, amount[0]);
    if (layout.n_amounts() > 1) add(1, amount[1]);
    add(layout.n_amounts() ? layout.n_stats() - 1 : label, 1);
  }

  __device__ int64 statistic(const Layout& layout, int stat) const {
    if (layout.n_amounts() == 0) return stat == label;
    if (stat == layout.n_stats() - 1) return 1;
    if (layout.n_classes) return stat == label ? amount[0] : 0;
    return stat == 0 ? amount[0] : amount[1];
  }
};

struct Targets {
  Layout layout;
  const uint16* labels;  // null for a numeric target
  const int64* amounts;

  // Those of the tree whose amounts begin here.
  __device__ Targets of_tree(int64 first_amount) const {
    return {layout, labels, amounts + first_amount};
  }

  __device__ RowTarget of(int64 row) const {
    const int n_amounts = layout.n_amounts();
    const int64* own = amounts + row * n_amounts;
    return {layout.n_classes ? labels[row] : 0,
            {n_amounts > 0 ? own[0] : 0, n_amounts > 1 ? own[1] : 0}};
  }
};

// The parameters that `target_arguments` in launch.py fills, and the `Targets` that they make.
#define TARGET_PARAMETERS \
  const uint16 *labels, const int64 *amounts, int64 n_classes, int64 weighted
#define TARGETS (Targets{{int(n_classes), weighted != 0}, labels, amounts})
