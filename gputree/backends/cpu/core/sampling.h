// Randomness as a hash of a key and a position.
#pragma once
#include "threads.h"

constexpr uint64 kGolden = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio

// SplitMix64's output function.
RULE uint64 mix(uint64 key) {
  key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
  key = (key ^ key >> 27) * 0x94D049BB133111EB;
  return key ^ key >> 31;
}

// A key of the stream that `key` starts.
RULE uint64 derive(uint64 key, uint64 index) { return mix(key + (index + 1) * kGolden); }

// The features that one node tries. The twin of the draw in growth/splitters/binary.py.
class FeatureDraw {
 public:
  // The first `count` drawn, ascending.
  std::span<const int32> first(std::span<const int32> features, uint64 path, int64 count) {
    constexpr int kFirstKey = 2, kFew = 12;  // the keys before the first are the children's
    const int64 n_features = std::ssize(features);
    low_bits_ = (uint64{1} << std::bit_width(features.size())) - 1;
    keys_.resize(n_features), drawn_.resize(n_features);
    for (int64 i = 0; i < n_features; ++i)
      keys_[i] = (derive(path, kFirstKey + i) & ~low_bits_) | i;
    if (count <= kFew) {  // an insertion sort without branches
      lowest_.assign(count, ~uint64{0});
      for (uint64 key : keys_)
        for (uint64& low : lowest_) {
          const uint64 higher = std::max(low, key);
          low ^= key ^ higher, key = higher;
        }
    } else {
      lowest_ = keys_;
      std::ranges::nth_element(lowest_, lowest_.begin() + count - 1);
    }
    const uint64 last = lowest_[count - 1];
    for (int64 i = 0, n = 0; i < n_features; n += keys_[i++] <= last) drawn_[n] = features[i];
    return {drawn_.data(), size_t(count)};
  }

  // After `first`: the others, in the order drawn.
  std::span<const int32> rest(std::span<const int32> features, int64 count) {
    std::ranges::sort(keys_);
    for (size_t i = 0; i < keys_.size(); ++i) drawn_[i] = features[keys_[i] & low_bits_];
    return std::span(drawn_).subspan(count);
  }

 private:
  uint64 low_bits_ = 0;  // of a key name its feature, so that no two keys are equal
  std::vector<uint64> keys_, lowest_;
  std::vector<int32> drawn_;
};

// How often each row comes up in draws with replacement.
inline void bootstrap(Threads threads, In<uint64> keys, int64 n_draws, Array<int64> counts) {
  const int64 n_rows = counts.shape[1];
  const double unit = double(n_rows) * 0x1p-53;
  threads.over(keys.size, 3 * n_draws + n_rows, [=](int64 first, int64 end) {
    for (int64 tree = first; tree < end; ++tree) {
      int64* own = counts.row(tree);
      std::fill_n(own, n_rows, 0);
      for (int64 draw = 0; draw < n_draws; ++draw)
        ++own[int64(double(int64(mix(draw * kGolden + keys[tree]) >> 11)) * unit)];
    }
  });
}
