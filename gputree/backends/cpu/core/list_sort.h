// The passes before and after NumPy sorts the attribute lists.
//
// NumPy sorts integers several times faster than it finds the order of floats. So a value becomes a
// key that orders as it does, with a tag in place of its lowest bits: the row and its label.
#pragma once
#include "contract.h"
#include "threads.h"

// An integer that orders as the number does, and is the same for both zeros.
RULE int64 ordered_bits(double x) {
  const int64 bits = std::bit_cast<int64>(x + 0.0);
  return bits ^ (bits >> 63 & std::numeric_limits<int64>::max());
}

inline int64 tag_mask(const Lists& lists) {
  return (int64{1} << (std::bit_width(uint64(lists.n_rows)) + lists.packing.row_shift)) - 1;
}

// `values` is (features, rows).
inline void write_keys(Threads threads, Block values, In<uint16> labels, Lists lists) {
  const int64 mask = tag_mask(lists), n_rows = lists.n_rows, row_shift = lists.packing.row_shift;
  threads.over(values.n_rows, n_rows + 1, [=](int64 first, int64 end) {
    values.with_type([&]<typename T>(T) {
      for (int64 feature = first; feature < end; ++feature) {
        const T* column = &values.at<T>(feature, 0);
        int64* __restrict keys = lists.of(feature, {0, n_rows}).data();
        for (int64 row = 0; row < n_rows; ++row) {
          const double x = column[row];
          const int64 key = x == x ? ordered_bits(x) : std::numeric_limits<int64>::max();
          keys[row] = (key & ~mask) | row << row_shift | (labels ? labels[row] : 0);
        }
      }
    });
  });
}

// Values that differ only in the bits under the tag are still in the order of their rows.
template <typename T>
void finish_sorting(std::span<int64> keys, int64 mask, T* ascending) {
  std::vector<std::pair<T, int64>> tied;
  for (size_t i = 1; i < keys.size(); ++i) {
    if (!(ascending[i] < ascending[i - 1])) continue;
    const size_t first = std::ranges::lower_bound(keys.first(i), keys[i] & ~mask) - keys.begin();
    const size_t end =
        std::upper_bound(keys.begin() + i, keys.end(), keys[i] | mask) - keys.begin();
    tied.clear();
    for (size_t j = first; j < end; ++j) tied.emplace_back(ascending[j], keys[j]);
    std::ranges::sort(tied);
    for (size_t j = first; j < end; ++j) std::tie(ascending[j], keys[j]) = tied[j - first];
    i = end;
  }
}

// Turns sorted keys into entries, and each row of `values` into its distinct numbers; counts those.
inline std::vector<int64> rank_keys(Threads threads, Block values, Lists lists) {
  const int64 mask = tag_mask(lists), n_rows = lists.n_rows;
  const Packing packing = lists.packing;
  std::vector<int64> n_distinct(values.n_rows);
  threads.over(values.n_rows, 4 * n_rows + 1, [&, mask, n_rows, packing](int64 first, int64 end) {
    values.with_type([&]<typename T>(T) {
      struct Space {
        std::vector<T> ascending;
      };
      T* __restrict ascending = Scratch::reserve(Scratch::of<Space>().ascending, n_rows);
      for (int64 feature = first; feature < end; ++feature) {
        T* column = &values.at<T>(feature, 0);
        const std::span<int64> keys = lists.of(feature, {0, n_rows});
        for (int64 i = 0; i < n_rows; ++i)
          ascending[i] = column[(keys[i] & mask) >> packing.row_shift];
        finish_sorting(keys, mask, ascending);
        const bool categorical = lists.n_levels[feature];
        int64 rank = -1;
        for (int64 i = 0; i < n_rows; ++i) {
          const T x = ascending[i];
          const bool is_number = x == x && !categorical;
          if (is_number) rank += !i || x != ascending[i - 1], column[rank] = x;
          const int64 code = is_number ? rank : x == x ? int64(x) : packing.missing_code();
          keys[i] = code << packing.code_shift | (keys[i] & mask);
        }
        n_distinct[feature] = rank + 1;
      }
    });
  });
  return n_distinct;
}
