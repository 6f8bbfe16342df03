// The direct packed convolution. A task multiplies the windows of a box of pixels by a run of the weight's outputs.
//
// Windows are read where they lie, through two tables of offsets. Only an image with padding goes through a patch: a
// copy of what one box reads, with the zeros written out.
#include "kernels/cache.h"
#include "kernels/packed/epilogue_simd.h"
#include "kernels/packed/strips_simd.h"
#include "kernels/packed/variants.h"
#include "kernels/range.h"

namespace wick::kernels::WICK_ISA::packed {
namespace {

constexpr int64_t kMostPixels = 240;       // of a box: a multiple of every tile's rows
constexpr int64_t kBoxFloats = 64 * 1024;  // what a box should read at most, to stay in L2
constexpr int64_t kMostDepth = 512;        // of one chain of FMAs
constexpr int64_t kTaskWork = 8192;        // the vector operations that are worth a task
constexpr PackedEpilogue kNoEpilogue;

// The outputs of one block. A tile of one or two rows needs all the vectors it can get to hide the FMA's latency.
WICK_INLINE int64_t block_width(int64_t pixels) { return (pixels <= 2 ? kMostVectors : kWideVectors) * kLanes; }

bool is_padded(const ConvAxis& a) {
  return a.padding > 0 || (a.output - 1) * a.stride + (a.taps - 1) * a.dilation >= a.input;
}

bool is_pointwise(const ConvAxis& a) { return a.taps == 1 && a.stride == 1 && a.padding == 0 && a.output == a.input; }

// One axis of what a box reads: tap t of its output o lies at o output_step + t tap_step. A patch holds the inputs that
// the box spans, or each tap's inputs apart if strides and dilation would leave most of that span unread.
struct Span {
  Span(const ConvAxis& axis, int64_t outputs, bool in_patch)
      : output_step(axis.stride),
        tap_step(axis.dilation),
        size((outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1),
        by_taps(in_patch && size > outputs * axis.taps) {
    if (!by_taps) return;
    output_step = 1;
    tap_step = outputs;
    size = outputs * axis.taps;
  }

  // The input at place i, for a box that starts at output `first`. It may lie in the padding.
  int64_t input(const ConvAxis& axis, int64_t first, int64_t i) const {
    return first * axis.stride - axis.padding +
           (by_taps ? i % tap_step * axis.stride + i / tap_step * axis.dilation : i);
  }

  int64_t output_step;
  int64_t tap_step;
  int64_t size;
  bool by_taps;
};

struct Strides {
  int64_t row;
  int64_t column;
  int64_t channel;
};

// A box is whole rows or a part of one, so that its pixels are consecutive in y.
struct Box {
  int64_t image;
  Range rows;
  Range columns;
};

// How the work is cut up. No bit of y depends on it.
struct Plan {
  int64_t box_rows = 1;
  int64_t box_columns = 1;
  int64_t down = 1;
  int64_t across = 1;
  int64_t boxes = 1;
  int64_t blocks = 1;  // of outputs, in each group
  int64_t runs = 1;    // of blocks, in all groups
};

Plan plan_for(const ConvShape& s, int64_t workers) {
  const int64_t pixels = s.batch * s.rows.output * s.columns.output;
  const int64_t depth = s.in_channels * s.taps();
  Plan plan;
  // Rather than a last block of one vector, AVX2 and NEON have one of three.
  const int64_t width = block_width(pixels);
  plan.blocks = larger(ceil_div(s.out_channels - (width < kMostVectors * kLanes ? kLanes : 0), width), 1);
  const int64_t blocks = s.groups * plan.blocks;
  // One row waits for its weights, and every result has its epilogue.
  const int64_t work = larger(pixels, 2) * s.groups * ceil_div(s.out_channels, kLanes) * (depth + 8);
  int64_t tasks = smaller(work / kTaskWork, 8 * workers);
  tasks = tasks < 2 || workers == 1 ? 1 : tasks < workers ? tasks : tasks / workers * workers;

  // Threads share out the outputs if the weight is the larger operand, and otherwise the pixels.
  const bool by_outputs = s.groups * s.out_channels > pixels && (blocks % workers == 0 || blocks > 4 * workers);
  const int64_t wanted = by_outputs ? 1 : smaller(tasks, round_up(ceil_div(pixels, 48), workers));
  const int64_t reads =
      s.groups * s.in_channels * smaller(s.rows.stride, s.rows.taps) * smaller(s.columns.stride, s.columns.taps);
  const int64_t limit = smaller(larger(kBoxFloats / reads, 72), kMostPixels);
  const int64_t fewest = ceil_div(pixels, limit);
  const int64_t size =
      ceil_div(pixels, by_outputs ? fewest : larger(wanted, round_up(fewest, smaller(tasks, workers))));
  if (size < s.columns.output) {
    plan.box_columns = ceil_div(s.columns.output, ceil_div(s.columns.output, size));
    if (plan.box_columns > 96) plan.box_columns = smaller(round_up(plan.box_columns, 24), s.columns.output);
  } else {
    plan.box_columns = s.columns.output;
    const int64_t most = smaller(ceil_div(size, s.columns.output), kMostPixels / s.columns.output);
    plan.box_rows = ceil_div(s.rows.output, ceil_div(s.rows.output, most));
  }
  plan.down = ceil_div(s.rows.output, plan.box_rows);
  plan.across = ceil_div(s.columns.output, plan.box_columns);
  plan.boxes = s.batch * plan.down * plan.across;
  plan.runs = by_outputs && tasks > 1 ? blocks : smaller(blocks, ceil_div(tasks, plan.boxes));
  if (by_outputs && work < blocks * plan.boxes * kTaskWork) plan.runs = smaller(blocks, tasks);
  return plan;
}

class Direct {
 public:
  Direct(const PackedConvArgs& args, const ConvShape& shape, int64_t workers)
      : args_(args),
        s_(shape),
        plan_(plan_for(shape, workers)),
        channels_(shape.groups * shape.in_channels),
        padded_(is_padded(shape.rows) || is_padded(shape.columns)),
        rows_(shape.rows, plan_.box_rows, padded_),
        columns_(shape.columns, plan_.box_columns, padded_),
        image_(strides_of(shape.rows.input, shape.columns.input, channels_)),
        read_(padded_ ? strides_of(rows_.size, columns_.size, patch_pixel()) : image_) {}

  void run(const Context& context) const {
    const int64_t depth = s_.in_channels * s_.taps();
    const int64_t pixels = plan_.box_rows * plan_.box_columns;
    // After the two tables, each worker has a line that says which box its patch holds, and the patch.
    const int64_t tables = round_up(depth + pixels, 8);
    const int64_t each = padded_ ? 8 + round_up(rows_.size * columns_.size * patch_pixel(), kLineFloats) / 2 : 0;
    const Scratch<int64_t> memory(context, tables + each * context.workers());
    int64_t* steps = memory.data();
    int64_t* windows = steps + depth;
    fill_tables(steps, windows);
    for (int i = 0; padded_ && i < context.workers(); ++i) memory[tables + i * each] = -1;

    const bool by_outputs = s_.groups * s_.out_channels > plan_.boxes * pixels;
    context.parallel_for(plan_.boxes * plan_.runs, [&](int64_t task, int worker) {
      const int64_t number = by_outputs ? task % plan_.boxes : task / plan_.runs;
      const int64_t run = by_outputs ? task / plan_.boxes : task % plan_.runs;
      const Box box = box_of(number);
      const float* x = args_.x + box.image * s_.rows.input * s_.columns.input * channels_;
      if (padded_) {
        int64_t* held = memory.data() + tables + worker * each;
        auto* patch = reinterpret_cast<float*>(held + 8);
        if (*held != number) fill_patch(x, box, patch);
        *held = number;
        x = patch;
      } else {
        x += box.rows.begin * s_.rows.stride * read_.row + box.columns.begin * s_.columns.stride * read_.column;
      }
      multiply(x, windows, steps, box, run);
    });
  }

 private:
  // The taps of a window are read in turns, so they should not all fall in a few sets of the cache.
  int64_t patch_pixel() const { return !args_.planar && channels_ % 64 == 0 ? spread_stride(channels_) : channels_; }

  Strides strides_of(int64_t rows, int64_t columns, int64_t pixel) const {
    return args_.planar ? Strides{columns, 1, rows * columns} : Strides{columns * pixel, pixel, 1};
  }

  Box box_of(int64_t number) const {
    const Range columns = part(take(number, plan_.across), plan_.box_columns, s_.columns.output);
    const Range rows = part(take(number, plan_.down), plan_.box_rows, s_.rows.output);
    return {number, rows, columns};
  }

  void fill_tables(int64_t* steps, int64_t* windows) const {
    const auto fill = [](int64_t* to, int64_t rows, int64_t columns, int64_t row_step, int64_t column_step) {
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) to[i * columns + j] = i * row_step + j * column_step;
      }
    };
    fill(windows, plan_.box_rows, plan_.box_columns, rows_.output_step * read_.row,
         columns_.output_step * read_.column);
    const int64_t taps = s_.taps();
    if (taps == 1) return fill(steps, 1, s_.in_channels, 0, read_.channel);
    fill(steps, s_.rows.taps, s_.columns.taps, rows_.tap_step * read_.row, columns_.tap_step * read_.column);
    for (int64_t p = taps, end = s_.in_channels * taps, step = read_.channel; p < end; ++p) {
      steps[p] = steps[p - taps] + step;
    }
  }

  // Copies `count` floats, or writes zeros if `from` is null.
  WICK_INLINE static void copy(const float* from, int64_t count, float* to) {
    for_each_vector(count, [=](int64_t i, int64_t lanes) {
      store_some(to + i, from != nullptr ? load_some(from + i, lanes) : Vec(0), lanes);
    });
  }

  // `line` is a row of the image or of one plane, or null in the padding.
  void fill_line(const float* line, int64_t first, float* to) const {
    const int64_t pixel = image_.column;
    const int64_t size = columns_.size;
    if (line == nullptr) return copy(nullptr, size * read_.column, to);
    if (columns_.by_taps || read_.column != pixel) {
      for (int64_t j = 0; j < size; ++j) {
        const int64_t column = columns_.input(s_.columns, first, j);
        copy(column >= 0 && column < s_.columns.input ? line + column * pixel : nullptr, pixel, to + j * read_.column);
      }
      return;
    }
    const int64_t start = columns_.input(s_.columns, first, 0);
    const int64_t begin = smaller(larger(-start, 0), size);
    const int64_t end = larger(smaller(s_.columns.input - start, size), begin);
    copy(nullptr, begin * pixel, to);
    if (begin < end) copy(line + (start + begin) * pixel, (end - begin) * pixel, to + begin * pixel);
    copy(nullptr, (size - end) * pixel, to + end * pixel);
  }

  void fill_patch(const float* image, const Box& box, float* patch) const {
    for (int64_t i = 0; i < rows_.size; ++i) {
      const int64_t row = rows_.input(s_.rows, box.rows.begin, i);
      for (int64_t c = 0; c < (args_.planar ? channels_ : 1); ++c) {
        fill_line(row >= 0 && row < s_.rows.input ? image + row * image_.row + c * image_.channel : nullptr,
                  box.columns.begin, patch + i * read_.row + c * read_.channel);
      }
    }
  }

  // The outputs of block i of a group. With AVX-512 the blocks share the panels evenly.
  Range outputs_of(int64_t i) const {
    const int64_t width = block_width(s_.batch * s_.rows.output * s_.columns.output);
    const int64_t panels = ceil_div(s_.out_channels, kPanelWidth);
    const auto start = [&](int64_t n) { return kLanes == 16 ? n * panels / plan_.blocks * kPanelWidth : n * width; };
    return {start(i), (i + 1 < plan_.blocks ? start(i + 1) : s_.out_channels) - start(i)};
  }

  void multiply(const float* x, const int64_t* windows, const int64_t* steps, const Box& box, int64_t run) const {
    const Panels panels = weight_panels(s_);
    const int64_t part_depth = ceil_div(panels.depth, ceil_div(panels.depth, kMostDepth));
    const int64_t stride = s_.groups * s_.out_channels;
    const int64_t pixel = (box.image * s_.rows.output + box.rows.begin) * s_.columns.output + box.columns.begin;
    const int64_t blocks = s_.groups * plan_.blocks;
    for (int64_t i = run * blocks / plan_.runs, end = (run + 1) * blocks / plan_.runs; i < end; ++i) {
      const int64_t group = i / plan_.blocks;
      const Range outputs = outputs_of(i % plan_.blocks);
      const int64_t at = pixel * stride + group * s_.out_channels + outputs.begin;
      const float* weight = args_.weight + panels.index(group, outputs.begin, 0);
      for (int64_t p = 0; p < panels.depth; p += part_depth) {
        const bool last = p + part_depth >= panels.depth;
        multiply_block({.x = x + group * s_.in_channels * read_.channel,
                        .windows = windows,
                        .steps = steps + p,
                        .pixels = box.rows.size * box.columns.size,
                        .outputs = outputs.size,
                        .depth = smaller(part_depth, panels.depth - p),
                        .weight = weight + p * kPanelWidth,
                        .panel_stride = panels.depth * kPanelWidth,
                        .next_weight = weight + (last ? round_up(outputs.size, kPanelWidth) * panels.depth
                                                      : (p + part_depth) * kPanelWidth),
                        .bias = p == 0 ? args_.bias + group * panels.width() + outputs.begin : nullptr,
                        .epilogue = last ? &args_.epilogue : &kNoEpilogue,
                        .residual = last && args_.residual != nullptr ? args_.residual + at : nullptr,
                        .y = args_.y + at,
                        .y_stride = stride});
      }
    }
  }

  const PackedConvArgs& args_;
  ConvShape s_;
  Plan plan_;
  int64_t channels_;
  bool padded_;
  Span rows_;
  Span columns_;
  Strides image_;
  Strides read_;  // of the patch, or else of the image
};

}  // namespace

void direct(const Context& context, const PackedConvArgs& args) {
  ConvShape s = args.shape;
  if (is_depthwise(s)) return by_channels(context, args);
  if (is_pointwise(s.rows) && is_pointwise(s.columns)) {
    // All pixels that lie evenly apart are one row.
    const int64_t pixels = (args.planar ? 1 : s.batch) * s.rows.input * s.columns.input;
    s.batch = args.planar ? s.batch : 1;
    s.rows = {};
    s.columns = {.input = pixels, .output = pixels};
  }
  Direct(args, s, context.workers()).run(context);
}

}  // namespace wick::kernels::WICK_ISA::packed
