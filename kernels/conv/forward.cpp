// Runs passes, and with them the convolution and its input's gradient.
//
// The weight is packed once. A task owns a box of windows and a range of outputs. For each block of inputs it fills a
// patch, which stays in the L2 cache, and multiplies it with that block of the weight.
#include <algorithm>

#include "kernels/carry.h"
#include "kernels/conv/tiling.h"
#include "kernels/conv/variants.h"

namespace wick::kernels::direct {
namespace {

// A panel of this depth takes about half of the L1 cache.
constexpr Limits kLimits = {.windows = 256, .depth = 288, .outputs = 128};
// A block has at least a plane of inputs. With very many taps it takes several products, so that no sum drifts.
constexpr int64_t kDeepest = 2 * kChain;

// The weight in the order in which tasks read it. For each range of outputs it holds a row of biases, and then the
// planes of each block of inputs.
class PackedWeight {
 public:
  PackedWeight(const Context& context, const ConvArgs& args, const Tiling& tiling, const Primitives& primitives)
      : tiling_(tiling),
        range_floats_((1 + tiling.pass.inputs * tiling.pass.taps()) * tiling.outputs.step),
        memory_(context, tiling.pass.groups * tiling.outputs.parts * range_floats_) {
    const int64_t blocks = tiling.pass.groups * tiling.outputs.parts * tiling.inputs.parts;
    const int64_t grain = rows_per_task(tiling.most_depth() * tiling.outputs.step);
    context.parallel_ranges(blocks, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t range = i / tiling.inputs.parts;
        const Block block = {range / tiling.outputs.parts, tiling.inputs[i % tiling.inputs.parts],
                             tiling.outputs[range % tiling.outputs.parts]};
        if (block.inputs.begin == 0) pack_bias(args, primitives, block);
        pack_block(args, primitives, block);
      }
    });
  }

  float* bias(const Block& block) const {
    const int64_t range = block.group * tiling_.outputs.parts + block.outputs.begin / tiling_.outputs.step;
    return memory_.data() + range * range_floats_;
  }
  float* planes(const Block& block) const {
    return bias(block) + (1 + block.inputs.begin * tiling_.pass.taps()) * tiling_.outputs.step;
  }

 private:
  void pack_bias(const ConvArgs& args, const Primitives& primitives, const Block& block) const {
    std::fill_n(bias(block), tiling_.outputs.step, 0.0F);
    if (!args.bias) return;
    const Input first = args.bias + (block.group * tiling_.pass.outputs + block.outputs.begin);
    primitives.pack({first, 0, 1}, 1, block.outputs.size, {bias(block), 0, tiling_.plane});
  }

  void pack_block(const ConvArgs& args, const Primitives& primitives, const Block& block) const {
    const Pass& pass = tiling_.pass;
    const Input first =
        args.weight + (block.group * pass.inputs * pass.outputs * args.shape.taps() +
                       block.inputs.begin * pass.input_stride + block.outputs.begin * pass.output_stride);
    const int64_t depth = block.inputs.size * pass.taps();
    Planes to = {planes(block), tiling_.plane, depth * tiling_.plane};
    if (pass.rows.weight_taps.step == 1)
      return primitives.pack({first, 1, pass.output_stride}, depth, block.outputs.size, to);

    // Backwards, the taps are picked one by one.
    to.row_stride *= pass.taps();
    for (int64_t i = 0; i < pass.rows.taps; ++i) {
      for (int64_t j = 0; j < pass.columns.taps; ++j, to.data += tiling_.plane) {
        const int64_t tap = pass.rows.weight_taps[i] * args.shape.columns.taps + pass.columns.weight_taps[j];
        primitives.pack({first + tap, pass.input_stride, pass.output_stride}, block.inputs.size, block.outputs.size,
                        to);
      }
    }
  }

  const Tiling& tiling_;
  int64_t range_floats_;
  Scratch<float> memory_;
};

void run_pass(const Context& context, const ConvArgs& args, const Pass& pass, const Primitives& primitives) {
  const bool is_narrow = 4 * pass.outputs <= primitives.plane && 2 * pass.inputs >= primitives.plane;
  if (primitives.narrow_pass != nullptr && (is_narrow || pass.is_depthwise())) {
    return primitives.narrow_pass(context, args, pass);
  }
  const Tiling tiling(pass, kLimits, primitives.plane);
  const PackedWeight weight(context, args, tiling, primitives);
  const Scratch<int64_t> taps(context, tiling.most_depth());
  tiling.list_taps(taps.data());

  const int64_t width = tiling.outputs.step;
  const PerWorker<float> patches(context, tiling.patch_floats());
  const int64_t products = tiling.inputs.parts * ceil_div(tiling.most_depth(), kDeepest);
  const PerWorker<float> sums(context, products > 1 ? tiling.most_windows() * width : 0);
  const PerWorker<float> carried(context, Carry::room(products, tiling.most_windows() * width));
  const Scratch<int64_t> sum_rows(context, tiling.most_windows());
  for (int64_t i = 0; i < tiling.most_windows(); ++i) sum_rows[i] = i * width;
  const PerWorker<int64_t> windows(context, tiling.most_windows());
  const PerWorker<int64_t> targets(context, tiling.most_windows());

  const int64_t ranges = pass.groups * tiling.outputs.parts;
  context.parallel_for(tiling.boxes() * ranges, [&](int64_t task, int worker) {
    const Box box = tiling.box(task / ranges);
    tiling.list_windows(box, windows[worker], targets[worker]);
    Block block = {task % ranges / tiling.outputs.parts, {}, tiling.outputs[task % tiling.outputs.parts]};
    Product product = {.rows = box.windows(),
                       .columns = block.outputs.size,
                       .row_offsets = windows[worker],
                       .b_is_far = true,
                       .start = weight.bias(block),
                       .c = {sums[worker]},
                       .c_rows = sum_rows.data()};
    Carry carry(sums[worker], product.rows, product.columns, width, carried[worker]);
    for (int64_t i = 0; i < tiling.inputs.parts; ++i) {
      block.inputs = tiling.inputs[i];
      product.a = tiling.fill_patch(primitives, box, block, patches[worker]);
      product.b_rows = block.inputs.size * pass.taps();
      // With no taps at all, one product still writes the bias.
      for (int64_t p = 0; p == 0 || p < product.b_rows; p += kDeepest) {
        product.depth = smaller(kDeepest, product.b_rows - p);
        product.depth_offsets = taps.data() + p;
        product.b = weight.planes(block) + p * tiling.plane;
        if (i + 1 == tiling.inputs.parts && p + product.depth == product.b_rows) {
          carry.finish();
          product.c = args.result + (block.group * pass.outputs + block.outputs.begin);
          product.c_rows = targets[worker];
        } else {
          carry.step();
        }
        primitives.multiply(product);
        product.start = sums[worker];
        product.start_stride = width;
      }
    }
  });
}

}  // namespace

void conv(const Context& context, const ConvArgs& args, const Primitives& primitives) {
  run_pass(context, args, forward_pass(args), primitives);
}

void conv_input_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives) {
  const auto phases = [](const ConvAxis& axis) { return smaller(axis.stride, axis.input); };
  for (int64_t i = 0; i < phases(args.shape.rows); ++i) {
    for (int64_t j = 0; j < phases(args.shape.columns); ++j) {
      run_pass(context, args, backward_pass(args, i, j), primitives);
    }
  }
}

}  // namespace wick::kernels::direct
