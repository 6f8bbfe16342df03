// SIMD pooling. Each lane is a channel. A task owns whole rows of its result, so overlapping windows need no atomics.
#include "kernels/pool/pool.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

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

// Adds the gradients that one row of dx gets from all windows to `sums`, whose pixels are padded to whole vectors.
template <class Body>
WICK_INLINE void sum_shares(const PoolProblem p, const Span* columns, int64_t row, Lanes lanes, float* sums,
                            Body body) {
  const int64_t padded = round_up(p.channels, kLanes);
  const int64_t height = row % p.rows.size;
  for (int64_t r = p.rows.first_window(height), end = p.rows.end_window(height); r < end; ++r) {
    const Span rows = p.rows.span(r);
    if ((height - rows.first) % p.rows.dilation != 0) continue;
    const int64_t tap_row = (height - rows.first) / p.rows.dilation;
    const int64_t start = (row / p.rows.size * p.rows.windows + r) * p.columns.windows * p.channels;
    for (int64_t w = 0; w < p.columns.windows; ++w) {
      const Span span = columns[w];
      lanes.for_each([&](int64_t place, int64_t c) {
        auto next_share = body(lanes, start + w * p.channels + c, rows, span, tap_row);
        for (int64_t s = 0; s < span.count; ++s) {
          float* sum = sums + (span.first + s * p.columns.dilation) * padded + place;
          store(sum, load(sum) + next_share());
        }
      });
    }
  }
}

// Sums each row of dx in float32. For the vector at index i of dy, body(lanes, i, rows, columns, tap_row) gives a
// function that returns the share of each place in turn along one row of the window.
template <class Body>
void scatter(const Context& context, const PoolProblem& p, Output dx, const Body& body) {
  const Spans spans(context, p.columns);
  const int64_t padded = round_up(p.channels, kLanes);
  const int64_t width = p.columns.size;
  const int64_t room = width * padded + 1024;  // the gap keeps a core from prefetching another's row
  const Scratch<float> all_sums(context, context.workers() * room);
  const int64_t rows = p.batch * p.rows.size;
  const int64_t grain = rows_per_task(width * p.channels);
  context.parallel_for(ceil_div(rows, grain), [&](int64_t task, int worker) {
    with_lanes(dx, p.channels, [=, columns = spans.data(), sums = all_sums.data() + worker * room](Lanes lanes) {
      for (int64_t row = task * grain; row < smaller(rows, (task + 1) * grain); ++row) {
        std::memset(sums, 0, width * padded * sizeof(float));
        sum_shares(p, columns, row, lanes, sums, body);
        for (int64_t w = 0; w < width; ++w) {
          lanes.for_each([=](int64_t place, int64_t c) {
            lanes.write(dx, (row * width + w) * lanes.channels + c, load(sums + w * padded + place));
          });
        }
      }
    });
  });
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
  const auto shares = [dy = args.dy, winners = args.winners](Lanes lanes, int64_t i, Span /*rows*/, Span columns,
                                                             int64_t tap_row) {
    return [gradient = lanes.read(dy, i), winner = lanes.read_winners(winners, i),
            tap = Bits(static_cast<uint32_t>(tap_row * columns.count))]() mutable {
      const Mask won = winner == tap;
      tap = tap + Bits(1U);
      return keep(won, gradient);
    };
  };
  scatter(context, args.problem, args.dx, shares);
}

void average_pool(const Context& context, const AveragePoolArgs& args) {
  gather(context, args.problem, args.in,
         [x = args.in, y = args.out, divisor = args.divisor](Lanes lanes, Window w, int64_t i) {
           // Summing row by row keeps the rounding error of a large window small.
           Vec total(0);
           for (int64_t r = 0; r < w.rows.count; ++r) {
             Vec sum(0);
             for (int64_t s = 0; s < w.columns.count; ++s)
               sum += lanes.read(x, w.start + r * w.row_step + s * w.column_step);
             total += sum;
           }
           lanes.write(y, i, total / Vec(divisor.of(w.rows, w.columns)));
         });
}

void average_pool_backward(const Context& context, const AveragePoolArgs& args) {
  const auto shares = [dy = args.in, divisor = args.divisor](Lanes lanes, int64_t i, Span rows, Span columns,
                                                             int64_t /*tap_row*/) {
    return [share = lanes.read(dy, i) / Vec(divisor.of(rows, columns))] { return share; };
  };
  scatter(context, args.problem, args.out, shares);
}

}  // namespace wick::kernels::WICK_ISA
