// Runs passes, and with them the convolution and its input's gradient.
//
// The weight is packed once. A task owns a box of windows and a range of outputs. For each block of inputs it fills a
// patch, which stays in the L2 cache, and multiplies it with that block of the weight.
#include <algorithm>

#include "kernels/carry.h"
#include "kernels/conv/pointwise.h"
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

class Tasks {
 public:
  Tasks(const Context& context, const ConvArgs& args, const Pass& pass, const Primitives& primitives)
      : result_(args.result),
        primitives_(primitives),
        tiling_(pass, kLimits, primitives.plane),
        weight_(context, args, tiling_, primitives),
        width_(round_up((tiling_.groups.step - 1) * pass.outputs, primitives.plane) + tiling_.outputs.step),
        products_(tiling_.inputs.parts * ceil_div(tiling_.most_depth(), kDeepest)),
        taps_(context, tiling_.groups.step * tiling_.most_depth()),
        sum_rows_(context, tiling_.most_windows()),
        patches_(context, tiling_.patch_floats()),
        sums_(context, products_ > 1 || tiling_.groups.step > 1 ? tiling_.most_windows() * width_ : 0),
        carried_(context, Carry::room(products_, tiling_.most_windows() * width_)),
        windows_(context, tiling_.most_windows()),
        targets_(context, tiling_.most_windows()) {
    tiling_.list_taps(taps_.data());
    for (int64_t i = 0; i < tiling_.most_windows(); ++i) sum_rows_[i] = i * width_;
  }

  int64_t count() const { return tiling_.boxes() * tiling_.groups.parts * tiling_.outputs.parts; }

  void run(int64_t task, int worker) const {
    const Range outputs = tiling_.outputs[take(task, tiling_.outputs.parts)];
    const Range bundle = tiling_.groups[take(task, tiling_.groups.parts)];
    const Box box = tiling_.box(task);
    tiling_.list_windows(box, windows_[worker], targets_[worker]);
    const Product product = {.rows = box.windows(),
                             .columns = round_up(outputs.size, tiling_.plane),
                             .row_offsets = windows_[worker],
                             .c = {sums_[worker]},
                             .c_rows = sum_rows_.data()};
    if (tiling_.groups.step > 1) return run_bundle(box, bundle, product, worker);
    run_block(box, {bundle.begin, {}, outputs}, product, worker);
  }

 private:
  void run_block(const Box& box, Block block, Product product, int worker) const {
    product.b_is_far = true;
    product.start = weight_.bias(block);
    Carry carry(sums_[worker], product.rows, product.columns, width_, carried_[worker]);
    for (int64_t i = 0; i < tiling_.inputs.parts; ++i) {
      block.inputs = tiling_.inputs[i];
      product.a = tiling_.fill_patch(primitives_, box, {block.group, 1}, block.inputs, patches_[worker]);
      product.b_rows = block.inputs.size * tiling_.pass.taps();
      // With no taps at all, one product still writes the bias.
      for (int64_t p = 0; p == 0 || p < product.b_rows; p += kDeepest) {
        product.depth = smaller(kDeepest, product.b_rows - p);
        product.depth_offsets = taps_.data() + p;
        product.b = weight_.planes(block) + p * tiling_.plane;
        if (i + 1 == tiling_.inputs.parts && p + product.depth == product.b_rows) {
          carry.finish();
          product.c = result_ + (block.group * tiling_.pass.outputs + block.outputs.begin);
          product.c_rows = targets_[worker];
          product.columns = block.outputs.size;
        } else {
          carry.step();
        }
        primitives_.multiply(product);
        product.start = sums_[worker];
        product.start_stride = width_;
      }
    }
  }

  // Each group stores whole planes. If those are more than its outputs, they go to the sums, where the next group
  // overwrites what is too much, and a last product of no depth moves them all to the result.
  void run_bundle(const Box& box, Range bundle, Product product, int worker) const {
    const int64_t outputs = tiling_.pass.outputs;
    product.a = tiling_.fill_patch(primitives_, box, bundle, tiling_.inputs[0], patches_[worker]);
    product.depth = product.b_rows = tiling_.most_depth();
    const bool is_staged = product.columns != outputs;
    const Output first = is_staged ? product.c : result_ + bundle.begin * outputs;
    if (!is_staged) product.c_rows = targets_[worker];
    for (int64_t i = 0; i < bundle.size; ++i) {
      const Block block = {bundle.begin + i};
      product.depth_offsets = taps_.data() + i * product.depth;
      product.b = weight_.planes(block);
      product.start = weight_.bias(block);
      product.c = first + i * outputs;
      primitives_.multiply(product);
    }
    if (!is_staged) return;
    product.columns = bundle.size * outputs;
    product.depth = product.b_rows = 0;
    product.start = sums_[worker];
    product.start_stride = width_;
    product.c = result_ + bundle.begin * outputs;
    product.c_rows = targets_[worker];
    primitives_.multiply(product);
  }

  Output result_;
  const Primitives& primitives_;
  Tiling tiling_;
  PackedWeight weight_;
  int64_t width_;     // of a row of sums
  int64_t products_;  // that add up to a result
  Scratch<int64_t> taps_;
  Scratch<int64_t> sum_rows_;
  PerWorker<float> patches_;
  PerWorker<float> sums_;
  PerWorker<float> carried_;
  PerWorker<int64_t> windows_;
  PerWorker<int64_t> targets_;
};

// Whether a window takes less time with its inputs in the lanes than with its outputs there. The first way has a sum of
// lanes for each output, and a third more loads for each FMA. The second has a patch to fill, and a partial store.
bool is_narrow(const Pass& pass, int64_t plane) {
  const int64_t by_inputs = pass.outputs * (pass.taps() * ceil_div(pass.inputs, plane) + plane) * 4 / 3;
  const int64_t by_outputs = pass.taps() * pass.inputs + plane;
  return pass.outputs < plane && by_inputs < by_outputs;
}

void run_pass(const Context& context, const ConvArgs& args, const Pass& pass, const Primitives& primitives) {
  if (primitives.narrow_pass != nullptr && (is_narrow(pass, primitives.plane) || pass.is_depthwise())) {
    return primitives.narrow_pass(context, args, pass);
  }
  const Tasks tasks(context, args, pass, primitives);
  context.parallel_for(tasks.count(), [&](int64_t task, int worker) { tasks.run(task, worker); });
}

}  // namespace

void conv(const Context& context, const ConvArgs& args, const Primitives& primitives) {
  if (Pointwise::fits(args.shape)) return gemm(context, Pointwise(args).y());
  run_pass(context, args, forward_pass(args), primitives);
}

void conv_input_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives) {
  if (Pointwise::fits(args.shape)) return gemm(context, Pointwise(args).x());
  const auto phases = [](const ConvAxis& axis) { return smaller(axis.stride, axis.input); };
  for (int64_t i = 0; i < phases(args.shape.rows); ++i) {
    for (int64_t j = 0; j < phases(args.shape.columns); ++j) {
      run_pass(context, args, backward_pass(args, i, j), primitives);
    }
  }
}

}  // namespace wick::kernels::direct
