// One random cut for each feature of a node. The twin of generic/drawn.py.
#pragma once
#include "contract.h"
#include "sampling.h"

class DrawnCut {
 public:
  DrawnCut(const ScanRules& rules, uint64 node_key, int64 feature)
      : values_(rules.code_values.row(feature)), key_(derive(mix(node_key), feature)) {}

  // The last code that goes left, given the node's lowest and highest. It is below the highest,
  // unless that is the only one.
  int64 last_left(int64 lowest, int64 highest) const {
    const double threshold =
        values_[lowest] + unit_interval(key_) * (values_[highest] - values_[lowest]);
    for (int64 n_codes = highest - lowest; n_codes > 1; n_codes -= n_codes / 2)
      lowest += values_[lowest + n_codes / 2] <= threshold ? n_codes / 2 : 0;
    return lowest;
  }

  bool missing_goes_left(int64 lowest, int64 highest) const { return key_ & (lowest < highest); }
  bool level_goes_left(int64 position) const { return unit_interval(derive(key_, position)) < 0.5; }

 private:
  static double unit_interval(uint64 key) { return double(int64(key >> 11)) * 0x1p-53; }

  const double* values_;
  uint64 key_;
};
