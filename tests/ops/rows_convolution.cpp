// The rows of the convolutions.
#include "tests/ops/table.h"

namespace wick::test {
namespace {

// Each has a value for the rows and one for the columns.
struct Geometry {
  Shape stride = {1, 1};
  Shape padding = {0, 0};
  Shape dilation = {1, 1};
  int64_t groups = 1;
  Shape output_padding = {0, 0};
};

// Calls link(index in the wide image, in the weight, in the narrow image) for every product of a convolution from
// `wide` to `narrow`, which are [N, C, H, W].
template <class Link>
void for_each_product(const Shape& wide, const Shape& weight, const Shape& narrow, const Geometry& g, Link link) {
  const int64_t taps = weight[2] * weight[3];
  for (int64_t to = 0; to < narrow.numel(); ++to) {
    const int64_t map = to / (narrow[2] * narrow[3]);
    const int64_t out = map % narrow[1];
    const int64_t first = map / narrow[1] * wide[1] + out / (narrow[1] / g.groups) * weight[1];
    for (int64_t w = 0; w < weight[1] * taps; ++w) {
      const int64_t i = to / narrow[3] % narrow[2] * g.stride[0] + w % taps / weight[3] * g.dilation[0] - g.padding[0];
      const int64_t j = to % narrow[3] * g.stride[1] + w % weight[3] * g.dilation[1] - g.padding[1];
      if (i < 0 || i >= wide[2] || j < 0 || j >= wide[3]) continue;
      link(((first + w / taps) * wide[2] + i) * wide[3] + j, out * weight[1] * taps + w, to);
    }
  }
}

Array convolved(Ref x, const Geometry& g, bool transposed) {
  Shape image = x[0].shape;
  Shape weight = x[1].shape;
  if (image.size() < weight.size()) image.insert(0, 1);
  if (weight.size() == 3) {
    image.insert(2, 1);
    weight.insert(2, 1);
  }
  Shape shape = {image[0], transposed ? weight[1] * g.groups : weight[0]};
  for (size_t d = 0; d < 2; ++d) {
    const int64_t lost = (weight[2 + d] - 1) * g.dilation[d] + 1 - 2 * g.padding[d];
    shape.push_back(transposed ? (image[2 + d] - 1) * g.stride[d] + lost + g.output_padding[d]
                               : (image[2 + d] - lost) / g.stride[d] + 1);
  }
  Array y = generate(shape, [&](const Shape& i) { return x.size() > 2 ? x[2].values[i[1]] : 0; });
  for_each_product(transposed ? shape : image, weight, transposed ? image : shape, g,
                   [&](int64_t wide, int64_t w, int64_t narrow) {
                     y.values[transposed ? wide : narrow] += x[0].values[transposed ? narrow : wide] * x[1].values[w];
                   });
  if (x[1].shape.size() == 3) y.shape.erase(2);
  if (x[0].shape.size() < x[1].shape.size()) y.shape.erase(0);
  return y;
}

Tensor bias(In x) { return x.size() > 2 ? x[2] : Tensor(); }

Row row(const std::string& name, const Call& call, const Geometry& g, const std::vector<Sample>& samples) {
  return {.name = name,
          .call = call,
          .reference = [=](Ref x) { return convolved(x, g, name.starts_with("conv_transpose")); },
          .samples = samples,
          .autocast = Autocast::kLowered};
}

}  // namespace

Rows convolution_rows() {
  const Geometry uneven = {
      .stride = {2, 3}, .padding = {1, 2}, .dilation = {2, 1}, .groups = 2, .output_padding = {1, 2}};
  return {
      row("conv1d", CALL(conv1d(x[0], x[1], bias(x))), {},
          {{any({2, 3, 7}), any({4, 3, 3}), any({4})},
           {any({2, 5}), any({3, 2, 5})},
           {any({0, 2, 4}), any({3, 2, 2})}}),
      row("conv1d with stride, padding, dilation and groups", CALL(conv1d(x[0], x[1], bias(x), 2, 3, 3, 2)),
          {{1, 2}, {0, 3}, {1, 3}, 2}, {{any({2, 4, 8}), any({6, 2, 3}), any({6})}}),
      row("conv_transpose1d", CALL(conv_transpose1d(x[0], x[1], bias(x), 2, 1, 1, 2, 3)),
          {{1, 2}, {0, 1}, {1, 3}, 2, {0, 1}},
          {{any({2, 4, 5}), any({4, 3, 3}), any({6})}, {any({2, 5}), any({2, 1, 2})}}),
      row("conv2d", CALL(conv2d(x[0], x[1], bias(x))), {},
          {{any({2, 3, 4, 5}), any({9, 3, 2, 3}), any({9})},
           {any({2, 3, 3}), any({3, 2, 1, 1})},
           {any({0, 2, 3, 3}), any({3, 2, 2, 2}), any({3})},
           {any({1, 0, 3, 3}), any({2, 0, 2, 2}), any({2})},
           {any({1, 2, 3, 3}), any({0, 2, 2, 2})},
           {any({5, 4, 19, 18}), any({5, 4, 3, 2}), any({5})}}),
      row("conv2d with stride, padding, dilation and groups",
          CALL(conv2d(x[0], x[1], bias(x), uneven.stride, uneven.padding, uneven.dilation, 2)), uneven,
          {{any({2, 4, 6, 5}), any({6, 2, 3, 2}), any({6})}, {any({1, 2, 4, 4}), any({4, 1, 2, 3})}}),
      row("conv2d depthwise and channels-last",
          CALL(conv2d(x[0].contiguous(MemoryFormat::ChannelsLast), x[1], bias(x), 2, 1, 1, 11)),
          {{2, 2}, {1, 1}, {1, 1}, 11}, {{any({2, 11, 4, 3}), any({11, 1, 3, 3}), any({11})}}),
      row("conv_transpose2d", CALL(conv_transpose2d(x[0], x[1], bias(x))), {},
          {{any({2, 3, 3, 2}), any({3, 4, 2, 3}), any({4})},
           {any({2, 2, 3}), any({2, 3, 1, 2})},
           {any({0, 2, 3, 3}), any({2, 3, 2, 2}), any({3})},
           {any({5, 4, 19, 18}), any({4, 3, 3, 2}), any({3})}}),
      row("conv_transpose2d with stride, padding, dilation and groups",
          CALL(conv_transpose2d(x[0], x[1], bias(x), uneven.stride, uneven.padding, uneven.output_padding, 2,
                                uneven.dilation)),
          uneven, {{any({2, 4, 2, 3}), any({4, 3, 3, 2}), any({6})}}),
      row("conv_transpose2d with an output_padding beyond the stride",
          CALL(conv_transpose2d(x[0], x[1], bias(x), 1, 1, 2, 1, 3)), {{1, 1}, {1, 1}, {3, 3}, 1, {2, 2}},
          {{any({1, 2, 3, 2}), any({2, 2, 2, 2}), any({2})}}),
  };
}

}  // namespace wick::test
