// SIMD pooling. Each lane is a channel. A task owns its pixels of the result, so overlapping windows need no atomics.
#include "kernels/carry.h"
#include "kernels/pool/pool.h"
#include "kernels/range.h"
#include "kernels/reduce/reduce.h"
#include "kernels/simd/compensated.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kRun = 64;  // the most values along a row of a window, and the most rows, that are added plainly
constexpr int64_t kSegmentFloats = 32768;  // of a gradient's sums

// The channels of a pixel as vectors. The last one moves back to overlap its neighbour, so that it is whole too, and
// only fewer than kLanes channels need partial loads and stores.
struct Lanes {
  DType dtype;
  int64_t channels;
  int64_t count;  // of the lanes in use

  // Calls body(place, channel): where a vector starts in a pixel that is padded to whole vectors, and in the arrays.
  template <class Body>
  WICK_INLINE void for_each(const Body& body) const {
    for (int64_t place = 0; place < channels; place += kLanes) body(place, smaller(place, channels - count));
  }
  WICK_INLINE Vec read(Input from, int64_t i) const { return load(Input{from.data, dtype}, i, count); }
  WICK_INLINE void write(Output to, int64_t i, Vec value) const { store(Output{to.data, dtype}, i, value, count); }

  WICK_INLINE Bits read_winners(Input from, int64_t i) const {
    if (from.dtype == kInt32) return as_bits(load(Input{from.data, kFloat32}, i, count));
    uint8_t bytes[kLanes] = {};
    std::memcpy(bytes, static_cast<const uint8_t*>(from.data) + i, count);
    return load_bytes(bytes);
  }
  WICK_INLINE void write_winners(Output to, int64_t i, Bits winners) const {
    if (to.dtype == kInt32) return store(Output{to.data, kFloat32}, i, as_float(winners), count);
    uint8_t bytes[kLanes];
    store_bytes(bytes, winners);
    std::memcpy(static_cast<uint8_t*>(to.data) + i, bytes, count);
  }
};

// Calls body(lanes). For whole vectors, it calls a copy of the body in which the dtype and the count are constants.
template <class Body>
[[gnu::flatten, gnu::noinline]] void with_lanes(Input array, int64_t channels, Body body) {
  if (channels < kLanes) return body(Lanes{array.dtype, channels, channels});
  with_known_dtype(array, [&](Input known) { body(Lanes{known.dtype, channels, kLanes}); });
}

// The spans of all windows along an axis, which keeps divisions out of the loops.
class Spans {
 public:
  Spans(const Context& context, const PoolAxis& axis) : spans_(context, axis.windows) {
    for (int64_t window = 0; window < axis.windows; ++window) spans_[window] = axis.span(window);
  }
  const Span* data() const { return spans_.data(); }

 private:
  Scratch<Span> spans_;
};

// The values of x that one vector of y is made from.
struct Window {
  Span rows;
  Span columns;
  int64_t start;
  int64_t row_step;
  int64_t column_step;
};

// Calls body(lanes, window, i) for the vector at each index i of y.
template <class Body>
void gather(const Context& context, const PoolProblem& problem, Input x, const Body& shared_body) {
  const Spans spans(context, problem.columns);
  const int64_t row_length = problem.columns.size * problem.channels;
  const int64_t grain = rows_per_task(problem.rows.longest() * row_length);
  context.parallel_ranges(problem.batch * problem.rows.windows, grain, [&](int64_t begin, int64_t end) {
    with_lanes(x, problem.channels, [=, columns = spans.data()](Lanes lanes) {
      // Copies, which the compiler need not load again after each store.
      const PoolProblem p = problem;
      const Body body = shared_body;
      for (int64_t row = begin; row < end; ++row) {
        const Span rows = p.rows.span(row % p.rows.windows);
        const int64_t top = (row / p.rows.windows * p.rows.size + rows.first) * row_length;
        for (int64_t w = 0; w < p.columns.windows; ++w) {
          const Span span = columns[w];
          lanes.for_each([&](int64_t /*place*/, int64_t c) {
            const Window window = {rows, span, top + span.first * p.channels + c, p.rows.dilation * row_length,
                                   p.columns.dilation * p.channels};
            body(lanes, window, (row * p.columns.windows + w) * p.channels + c);
          });
        }
      }
    });
  });
}

// How a gradient is summed: a row at a time, in segments of a long row, or in those and with many terms for each pixel.
enum class Sums : uint8_t { kWholeRows, kSegments, kCompensated };

// Some pixels of one row of dx. In its sums, each pixel is padded to whole vectors.
struct Segment {
  int64_t row;
  Range pixels;
  float* sums;
  float* excess;  // of compensated sums
};

// Adds the gradients that a segment gets from all windows to its sums.
template <Sums Kind, class Body>
WICK_INLINE void sum_shares(const PoolProblem p, const Span* columns, const Segment to, Lanes lanes, Body body) {
  const int64_t padded = round_up(p.channels, kLanes);
  const int64_t height = to.row % p.rows.size;
  const int64_t step = p.columns.dilation;
  constexpr bool kIsWhole = Kind == Sums::kWholeRows;
  const int64_t first_window = kIsWhole ? 0 : p.columns.first_window(to.pixels.begin);
  const int64_t end_window = kIsWhole ? p.columns.windows : p.columns.end_window(to.pixels.end() - 1);
  for (int64_t r = p.rows.first_window(height), end = p.rows.end_window(height); r < end; ++r) {
    const Span rows = p.rows.span(r);
    if ((height - rows.first) % p.rows.dilation != 0) continue;
    const int64_t tap_row = (height - rows.first) / p.rows.dilation;
    const int64_t start = (to.row / p.rows.size * p.rows.windows + r) * p.columns.windows * p.channels;
    for (int64_t w = first_window; w < end_window; ++w) {
      const Span span = columns[w];
      const int64_t left = span.first - (kIsWhole ? 0 : to.pixels.begin);
      const int64_t first_tap = kIsWhole ? 0 : ceil_div(larger(-left, 0), step);
      const int64_t end_tap = kIsWhole ? span.count : smaller(span.count, ceil_div(to.pixels.size - left, step));
      lanes.for_each([&](int64_t place, int64_t c) {
        auto next_share = body(lanes, start + w * p.channels + c, rows, span, tap_row * span.count + first_tap);
        for (int64_t s = first_tap; s < end_tap; ++s) {
          const int64_t i = (left + s * step) * padded + place;
          if constexpr (Kind == Sums::kCompensated) {
            Compensated total = {load(to.sums + i), load(to.excess + i)};
            total += next_share();
            store(to.sums + i, total.sum);
            store(to.excess + i, total.excess);
          } else {
            store(to.sums + i, load(to.sums + i) + next_share());
          }
        }
      });
    }
  }
}

int64_t segment_length(const PoolProblem& p) {
  return smaller(p.columns.size, ceil_div(kSegmentFloats, larger(round_up(p.channels, kLanes), 1)));
}

// No place is covered by more windows.
int64_t overlap(const PoolAxis& axis) {
  if (axis.kernel == 0) return smaller(axis.windows, axis.windows / axis.size + 2);
  return smaller(smaller(axis.windows, axis.kernel), (axis.kernel - 1) * axis.dilation / axis.stride + 1);
}

// Sums each segment of dx in float32. For the vector at index i of dy, body(lanes, i, rows, columns, tap) gives a
// function that returns the share of each place in turn along one row of the window, from that tap on.
template <Sums Kind, class Body>
void scatter_segments(const Context& context, const PoolProblem& p, Output dx, const Body& body) {
  const Spans spans(context, p.columns);
  const int64_t padded = round_up(p.channels, kLanes);
  const int64_t width = p.columns.size;
  const int64_t length = segment_length(p);
  const int64_t across = ceil_div(width, length);
  const int64_t floats = (Kind == Sums::kCompensated ? 2 : 1) * length * padded;
  const int64_t room = floats + 1024;  // the gap keeps a core from prefetching another's row
  const Scratch<float> all_sums(context, context.workers() * room);
  const int64_t segments = p.batch * p.rows.size * across;
  const int64_t grain = rows_per_task(length * p.channels);
  context.parallel_for(ceil_div(segments, grain), [&](int64_t task, int worker) {
    with_lanes(dx, p.channels, [=, columns = spans.data(), sums = all_sums.data() + worker * room](Lanes lanes) {
      for (int64_t i = task * grain; i < smaller(segments, (task + 1) * grain); ++i) {
        const int64_t row = Kind == Sums::kWholeRows ? i : i / across;
        const Segment segment = {row, part(i - row * across, length, width), sums, sums + length * padded};
        std::memset(sums, 0, floats * sizeof(float));
        sum_shares<Kind>(p, columns, segment, lanes, body);
        const int64_t first = segment.row * width + segment.pixels.begin;
        for (int64_t w = 0; w < segment.pixels.size; ++w) {
          lanes.for_each([=](int64_t place, int64_t c) {
            lanes.write(dx, (first + w) * lanes.channels + c, load(sums + w * padded + place));
          });
        }
      }
    });
  });
}

template <class Body>
void scatter(const Context& context, const PoolProblem& p, Output dx, const Body& body) {
  if (overlap(p.rows) * overlap(p.columns) > kChain) return scatter_segments<Sums::kCompensated>(context, p, dx, body);
  if (segment_length(p) < p.columns.size) return scatter_segments<Sums::kSegments>(context, p, dx, body);
  scatter_segments<Sums::kWholeRows>(context, p, dx, body);
}

// The sum of the values from `begin` to `end` in row r of a window.
WICK_INLINE Vec sum_run(Lanes lanes, Input x, const Window& w, int64_t r, int64_t begin, int64_t end) {
  Vec sum(0);
  for (int64_t s = begin; s < end; ++s) sum += lanes.read(x, w.start + r * w.row_step + s * w.column_step);
  return sum;
}

}  // namespace

void max_pool(const Context& context, const MaxPoolArgs& args) {
  gather(context, args.problem, args.x,
         [x = args.x, y = args.y, winners = args.winners](Lanes lanes, Window w, int64_t i) {
           Vec largest(-kInfinity);
           Vec winner(0);  // the bits of integers
           Bits tap(0U);
           for (int64_t r = 0; r < w.rows.count; ++r) {
             for (int64_t s = 0; s < w.columns.count; ++s) {
               const Vec value = lanes.read(x, w.start + r * w.row_step + s * w.column_step);
               const Mask wins = (value > largest) | (value != value);
               largest = select(wins, value, largest);
               winner = select(wins, as_float(tap), winner);
               tap = tap + Bits(1U);
             }
           }
           lanes.write(y, i, largest);
           if (winners) lanes.write_winners(winners, i, as_bits(winner));
         });
}

void max_pool_backward(const Context& context, const MaxPoolBackwardArgs& args) {
  const auto shares = [dy = args.dy, winners = args.winners](Lanes lanes, int64_t i, Span /*rows*/, Span /*columns*/,
                                                             int64_t first_tap) {
    return [gradient = lanes.read(dy, i), winner = lanes.read_winners(winners, i),
            tap = Bits(static_cast<uint32_t>(first_tap))]() mutable {
      const Mask won = winner == tap;
      tap = tap + Bits(1U);
      return keep(won, gradient);
    };
  };
  scatter(context, args.problem, args.dx, shares);
}

void average_pool(const Context& context, const AveragePoolArgs& args) {
  // One window over the whole image is a sum down columns, which reads the image in order and is shared among threads.
  const PoolProblem& p = args.problem;
  const auto is_global = [](const PoolAxis& axis) { return axis.windows == 1 && axis.span(0).count == axis.size; };
  if (p.channels > 0 && is_global(p.rows) && is_global(p.columns)) {
    const auto divisor = static_cast<double>(args.divisor.of(p.rows.span(0), p.columns.span(0)));
    return reduce_sum(context, {p.batch, p.rows.size * p.columns.size, p.channels, args.in, args.out, divisor});
  }
  const auto average = [&](auto sum_window) {
    gather(context, args.problem, args.in,
           [sum_window, y = args.out, divisor = args.divisor](Lanes lanes, Window w, int64_t i) {
             lanes.write(y, i, sum_window(lanes, w) / Vec(divisor.of(w.rows, w.columns)));
           });
  };
  if (larger(args.problem.rows.longest(), args.problem.columns.longest()) <= kRun) {
    return average([x = args.in](Lanes lanes, const Window& w) {
      Vec total(0);
      for (int64_t r = 0; r < w.rows.count; ++r) total += sum_run(lanes, x, w, r, 0, w.columns.count);
      return total;
    });
  }
  average([x = args.in](Lanes lanes, const Window& w) {
    Compensated total = {};
    for (int64_t r = 0; r < w.rows.count; ++r) {
      for (int64_t s = 0; s < w.columns.count; s += kRun) {
        total += sum_run(lanes, x, w, r, s, smaller(s + kRun, w.columns.count));
      }
    }
    return total.sum;
  });
}

void average_pool_backward(const Context& context, const AveragePoolArgs& args) {
  const auto shares = [dy = args.in, divisor = args.divisor](Lanes lanes, int64_t i, Span rows, Span columns,
                                                             int64_t /*first_tap*/) {
    return [share = lanes.read(dy, i) / Vec(divisor.of(rows, columns))] { return share; };
  };
  scatter(context, args.problem, args.out, shares);
}

}  // namespace wick::kernels::WICK_ISA
