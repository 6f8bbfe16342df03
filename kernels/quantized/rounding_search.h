// The search for each group's scale and minimum, written once for a float and for a Vec, which has a row in each lane.
//
// It rounds a group on a few dozen grids that clip it more or less. For each set of codes it then fits the scale and
// the minimum by least squares, and judges them as the format would store them.
#pragma once

#include <cmath>
#include <cstring>

#include "kernels/quantized/formats.h"
#include "kernels/quantized/rounding.h"
#include "kernels/simd/sets.h"

namespace wick::kernels {

inline constexpr int kMostBlockValues = 256;
inline constexpr int kMostGroups = 16;
inline constexpr int kMostLanes = 16;
inline constexpr float kLargestHalf = 65504;

// Where the numbers of a rounded block lie in an array of floats.
struct Rounded {
  static constexpr int kScale = 0;
  static constexpr int kMinimum = 1;
  static constexpr int kScales = 2;
  static constexpr int kMinimums = kScales + kMostGroups;
  static constexpr int kLevels = kMinimums + kMostGroups;
  static constexpr int kCount = kLevels + kMostBlockValues;
};

// The arguments, and a format's traits as plain numbers, so that one compiled search serves all formats.
struct RoundingJob : RoundingArgs {
  int block = 0;  // these two count values
  int group = 0;
  int64_t block_bytes = 0;
  int bits = 0;
  bool has_minimum = false;
  bool is_uneven = false;  // whether the levels are `table`, rather than all from `lowest` to `highest`
  float table[16] = {};
  float lowest = 0;
  float highest = 0;
  float limit = 0;  // the largest magnitude that is accepted
  // Stores a block from its Rounded numbers, which are `stride` apart.
  void (*write)(const float* numbers, int stride, uint8_t* to) = nullptr;
  bool* fits = nullptr;  // the result
};

// Rounds some rows, with room for kMostLanes rows of floats in `scratch`.
WICK_SIMD_DECLARE(bool round_task(const RoundingJob& job, int64_t first, int64_t count, float* scratch);)

namespace rounding {

// The scalar twins of what Vec offers. Argument-dependent lookup finds Vec's own.
using std::abs, std::nearbyint;
WICK_INLINE float select(bool condition, float yes, float no) { return condition ? yes : no; }
WICK_INLINE float min(float a, float b) { return a < b ? a : b; }
WICK_INLINE float max(float a, float b) { return a > b ? a : b; }
WICK_INLINE float fma(float a, float b, float c) { return static_cast<float>(double{a} * b + c); }

template <class V>
class Search {
 public:
  static constexpr int kLanes = sizeof(V) / sizeof(float);  // NOLINT(bugprone-sizeof-expression)

  Search(const RoundingJob& job, float* scratch) : job_(job), errors_(reinterpret_cast<V*>(scratch)) {}

  // Rounds so many rows, a lane for each at a time.
  bool round(int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row += kLanes) {
      for (int64_t column = 0; column < job_.columns; column += job_.block) {
        const int64_t rows = smaller(kLanes, first + count - row);
        if (!read_block(row, rows, column)) return false;
        round_block(column);
        const int64_t place = place_of(column) / job_.block;
        for (int64_t i = 0; i < rows; ++i) {
          job_.write(reinterpret_cast<const float*>(rounded_) + i, kLanes,
                     job_.blocks + ((row + i) * (job_.columns / job_.block) + place) * job_.block_bytes);
        }
      }
    }
    return true;
  }

 private:
  // A value is scale * level + minimum.
  struct Grid {
    V scale, minimum;
  };
  struct Trial {
    V loss;
    Grid start;   // which gave the levels
    Grid fitted;  // to those levels
  };
  // What a group's two numbers can be: anything, a float16, or a small multiple of the block's own.
  enum class Stored : uint8_t { kExactly, kAsHalf, kAsMultiples };

  WICK_INLINE static V clamp(V x, float low, float high) { return min(max(x, V(low)), V(high)); }
  WICK_INLINE static V inverse(V x) { return select(x == V(0), V(0), V(1) / x); }
  template <class Mask>
  WICK_INLINE static Grid pick(Mask mask, const Grid& yes, const Grid& no) {
    return {select(mask, yes.scale, no.scale), select(mask, yes.minimum, no.minimum)};
  }
  // The nearest finite float16. Veltkamp's splitting keeps 11 bits, and subnormal ones are multiples of 2^-24.
  WICK_INLINE static V half(V x) {
    x = clamp(x, -kLargestHalf, kLargestHalf);
    const V spread = x * V(8193);
    return select(abs(x) < V(0x1p-14F), nearbyint(x * V(0x1p24F)) * V(0x1p-24F), spread - (spread - x));
  }
  WICK_INLINE static V half_above(V x) { return half(fma(x, V(1 + 0x1p-11F), V(0x1p-25F))); }

  WICK_INLINE int64_t place_of(int64_t column) const { return has_feedback() ? job_.feedback.order[column] : column; }
  WICK_INLINE bool has_feedback() const { return job_.feedback.order != nullptr; }
  WICK_INLINE float most_multiple() const { return job_.has_minimum ? 63 : 127; }

  WICK_INLINE V stored_scale(V scale) const {
    if (stored_ != Stored::kAsMultiples) return stored_ == Stored::kAsHalf ? half(scale) : scale;
    return unit_.scale * clamp(nearbyint(scale * per_unit_.scale), job_.has_minimum ? 0 : -128, most_multiple());
  }
  WICK_INLINE V stored_minimum(V minimum) const {
    if (stored_ != Stored::kAsMultiples) return stored_ == Stored::kAsHalf ? half(minimum) : with_sign(minimum);
    return unit_.minimum * clamp(nearbyint(minimum * per_unit_.minimum), 0, most_multiple());
  }
  // The minimums of a block's groups all lie on one side of zero.
  WICK_INLINE V with_sign(V minimum) const { return sign_ * max(sign_ * minimum, V(0)); }
  WICK_INLINE void set_unit(const Grid& unit) {
    stored_ = Stored::kAsMultiples;
    unit_ = unit;
    per_unit_ = {inverse(unit.scale), inverse(unit.minimum)};
  }

  WICK_INLINE V nearest_level(V x) const {
    if (!job_.is_uneven) return nearbyint(clamp(x, job_.lowest, job_.highest));
    V level(job_.table[0]);
    x = x + x;
    WICK_UNROLL
    for (int i = 1; i < 16; ++i) level = select(x > V(job_.table[i - 1] + job_.table[i]), V(job_.table[i]), level);
    return level;
  }

  bool read_block(int64_t row, int64_t rows, int64_t column) {
    bool fits = true;
    for (int lane = 0; lane < kLanes; ++lane) {
      const float* from = static_cast<const float*>(job_.values.data) + (row + smaller(lane, rows - 1)) * job_.columns;
      float* to = reinterpret_cast<float*>(values_) + lane;
      for (int i = 0; i < job_.block; ++i) {
        to[i * kLanes] = from[place_of(column + i)];
        fits &= __builtin_fabsf(to[i * kLanes]) <= job_.limit;
      }
    }
    return fits;
  }

  // Sets the targets of some of the block's values: what they would best be, given the errors of those before them.
  void aim(int64_t column, int first, int count) {
    constexpr int kAtOnce = 8;
    if (!has_feedback()) {
      for (int i = first; i < first + count; ++i) targets_[i] = values_[i];
      return;
    }
    for (int i = first; i < first + count; i += kAtOnce) {
      const float* factor = job_.feedback.factor + (column + i) * job_.columns;
      V carried[kAtOnce];
      for (V& sum : carried) sum = V(0);
      for (int64_t done = 0; done < column + i; ++done) {
        WICK_UNROLL
        for (int k = 0; k < kAtOnce; ++k)
          carried[k] = fma(V(factor[k * job_.columns + done]), errors_[done], carried[k]);
      }
      for (int k = 0; k < kAtOnce; ++k) {
        V sum = carried[k];
        for (int64_t done = column + i; done < column + i + k; ++done)
          sum = fma(V(factor[k * job_.columns + done]), errors_[done], sum);
        errors_[column + i + k] = -sum;
        targets_[i + k] = values_[i + k] + sum;
      }
    }
  }

  // Copies the group's corner of the factor, and multiplies the targets and a row of ones by it.
  void prepare_feedback(int64_t column, const V* x) {
    for (int k = 0; k < job_.group; ++k) {
      std::memcpy(corner_[k], job_.feedback.factor + (column + k) * job_.columns + column, job_.group * sizeof(float));
      weights_[k] = job_.feedback.weights[column + k];
      mixed_[k] = x[k];
      mixed_ones_[k] = 1;
      for (int i = 0; i < k; ++i) {
        mixed_[k] = fma(V(corner_[k][i]), x[i], mixed_[k]);
        mixed_ones_[k] += corner_[k][i];
      }
    }
  }

  // Rounds a group into levels_, and fits a grid to them. For fixed levels the loss is a quadratic in the two numbers:
  // r is what is left of a value, and s and m are its rates of change with the scale and the minimum.
  template <bool Feedback>
  [[gnu::noinline]] Trial attempt(const V* x, const Grid start) {
    const V per_scale = inverse(start.scale);
    V rr(0), rs(0), rm(0), ss(0), sm(0), mm(0);
    V left[kStep];
    for (int k = 0; k < job_.group; ++k) {
      V carried(0);
      for (int i = 0; Feedback && i < k; ++i) carried = fma(V(corner_[k][i]), left[i], carried);
      const V above = Feedback ? x[k] - start.minimum + carried : x[k] - start.minimum;
      const V level = levels_[k] = nearest_level(above * per_scale);
      const V r = fma(-start.scale, level, above);
      if constexpr (Feedback) {
        left[k] = r - carried;
        const V m(mixed_ones_[k]);
        const V s = (mixed_[k] - r - start.minimum * m) * per_scale;
        const V weighted_r = V(weights_[k]) * r;
        const V weighted_s = V(weights_[k]) * s;
        rr = fma(weighted_r, r, rr), rs = fma(weighted_r, s, rs), rm = fma(weighted_r, m, rm);
        ss = fma(weighted_s, s, ss), sm = fma(weighted_s, m, sm), mm = fma(V(weights_[k]) * m, m, mm);
      } else {
        rr = fma(r, r, rr), rs = fma(r, level, rs), rm = rm + r;
        ss = fma(level, level, ss), sm = sm + level, mm = V(job_.group);
      }
    }

    Grid fitted = start;
    if (job_.has_minimum) {
      const V determinant = ss * mm - sm * sm;
      const V step = select(determinant > V(1e-5F) * ss * mm, (rs * mm - rm * sm) / determinant, V(0));
      fitted.minimum =
          stored_minimum(start.minimum + (rm - (stored_scale(start.scale + step) - start.scale) * sm) / mm);
    }
    const V dm = fitted.minimum - start.minimum;
    fitted.scale = stored_scale(start.scale + (rs - dm * sm) * inverse(ss));
    const V ds = fitted.scale - start.scale;
    const V gain = ds * (rs + rs - ds * ss - V(2) * dm * sm) + dm * (rm + rm - dm * mm);
    return {select(gain > V(0), rr - gain, rr), start, pick(gain > V(0), fitted, start)};
  }

  struct Range {
    V low, high;
  };
  WICK_INLINE Range range_of(const V* x, int count) const {
    Range range = {x[0], x[0]};
    for (int i = 1; i < count; ++i) range = {min(range.low, x[i]), max(range.high, x[i])};
    return range;
  }

  // A grid that clips nothing, however coarsely it is stored, but for the rounding of its scale.
  WICK_INLINE Grid cover(const Range& range) const {
    if (!job_.has_minimum) return {max(-range.low, range.high) / V(job_.highest), V(0)};
    const V minimum =
        stored_minimum(stored_ == Stored::kAsMultiples ? range.low - V(0.499F) * abs(unit_.minimum) : range.low);
    return {max(range.high - minimum, V(0)) / V(job_.highest), minimum};
  }

  // With feedback the loss is rougher, and a column that matters little may be clipped further, so more is tried.
  Trial best_trial(const V* x, bool with_feedback) {
    Trial best = {V(__builtin_inff()), {V(0), V(0)}, {V(0), V(0)}};
    const auto consider = [&](V scale, V minimum) {
      const Grid start = {stored_scale(scale), minimum};
      const Trial trial = with_feedback ? attempt<true>(x, start) : attempt<false>(x, start);
      const auto wins = trial.loss < best.loss;
      best = {select(wins, trial.loss, best.loss), pick(wins, trial.start, best.start),
              pick(wins, trial.fitted, best.fitted)};
    };

    Range range = range_of(x, job_.group);
    if (job_.has_minimum) {
      if (stored_ != Stored::kAsHalf) range.low = with_sign(range.low);
      // How many levels are cut off below and above.
      const int most = with_feedback ? 5 : 2;
      for (int below = -2; below <= most; ++below) {
        for (int above = -2; above <= most; ++above) {
          const float low_cut = 0.3F * static_cast<float>(below);
          const float top = job_.highest + 0.3F * static_cast<float>(above);
          const V minimum = stored_minimum(fma(range.high - range.low, V(low_cut / (top + low_cut)), range.low));
          consider((range.high - minimum) * V(1 / top), minimum);
        }
      }
    } else {
      // The value of the greatest magnitude goes near the lowest level, or else near the highest.
      const V extreme = select(range.high > -range.low, range.high, range.low);
      const int in_gap = static_cast<int>(larger(9 - job_.bits, 2)) * (with_feedback ? 2 : 1);
      const float step = (job_.is_uneven ? job_.table[1] - job_.table[0] : 1) / static_cast<float>(in_gap);
      const int first = with_feedback ? 2 * in_gap : in_gap;
      for (int i = first; i > first - (with_feedback ? 40 : 16); --i) {
        const float beyond = step * static_cast<float>(i);
        consider(extreme / V(job_.lowest - beyond), V(0));
        if (i % 2 == 0 && job_.lowest != -job_.highest) consider(extreme / V(job_.highest + beyond), V(0));
      }
    }
    const Grid whole = cover(range);
    consider(stored_ == Stored::kAsMultiples ? whole.scale + V(0.499F) * abs(unit_.scale) : half_above(whole.scale),
             whole.minimum);
    for (int again = 0; again < 2; ++again) consider(best.fitted.scale, best.fitted.minimum);
    return best;
  }

  // The block's own scale and minimum, of which its groups have multiples: the better of those that suit the groups'
  // ideal grids, and those that clip nothing.
  void choose_unit() {
    const auto keep_greater = [](V& kept, V other) { kept = select(abs(other) > abs(kept), other, kept); };
    stored_ = Stored::kExactly;
    sign_ = select(range_of(targets_, job_.block).low > V(0), V(1), V(-1));
    Grid ideal = {V(0), V(0)};
    Grid wide = {V(0), V(0)};
    for (int first = 0; first < job_.block; first += job_.group) {
      const Grid grid = best_trial(targets_ + first, false).fitted;
      keep_greater(ideal.scale, grid.scale);
      keep_greater(ideal.minimum, grid.minimum);
      keep_greater(wide.minimum, cover(range_of(targets_ + first, job_.group)).minimum);
    }
    const V most(most_multiple());
    ideal = {half(ideal.scale / (job_.has_minimum ? most : V(-128))), half(ideal.minimum / most)};
    wide.minimum = sign_ * half_above(abs(wide.minimum) / most);
    set_unit(wide);
    for (int first = 0; first < job_.block; first += job_.group)
      keep_greater(wide.scale, cover(range_of(targets_ + first, job_.group)).scale);
    wide.scale = half_above(wide.scale / most);

    const auto loss_with = [&](const Grid& unit) {
      set_unit(unit);
      V loss(0);
      for (int first = 0; first < job_.block; first += job_.group)
        loss = loss + best_trial(targets_ + first, false).loss;
      return loss;
    };
    const V wide_loss = loss_with(wide);
    set_unit(pick(loss_with(ideal) < wide_loss, ideal, wide));
    rounded_[Rounded::kScale] = unit_.scale;
    rounded_[Rounded::kMinimum] = -unit_.minimum;
  }

  void round_block(int64_t column) {
    const bool has_groups = job_.group != job_.block;
    if (has_groups) {
      aim(column, 0, job_.block);
      choose_unit();
    }
    for (int first = 0; first < job_.block; first += job_.group) {
      const V* x = targets_ + first;
      aim(column, first, job_.group);
      if (has_feedback()) prepare_feedback(column + first, x);
      const Trial best = best_trial(x, has_feedback());
      const Grid& grid = best.fitted;
      has_feedback() ? attempt<true>(x, best.start) : attempt<false>(x, grid);

      for (int i = first; i < first + job_.group; ++i) {
        const V level = rounded_[Rounded::kLevels + (place_of(column + i) & (job_.block - 1))] = levels_[i - first];
        if (has_feedback()) errors_[column + i] = values_[i] - fma(grid.scale, level, grid.minimum);
      }
      if (has_groups) {
        const int64_t group = place_of(column + first) % job_.block / job_.group;
        rounded_[Rounded::kScales + group] = nearbyint(grid.scale * per_unit_.scale);
        rounded_[Rounded::kMinimums + group] = nearbyint(grid.minimum * per_unit_.minimum);
      } else {
        rounded_[Rounded::kScale] = grid.scale;
        rounded_[Rounded::kMinimum] = grid.minimum;
      }
    }
  }

  V values_[kMostBlockValues];  // these two are in the order of the feedback
  V targets_[kMostBlockValues];
  V rounded_[Rounded::kCount];
  V levels_[kStep];
  V mixed_[kStep];
  Grid unit_, per_unit_;
  V sign_;
  float corner_[kStep][kStep];
  float mixed_ones_[kStep];
  float weights_[kStep];
  const RoundingJob& job_;
  V* errors_;  // of the row so far
  Stored stored_ = Stored::kAsHalf;
};

}  // namespace rounding
}  // namespace wick::kernels
