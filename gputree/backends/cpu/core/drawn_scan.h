// The random cuts of a small node's numeric features, straight from its rows: no cell is filled,
// and the features of a word are summed side by side.
#pragma once
#include "cuts.h"
#include "tiles.h"

// The cuts of one word of a tile. A code goes left if, plus `shift`, it is at most `limit`; a shift
// of 1 wraps the missing values around to the left.
struct WordCuts {
  uint8 shift[Tile::kWord] = {}, limit[Tile::kWord] = {};

  void draw(const uint8* codes, int64 n_rows, std::span<const int32> features, CutFinder& finder) {
    uint8 lowest[Tile::kWord], end[Tile::kWord] = {};  // one past the highest known code
    std::ranges::fill(lowest, kMissingBin);
    for (int64 i = 0; i < n_rows; ++i, codes += Tile::kWord) {
#pragma GCC unroll 1
      for (int j = 0; j < Tile::kWord; ++j) {
        lowest[j] = std::min(lowest[j], codes[j]);
        end[j] = std::max(end[j], uint8(codes[j] + 1));
      }
    }
    for (size_t j = 0; j < features.size(); ++j) {
      if (!end[j]) continue;
      const DrawnCut cut = finder.drawn_cut(features[j]);
      shift[j] = cut.missing_goes_left(lowest[j], end[j] - 1);
      limit[j] = uint8(cut.last_left(lowest[j], end[j] - 1) + shift[j]);
    }
  }

  // Writes the statistics of the left sides, as the finder's trials from `first` on.
  void sum_left(const uint8* codes, std::span<const int32> rows, const Targets& targets, int first,
                CutFinder& finder) const {
    const int64 n_amounts = targets.layout.n_amounts(), stride = finder.stride();
    const int64 last = finder.n_stats() - 1;
    const int32* place = finder.place_of_class();
    int64* out = finder.trials(0) + first;
    for (int64 k = 0; k <= last; ++k) std::fill_n(out + k * stride, Tile::kWord, 0);
    for (const int64 row : rows) {
      const int64 label = targets.labels ? place[targets.labels[row]] : 0;
      const WordMask left = at_most(codes, shift, limit);
      for (int64 a = 0; a < n_amounts; ++a)
        add_where(out + (label + a) * stride, left, targets.amounts[row * n_amounts + a]);
      add_where(out + (n_amounts ? last : label) * stride, left, 1);
      codes += Tile::kWord;
    }
  }

  void describe(const uint8* codes, int64 n_rows, int j, Cut& cut) const {
    const int last_left = limit[j] - shift[j];
    int low = 0, high = kMissingBin, highest = 0;
    for (int64 i = 0; i < n_rows; ++i) {
      const int code = codes[Tile::kWord * i + j], right = -(code > last_left);
      low = std::max(low, code & ~right), high = std::min(high, (code | ~right) & kMissingBin);
      highest = std::max(highest, code);
    }
    cut.low = low, cut.high = high == kMissingBin ? kAbsent : high;
    if (highest == kMissingBin) cut.missing_branch = !shift[j];
  }
};

inline void scan_drawn(const HistData& data, const Query& query, int64 first, int64 end,
                       CutFinder& finder) {
  const std::span<const int32> rows(data.rows.data + query.rows.start, query.rows.length);
  Tile& tile = Scratch::of<Tile>();
  for (; first < end; first += kMaxBlock) {
    const auto features = query.features.subspan(first, std::min<int64>(kMaxBlock, end - first));
    const int n_features = int(features.size());
    tile.gather_codes(data.binned, rows, features);
    WordCuts words[kMaxBlock / Tile::kWord];
    for (int j = 0; j < n_features; j += Tile::kWord) {
      WordCuts& word = words[j / Tile::kWord];
      const auto own = features.subspan(j, std::min(Tile::kWord, n_features - j));
      word.draw(tile.codes(j), std::ssize(rows), own, finder);
      word.sum_left(tile.codes(j), rows, data.targets, j, finder);
    }
    finder.try_one_each(first, n_features, [&](int j, Cut& cut) {
      const int member = j % Tile::kWord;
      words[j / Tile::kWord].describe(tile.codes(j - member), std::ssize(rows), member, cut);
    });
  }
}
