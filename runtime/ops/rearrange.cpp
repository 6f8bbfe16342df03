// Flips, repeats, padding and the pixel shuffle, composed of copies and picked slices.
#include <algorithm>

#include "runtime/autograd/views.h"
#include "runtime/ops/map.h"

namespace wick {
namespace {

// Padding is linear, and the opposite counts give its gradient.
Tensor pad_with_value(const Op& op, const Tensor& input, const std::vector<int64_t>& counts, Scalar value) {
  op.check_fits(value, input.dtype());
  Shape shape = input.sizes();
  for (size_t i = 0; i < counts.size(); ++i) shape[shape.size() - 1 - i / 2] += counts[i];
  const Tensor y = op.empty(shape, input.dtype(), input.suggest_memory_format());
  Tensor from = input.detach();
  Tensor to = y;
  for (int64_t i = 0; i < std::ssize(counts); i += 2) {
    const int64_t dim = -1 - i / 2;
    const int64_t cut = std::max<int64_t>(-counts[i], 0);
    from = from.slice(dim, cut, from.size(dim) + std::min<int64_t>(counts[i + 1], 0));
    to = to.slice(dim, counts[i] + cut).narrow(dim, 0, from.size(dim));
  }
  // As in LibTorch, what is only cut keeps its order.
  if (std::all_of(counts.begin(), counts.end(), [](int64_t count) { return count <= 0; })) {
    take_strides(y, from);
    to = y;
  } else {
    y.fill_(value);
  }
  copy_values(op, to, from);
  std::vector<int64_t> opposite = counts;
  for (int64_t& count : opposite) count = -count;
  return op.record_moved(y, {input},
                         [op, opposite](const Tensor& dy) { return Grads{pad_with_value(op, dy, opposite, 0)}; });
}

Tensor pad_from_inside(const Op& op, const Tensor& x, int64_t dim, int64_t before, int64_t after,
                       std::string_view mode) {
  const int64_t size = x.size(dim);
  if (mode == "circular" && std::min(before, after) < 0) {  // it wraps around what is left after the cut
    const Tensor left = x.slice(dim, std::max<int64_t>(-before, 0), size + std::min<int64_t>(after, 0));
    return pad_from_inside(op, left, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), mode);
  }
  const int64_t most = mode == "reflect" ? size - 1 : mode == "circular" || size == 0 ? size : INT64_MAX;
  if (std::max(before, after) > most)
    op.fail("dimension ", dim, " of ", x.sizes(), " is too short to ", mode, " ", std::max(before, after));
  if (mode != "circular" && size + before + after == 0) op.fail("nothing is left of dimension ", dim, " to ", mode);
  const Tensor i = arange(-before, size + after, op.device());
  if (mode == "replicate") return index_select(x, dim, clamp(i, 0, size - 1));
  if (mode == "reflect") return index_select(x, dim, size - 1 - abs(size - 1 - abs(i)));
  return index_select(x, dim, where(i < 0, i + size, where(i < size, i, i - size)));
}

}  // namespace

Tensor flip(const Tensor& input, const Shape& dims) {
  const Op op("flip", input);
  bool flipped[kMaxDims] = {};
  Tensor x = input;
  for (const int64_t dim : dims) {
    const int64_t d = op.dim(dim, std::max<int64_t>(input.dim(), 1));
    if (std::exchange(flipped[d], true)) op.fail("dimension ", d, " is listed twice in ", dims);
    if (x.dim() > 0) x = index_select(x, d, arange(x.size(d) - 1, -1, -1, op.device()));
  }
  return x.is_same(input) ? x.clone() : in_order_of(x, input);
}

Tensor Tensor::repeat(const Shape& counts) const {
  const Op op("repeat", *this);
  if (counts.size() < sizes().size() || std::any_of(counts.begin(), counts.end(), [](int64_t n) { return n < 0; })) {
    op.fail("expected a count from 0 for each dimension of ", sizes(), ", got ", counts);
  }
  Tensor x = *this;
  while (x.sizes().size() < counts.size()) x = x.unsqueeze(0);
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (counts[d] == 1) continue;
    Shape shape = x.sizes();
    shape.insert(d, counts[d]);
    x = x.unsqueeze(d).expand(shape).flatten(d, d + 1);
  }
  return x.clone(MemoryFormat::Contiguous);
}

Tensor pad(const Tensor& input, const std::vector<int64_t>& counts, std::string_view mode, Scalar value) {
  const Op op("pad", input);
  if (mode != "constant" && mode != "reflect" && mode != "replicate" && mode != "circular") {
    op.fail("expected the mode constant, reflect, replicate or circular, got '", mode, "'");
  }
  if (counts.size() % 2 != 0 || std::ssize(counts) > 2 * input.dim()) {
    op.fail("expected two counts for each of the last dimensions of ", input.sizes(), ", got ", counts.size());
  }
  Tensor x = input;
  for (int64_t i = 0; i < std::ssize(counts); i += 2) {
    const int64_t dim = input.dim() - 1 - i / 2;
    const int64_t before = counts[i];
    const int64_t after = counts[i + 1];
    constexpr int64_t kMost = int64_t{1} << 60;
    if (std::min(before, after) < -x.size(dim) || std::max(before, after) > kMost || before + after < -x.size(dim)) {
      op.fail("cannot pad dimension ", dim, " of ", input.sizes(), " by ", before, " and ", after);
    }
    if (mode != "constant") x = pad_from_inside(op, x, dim, before, after, mode);
  }
  return mode == "constant" ? pad_with_value(op, input, counts, value) : x.clone(input.suggest_memory_format());
}

Tensor pixel_shuffle(const Tensor& input, int64_t upscale_factor) {
  const Op op("pixel_shuffle", input);
  const int64_t r = upscale_factor;
  if (input.dim() < 3 || r < 1 || input.size(-3) % r != 0 || input.size(-3) / r % r != 0) {
    op.fail("expected [..., C r r, H, W] for r = ", r, ", got ", input.sizes());
  }
  const Tensor blocks = input.unflatten(-3, {input.size(-3) / r / r, r, r});  // [..., C, r, r, H, W]
  const Tensor pixels = blocks.transpose(-4, -2).transpose(-3, -2).transpose(-2, -1).clone(MemoryFormat::Contiguous);
  return as_new_tensor(pixels.flatten(-4, -3).flatten(-2, -1).contiguous(input.suggest_memory_format()));
}

}  // namespace wick
