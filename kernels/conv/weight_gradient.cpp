// The gradient of the weight: the forward product with its tables swapped, so that it sums over the windows.
//
// A task owns a block of the weight and goes through the boxes. A small weight has too few blocks to share out, so
// then the boxes are cut into slices, by the shape alone, and the slices' sums are added in order.
#include <algorithm>
#include <array>

#include "kernels/carry.h"
#include "kernels/conv/pointwise.h"
#include "kernels/conv/tiling.h"
#include "kernels/conv/variants.h"

namespace wick::kernels::direct {
namespace {

constexpr int64_t kWantedTasks = 16;
constexpr int64_t kSliceWindows = 1024;  // fewer would not pay for adding the slices up
constexpr int64_t kCachedFloats = 6144;  // of a 32 KB L1 cache
constexpr int64_t kDepth = 576;
constexpr int64_t kOutputs = 64;

// As many windows as leave room in the L1 cache for a panel of y and a plane of the patch.
Limits limits_for(const Pass& pass, int64_t plane) {
  const auto pixels = [](const Sweep& sweep) { return smaller(sweep.starts.step, sweep.taps); };
  const int64_t patch_floats = pixels(pass.rows) * pixels(pass.columns) * smaller(pass.source_channels(), plane);
  return {larger(64, kCachedFloats / (2 * plane + patch_floats)), kDepth, kOutputs};
}

class WeightGradient {
 public:
  WeightGradient(const Context& context, const ConvArgs& args, const Primitives& primitives)
      : args_(args),
        primitives_(primitives),
        tiling_(forward_pass(args), limits_for(forward_pass(args), primitives.plane), primitives.plane),
        taps_(context, tiling_.groups.step * tiling_.most_depth()),
        sum_rows_(context, tiling_.most_depth()),
        patches_(context, tiling_.patch_floats()),
        panels_(context, tiling_.most_windows() * tiling_.outputs.step),
        windows_(context, tiling_.most_windows()),
        targets_(context, tiling_.most_windows()),
        carried_(context, Carry::room(slices().step, block_floats())) {
    tiling_.list_taps(taps_.data());
    for (int64_t i = 0; i < tiling_.most_depth(); ++i) sum_rows_[i] = i * tiling_.outputs.step;
  }

  int64_t blocks() const { return tiling_.groups.parts * tiling_.inputs.parts * tiling_.outputs.parts; }
  // A block's sums are stored [groups of its bundle, inputs x taps, outputs].
  int64_t block_floats() const { return tiling_.groups.step * group_floats(); }

  Cut slices() const {
    const int64_t boxes = ceil_div(tiling_.boxes(), ceil_div(kWantedTasks, blocks()));
    return {tiling_.boxes(), larger(boxes, ceil_div(kSliceWindows, tiling_.most_windows()))};
  }

  // Sets `sums` to what some boxes give a block.
  void sum(int64_t block_index, Range boxes, float* sums, int worker) const {
    const auto [bundle, inputs, outputs] = block_at(block_index);
    Product product = {.rows = inputs.size * tiling_.pass.taps(),
                       .columns = round_up(outputs.size, tiling_.plane),
                       .depth_offsets = windows_[worker],
                       .b = panels_[worker],
                       .start_stride = tiling_.outputs.step,
                       .c_rows = sum_rows_.data()};
    std::fill_n(sums, block_floats(), 0.0F);
    Carry carry(sums, bundle.size * product.rows, outputs.size, tiling_.outputs.step, carried_[worker]);
    for (int64_t i = boxes.begin; i < boxes.end(); ++i) {
      carry.step();
      const Box box = tiling_.box(i);
      tiling_.list_windows(box, windows_[worker], targets_[worker]);
      product.a = tiling_.fill_patch(primitives_, box, bundle, inputs, patches_[worker]);
      product.depth = product.b_rows = box.windows();
      for (int64_t j = 0; j < bundle.size; ++j) {
        pack_y(box, {bundle.begin + j, inputs, outputs}, worker);
        product.row_offsets = taps_.data() + j * product.rows;
        product.start = sums + j * group_floats();
        product.c = {sums + j * group_floats()};
        primitives_.multiply(product);
      }
    }
    carry.finish();
  }

  void write(int64_t block_index, const float* sums) const {
    const Pass& pass = tiling_.pass;
    const auto [bundle, inputs, outputs] = block_at(block_index);
    for (int64_t group = bundle.begin; group < bundle.end(); ++group, sums += group_floats()) {
      const int64_t first =
          (group * pass.outputs + outputs.begin) * pass.output_stride + inputs.begin * pass.input_stride;
      primitives_.transpose(sums, tiling_.outputs.step, inputs.size * pass.taps(), outputs.size, args_.result + first,
                            pass.output_stride);
    }
  }

 private:
  int64_t group_floats() const { return tiling_.most_depth() * tiling_.outputs.step; }

  // Its groups, inputs and outputs.
  std::array<Range, 3> block_at(int64_t index) const {
    const Range inputs = tiling_.inputs[take(index, tiling_.inputs.parts)];
    const Range outputs = tiling_.outputs[take(index, tiling_.outputs.parts)];
    return {tiling_.groups[index], inputs, outputs};
  }

  void pack_y(const Box& box, const Block& block, int worker) const {
    const Input y = args_.y + (block.group * tiling_.pass.outputs + block.outputs.begin);
    for (int64_t i = 0; i < box.windows(); i += box.columns.size) {
      primitives_.pack({y + targets_[worker][i], tiling_.pass.target_channels(), 1}, box.columns.size,
                       block.outputs.size,
                       {panels_[worker] + i * tiling_.plane, tiling_.plane, box.windows() * tiling_.plane});
    }
  }

  const ConvArgs& args_;
  const Primitives& primitives_;
  Tiling tiling_;
  Scratch<int64_t> taps_;
  Scratch<int64_t> sum_rows_;
  PerWorker<float> patches_;
  PerWorker<float> panels_;
  PerWorker<int64_t> windows_;
  PerWorker<int64_t> targets_;
  PerWorker<float> carried_;
};

}  // namespace

void conv_weight_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives) {
  if (Pointwise::fits(args.shape)) return gemm(context, Pointwise(args).weight());
  if (const Pass pass = forward_pass(args); primitives.depthwise_gradient != nullptr && pass.is_depthwise()) {
    return primitives.depthwise_gradient(context, args, pass);
  }
  const WeightGradient gradient(context, args, primitives);
  const int64_t blocks = gradient.blocks();
  const int64_t floats = gradient.block_floats();
  const Cut slices = gradient.slices();
  if (slices.parts == 1) {
    const PerWorker<float> sums(context, floats);
    return context.parallel_for(blocks, [&](int64_t block, int worker) {
      gradient.sum(block, slices[0], sums[worker], worker);
      gradient.write(block, sums[worker]);
    });
  }

  const Scratch<float> sums(context, slices.parts * blocks * floats);
  context.parallel_for(slices.parts * blocks, [&](int64_t task, int worker) {
    gradient.sum(task % blocks, slices[task / blocks], &sums[task * floats], worker);
  });
  context.parallel_for(blocks, [&](int64_t block, int /*worker*/) {
    float* total = &sums[block * floats];
    for (int64_t slice = 1; slice < slices.parts; ++slice) {
      const float* part = total + slice * blocks * floats;
      for (int64_t i = 0; i < floats; ++i) total[i] += part[i];
    }
    gradient.write(block, total);
  });
}

}  // namespace wick::kernels::direct
