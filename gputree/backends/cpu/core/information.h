// The thresholds of ID3 and C4.5. The twin of `best_thresholds` in generic/information.py.
#pragma once
#include "contract.h"
#include "threads.h"

struct GainRules {
  double gain_slack = 0, weight_slack = 0, log2_case = 0, min_cases = 0, side_share = 0,
         side_cap = 0;
  int64 min_rows = 0, min_weight = 0;
  FIELDS(gain_slack, weight_slack, log2_case, min_cases, side_share, side_cap, min_rows, min_weight)

  template <typename Number>
  RULE Number term(Number weight) const {
    return choose(weight < weight_slack, weight * log2_case, x_log2_x(weight));
  }

  double least_side(int64 known) const {
    const double wanted = side_share * double(known);
    if (wanted - min_cases < weight_slack) return min_cases;
    return wanted - side_cap > weight_slack ? side_cap : wanted;
  }

  RULE bool fits(int64 weight, int64 rows, double least) const {
    return (rows >= min_rows) & (weight >= min_weight) & (least - double(weight) < weight_slack);
  }
};

struct Gaps {
  In<int64> start;  // negative where any gap will do
  In<int32> reach;
  FIELDS(start, reach)
};

struct Thresholds {
  Array<double> gain;
  Array<int64> n_cuts, low, high, left, known;
  FIELDS(gain, n_cuts, low, high, left, known)
};

// Legal cuts wait in a batch, whose gains are then worked out side by side.
class ThresholdScan {
 public:
  // The runs [first, end) are the known values of `pair`.
  void scan(const GainRules rules, In<int64> code, In<int64> cells, int64 first, int64 end,
            double node_weight, const Gaps& gaps, int64 pair, const Thresholds& best) {
    const int64 n_classes = cells.shape[0] - 1, *rows = cells.row(n_classes);
    auto sum = [&](const int64* of) { return std::accumulate(of + first, of + end, int64{0}); };
    present_.clear(), known_ = 0;
    double terms = 0.0;
    for (int64 label = 0; label < n_classes; ++label) {
      const int64 total = sum(cells.row(label));
      if (!total) continue;
      present_.push_back({cells.row(label), total});
      known_ += total, terms += rules.term(double(total));
    }
    best.known[pair] = known_;
    const double before = rules.term(double(known_)) - terms, least = rules.least_side(known_);
    const int64 known_rows = sum(rows), gap_start = gaps.start[pair];
    int64 left = 0, left_rows = 0, n_waiting = 0, cut_run[kBatch], cut_left[kBatch];
    for (int64 run = first; run < end - 1; ++run) {
      for (Class& own : present_)
        left += own.cells[run], own.left[n_waiting] = own.running += own.cells[run];
      left_rows += rows[run];
      cut_run[n_waiting] = run, cut_left[n_waiting] = left;
      const bool left_fits = rules.fits(left, left_rows, least);
      const bool right_fits = rules.fits(known_ - left, known_rows - left_rows, least);
      n_waiting += left_fits & right_fits &
                   (gap_start < 0 || code[run + 1] >= gaps.reach[gap_start + code[run]]);
      if (n_waiting < kBatch && run < end - 2) continue;
      double gains[kBatch];
      for (int64 cut = 0; cut < n_waiting; cut += kLanes)
        store(gains + cut, (before - information_after(rules, cut)) / node_weight);
      for (int64 cut = 0; cut < n_waiting; ++cut) {
        if (!(gains[cut] > best.gain[pair] + rules.gain_slack)) continue;
        best.gain[pair] = gains[cut], best.left[pair] = cut_left[cut];
        best.low[pair] = code[cut_run[cut]], best.high[pair] = code[cut_run[cut] + 1];
      }
      best.n_cuts[pair] += std::exchange(n_waiting, 0);
      if (present_.size() > 16) Team::checkpoint(kBatch * std::ssize(present_));
    }
  }

 private:
  static constexpr int kBatch = 64;

  struct Class {
    const int64* cells;
    int64 total, running = 0, left[kBatch] = {};
  };

  RULE Reals information_after(const GainRules& rules, int64 cut) const {
    auto term = [&](Wholes weight) { return rules.term(to_reals(weight, known_ < kShiftable)); };
    Wholes whole = 0;
    Reals left_terms = 0.0, right_terms = 0.0;
    for (const Class& own : present_) {
      const Wholes left = load(own.left + cut);
      whole = whole + left;
      left_terms = left_terms + term(left), right_terms = right_terms + term(own.total - left);
    }
    return (term(whole) - left_terms) + (term(known_ - whole) - right_terms);
  }

  std::vector<Class> present_;
  int64 known_ = 0;
};

inline void best_thresholds(Threads threads, In<int64> first_run, In<int64> code, In<uint8> missing,
                            In<int64> cells, In<int64> node_weight, Gaps gaps, GainRules rules,
                            Thresholds best) {
  const int64 n_pairs = node_weight.size;
  threads.over(n_pairs, 4 * cells.size / std::max<int64>(n_pairs, 1) + 50,
               [&](int64 first, int64 end) {
                 ThresholdScan scan;
                 for (int64 pair = first; pair < end; ++pair) {
                   const int64 start = first_run[pair], stop = first_run[pair + 1];
                   const int64 known_stop = stop - (stop > start && missing[stop - 1]);
                   scan.scan(rules, code, cells, start, known_stop, double(node_weight[pair]), gaps,
                             pair, best);
                 }
               });
}
