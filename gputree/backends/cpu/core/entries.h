// Passes over the weighted entries of ID3 and C4.5. The twin of generic/entries.py.
#pragma once
#include "list_moves.h"

struct Entries {
  Array<int32> row;
  Array<uint16> label;
  Array<int64> weight;
  FIELDS(row, label, weight)
};

struct RunColumns {
  std::vector<int64> pair, code, cells;
  FIELDS(pair, code, cells)
};

// One sweep over a node's entries serves several of its pairs.
inline RunColumns entry_runs(Threads threads, Binned binned, Entries entries, Segments pairs,
                             In<int64> feature, int64 n_classes) {
  struct Space {
    std::vector<int64> histograms;  // (pairs, kBins, statistics), and all zeros between sweeps
  };
  constexpr int64 kSweepCells = 1 << 14;
  const int64 n_stats = n_classes + 1, size = kBins * n_stats;
  const int64 widest =
      std::max<int64>(1, std::min(kSweepCells / size, pairs.size() / threads.count));
  std::vector<int64> sweeps;
  for (int64 pair = 0; pair < pairs.size(); ++pair)
    if (!pair || pairs.start[pair] != pairs.start[pair - 1] || pair - sweeps.back() == widest)
      sweeps.push_back(pair);
  const int64 n_sweeps = std::ssize(sweeps);
  sweeps.push_back(pairs.size());

  std::vector<std::vector<int64>> found(n_sweeps);  // for each run: its pair, code and statistics
  threads.for_work(pairs.size() * (pairs.mean_length() + kBins))
      .run(n_sweeps, [&, entries, n_stats](int64 sweep) {
        const int64 first = sweeps[sweep], n_pairs = sweeps[sweep + 1] - first,
                    *tried = &feature[first];
        int64* __restrict histograms =
            Scratch::reserve(Scratch::of<Space>().histograms, n_pairs * size);
        const int64 end = pairs.start[first] + pairs.length[first];
        for (int64 entry = pairs.start[first]; entry < end; ++entry) {
          if (entry + kAhead < end)
            prefetch(binned.by_row.row(entries.row[entry + kAhead]) + tried[0]);
          const uint8* codes = binned.by_row.row(entries.row[entry]);
          const int64 label = entries.label[entry], weight = entries.weight[entry];
          for (int64 j = 0; j < n_pairs; ++j) {
            int64* cell = histograms + (j * kBins + codes[tried[j]]) * n_stats;
            cell[label] += weight, ++cell[n_stats - 1];
          }
        }
        for (int64 bin = 0; bin < n_pairs * kBins; ++bin) {
          int64* cell = histograms + bin * n_stats;
          if (!cell[n_stats - 1]) continue;
          found[sweep].push_back(first + bin / kBins), found[sweep].push_back(bin % kBins);
          for (int64 k = 0; k < n_stats; ++k) found[sweep].push_back(std::exchange(cell[k], 0));
        }
        Team::checkpoint(pairs.length[first] * n_pairs);
      });

  int64 n_runs = 0, run = 0;
  for (const std::vector<int64>& some : found) n_runs += std::ssize(some) / (n_stats + 2);
  RunColumns out{std::vector<int64>(n_runs), std::vector<int64>(n_runs),
                 std::vector<int64>(n_stats * n_runs)};
  for (const std::vector<int64>& some : found) {
    for (auto field = some.begin(); field != some.end(); ++run) {
      out.pair[run] = *field++, out.code[run] = *field++;
      for (int64 k = 0; k < n_stats; ++k) out.cells[k * n_runs + run] = *field++;
    }
  }
  return out;
}

struct Forks {
  In<int64> feature;
  In<double> threshold;
  In<int64> n_branches;
  FIELDS(feature, threshold, n_branches)
};

// Calls `use(entry, first_child, end_child, child)` for each entry; `child` is kAbsent if the value
// is missing. `columns` is (features, rows), of bins or floats.
template <typename Use>
void fork_entries(Threads threads, const Block columns, const Entries& entries,
                  const Segments& segments, const Forks& forks, Use use) {
  std::vector<int64> first_child(segments.size() + 1);
  std::partial_sum(forks.n_branches.data, forks.n_branches.data + segments.size(),
                   first_child.begin() + 1);
  threads.for_work(4 * segments.size() * segments.mean_length())
      .run(segments.size(), [&](int64 node) {
        const int64 first = first_child[node], end = first_child[node + 1],
                    feature = forks.feature[node];
        const double threshold = forks.threshold[node];
        const int64 start = segments.start[node], length = segments.length[node];
        auto fork = [&, columns, use]<typename T>(T) {
          for (int64 entry = start; entry < start + length; ++entry) {
            const double x = columns.at<T>(feature, entries.row[entry]);
            const bool missing = sizeof(T) == 1 ? x == kMissingBin : x != x;
            use(entry, first, end,
                missing ? kAbsent : first + (std::isnan(threshold) ? int64(x) : x > threshold));
          }
        };
        columns.cell_bytes == 1 ? fork(uint8{}) : columns.with_type(fork);
        Team::checkpoint(4 * length);
      });
}

inline void count_branches(Threads threads, Block columns, Entries entries, Segments segments,
                           Forks forks, Array<int64> counts) {
  fork_entries(threads, columns, entries, segments, forks,
               [=](int64 entry, int64, int64, int64 child) {
                 if (child != kAbsent)
                   counts[2 * child] += entries.weight[entry], ++counts[2 * child + 1];
               });
}

struct Destinations {
  In<int64> start;
  In<double> before, after;
  FIELDS(start, before, after)
};

inline void split_entries(Threads threads, Block columns, Entries entries, Segments segments,
                          Forks forks, Destinations destinations, Array<int64> totals) {
  const int64 n_classes = totals.shape[1] - 1;
  auto append = [=](int64 entry, int64 child, int64 weight) {
    int64* total = totals.row(child);
    const int64 place = destinations.start[child] + total[n_classes]++;
    entries.row[place] = entries.row[entry], entries.label[place] = entries.label[entry];
    total[entries.label[entry]] += entries.weight[place] = weight;
  };
  fork_entries(threads, columns, entries, segments, forks,
               [=](int64 entry, int64 first, int64 end, int64 child) {
                 const int64 weight = entries.weight[entry];
                 if (child != kAbsent) return append(entry, child, weight);
                 for (child = first; child < end; ++child)
                   if (const int64 part =
                           share_out(weight, destinations.before[child], destinations.after[child]))
                     append(entry, child, part);
               });
}
