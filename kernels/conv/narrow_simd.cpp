// Convolutions whose groups have too few outputs to fill a vector, such as depthwise ones. Here the lanes are channels
// of the source. Each value is used too seldom to repay a patch, so the source is read in place.
#include "kernels/carry.h"
#include "kernels/conv/depthwise_simd.h"
#include "kernels/conv/variants.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/range.h"
#include "kernels/simd/compensated.h"
#include "kernels/simd/products.h"

namespace wick::kernels::WICK_ISA {
namespace {

using direct::Pass;

constexpr int kWindows = 4;            // that are summed side by side
constexpr int64_t kRun = 128;          // the most windows of one row that make an item of work
constexpr int64_t kCachedSums = 4608;  // of the weight's gradient, which stay in the L1 cache
constexpr int64_t kSlices = 8;
constexpr int64_t kLongest = 4 * kChain;  // the most terms in a lane that are added plainly

// Finds the pixels under kWindows neighbouring windows. Padding, and any window past the last, is a pixel of zeros.
class Windows {
 public:
  WICK_INLINE Windows(const Pass& pass, const void* zeros, uintptr_t* table)
      : pass_(pass),
        pixel_bytes_(pass.source_channels() * element_size(pass.source.dtype)),
        zeros_(reinterpret_cast<uintptr_t>(zeros)),
        table_(table) {}

  // Calls body(the first window's pixel in the target, how many windows there are) along one item.
  template <class Body>
  WICK_INLINE void sweep(int64_t item, Body body) {
    const Range run = part(take(item, ceil_div(pass_.columns.windows, kRun)), kRun, pass_.columns.windows);
    const int64_t row = take(item, pass_.rows.windows);
    const int64_t targets = (item * pass_.rows.target_size + pass_.rows.targets[row]) * pass_.columns.target_size;
    for (int64_t column = run.begin; column < run.end(); column += kWindows) {
      move_to(item, row, column);
      body(targets + pass_.columns.targets[column], smaller(kWindows, run.end() - column));
    }
  }

  WICK_INLINE Input pixel(int64_t tap, int window, DType dtype) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the corner may lie outside the image
    return {reinterpret_cast<const void*>(corner_ + table_[tap * kWindows + window]), dtype};
  }

 private:
  // Away from the borders, the table stays the same and only the corner moves.
  WICK_INLINE void move_to(int64_t image, int64_t row, int64_t column) {
    const direct::Sweep& down = pass_.rows;
    const direct::Sweep& across = pass_.columns;
    const int64_t top = down.starts[row];
    const int64_t left = across.starts[column];
    const uintptr_t first = (image * down.source_size + top) * across.source_size + left;
    corner_ = reinterpret_cast<uintptr_t>(pass_.source.data) + first * pixel_bytes_;
    const int64_t last = column + kWindows - 1;
    const bool is_inside = top >= 0 && top + (down.taps - 1) * down.dilation < down.source_size && left >= 0 &&
                           last < across.windows &&
                           across.starts[last] + (across.taps - 1) * across.dilation < across.source_size;
    if (!is_inside || !was_inside_) fill_table(top, column);
    was_inside_ = is_inside;
  }

  [[gnu::noinline]] void fill_table(int64_t top, int64_t column) {
    const direct::Sweep down = pass_.rows;
    const direct::Sweep across = pass_.columns;
    const int64_t left = across.starts[column];
    const uintptr_t padding = zeros_ - corner_;
    const uintptr_t bytes = pixel_bytes_;
    uintptr_t* entry = table_;
    for (int64_t i = 0; i < down.taps; ++i) {
      const uintptr_t y = i * down.dilation;
      const int64_t windows = top + y < static_cast<uintptr_t>(down.source_size) ? across.windows - column : 0;
      for (int64_t j = 0; j < across.taps; ++j) {
        for (int window = 0; window < kWindows; ++window) {
          const uintptr_t x = window * across.starts.step + j * across.dilation;
          const bool exists = window < windows && left + x < static_cast<uintptr_t>(across.source_size);
          *entry++ = exists ? (y * across.source_size + x) * bytes : padding;
        }
      }
    }
  }

  const Pass& pass_;
  uintptr_t pixel_bytes_;
  uintptr_t zeros_;
  uintptr_t* table_;  // [tap, window]: the distance from the corner
  uintptr_t corner_ = 0;
  bool was_inside_ = false;
};

// What all tasks' windows need.
class Sweeps {
 public:
  WICK_INLINE Sweeps(const Context& context, const Pass& pass)
      : pass_(pass),
        entries_(round_up(pass.taps() * kWindows, 8)),
        zeros_(context, pass.source_channels()),
        tables_(context, context.workers() * entries_) {
    std::memset(zeros_.data(), 0, pass.source_channels() * sizeof(float));
  }

  WICK_INLINE int64_t items() const { return pass_.batch * pass_.rows.windows * ceil_div(pass_.columns.windows, kRun); }
  // How many items are worth a task, if each of so many channels meets each tap.
  WICK_INLINE int64_t grain(int64_t channels) const {
    return rows_per_task(smaller(pass_.columns.windows, kRun) * round_up(channels, kLanes) * (pass_.taps() + 1) / 8);
  }
  WICK_INLINE Windows windows(int worker) const { return {pass_, zeros_.data(), tables_.data() + worker * entries_}; }

 private:
  const Pass& pass_;
  int64_t entries_;
  Scratch<float> zeros_;
  Scratch<uintptr_t> tables_;
};

// The weight as the channels of the source meet it. A filter is [taps, width], with a row of biases before it.
class Filters {
 public:
  WICK_INLINE Filters(const Context& context, const ConvArgs& args, const Pass& pass)
      : channels(pass.is_depthwise() ? pass.groups : pass.inputs),
        width(round_up(channels, kLanes)),
        floats_((1 + pass.taps()) * width),
        memory_(context, (pass.is_depthwise() ? 1 : pass.target_channels()) * floats_) {
    const int64_t group_size = pass.inputs * pass.outputs * args.shape.taps();
    const int64_t stride = pass.is_depthwise() ? group_size : pass.input_stride;
    for (int64_t filter = 0; filter < (pass.is_depthwise() ? 1 : pass.target_channels()); ++filter) {
      float* to = memory_.data() + filter * floats_;
      std::memset(to, 0, width * sizeof(float));
      if (args.bias) pack_rows({args.bias + filter, 0, 1}, 1, pass.is_depthwise() ? channels : 1, to, 0);
      const Input first =
          args.weight + (filter / pass.outputs * group_size + filter % pass.outputs * pass.output_stride);
      for (int64_t i = 0; i < pass.rows.taps; ++i) {
        const int64_t tap = pass.rows.weight_taps[i] * args.shape.columns.taps + pass.columns.weight_taps.first;
        pack_rows({first + larger(tap, 0), pass.columns.weight_taps.step, stride}, pass.columns.taps, channels,
                  to + (1 + i * pass.columns.taps) * width, width);
      }
    }
  }

  WICK_INLINE const float* bias(int64_t filter) const { return memory_.data() + filter * floats_; }
  WICK_INLINE const float* taps(int64_t filter) const { return bias(filter) + width; }

  const int64_t channels;
  const int64_t width;

 private:
  int64_t floats_;
  Scratch<float> memory_;
};

// Adds what some taps give for `count` channels from `channel` on.
WICK_INLINE void add_taps(const Windows& windows, DType dtype, int64_t channel, int64_t count, const float* weights,
                          Range taps, int64_t width, Vec (&sums)[kWindows]) {
  weights += taps.begin * width;
  for (int64_t tap = taps.begin; tap < taps.end(); ++tap, weights += width) {
    const Vec weight = load(weights);
    WICK_UNROLL
    for (int i = 0; i < kWindows; ++i)
      sums[i] = fma(load(windows.pixel(tap, i, dtype), channel, count), weight, sums[i]);
  }
}

// The sums of kWindows windows. Long ones are compensated sums of short ones.
template <bool IsLong>
struct Sums {
  WICK_INLINE explicit Sums(Vec bias) : values{bias, bias, bias, bias} {}

  WICK_INLINE void add(const Windows& windows, DType dtype, int64_t channel, int64_t count, const float* weights,
                       int64_t taps, int64_t width) {
    if constexpr (!IsLong) return add_taps(windows, dtype, channel, count, weights, {0, taps}, width, values);
    for (int64_t first = 0; first < taps; first += kChain) {
      Vec terms[kWindows] = {};
      add_taps(windows, dtype, channel, count, weights, {first, smaller(kChain, taps - first)}, width, terms);
      for (int i = 0; i < kWindows; ++i) {
        Compensated total = {values[i], excess[i]};
        total += terms[i];
        values[i] = total.sum;
        excess[i] = total.excess;
      }
    }
  }

  Vec values[kWindows];
  Vec excess[kWindows] = {};
};

// Stores a tile of a depthwise convolution as it is.
struct PlainStore {
  WICK_INLINE void operator()(const depthwise::Sums& sums, depthwise::Targets to) const {
    WICK_UNROLL
    for (int i = 0; i < depthwise::kWindows; ++i) {
      if (i >= to.windows) break;
      const Output target = result + (to.first + i * to.step);
      result.dtype == kFloat32&& to.lanes == kLanes ? store(static_cast<float*>(target.data), sums[i])
                                                    : store_any(target, sums[i], to.lanes);
    }
  }
  [[gnu::noinline]] static void store_any(Output to, Vec sum, int64_t lanes) { store(to, 0, sum, lanes); }

  Output result;
};

// The lanes add up to one result.
template <bool IsLong>
[[gnu::flatten]] void run_dots(const Pass& pass, const Filters& filters, Windows& windows, int64_t item,
                               Output result) {
  const int64_t channels = pass.target_channels();
  with_known_dtype(pass.source, [&, taps = pass.taps(), width = filters.width](Input source) {
    windows.sweep(item, [&](int64_t target, int64_t present) {
      for (int64_t group = 0, filter = 0; group < pass.groups; ++group) {
        for (const int64_t end = filter + pass.outputs; filter < end; ++filter) {
          Sums<IsLong> sums(load(filters.bias(filter)));
          for_each_vector(pass.inputs, [&](int64_t j, int64_t count) {
            sums.add(windows, source.dtype, group * pass.inputs + j, count, filters.taps(filter) + j, taps, width);
          });
          float totals[kWindows];
          store_sums(totals, sums.values);
          for (int64_t i = 0; i < present; ++i) {
            const int64_t index = (target + i * pass.columns.targets.step) * channels + filter;
            // A masked store takes some CPUs twenty cycles.
            if (result.dtype == kFloat32) {
              static_cast<float*>(result.data)[index] = totals[i];
            } else {
              store(result, index, Vec(totals[i]), 1);
            }
          }
        }
      }
    });
  });
}

// Adds what one item gives some channels of a depthwise weight's gradient to `sums`, which is [taps, width].
[[gnu::flatten]] void add_gradient(const Pass& pass, Input y, Range channels, Windows& windows, int64_t item,
                                   float* sums, int64_t width) {
  with_known_dtype(pass.source, [&, taps = pass.taps()](Input source) {
    windows.sweep(item, [&](int64_t target, int64_t present) {
      for_each_vector(channels.size, [&](int64_t j, int64_t count) {
        const int64_t channel = channels.begin + j;
        Vec factors[kWindows];
        WICK_UNROLL
        for (int i = 0; i < kWindows; ++i) {
          factors[i] = i < present ? load(y, (target + i) * pass.groups + channel, count) : Vec(0);
        }
        for (int64_t tap = 0; tap < taps; ++tap) {
          Vec sum = load(windows.pixel(tap, 0, source.dtype), channel, count) * factors[0];
          WICK_UNROLL
          for (int i = 1; i < kWindows; ++i) {
            sum = fma(load(windows.pixel(tap, i, source.dtype), channel, count), factors[i], sum);
          }
          store(sums + tap * width + j, load(sums + tap * width + j) + sum);
        }
      });
    });
  });
}

}  // namespace

void run_narrow_pass(const Context& context, const ConvArgs& args, const Pass& pass) {
  const Filters filters(context, args, pass);
  if (pass.is_depthwise()) {
    return depthwise::run(context, pass, {filters.bias(0), filters.taps(0), filters.width}, PlainStore{args.result});
  }
  const Sweeps sweeps(context, pass);
  const int64_t grain = sweeps.grain(pass.source_channels() * pass.outputs);
  const bool is_long = pass.taps() * ceil_div(pass.inputs, kLanes) > kLongest;
  const auto run = is_long ? run_dots<true> : run_dots<false>;
  context.parallel_for(ceil_div(sweeps.items(), grain), [&](int64_t task, int worker) {
    Windows windows = sweeps.windows(worker);
    const Range items = part(task, grain, sweeps.items());
    for (int64_t item = items.begin; item < items.end(); ++item) run(pass, filters, windows, item, args.result);
  });
}

// The items are cut into slices by the shape alone, and the slices' sums are added in order.
void sum_depthwise_gradient(const Context& context, const ConvArgs& args, const Pass& pass) {
  const Sweeps sweeps(context, pass);
  const int64_t most = larger(128, kCachedSums / pass.taps() / kLanes * kLanes);  // channels of a block
  const int64_t blocks = ceil_div(pass.groups, most);
  const int64_t grain =
      larger(sweeps.grain(smaller(pass.groups, most)), ceil_div(sweeps.items(), ceil_div(kSlices, blocks)));
  const int64_t slices = ceil_div(sweeps.items(), grain);
  const int64_t width = smaller(most, round_up(pass.groups, kLanes));
  const int64_t floats = pass.taps() * width;
  // An item adds to each sum once for every kWindows windows. Two such additions count as a step.
  const int64_t steps = ceil_div(smaller(pass.columns.windows, kRun), 2 * kWindows);
  const int64_t room = Carry::room(grain * steps, floats);
  const Scratch<float> carried(context, context.workers() * room);
  const Scratch<float> sums(context, slices * blocks * floats);
  context.parallel_for(slices * blocks, [&](int64_t task, int worker) {
    Windows windows = sweeps.windows(worker);
    const Range items = part(task / blocks, grain, sweeps.items());
    std::memset(&sums[task * floats], 0, floats * sizeof(float));
    Carry carry(&sums[task * floats], floats, carried.data() + worker * room);
    for (int64_t item = items.begin; item < items.end(); ++item) {
      carry.step(steps);
      add_gradient(pass, args.y, part(task % blocks, most, pass.groups), windows, item, &sums[task * floats], width);
    }
    carry.finish();
  });
  context.parallel_for(blocks, [&](int64_t block, int /*worker*/) {
    float* total = &sums[block * floats];
    for (int64_t slice = 1; slice < slices; ++slice) {
      const float* other = total + slice * blocks * floats;
      for (int64_t i = 0; i < floats; i += kLanes) store(total + i, load(total + i) + load(other + i));
    }
    const Range channels = part(block, most, pass.groups);
    conv_primitives.transpose(total, width, pass.taps(), channels.size, args.result + channels.begin * pass.taps(),
                              pass.taps());
  });
}

}  // namespace wick::kernels::WICK_ISA
