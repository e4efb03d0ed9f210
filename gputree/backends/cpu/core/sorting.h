// A radix sort of floating-point numbers. NumPy's sorts are as fast on Intel's processors, but
// several times slower on AMD's Zen 4.
#pragma once
#include "threads.h"

template <typename T>
using KeyOf = std::conditional_t<sizeof(T) == sizeof(uint32), uint32, uint64>;

template <typename Key>
constexpr Key kTopBit = Key{1} << (8 * sizeof(Key) - 1);

// Keys order as their numbers do, with NaN last. They end in as many zero bits as the numbers,
// which spares whole numbers a pass or two.
template <typename T>
RULE KeyOf<T> key_of(T x) {
  using Key = KeyOf<T>;
  const Key bits = std::bit_cast<Key>(x == x ? x : std::numeric_limits<T>::quiet_NaN());
  return x < 0 ? Key{0} - bits : bits | kTopBit<Key>;
}

template <typename T>
RULE T number_of(KeyOf<T> key) {
  using Key = KeyOf<T>;
  return std::bit_cast<T>(key & kTopBit<Key> ? key ^ kTopBit<Key> : Key{0} - key);
}

// Sorts stably by the bits [low, high), a digit at a time from the lowest.
template <typename Key>
void sort_by_bits(std::span<Key> keys, Key* spare, int low, int high, int most_digit_bits) {
  const int n_digits = int(divide_up(high - low, most_digit_bits));
  const int digit_bits = int(divide_up(high - low, n_digits));
  const Key mask = (Key{1} << digit_bits) - 1;
  const size_t n_keys = keys.size();
  Key *from = keys.data(), *to = spare;
  uint32 places[1 << 12];
  for (int shift = low; shift < high; shift += digit_bits, std::swap(from, to)) {
    std::fill_n(places, mask + 1, 0);
#pragma GCC unroll 4
    for (size_t i = 0; i < n_keys; ++i) ++places[from[i] >> shift & mask];
    std::exclusive_scan(places, places + mask + 1, places, uint32{0});
#pragma GCC unroll 4
    for (size_t i = 0; i < n_keys; ++i) {
      const Key key = from[i];
      to[places[key >> shift & mask]++] = key;
    }
    Team::checkpoint(2 * n_keys);
  }
  if (from == spare) std::copy_n(spare, n_keys, to);
}

// Keys that differ only within `tag_mask` must be in order already.
template <typename Key>
void sort_keys(std::span<Key> keys, Key* spare, Key tag_mask = 0) {
  constexpr size_t kFewKeys = 24, kManyKeys = 2048;
  constexpr int kTellingBits = 33;  // so many leave few ties, which are then sorted apart
  if (keys.size() <= kFewKeys) return std::sort(keys.begin(), keys.end());
  Key varying = 0;
  for (const Key key : keys) varying |= key ^ keys[0];
  if (!(varying &= ~tag_mask)) return;
  const int lowest = std::countr_zero(varying), high = int(std::bit_width(varying));
  const int low = std::max(lowest, high - kTellingBits);
  sort_by_bits(keys, spare, low, high, keys.size() < kManyKeys ? 8 : 12);
  for (size_t first = 0, end = 1; low > lowest && first < keys.size(); first = end++) {
    while (end < keys.size() && keys[end] >> low == keys[first] >> low) ++end;
    if (end > first + 1) sort_keys(keys.subspan(first, end - first), spare, tag_mask);
  }
}

// The cells of each row lie side by side. `out` may be `block`.
inline void sort_rows(Threads threads, Block block, Block out) {
  const size_t length = block.n_columns;
  threads.over(block.n_rows, 6 * length + 1, [=](int64 first, int64 end) {
    block.with_type([&]<typename T>(T) {
      struct Space {
        std::vector<KeyOf<T>> keys;
      };
      KeyOf<T>* keys = Scratch::reserve(Scratch::of<Space>().keys, 2 * length);
      for (int64 row = first; row < end && length; ++row) {
        const T* numbers = &block.at<T>(row, 0);
        std::transform(numbers, numbers + length, keys, [](T x) { return key_of(x); });
        sort_keys(std::span(keys, length), keys + length);
        std::transform(keys, keys + length, &out.at<T>(row, 0),
                       [](auto key) { return number_of<T>(key); });
      }
    });
  });
}
